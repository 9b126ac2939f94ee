//! What the Python side needs to know of a program, as `lensr._signature` reads it.

use serde_json::{Value, json};

use crate::data::{ColumnId, ColumnKind, Naming, SortId, Values};
use crate::engine::library::Rules;
use crate::lang::program::{Outcome, Predict, Program, Terms};

pub fn signature(rules: &Rules) -> Value {
    let program = rules.program();
    let kind = match program.settings.scenes() {
        Some(_) => "scenes",
        None if program.is_about_records() => "records",
        None => "rows",
    };
    let predict = |predict: &Predict| {
        let kind = match predict.outcome {
            Outcome::OneOf(sort) => ColumnKind::Value(sort),
            Outcome::AnyOf(sort) => ColumnKind::AnyOf(sort),
            Outcome::Bool => ColumnKind::Truth,
        };
        let mut described = function(program, &predict.name, &predict.arguments, kind, false);
        described["values"] = json!(predict.values);
        described
    };
    let readers = || program.rules.iter().chain(program.conditions());
    let column = |id: ColumnId| {
        let column = &program.columns[id];
        let own = program.with_edges(id);
        let is_read = readers().any(|rule| rule.columns.iter().chain(&rule.cells).any(|read| own.contains(read)));
        let is_key = kind != "records" || column.naming == Naming::Exact;
        is_key.then(|| function(program, &column.name, &column.arguments, column.kind, is_read))
    };
    json!({
        "kind": kind,
        "has_all_pairs": program.settings.scenes().is_some_and(|scenes| scenes.pairs == Terms::DistinctPairs),
        "entities": program.sorts.iter().filter(|sort| sort.is_entity()).map(|sort| &sort.name).collect::<Vec<_>>(),
        "predicts": program.predicts.iter().map(predict).collect::<Vec<_>>(),
        "evidence": (0..program.columns.len()).map(ColumnId::new).filter_map(column).collect::<Vec<_>>(),
        "weights": rules.weights(),
        "row_size": rules.only_example().and_then(|example| example.logit_counts().next()),
    })
}

fn function(program: &Program, name: &str, arguments: &[SortId], kind: ColumnKind, is_read: bool) -> Value {
    let entity = |&sort: &SortId| Some(&program.sorts[sort]).filter(|sort| sort.is_entity()).map(|sort| &sort.name);
    let is_closed = |sort: SortId| !matches!(program.sorts[sort].values, Values::Open(_));
    let (kind, sort) = match kind {
        ColumnKind::Value(sort) if is_closed(sort) => ("one_of", Some(sort)),
        ColumnKind::AnyOf(sort) => ("any_of", Some(sort)),
        ColumnKind::Truth => ("bool", None),
        ColumnKind::Box => ("box", None),
        ColumnKind::Vector => ("vector", None),
        _ => ("other", None),
    };
    json!({
        "name": name,
        "entities": arguments.iter().map(entity).collect::<Vec<_>>(),
        "kind": kind,
        "values": sort.map_or(&[][..], |sort| program.sorts[sort].names()),
        "value_entity": sort.as_ref().and_then(entity),
        "is_read": is_read,
    })
}
