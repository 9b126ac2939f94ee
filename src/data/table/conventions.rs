//! Decides how to read a cell such as `1,200` or `01/02/2024`, from the rest of its file and from training.

use std::sync::OnceLock;

use super::Kind;
use super::cells::{has_mark, is_missing};
use super::notation::{Notation, Readings, currency, dates, numbers};
use super::sheet::{Sheet, TextColumn};

/// How far down the other columns are searched for a sign of the notation.
const CELLS_COMPARED: usize = 1000;

/// What a file shows of how it writes numbers and dates.
pub struct Conventions<'a> {
    /// They suggest a European spreadsheet, though some files have decimal points beside them.
    has_semicolons: bool,
    columns: Vec<(&'a TextColumn, &'a Kind)>,
    of_numbers: OnceLock<Option<Notation>>,
    of_dates: OnceLock<Option<Notation>>,
}

impl<'a> Conventions<'a> {
    pub fn new(sheet: &Sheet, columns: impl Iterator<Item = (&'a TextColumn, &'a Kind)>) -> Self {
        let (of_numbers, of_dates) = Default::default();
        Self { has_semicolons: sheet.separator == b';', columns: columns.collect(), of_numbers, of_dates }
    }

    /// For an ambiguous cell whose own column shows no notation. `trained` is the column's notation in training.
    pub fn assumed(&self, kind: &Kind, text: &str, trained: Option<Notation>) -> Option<Notation> {
        let shown = self.of_file(kind);
        let agreed = shown.filter(|&shown| trained.is_none_or(|trained| trained == shown));
        if *kind == Kind::Date {
            return if shown.is_some() { agreed } else { trained };
        }
        let as_decimal = if has_mark(text, b'.') { Notation::American } else { Notation::European };
        // `1.500 €` is as likely to be thousands, whatever the other columns do.
        let is_money = currency(text).is_some();
        match shown {
            Some(Notation::American) if is_money && as_decimal == Notation::American => agreed.and(trained),
            Some(shown) if shown == as_decimal => Some(shown),
            Some(_) => agreed,
            // A mark is never just assumed to separate thousands.
            None => {
                let usual = (!self.has_semicolons && !is_money).then_some(Notation::American);
                trained.or(usual).filter(|&notation| notation == as_decimal)
            }
        }
    }

    /// What to remember of a column of the training file.
    pub fn of_column(&self, column: &TextColumn, kind: &Kind) -> Option<Notation> {
        if !matches!(kind, Kind::Number | Kind::Date) {
            return None;
        }
        let ambiguous = || column.cells().find(|text| readings(kind, text).is_ambiguous());
        match proven(column.cells(), kind)[..] {
            [only] => Some(only),
            [] => self.assumed(kind, ambiguous()?, self.of_fixed_decimals(column, kind)),
            _ => None,
        }
    }

    /// Thousands would not be in every cell, but a fixed number of decimals is.
    fn of_fixed_decimals(&self, column: &TextColumn, kind: &Kind) -> Option<Notation> {
        let has = |text: &str, mark| has_mark(text, mark) && currency(text).is_none();
        let is_everywhere = |mark| column.cells().all(|text| is_missing(text) || has(text, mark));
        match kind {
            Kind::Number if self.of_file(kind).is_some() => None,
            Kind::Number if is_everywhere(b'.') => Some(Notation::American),
            Kind::Number if self.has_semicolons && is_everywhere(b',') => Some(Notation::European),
            _ => None,
        }
    }

    /// The one notation that the columns of this kind show.
    fn of_file(&self, kind: &Kind) -> Option<Notation> {
        let found = if *kind == Kind::Date { &self.of_dates } else { &self.of_numbers };
        *found.get_or_init(|| {
            let alike = self.columns.iter().filter(|(_, other)| *other == kind);
            match proven(alike.flat_map(|(column, _)| column.cells().take(CELLS_COMPARED)), kind)[..] {
                // Without semicolons, `1,2` may as well be a list.
                [Notation::European] if *kind == Kind::Number && !self.has_semicolons => None,
                [only] => Some(only),
                _ => None,
            }
        })
    }
}

pub fn readings(kind: &Kind, text: &str) -> Readings {
    match kind {
        Kind::Number => numbers(text),
        Kind::Date => dates(text),
        _ => Readings::default(),
    }
}

/// The notations that some cell can only be in.
pub fn proven<'a>(cells: impl Iterator<Item = &'a str>, kind: &Kind) -> Vec<Notation> {
    let mut proven = Vec::new();
    for notation in cells.filter_map(|text| readings(kind, text).proves()) {
        proven.extend((!proven.contains(&notation)).then_some(notation));
    }
    proven
}
