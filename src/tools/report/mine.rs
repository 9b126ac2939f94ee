//! Mined rules, as a module that a program can `use`.

use std::fmt::Write;

use crate::base::diagnostic::counted;
use crate::tools::mine::{Candidate, Mined, Record};

pub fn source(Mined { examples, rules }: &Mined) -> String {
    let mut text =
        format!("// {} from {}.\n", counted(rules.len(), "candidate rule"), counted(*examples, "labelled example"));
    if rules.iter().any(|rule| rule.formula.contains("spatial::")) {
        text += "use std::spatial;\n";
    }
    for Candidate { name, formula, weight, record: Record { support, confidence, chance } } in rules {
        let weight = weight.map_or(String::new(), |weight| format!(" weight {weight}"));
        let confidence = 100.0 * confidence;
        let chance = 100.0 * chance;
        let _ = writeln!(
            text,
            "\n// support {support}, confidence {confidence:.1}% ({chance:.1}% by chance)\nrule {name}{weight}: {formula};"
        );
    }
    text
}
