//! The whole path from source text to answers, against a direct interpreter.

mod empty_cells;
mod generate;
mod interpret;
mod records;

use std::sync::Arc;

use generate::{CLASSES, Case, PREDICATES};
use lensr::base::diagnostic::Code;
use lensr::base::progress::Silent;
use lensr::compile::circuit::verify;
use lensr::compile::{Budget, compile};
use lensr::data::NoEvidence;
use lensr::engine::{Beliefs, Cut, Division, Encoding, Engine, Entry, Query, best_world, posteriors, sample_world};
use lensr::ground::Grounding;
use lensr::project::Project;
use lensr::tools::compile::CompileJob;
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::support::{Folder, cases, request, scenes};

fn folder(case: &Case) -> Folder {
    Folder::with(&[
        ("rules.lensr", &case.program()),
        ("scene.jsonl", &case.scene()),
        ("classes.json", &json!(CLASSES).to_string()),
        ("predicates.json", &json!(PREDICATES).to_string()),
    ])
}

/// `seconds` is the budget for compiling each part.
fn prepare(project: &Project, seconds: f64) -> (Grounding, Arc<Entry>) {
    let mut program = project.program.clone();
    program.settings.train.compile_seconds = seconds;
    let engine = Engine::for_checked_data(program);
    let grounded = engine.ground(&scenes(project).train[0]).unwrap();
    let entry = engine.entry(&grounded, Division::EXACT);
    engine.solve([&entry]);
    (grounded.grounding.clone(), entry)
}

fn log_sum(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    if top == f64::NEG_INFINITY { top } else { top + logs.map(|log| (log - top).exp()).sum::<f64>().ln() }
}

/// Returns whether the rules constrained anything.
fn compare(seed: u64, scale: f64) -> bool {
    let case = Case::new(seed);
    let sizes = interpret::variable_sizes(&case);
    let worlds = interpret::tuples(&sizes);
    let Some(costs) = interpret::costs(&case, &worlds) else { return false };
    let context = format!("\n{}{}", case.program(), case.scene());
    let project = match folder(&case).open(&[]) {
        Ok(project) => project,
        Err(error) => {
            assert!(
                error.diagnostics.iter().all(|it| !it.is_error() || it.code == Code::Contradiction),
                "{error}{context}"
            );
            assert!(costs.iter().all(|(cost, _)| cost.is_infinite()), "{error}{context}");
            return false;
        }
    };
    let (grounding, entry) = prepare(&project, f64::INFINITY);
    for placement in &entry.placements {
        let circuit = compile(&Encoding::new(&placement.part.form).unwrap().cnf, Budget::UNLIMITED).unwrap();
        assert_eq!(verify(&circuit), Ok(()), "{context}");
    }
    for (world, &(_, broken)) in worlds.iter().zip(&costs).step_by(7) {
        assert_eq!(
            grounding.broken(&world.iter().map(|&value| value as u32).collect::<Vec<_>>()).count(),
            broken,
            "{context}"
        );
    }

    // Several examples at once, so that both full and partial sets of lanes are used.
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(seed);
    let mut logits = || {
        entry.layout.blocks()[..2]
            .iter()
            .map(|block| (0..block.rows * block.width).map(|_| scale * rng.random_range(-1.0..1.0)).collect())
            .collect()
    };
    let all_logits: Vec<Vec<Vec<f64>>> = (0..1 + seed % 10).map(|_| logits()).collect();
    let believe = |logits: &Vec<Vec<f64>>| Beliefs::new(&entry.layout, logits.iter().map(Vec::as_slice));
    let all_beliefs: Vec<_> = all_logits.iter().map(believe).collect();
    let queries: Vec<_> = all_beliefs.iter().map(|beliefs| Query::new(&entry, beliefs)).collect();
    let starts: Vec<_> = sizes.iter().scan(0, |next, size| Some(std::mem::replace(next, *next + size))).collect();
    let (_, uncompiled) = prepare(&project, 0.0);
    for (query, posterior) in queries.iter().zip(posteriors(&queries)) {
        let log_weight = |(world, (cost, _)): (&Vec<usize>, &(f64, usize))| {
            world.iter().zip(&starts).map(|(value, start)| query.beliefs.logs[start + value]).sum::<f64>() - cost
        };
        let logs: Vec<_> = worlds.iter().zip(&costs).map(log_weight).collect();
        let log_z = log_sum(logs.iter().copied());
        assert!((posterior.log_z - log_z).abs() < 1e-8, "ln Z is {} but should be {log_z}{context}", posterior.log_z);

        let mut marginals = vec![0.0; posterior.marginals.len()];
        for (world, log) in worlds.iter().zip(&logs) {
            world.iter().zip(&starts).for_each(|(value, start)| marginals[start + value] += (log - log_z).exp());
        }
        assert!(
            marginals.iter().zip(&posterior.marginals).all(|(a, b)| (a - b).abs() < 1e-8),
            "{marginals:?} {posterior:?}{context}"
        );

        let log_of = |found: Vec<u32>| {
            logs[found.iter().zip(&sizes).fold(0, |index, (&value, size)| index * size + value as usize)]
        };
        let best = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        assert!(log_of(best_world(*query).unwrap()) > best - 1e-8, "{context}");
        assert!(
            log_of(best_world(Query { entry: &uncompiled, ..*query }).unwrap()).is_finite(),
            "local search broke a hard rule{context}"
        );
    }

    if seed.is_multiple_of(8) {
        const DRAWS: u32 = 1000;
        let mut shares = vec![0.0; entry.layout.value_count()];
        for world in (0..DRAWS).map(|_| sample_world(queries[0], &mut rng).unwrap()) {
            assert!(grounding.broken(&world).all(|rule| !project.program.rules[rule].is_hard()), "{context}");
            world
                .iter()
                .zip(&starts)
                .for_each(|(&value, start)| shares[start + value as usize] += 1.0 / f64::from(DRAWS));
        }
        assert!(shares.iter().zip(&posteriors(&queries)[0].marginals).all(|(a, b)| (a - b).abs() < 0.085), "{context}");
    }

    // Under uniform beliefs and hard rules alone, Z is the share of worlds that are models.
    let hard = Case { rules: case.rules.iter().filter(|(weight, _)| weight.is_none()).cloned().collect(), ..case };
    let (_, entry) = prepare(&folder(&hard).project(&[]), f64::INFINITY);
    let probabilities: Vec<_> = sizes.iter().flat_map(|&size| vec![1.0 / size as f64; size]).collect();
    let uniform = Beliefs { logs: probabilities.iter().map(|it| it.ln()).collect(), probabilities };
    let models = posteriors(&[Query::new(&entry, &uniform)])[0].log_z.exp() * worlds.len() as f64;
    assert_eq!(models.round() as usize, costs.iter().filter(|(cost, _)| cost.is_finite()).count(), "{context}");
    let formula = CompileJob::from_rules(&request(&folder(&hard).path("rules.lensr"), &[]), None, &Silent);
    assert_eq!(
        formula.unwrap().compile(Budget::UNLIMITED).unwrap().count_models(),
        (models.round() as usize).into(),
        "{context}"
    );
    !grounding.instances.is_empty()
}

proptest! {
    #![proptest_config(cases(600))]

    #[test]
    fn counts_z_marginals_and_best_world_match_the_interpreter(seed: u64, scale in prop_oneof![3 => Just(2.0), 1 => Just(100.0), 1 => Just(2000.0)]) {
        compare(seed, scale);
    }
}

#[test]
fn most_random_programs_constrain_something() {
    assert!((0..100).filter(|&seed| compare(seed, 1.0)).count() >= 40);
}

#[test]
fn the_exact_gradient_matches_finite_differences() {
    let mut compared = 0;
    for seed in 0..150 {
        let case = Case::new(seed);
        let Ok(project) = folder(&case).open(&[]) else { continue };
        let (_, entry) = prepare(&project, f64::INFINITY);
        let blocks = &entry.layout.blocks()[..2];
        let logits: Vec<Vec<f64>> = blocks
            .iter()
            .map(|block| (0..block.rows * block.width).map(|at| (at as f64 + seed as f64).sin()).collect())
            .collect();
        let infer = |logits: &[Vec<f64>]| {
            let beliefs = Beliefs::new(&entry.layout, logits.iter().map(Vec::as_slice));
            (posteriors(&[Query::new(&entry, &beliefs)]).remove(0), beliefs)
        };
        let (posterior, beliefs) = infer(&logits);
        for (index, block) in blocks.iter().enumerate() {
            for at in 0..logits[index].len() {
                let loss = |step: f64| {
                    let mut moved = logits.clone();
                    moved[index][at] += step;
                    -infer(&moved).0.log_z
                };
                let position = block.position(at / block.width, at % block.width);
                let slope = beliefs.probabilities[position] - posterior.marginals[position];
                assert!((slope - (loss(1e-5) - loss(-1e-5)) / 2e-5).abs() < 1e-6, "{}", case.program());
                compared += usize::from(slope.abs() > 1e-3);
            }
        }
    }
    assert!(compared > 200);
}

#[test]
fn the_fuzzy_loss_is_product_logic() {
    let rules = "predict labels: any of { a, b, c };
        rule r: (a or b) and (a or c);
        rule s weight 2: count(a, b, c) >= 2 <-> c;";
    let project = Folder::with(&[("rules.lensr", rules)]).project(&[]);
    let engine = Engine::new(project.program);
    let entry = engine.entry(&engine.ground(&NoEvidence).unwrap(), Division { cut: Cut::Instances, ..Division::EXACT });
    engine.solve([&entry]);
    let log_z =
        |logits: [f64; 3]| posteriors(&[Query::new(&entry, &Beliefs::from_flat(&entry.layout, &logits))])[0].log_z;

    let [a, b, c] = [0.2_f64, 0.5, 0.9];
    let two = a * b + a * c + b * c - 2.0 * a * b * c;
    let agrees = two * c + (1.0 - two) * (1.0 - c);
    let expected = (a + b - a * b) * (a + c - a * c) * (agrees + (-2.0_f64).exp() * (1.0 - agrees));
    assert!((log_z([a, b, c].map(|chance| (chance / (1.0 - chance)).ln())) - expected.ln()).abs() < 1e-12);
    assert!((log_z([-900.0; 3]) - 2.0 * (2.0_f64.ln() - 900.0)).abs() < 1e-9);
}
