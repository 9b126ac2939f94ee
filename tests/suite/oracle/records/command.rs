//! The same cases through `lensrc apply`.

use serde_json::{Value, json};

use super::Truths;
use super::generate::{GIVENS, Kind};
use crate::commands::run;
use crate::support::{Folder, cases};

/// Returns whether the rules constrained anything.
fn compare(truths: &Truths) -> bool {
    let mut record = truths.case.record();
    for (function, (logits, _)) in truths.case.functions[GIVENS..].iter().zip(truths.logits()) {
        record["scores"][function.name] = json!(logits);
    }
    let folder = Folder::with(&[("rules.lensr", &truths.case.program()), ("in.jsonl", &record.to_string())]);
    let run = run(&folder, "apply rules.lensr in.jsonl --logits");
    if truths.log_z() == f64::NEG_INFINITY {
        assert!(run.status == 1 && run.errors.contains("contradiction"), "{}{}", run.errors, truths.context());
        return false;
    }
    assert_eq!(run.status, 0, "{}{}", run.errors, truths.context());
    let line: Value = serde_json::from_str(&run.output).unwrap();
    assert_eq!(line["exact"], true);
    assert_eq!(line["terms"].as_object().unwrap().len(), truths.terms.len(), "{}", truths.context());
    let (mut marginals, mut best) = (Vec::new(), Vec::new());
    for ((index, arguments), _) in &truths.terms {
        let function = &truths.case.functions[*index];
        let names = function.arguments.iter().zip(arguments).map(|(&sort, &value)| truths.case.name(sort, value));
        let answer = &line["terms"][format!("{}({})", function.name, names.collect::<Vec<_>>().join(", "))];
        let values = match function.kind {
            Kind::OneOf(sort) | Kind::AnyOf(sort) => vec![truths.case.name(sort, 0), truths.case.name(sort, 1)],
            _ => vec![function.name.to_owned()],
        };
        for value in values {
            let ranked = answer["ranking"].as_array().unwrap().iter().find(|ranked| ranked[0] == value);
            marginals.push(ranked.unwrap()[1].as_f64().unwrap());
            best.push(answer["best"].as_array().unwrap().contains(&json!(value)));
        }
    }
    truths.assert_answers(&marginals, &best, 1e-8);
    truths.log_z() < -1e-8
}

#[test]
fn apply_matches_the_interpreter() {
    let count = u64::from(cases(1000).cases);
    let constrained = (0..count).filter_map(Truths::new).filter(compare).count();
    assert!(constrained as u64 >= count / 10, "only {constrained} of {count} programs constrain anything");
}
