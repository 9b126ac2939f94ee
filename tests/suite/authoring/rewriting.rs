//! The wording of a hard rule, or of the body of a weighted one, changes neither Z nor a prediction.

use lensr::engine::{Beliefs, Division, Engine, Query, best_world, posteriors};
use rand::{RngExt, SeedableRng};

use crate::support::{Folder, scenes};

const HEAD: &str = "use std::spatial::{touches}; data scenes { train: \"train.jsonl\", pairs: all }
    predict relation(Object, Object): one of Predicate;";

const SCENE: &str = r#"{"objects": [{"class": "person", "box": [0, 0, 9, 9]}, {"class": "person", "box": [20, 0, 29, 9]}, {"class": "hat", "box": [8, 0, 10, 2]}], "relations": [[0, "wear", 2], [1, "hold", 2]]}"#;

/// Each list says one thing about `a` and `b`.
const BODIES: [&[&str]; 3] = [
    &[
        "wear(a, b) -> touches(a, b)",
        "not touches(a, b) -> relation(a, b) is not wear",
        "not (wear(a, b) and not touches(a, b))",
        "wear(a, b) <-> wear(a, b) and touches(a, b)",
        "touches(a, b) or relation(a, b) is { hold, none }",
    ],
    &[
        "not (hold(a, b) and hold(b, a))",
        "count(hold(a, b), hold(b, a)) <= 1",
        "hold(a, b) -> relation(a, b) != relation(b, a)",
        "(hold(a, b) <-> hold(b, a)) -> not hold(b, a) or false",
    ],
    &[
        "wear(a, b) -> count(c: wear(c, b)) == 1",
        "wear(a, b) -> not exists c: c != a and wear(c, b)",
        "count(c: wear(a, b) and wear(c, b)) < 2",
    ],
];

/// ln Z followed by the marginals, and the best world, under fixed random logits.
fn answers(rule: &str) -> (Vec<f64>, Vec<u32>) {
    let project = Folder::with(&[("rules.lensr", &format!("{HEAD}{rule}")), ("train.jsonl", SCENE)]).project(&[]);
    let engine = Engine::new(project.program.clone());
    let entry = engine.entry(&engine.ground(&scenes(&project).train[0]).unwrap(), Division::EXACT);
    engine.solve([&entry]);
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
    let logits: Vec<f64> = (0..entry.layout.logit_count()).map(|_| rng.random_range(-3.0..3.0)).collect();
    let beliefs = Beliefs::new(&entry.layout, [logits.as_slice()]);
    let query = Query::new(&entry, &beliefs);
    let posterior = posteriors(&[query]).remove(0);
    ([vec![posterior.log_z], posterior.marginals].concat(), best_world(query).unwrap())
}

#[test]
fn equivalent_wordings_give_the_same_answers() {
    for bodies in BODIES {
        for heads in
            [&["rule r: forall a, b:", "rule r: not exists b, a: not"][..], &["rule r weight 1.5: forall a, b:"]]
        {
            let mut rules = heads.iter().flat_map(|head| bodies.iter().map(move |body| format!("{head} ({body});")));
            let (numbers, world) = answers(&rules.next().unwrap());
            assert!(numbers[0] < -1e-3, "the rule should cost something");
            for rule in rules {
                let (other_numbers, other_world) = answers(&rule);
                assert!(numbers.iter().zip(other_numbers).all(|(a, b)| (a - b).abs() < 1e-10), "{rule}");
                assert_eq!(world, other_world, "{rule}");
            }
        }
    }
}
