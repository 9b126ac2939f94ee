//! Decides what each column holds, from the program's declarations and the training file alone.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::cells::{is_missing, truth};
use super::conventions::Conventions;
use super::notation::{dates, numbers};
use super::sheet::{Sheet, TextColumn};
use super::{Header, Kind};
use crate::data::{Labels, Lookup};

/// What a program says about the columns of its table.
#[derive(Default, PartialEq)]
pub struct Declarations {
    /// From `given`, by the column's name.
    pub kinds: Vec<(String, Kind)>,
    /// The names in each test that mentions a word such as `NA`, which would otherwise mark a cell as empty.
    pub tests: Vec<Labels>,
}

pub fn header(sheet: &Sheet, declarations: &Declarations) -> Header {
    let mut declared: Vec<_> = sheet.columns.iter().map(|column| column.declared.as_ref()).collect();
    for (name, kind) in &declarations.kinds {
        if let Lookup::Found(index) = sheet.names.find(name) {
            declared[index as usize] = Some(kind);
        }
    }
    let kind = |(index, column): (usize, &TextColumn)| {
        let is_named = |word: &str| {
            let has = |test: &Labels, name: &str| test.find(name) != Lookup::Missing;
            declarations.tests.iter().any(|test| has(test, word) && has(test, &sheet.names[index as u32]))
        };
        let is_present = |text: &&str| !is_missing(text) || is_named(text);
        let cells: Vec<_> = column.cells().filter(is_present).collect();
        match declared[index] {
            Some(Kind::Categories(listed)) => categories(listed.clone(), &cells),
            Some(kind) => kind.clone(),
            None => infer(&cells),
        }
    };
    let kinds: Vec<_> = sheet.columns.par_iter().enumerate().map(kind).collect();
    let conventions = Conventions::new(sheet, sheet.columns.iter().zip(&kinds));
    let notations = sheet.columns.par_iter().zip(&kinds).map(|(column, kind)| conventions.of_column(column, kind));
    let notations = notations.collect();
    Header { names: sheet.names.clone(), kinds, notations, hierarchy: sheet.hierarchy.clone(), is_reduced: false }
}

/// A column that is nearly all numbers or dates is taken for those, so that a stray word is reported
/// rather than turning every number into a category.
fn infer(cells: &[&str]) -> Kind {
    let is_number = |text: &str| numbers(text.trim_end_matches('%')).any().is_some();
    let is_date = |text: &str| dates(text).any().is_some();
    if !cells.is_empty() && cells.iter().all(|text| truth(text).is_some()) {
        return Kind::Truth;
    }
    if are_nearly_all(cells, is_number) {
        return Kind::Number;
    }
    // One word, such as `unknown`, may fill many cells.
    let distinct: Vec<_> = FxHashSet::from_iter(cells.iter().copied()).into_iter().collect();
    if are_nearly_all(&distinct, is_number) {
        Kind::Number
    } else if are_nearly_all(&distinct, is_date) || are_nearly_all(cells, is_date) {
        Kind::Date
    } else {
        categories(Labels::default(), &distinct)
    }
}

fn are_nearly_all(cells: &[&str], test: impl Fn(&str) -> bool) -> bool {
    cells.iter().filter(|text| !test(text)).nth(cells.len() / 10).is_none()
}

/// "Rain" and "rain" are one category. New ones are sorted, so that the order of the rows does not matter.
fn categories(mut labels: Labels, cells: &[&str]) -> Kind {
    let mut names: Vec<_> = FxHashSet::from_iter(cells).into_iter().collect();
    names.sort_unstable();
    for name in names {
        if !matches!(labels.find(name), Lookup::Found(_)) {
            let _ = labels.push(name);
        }
    }
    Kind::Categories(labels)
}
