//! What people call the variables of a layout.

use super::Layout;
use crate::lang::program::Program;

pub struct VariableName<'a> {
    /// A `one of` term, such as `tag(3)`, or else the statement whose truth the variable is.
    pub text: String,
    /// Those of a `one of` term.
    pub values: Option<&'a [String]>,
}

/// In the order of the variables.
pub fn variable_names<'a>(program: &'a Program, layout: &Layout) -> Vec<VariableName<'a>> {
    let statement = |text| VariableName { text, values: None };
    let mut names = Vec::new();
    for (id, predict) in program.predict_ids().zip(&program.predicts) {
        for term in (0..layout.block(id).rows).map(|row| program.term_name(id, &layout.arguments(id, row))) {
            if predict.is_one_of() {
                names.push(VariableName { text: term, values: Some(&predict.values) });
            } else if predict.sort().is_some() {
                names.extend(predict.values.iter().map(|value| statement(format!("{term} is {value}"))));
            } else {
                names.push(statement(term));
            }
        }
    }
    names.extend(layout.uncertain().iter().map(|fact| statement(program.fact_name(fact.column, &fact.arguments))));
    names
}
