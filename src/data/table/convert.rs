//! Turns the text of a column into numbers, once its kind is known.
//!
//! A cell that does not fit the kind is only noted here. It becomes an error if a rule or the model reads it.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;

use super::Kind;
use super::cells::{is_missing, number, truth};
use super::notation::{Notation, Readings, currency, dates, numbers};
use super::sheet::{Sheet, TextColumn};
use crate::data::{Labels, Lookup};

#[derive(Debug)]
pub struct Converted {
    /// NaN for a cell that is empty or has a fault. A category that the kind lacks has the index after its last.
    pub cells: Vec<f64>,
    /// By row, in order.
    pub faults: Vec<(usize, Fault)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    WrongKind,
    Ambiguous,
    OtherCurrency(char),
}

/// `trained` is the notation that the column had in the training file, if that showed.
pub fn convert(sheet: &Sheet, column: &TextColumn, kind: &Kind, trained: Option<Notation>) -> Converted {
    let shown = LazyCell::new(|| shown_notations(sheet, column, kind));
    let mut categories = FxHashMap::default();
    let mut first_currency = None;
    let mut read = |text| match kind {
        Kind::Categories(labels) => {
            let unseen = || if is_missing(text) { f64::NAN } else { labels.len() as f64 };
            Ok(*categories.entry(text).or_insert_with(|| category(labels, text).map_or_else(unseen, f64::from)))
        }
        Kind::Values(labels) if let Some(value) = declared_value(labels, text) => Ok(value.into()),
        _ if is_missing(text) => Ok(f64::NAN),
        Kind::Values(_) => Err(Fault::WrongKind),
        Kind::Text | Kind::Classes(_) => Ok(0.0),
        Kind::Truth => flag(text).map(f64::from).ok_or(Fault::WrongKind),
        Kind::Number | Kind::Date => {
            if let Some(own) = currency(text)
                && *first_currency.get_or_insert(own) != own
            {
                return Err(Fault::OtherCurrency(first_currency.unwrap_or(own)));
            }
            let readings = readings(kind, text);
            if !readings.is_ambiguous() {
                return readings.any().ok_or(Fault::WrongKind);
            }
            let notation = match shown[..] {
                [] => assumed_notation(sheet, kind, text, trained),
                [only] => Some(only),
                _ => None,
            };
            notation.and_then(|notation| readings.get(notation)).ok_or(Fault::Ambiguous)
        }
    };
    let mut faults = Vec::new();
    let cells = column.cells().enumerate().map(|(row, text)| {
        read(text).unwrap_or_else(|fault| {
            faults.push((row, fault));
            f64::NAN
        })
    });
    Converted { cells: cells.collect(), faults }
}

fn category(labels: &Labels, text: &str) -> Option<u32> {
    if let Lookup::Found(index) = labels.find(text) { Some(index) } else { None }
}

/// Text that names a value always means it. Failing that, `1.0` is the value `1`, and `1` is a value named `yes`.
pub fn declared_value(values: &Labels, text: &str) -> Option<u32> {
    let whole_number = || number(text).filter(|number| number.fract() == 0.0);
    let by_number = || values.exact(&(whole_number()? as i64).to_string());
    let by_truth = || {
        let meant = Some(truth(text)?);
        (0..).zip(values.names()).find(|(_, value)| truth(value) == meant).map(|(index, _)| index)
    };
    category(values, text).or_else(by_number).or_else(by_truth)
}

/// A cell of a column that is known to say yes or no, so that a single letter is enough.
pub fn flag(text: &str) -> Option<bool> {
    truth(text).or_else(|| match (text, number(text)) {
        ("y" | "Y" | "t" | "T", _) | (_, Some(1.0)) => Some(true),
        ("n" | "N" | "f" | "F", _) | (_, Some(0.0)) => Some(false),
        _ => None,
    })
}

fn readings(kind: &Kind, text: &str) -> Readings {
    match kind {
        Kind::Number => numbers(text),
        Kind::Date => dates(text),
        _ => Readings::default(),
    }
}

fn proven_notations<'a>(cells: impl Iterator<Item = &'a str>, kind: &Kind) -> Vec<Notation> {
    let mut proven = Vec::new();
    for notation in cells.filter_map(|text| readings(kind, text).proves()) {
        proven.extend((!proven.contains(&notation)).then_some(notation));
    }
    proven
}

/// Those that some cell of the column can only be in. Semicolons come from a spreadsheet, whose columns agree.
fn shown_notations(sheet: &Sheet, column: &TextColumn, kind: &Kind) -> Vec<Notation> {
    let own = proven_notations(column.cells(), kind);
    let is_ambiguous = |text| readings(kind, text).is_ambiguous();
    if !own.is_empty() || sheet.separator != b';' || !column.cells().any(is_ambiguous) {
        return own;
    }
    let others = sheet.columns.iter().flat_map(|other| other.cells().take(CELLS_COMPARED));
    Some(proven_notations(others, kind)).filter(|proven| proven.len() == 1).unwrap_or_default()
}

/// How far down the other columns are searched for a sign of the notation.
const CELLS_COMPARED: usize = 1000;

/// For an ambiguous cell of a file that shows no notation. A mark is never just assumed to separate thousands.
fn assumed_notation(sheet: &Sheet, kind: &Kind, text: &str, trained: Option<Notation>) -> Option<Notation> {
    if *kind == Kind::Date {
        return trained;
    }
    let as_decimal = if text.contains('.') { Notation::American } else { Notation::European };
    let usual = (sheet.separator != b';').then_some(Notation::American);
    trained.or(usual).filter(|&notation| notation == as_decimal)
}

pub fn training_notation(sheet: &Sheet, column: &TextColumn, kind: &Kind) -> Option<Notation> {
    if !matches!(kind, Kind::Number | Kind::Date) {
        return None;
    }
    // Thousands would not be in every cell, but a fixed number of decimals is.
    let is_everywhere = |mark| column.cells().all(|text| is_missing(text) || text.contains(mark));
    match shown_notations(sheet, column, kind)[..] {
        [only] => Some(only),
        [] if *kind == Kind::Number && is_everywhere('.') => Some(Notation::American),
        [] if *kind == Kind::Number && sheet.separator == b';' && is_everywhere(',') => Some(Notation::European),
        _ => None,
    }
}
