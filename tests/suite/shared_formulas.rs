//! Formulas that share subformulas, against the trees that they stand for.

use lensr::compile::Budget;
use lensr::compile::circuit::{Arithmetic, LogSum};
use lensr::engine::{Solver, by_clauses, by_elimination, clausal};
use lensr::ground::{Cost, Part, Prop, WorldVar};
use lensr::{Logic, Logits, Rules, Setup};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

const VARIABLES: usize = 6;

/// Each gate takes its operands from those made before it.
fn formula(seed: u64, finish: fn(Prop) -> Prop) -> Prop {
    let mut rng = Pcg64::seed_from_u64(seed);
    let mut made: Vec<_> = (0..VARIABLES).map(|variable| Prop::on(WorldVar::new(variable))).collect();
    for _ in 0..14 {
        let recent = &made[made.len() - VARIABLES..];
        let [a, b, c] = [(); 3].map(|()| recent.choose(&mut rng).unwrap().clone().with_sign(rng.random()));
        let wanted = rng.random_range(0..=3);
        made.push(finish(if wanted == 0 { Prop::iff(a, b) } else { Prop::at_least(wanted, vec![a, b, c]) }));
    }
    made.pop().unwrap()
}

/// With every input at 1.
fn total(circuit: &Arithmetic) -> f64 {
    circuit.evaluate(&mut vec![LogSum(0.0); circuit.input_count()]).0.exp()
}

#[test]
fn sharing_changes_no_answer() {
    let mut with_shared_nodes = 0;
    for seed in 0..300 {
        let [tree, dag] = [|prop| prop, Prop::shared].map(|finish| formula(seed, finish));
        with_shared_nodes += usize::from(dag.inline_nodes() < tree.inline_nodes());
        assert_eq!(dag, formula(seed, Prop::shared));
        let part = Part::new(vec![2; VARIABLES], vec![(dag.clone(), Cost::HARD)]);
        let two_valued = [clausal(&part).unwrap(), Solver::relaxed(&part).circuit().unwrap().arithmetic.clone()];
        let mut models = 0.0;
        for world in 0..1_usize << VARIABLES {
            let value = |variable: WorldVar| world >> variable.index() & 1;
            let holds = tree.holds(&value);
            assert_eq!(dag.holds(&value), holds);
            assert_eq!(dag.clone().negated().holds(&value), !holds);
            let is_chosen = |input: usize| value(WorldVar::new(input / 2)) == input % 2;
            let inputs: Vec<_> = (0..2 * VARIABLES).map(|input| LogSum(f64::from(is_chosen(input)).ln())).collect();
            assert!(two_valued.iter().all(|circuit| circuit.evaluate(&mut inputs.clone()).0.is_finite() == holds));
            models += f64::from(holds);
        }
        assert_eq!(dag.can_hold(&|_| None), models > 0.0, "{seed}");
        let eliminated = by_elimination(&part, Budget::of(3.0, 512)).filter(|_| dag.value().is_none());
        for circuit in eliminated.iter().chain([&by_clauses(&part, Budget::UNLIMITED).unwrap()]) {
            assert!((total(circuit) - models).abs() < 1e-9, "{seed}");
        }
    }
    assert!(with_shared_nodes > 100, "{with_shared_nodes}");
}

/// As a tree, it would have a billion atoms.
#[test]
fn nested_counts_stay_small() {
    let odd = (1..30).fold("p(0)".to_owned(), |inner, next| format!("count({inner}, p({next})) == 1"));
    let source = format!("sort I = {{ 0..30 }}; predict p(I): bool; rule odd: {odd};");
    let rules = Rules::new(&source, Setup::default()).unwrap();
    let logits = [Logits::new(&[-3.0_f64; 30], &[1, 30])];
    let losses = rules.loss(Logic::Exact).unwrap().of(&[rules.only_example().unwrap()], &logits, &[]).unwrap();
    let chance = 1.0 / (1.0 + 3_f64.exp());
    let expected = (1.0 - (1.0 - 2.0 * chance).powi(30)) / 2.0;
    assert!((losses.values[0] + expected.ln()).abs() < 1e-9);
}
