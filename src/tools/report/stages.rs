//! The stages of `compile --show`.

use crate::base::diagnostic::counted;
use crate::engine::Route;
use crate::tools::stages::{ShownCircuit, ShownInstance, ShownPart};

pub fn instances(instances: &[ShownInstance]) -> String {
    let line = |ShownInstance { rule, binding, formula }: &ShownInstance| {
        let values: Vec<_> = binding.iter().map(|(variable, value)| format!("{variable} = {value}")).collect();
        let values = if values.is_empty() { String::new() } else { format!(" [{}]", values.join(", ")) };
        format!("{rule}{values}: {formula}\n")
    };
    instances.iter().map(line).chain([counted(instances.len(), "instance") + "\n"]).collect()
}

pub fn parts(parts: &[ShownPart]) -> String {
    let paragraph = |(number, part): (usize, &ShownPart)| {
        let circuit = match part.circuit {
            Some(ShownCircuit { route: Route::Clauses, edges }) => format!("{edges} edges, by search over clauses"),
            Some(ShownCircuit { route: Route::Elimination, edges }) => format!("{edges} edges, by elimination"),
            None => "too large to compile".to_owned(),
        };
        let rules: Vec<_> = part.rules.iter().map(|(rule, count)| format!("{rule} ({count})")).collect();
        let (terms, rules) = (part.terms.join(", "), rules.join(", "));
        format!("part {number}: form {}, {circuit}\n  terms: {terms}\n  rules: {rules}\n", part.form)
    };
    let forms = parts.iter().map(|part| part.form).max().unwrap_or(0);
    let total = format!("{} of {}\n", counted(parts.len(), "part"), counted(forms, "form"));
    (1..).zip(parts).map(paragraph).chain([total]).collect()
}
