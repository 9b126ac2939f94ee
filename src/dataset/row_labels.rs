//! The labels that a table's row holds. They are read from its text, and matched against the declared values first.

use crate::base::diagnostic::{Diagnostic, Result, closest};
use crate::base::parallel::first_error;
use crate::data::table::{Row, declared_value, flag, is_missing};
use crate::data::{ColumnId, Labels, Lookup};
use crate::ground::{Label, Layout, WorldVar};
use crate::lang::program::{LabelSource, Predict, Program, TermColumns};

/// What may stand between the values in a cell of an `any of`.
const SEPARATORS: [char; 4] = [';', '|', ',', '@'];

/// Checks that every label of a file is a value.
pub fn validate(program: &Program, rows: &[Row]) -> Result<()> {
    let Some(first) = rows.first() else { return Ok(()) };
    // A file may have no labels at all, but one that has only some label columns has lost the others.
    let columns: Vec<_> = program.predicts.iter().flat_map(|predict| predict.labels.columns()).collect();
    if columns.iter().any(|&column| first.table.has(column)) {
        columns.iter().try_for_each(|&column| first.table.require(column, "holds labels"))?;
    }
    let layout = Layout::new(program, first)?;
    first_error(rows, |row| labels(program, row, &layout).map(drop)).map(drop)
}

pub fn is_labelled(program: &Program, row: &Row) -> bool {
    Layout::new(program, row).and_then(|layout| labels(program, row, &layout)).is_ok_and(|labels| !labels.is_empty())
}

pub fn labels(program: &Program, row: &Row, layout: &Layout) -> Result<Vec<Label>> {
    let mut labels = Vec::new();
    for (id, predict) in program.predict_ids().zip(&program.predicts).filter(|_| !row.is_blank()) {
        let LabelSource::Columns(terms) = &predict.labels else { continue };
        for (term, columns) in terms.iter().enumerate() {
            let variable = |value| layout.block(id).variable(term, value);
            add_term(program, predict, row, columns, &variable, &mut labels)?;
        }
    }
    Ok(labels)
}

fn add_term(
    program: &Program,
    predict: &Predict,
    row: &Row,
    columns: &TermColumns,
    variable: &dyn Fn(usize) -> WorldVar,
    labels: &mut Vec<Label>,
) -> Result<()> {
    let flags = |is_on: &dyn Fn(usize) -> bool| {
        (0..predict.values.len()).map(|value| (variable(value), u32::from(is_on(value)))).collect::<Vec<_>>()
    };
    // An empty list is a label: it says that no value is on.
    let is_unlabelled_list = |text: &str| !text.is_empty() && is_missing(text);
    match *columns {
        TermColumns::Flags(ref columns) => {
            for (value, &column) in columns.iter().enumerate() {
                let Some(text) = row.text(column).filter(|text| !is_missing(text)) else { continue };
                let is_on = flag(text).ok_or_else(|| unknown_value(row, column, text, &["0".into(), "1".into()]))?;
                labels.push((variable(value), is_on.into()));
            }
        }
        TermColumns::Classes(column) => {
            let (Some(text), Some(hierarchy)) = (row.text(column), &row.table.header.hierarchy) else { return Ok(()) };
            match hierarchy.implied(text) {
                Ok(implied) => labels.extend(flags(&|value| implied.contains(value))),
                Err(_) if is_unlabelled_list(text) => {}
                Err(unknown) => return Err(unknown_value(row, column, unknown, &predict.values).into()),
            }
        }
        TermColumns::Named(column) => {
            let values = predict.sort().and_then(|sort| program.sorts[sort].labels());
            let (Some(text), Some(values)) = (row.text(column), values) else { return Ok(()) };
            if predict.is_one_of() {
                match declared_value(values, text) {
                    Some(value) => labels.push((variable(0), value)),
                    None if is_missing(text) => {}
                    None => return Err(unknown_value(row, column, text, &predict.values).into()),
                }
            } else {
                match listed_values(values, text) {
                    Ok(listed) => labels.extend(flags(&|value| listed.contains(&(value as u32)))),
                    Err(_) if is_unlabelled_list(text) => {}
                    Err(unknown) => return Err(unknown_in_list(row, column, &unknown, values).into()),
                }
            }
        }
    }
    Ok(())
}

/// Fails with an item that is no value.
fn listed_values(values: &Labels, text: &str) -> std::result::Result<Vec<u32>, String> {
    if let Lookup::Found(only) = values.find(text) {
        return Ok(vec![only]);
    }
    let look_up = |items: &mut dyn Iterator<Item = &str>| -> std::result::Result<Vec<u32>, String> {
        let items = items.map(str::trim).filter(|item| !item.is_empty());
        items.map(|item| declared_value(values, item).ok_or_else(|| item.to_owned())).collect()
    };
    // A value may itself hold one separator, so each is tried alone before all are together.
    let used = SEPARATORS.into_iter().filter(|&separator| text.contains(separator));
    let separated = used.filter_map(|separator| look_up(&mut text.split(separator)).ok()).next();
    let separated = separated.map_or_else(|| look_up(&mut text.split(SEPARATORS)), Ok);
    separated.or_else(|unknown| look_up(&mut bracketed_items(text).ok_or(unknown)?.iter().map(String::as_str)))
}

/// The items of a list, tuple, set or array as Python, NumPy and JSON write them.
fn bracketed_items(text: &str) -> Option<Vec<String>> {
    if let Ok(items) = serde_json::from_str(text) {
        return Some(items);
    }
    let brackets = [("[", "]"), ("(", ")"), ("{", "}"), ("set(", ")")];
    let inner = brackets.iter().find_map(|(open, close)| text.strip_prefix(open)?.strip_suffix(close))?;
    let has_commas = inner.contains(',');
    let mut items = vec![String::new()];
    let mut quote = None;
    let mut characters = inner.chars();
    while let Some(character) = characters.next() {
        let item = items.last_mut()?;
        match (quote, character) {
            (Some(_), '\\') => item.extend(characters.next()),
            (None, '\'' | '"') if item.trim().is_empty() => quote = Some(character),
            (Some(open), _) if character == open => {
                quote = None;
                items.push(String::new());
            }
            (None, _) if character == ',' || character.is_whitespace() && !has_commas => items.push(String::new()),
            _ => item.push(character),
        }
    }
    Some(items)
}

fn unknown_value(row: &Row, column: ColumnId, found: &str, expected: &[String]) -> Diagnostic {
    let error = row.error(column, found, "is not a value that can be predicted");
    // A number that is no value is more likely a code for "unknown" than a slip.
    let similar = closest(found, expected).filter(|_| found.parse::<f64>().is_err());
    let more = if expected.len() > 10 { ", ..." } else { "" };
    let values = expected[..expected.len().min(10)].join(", ");
    let unknown = format!("the values are {values}{more}; to leave a label unknown, write `?` or leave the cell empty");
    error.help(unknown).suggest(similar)
}

fn unknown_in_list(row: &Row, column: ColumnId, found: &str, values: &Labels) -> Diagnostic {
    let error = unknown_value(row, column, found, values.names());
    if error.replacement.is_some() && !found.contains(char::is_whitespace) {
        return error;
    }
    let values = crate::base::diagnostic::listed(values.names().iter().take(10), "and");
    Diagnostic { replacement: None, ..error }.help(format!(
        "separate values with `;`, `|`, `,` or `@`, and write `?` to leave them unknown; the values include {values}"
    ))
}
