//! Variable elimination, against enumeration and against the compiler of clauses.

use std::collections::BTreeMap;

use lensr::base::values::ValueSet;
use lensr::compile::Budget;
use lensr::compile::circuit::{Arithmetic, Gate, Lanes, LogSum, MaxSum};
use lensr::engine::{Route, by_clauses, by_counting, by_elimination, exact_circuit};
use lensr::ground::{Constraint, Cost, Part, Prop, WorldVar, occurrence};
use lensr::lang::program::RuleId;
use proptest::prelude::*;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::support::cases;

fn default_budget() -> Budget {
    Budget::of(3.0, 512)
}

fn is(variable: usize, size: usize, values: impl IntoIterator<Item = usize>) -> Prop {
    Prop::is(WorldVar::new(variable), ValueSet::of(size, values))
}

fn implies(premise: Prop, conclusion: Prop) -> Prop {
    Prop::any(vec![premise.negated(), conclusion])
}

fn canonical(props: &[(Prop, Cost)]) -> Part {
    let constraints: Vec<_> =
        props.iter().map(|(prop, cost)| Constraint { rule: RuleId::new(0), prop, cost: *cost }).collect();
    occurrence(&constraints).part
}

/// Tag 0 is outside, odd tags begin, and each even one continues the tag before it.
fn tag_rules(tags: usize, tokens: usize, cost: Cost) -> Vec<(Prop, Cost)> {
    let follows = |inner, token: usize| match token {
        0 => is(0, tags, [inner]).negated(),
        _ => implies(is(token, tags, [inner]), is(token - 1, tags, [inner - 1, inner])),
    };
    (2..tags).step_by(2).flat_map(|inner| (0..tokens).map(move |token| (follows(inner, token), cost))).collect()
}

/// Each of five relations between two mentions fixes their kinds.
fn mention_rules(mentions: usize) -> Vec<(Prop, Cost)> {
    let mut rules = Vec::new();
    for (relation, [from, to]) in (1..).zip([[0, 1], [0, 0], [1, 2], [0, 2], [2, 2]]) {
        for (a, b) in (0..mentions).flat_map(|a| (0..mentions).map(move |b| (a, b))).filter(|(a, b)| a != b) {
            let kinds = Prop::all(vec![is(a, 4, [from]), is(b, 4, [to])]);
            rules.push((implies(is(mentions * (a + 1) + b, 6, [relation]), kinds), Cost::HARD));
        }
    }
    rules
}

fn random_prop(sizes: &[usize], scope: &[usize], depth: usize, rng: &mut Pcg64) -> Prop {
    if depth == 0 {
        let variable = scope[rng.random_range(0..scope.len())];
        return is(variable, sizes[variable], (0..sizes[variable]).filter(|_| rng.random_bool(0.6)));
    }
    let count = rng.random_range(2..=4);
    let mut items: Vec<_> = (0..count).map(|_| random_prop(sizes, scope, rng.random_range(0..depth), rng)).collect();
    match rng.random_range(0..5) {
        0 => Prop::iff(items.remove(0), items.remove(0)),
        1 => Prop::at_least(2, items),
        _ => Prop::any(items),
    }
}

fn random_cost(hard_share: f64, rng: &mut Pcg64) -> Cost {
    if rng.random_bool(hard_share) { Cost::HARD } else { Cost::new(1.0) }
}

/// From free to unsatisfiable, with the odd constant, unused variable and variable of one value.
fn random_part(rng: &mut Pcg64) -> Part {
    let mut sizes: Vec<_> = (0..rng.random_range(3..=6)).map(|_| rng.random_range(1..=5)).collect();
    sizes[0] = rng.random_range(3..=9);
    let constraint = |rng: &mut Pcg64| {
        let scope: Vec<_> = (0..rng.random_range(1..=4)).map(|_| rng.random_range(0..sizes.len())).collect();
        (random_prop(&sizes, &scope, 2, rng), random_cost(0.6, rng))
    };
    let constraints = (0..rng.random_range(0..14)).map(|_| constraint(rng)).collect();
    Part::new(sizes, constraints)
}

/// Every pair of variables has a constraint.
fn random_clique(rng: &mut Pcg64) -> Part {
    let sizes: Vec<_> = (0..7).map(|_| rng.random_range(3..=4)).collect();
    let mut constraints = vec![(random_prop(&sizes, &[0], 0, rng), random_cost(0.5, rng))];
    for (a, b) in (0..7).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let sides = [a, b].map(|it| is(it, sizes[it], [rng.random_range(0..sizes[it])]));
        constraints.push((Prop::iff(sides[0].clone(), sides[1].clone()), random_cost(0.25, rng)));
    }
    Part::new(sizes, constraints)
}

fn random_inputs(circuit: &Arithmetic, rng: &mut Pcg64) -> Vec<f64> {
    (0..circuit.input_count()).map(|_| rng.random_range(0.05..1.0)).collect()
}

/// Z, the marginal of each input, and the weight of the best world.
fn answers(circuit: &Arithmetic, inputs: &[f64]) -> Vec<f64> {
    let mut values: Vec<_> = inputs.iter().map(|&input| Lanes([input])).collect();
    let mut flows = Vec::new();
    let z = circuit.evaluate(&mut values).0[0];
    if z == 0.0 {
        return vec![0.0];
    }
    circuit.flows(&values, &mut flows);
    let mut logs: Vec<_> = inputs.iter().map(|input| MaxSum(input.ln())).collect();
    circuit.evaluate(&mut logs);
    let world =
        circuit.trace(&logs, |terms| (0..terms.len()).max_by(|&a, &b| terms[a].0.total_cmp(&terms[b].0)).unwrap());
    let best = world.iter().map(|&input| inputs[input]).product();
    [z].into_iter().chain(flows[..inputs.len()].iter().map(|flow| flow.0[0])).chain([best]).collect()
}

fn answers_by_enumeration(part: &Part, inputs: &[f64]) -> Vec<f64> {
    let mut z = 0.0;
    let mut best = 0.0_f64;
    let mut marginals = vec![0.0; inputs.len()];
    for mut rest in 0..part.sizes.iter().product() {
        let world: Vec<usize> = part.sizes.iter().map(|size| (rest % size, rest /= size).0).collect();
        let is_broken = |prop: &Prop| !prop.holds(&|variable| world[variable.index()]);
        if part.constraints.iter().any(|(prop, cost)| *cost == Cost::HARD && is_broken(prop)) {
            continue;
        }
        let mut used: Vec<_> = part.first_inputs().zip(&world).map(|(first, value)| first + value).collect();
        let penalties = (part.sizes.iter().sum()..).zip(part.soft_constraints());
        used.extend(penalties.filter(|(_, (prop, _))| is_broken(prop)).map(|(input, _): (usize, _)| input));
        let weight: f64 = used.iter().map(|&input| inputs[input]).product();
        used.iter().for_each(|&input| marginals[input] += weight);
        z += weight;
        best = best.max(weight);
    }
    if z == 0.0 { vec![0.0] } else { [z].into_iter().chain(marginals.iter().map(|it| it / z)).chain([best]).collect() }
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= 1e-9 * expected.abs(), "{found} is not {expected}");
    }
}

/// Checks from the gates alone that the circuit is decomposable, smooth and deterministic, and has no dead gate.
fn verify(part: &Part, circuit: &Arithmetic) {
    // For each value, the groups that each of its variables may take. A penalty is like a variable of its own.
    type Support = BTreeMap<usize, ValueSet>;
    let groups = part.sizes.iter().enumerate();
    let groups = groups.flat_map(|(variable, &size)| (0..size).map(move |it| (variable, ValueSet::of(size, [it]))));
    let penalties = (part.sizes.len()..).map(|penalty| (penalty, ValueSet::full(1)));
    let mut supports: Vec<_> =
        groups.chain(penalties).take(circuit.input_count()).map(|input| Support::from([input])).collect();
    let variables = |support: &Support| support.range(..part.sizes.len()).map(|(&it, _)| it).collect::<Vec<_>>();
    let mut is_used = vec![false; circuit.value_count()];
    for (gate, operands) in circuit.gates() {
        let mut union = Support::new();
        for (index, &operand) in operands.iter().enumerate() {
            is_used[operand as usize] = true;
            let support = &supports[operand as usize];
            if gate == Gate::Product {
                assert!(support.keys().all(|variable| !union.contains_key(variable)), "not decomposable");
            }
            for earlier in operands[..index].iter().map(|&it| &supports[it as usize]).filter(|_| gate == Gate::Sum) {
                assert_eq!(variables(earlier), variables(support), "not smooth");
                assert!(variables(support).iter().any(|it| !earlier[it].intersects(&support[it])), "not deterministic");
            }
            for (&variable, values) in support {
                union.entry(variable).or_insert_with(|| values.clone()).add(values);
            }
        }
        supports.push(union);
    }
    assert!(is_used[circuit.input_count()..circuit.value_count() - 1].iter().all(|&it| it), "a gate is dead");
    let is_zero = circuit.gates().last() == Some((Gate::Sum, &[]));
    assert!(is_zero || variables(supports.last().unwrap()).len() == part.sizes.len(), "the root is not smooth");
}

proptest! {
    #![proptest_config(cases(400))]

    #[test]
    fn random_parts_match_enumeration_and_clauses(seed: u64) {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let part = random_part(rng);
        let circuit = by_elimination(&part, default_budget()).unwrap();
        if circuit.triangle().is_none() {
            verify(&part, &circuit);
        }
        let inputs = random_inputs(&circuit, rng);
        let expected = answers_by_enumeration(&part, &inputs);
        assert_close(&answers(&circuit, &inputs), &expected);
        assert_close(&answers(&by_clauses(&part, default_budget()).unwrap(), &inputs), &expected);
    }
}

proptest! {
    #![proptest_config(cases(60))]

    #[test]
    fn triangles_match_enumeration(seed: u64) {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let part = random_clique(rng);
        let circuit = by_elimination(&part, default_budget()).unwrap();
        prop_assert!(circuit.triangle().is_some());
        let inputs = random_inputs(&circuit, rng);
        let expected = answers_by_enumeration(&part, &inputs);
        assert_close(&answers(&circuit, &inputs), &expected);
        assert_close(&answers(&circuit.plain(), &inputs), &expected);
        let log_z = circuit.evaluate(&mut inputs.iter().map(|input| LogSum(input.ln())).collect()).0;
        assert_close(&[log_z.exp()], &expected[..1]);
    }

    /// Of first or second order, with the same random transitions forbidden or penalised at every token.
    #[test]
    fn chains_match_clauses(seed: u64, tags in 3..12_usize, order in 1..=2_usize, hard_share in 0.0..=1.0) {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let mut constraints = Vec::new();
        for _ in 0..rng.random_range(1..2 * tags) {
            let run: Vec<_> = (0..=order).map(|_| rng.random_range(0..tags)).collect();
            let cost = random_cost(hard_share, rng);
            let avoids = |start| Prop::all((start..).zip(&run).map(|(at, &tag)| is(at, tags, [tag])).collect()).negated();
            constraints.extend((0..8 - order).map(|start| (avoids(start), cost)));
        }
        let part = Part::new(vec![tags; 8], constraints);
        let (route, circuit) = exact_circuit(&part, default_budget()).unwrap();
        prop_assert_eq!(route, Route::Elimination);
        verify(&part, &circuit);
        let inputs = random_inputs(&circuit, rng);
        assert_close(&answers(&circuit, &inputs), &answers(&by_clauses(&part, default_budget()).unwrap(), &inputs));
    }
}

/// A broken chain in a shuffled order, under one wide formula of counts.
fn random_counted_chain(rng: &mut Pcg64) -> Part {
    let mut sizes = vec![2; 11];
    sizes[..3].fill(3);
    let mut order: Vec<_> = (0..sizes.len()).collect();
    order.shuffle(rng);
    let mut constraints = Vec::new();
    for pair in order.windows(2) {
        constraints.extend(rng.random_bool(0.8).then(|| (random_prop(&sizes, pair, 1, rng), random_cost(0.3, rng))));
    }
    let mut count = |width| {
        let test = |&variable: &usize| is(variable, sizes[variable], [1]);
        let items: Vec<_> = order.windows(width).map(|run| Prop::all(run.iter().map(test).collect())).collect();
        Prop::at_least(rng.random_range(1..=items.len()), items).with_sign(rng.random())
    };
    let [single, other, paired] = [1, 1, 2].map(&mut count);
    let wide = match rng.random_range(0..4) {
        0 => single,
        1 => paired,
        2 => Prop::all(vec![single, other]),
        _ => Prop::iff(single, is(order[10], sizes[order[10]], [0])),
    };
    constraints.insert(0, (wide, random_cost(0.5, rng)));
    Part::new(sizes, constraints)
}

#[test]
fn counted_chains_match_enumeration() {
    let mut counted = 0;
    for seed in 0..200 {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let part = random_counted_chain(rng);
        let Some(circuit) = by_counting(&part, default_budget()) else { continue };
        let inputs = random_inputs(&circuit, rng);
        assert_close(&answers(&circuit, &inputs), &answers_by_enumeration(&part, &inputs));
        counted += 1;
    }
    assert!(counted >= 150, "{counted}");
}

#[test]
fn a_count_keeps_a_tag_chain_linear() {
    let edges = |tokens| {
        let mut rules = tag_rules(9, tokens, Cost::HARD);
        rules.push((Prop::at_least(4, (0..tokens).map(|token| is(token, 9, [1])).collect()).negated(), Cost::HARD));
        exact_circuit(&canonical(&rules), default_budget()).unwrap().1.edge_count()
    };
    assert!(edges(2000) <= 11 * edges(200));
}

#[test]
fn tag_chains_are_linear_in_tokens_and_tags() {
    for (tags, tokens) in [(9, 50), (61, 300), (133, 64)] {
        let part = canonical(&tag_rules(tags, tokens, Cost::HARD));
        let (route, circuit) = exact_circuit(&part, default_budget()).unwrap();
        assert_eq!(route, Route::Elimination);
        assert!(2 * circuit.edge_count() <= 7 * tags * tokens, "{} edges", circuit.edge_count());
        verify(&part, &circuit);
    }
}

#[test]
fn mentions_match_clauses() {
    for mentions in 2..=7 {
        let part = canonical(&mention_rules(mentions));
        let (route, circuit) = exact_circuit(&part, default_budget()).unwrap();
        assert_eq!((route, circuit.triangle().is_some()), (Route::Elimination, mentions > 5));
        if mentions <= 6 {
            verify(&part, &circuit.plain());
        }
        let inputs = random_inputs(&circuit, &mut Pcg64::seed_from_u64(1));
        assert_close(&answers(&circuit, &inputs), &answers(&by_clauses(&part, default_budget()).unwrap(), &inputs));
    }
}

#[test]
fn fourteen_mentions_fit_the_default_budget_and_twenty_are_declined() {
    assert!(by_elimination(&canonical(&mention_rules(14)), default_budget()).is_some());
    assert!(by_elimination(&canonical(&mention_rules(20)), default_budget()).is_none());
}

/// Few worlds keep these rules, which a search exploits and a dense table does not.
#[test]
fn permutations_are_left_to_clauses() {
    let pairs = (0..8).flat_map(|a| (0..a).map(move |b| (a, b)));
    let differ = |(a, b)| (0..8).map(move |it| (implies(is(a, 8, [it]), is(b, 8, [it]).negated()), Cost::HARD));
    let part = Part::new(vec![8; 8], pairs.flat_map(differ).collect());
    assert_eq!(exact_circuit(&part, default_budget()).unwrap().0, Route::Clauses);
}

#[test]
fn a_small_budget_is_refused() {
    let part = canonical(&tag_rules(9, 50, Cost::HARD));
    assert!(exact_circuit(&part, Budget { effort: 100, ..default_budget() }).is_err());
    assert!(exact_circuit(&part, Budget { bytes: 1000, ..default_budget() }).is_err());
}
