//! Turns the text of a column into numbers, once its kind is known.
//!
//! A cell that does not fit the kind is only noted here. It becomes an error if a rule or the model reads it.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;

use super::Kind;
use super::cells::{is_missing, number, truth};
use super::conventions::{Conventions, proven, readings};
use super::notation::{Notation, currency, numbers};
use super::sheet::TextColumn;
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
pub fn convert(column: &TextColumn, kind: &Kind, conventions: &Conventions, trained: Option<Notation>) -> Converted {
    let shown = LazyCell::new(|| proven(column.cells(), kind));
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
            if let Some(own) = currency(text) {
                let first = *first_currency.get_or_insert(own);
                if first != own {
                    return Err(Fault::OtherCurrency(first));
                }
            }
            let readings = readings(kind, text);
            if !readings.is_ambiguous() {
                return readings.any().ok_or(Fault::WrongKind);
            }
            let notation = match shown[..] {
                [] => conventions.assumed(kind, text, trained),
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
    // Model folders before format 3 hold ARFF's categories with their escapes.
    let escaped = || text.contains('\'').then(|| labels.exact(&text.replace('\'', "\\'")))?;
    if let Lookup::Found(index) = labels.find(text) { Some(index) } else { escaped() }
}

/// Text that names a value always means it. Failing that, `1.0` is the value `1`, and `1` is a value named `yes`.
pub fn declared_value(values: &Labels, text: &str) -> Option<u32> {
    let by_number = || {
        let readings = numbers(text);
        let named = |number: f64| values.exact(&number.to_string());
        match [readings.american, readings.european].map(|reading| reading.and_then(named)) {
            [Some(one), Some(other)] if one != other => None,
            [one, other] => one.or(other),
        }
    };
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
