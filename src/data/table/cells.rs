//! Decides what a column holds, and turns its text into numbers.

use rustc_hash::FxHashMap;

use super::Kind;
use super::sheet::{Sheet, TextColumn};
use crate::data::{Labels, Lookup};
use crate::diagnostic::Result;

const MISSING: [&str; 8] = ["", "?", "na", "n/a", "#n/a", "nan", "null", "-"];

pub fn truth(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_among(["1", "true", "yes", "1.0"]) {
        Some(true)
    } else {
        is_among(["0", "false", "no", "0.0"]).then_some(false)
    }
}

pub fn number(text: &str) -> Option<f64> {
    let narrow = |character| match character {
        '０'..='９' => (b'0' + (character as u32 - '０' as u32) as u8).into(),
        ',' | '．' => '.',
        '−' | '－' => '-',
        other => other,
    };
    let plain = || text.chars().map(narrow).collect::<String>();
    let parsed = text.parse().ok().or_else(|| plain().parse().ok());
    parsed.filter(|number: &f64| number.is_finite())
}

/// A cell on its own: NaN if it is missing, and `None` if it is no number or could be two.
pub fn lone_number(text: &str) -> Option<f64> {
    if is_missing(text) { Some(f64::NAN) } else { number(text).filter(|_| !may_be_thousands(text)) }
}

fn is_missing(text: &str) -> bool {
    // No word of `MISSING` is longer or ends in a digit, so numbers skip the comparisons.
    text.len() <= 4
        && !text.ends_with(|last: char| last.is_ascii_digit())
        && MISSING.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// "1,234" is 1234 to some and 1.234 to others.
fn may_be_thousands(text: &str) -> bool {
    let digits = text.trim_start_matches('-');
    digits
        .split_once(',')
        .is_some_and(|(whole, rest)| rest.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0'))
}

/// One column in several files: each sheet, and the column in it if it has one.
type Fields<'a> = [(&'a Sheet, Option<&'a TextColumn>)];

/// The column's kind, and its cells in each sheet. Categories that `declared` lacks are added to it.
pub fn convert<'a>(name: &str, declared: Option<&Kind>, fields: &Fields<'a>) -> Result<(Kind, Vec<Option<Vec<f64>>>)> {
    let is_missing = |text: &str| match declared {
        Some(Kind::Categories(labels)) if labels.exact(text).is_some() => false,
        _ => is_missing(text),
    };
    let cells = |&(sheet, column): &(&'a Sheet, Option<&'a TextColumn>)| {
        column.map(|column| (0..sheet.lines.len()).map(move |row| (sheet, row, column.cell(row))))
    };
    let present = || fields.iter().flat_map(cells).flatten().filter(|(.., text)| !is_missing(text));
    let mut kind = declared.cloned().unwrap_or_else(|| infer(present().map(|(.., text)| text)));

    if kind == Kind::Number {
        let mut commas = present().filter(|(.., text)| text.contains(','));
        let is_doubtful = |sheet: &Sheet| sheet.has_comma_separator || present().any(|(.., text)| text.contains('.'));
        if let Some((sheet, row, text)) = commas
            .clone()
            .next()
            .filter(|(sheet, ..)| commas.all(|(.., text)| may_be_thousands(text)) && is_doubtful(sheet))
        {
            let cause = format!("the comma of `{text}` in column `{name}` could mark thousands or decimals");
            return Err(sheet.error(row, &cause).help("write numbers without separators for thousands").into());
        }
    }
    let mut seen: FxHashMap<&str, f64> = FxHashMap::default();
    let mut convert = |(sheet, row, text): (&Sheet, usize, _)| {
        let (converted, expected) = match &mut kind {
            _ if is_missing(text) => return Ok(f64::NAN),
            Kind::Number => (number(text), "a number"),
            Kind::Truth => (truth(text).map(f64::from), "0 or 1, true or false, or yes or no"),
            Kind::Categories(labels) | Kind::Classes(labels) => {
                return Ok(*seen.entry(text).or_insert_with(|| category(labels, text).into()));
            }
        };
        converted.ok_or_else(|| {
            let cause = format!("`{text}` in column `{name}` is not {expected}, as the rest of the column is");
            sheet
                .error(row, &cause)
                .help("write no units or separators for thousands, and leave a cell empty if its value is unknown")
                .into()
        })
    };
    let columns = fields
        .iter()
        .map(|field| cells(field).map(|cells| cells.map(&mut convert).collect()).transpose())
        .collect::<Result<_>>()?;
    Ok((kind, columns))
}

/// A column that is nearly all numbers is taken for numbers, so that a stray word is reported
/// rather than turning every number into a category.
fn infer<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Kind {
    if cells.clone().next().is_some() && cells.clone().all(|text| truth(text).is_some()) {
        return Kind::Truth;
    }
    // A currency sign, a percent sign or a separator does not make a number a word.
    let is_numeral = |text: &str| {
        let is_mark = |it: char| matches!(it, '.' | ',' | '\'' | '+' | '−' | '%' | '$' | '€' | '£' | '¥' | '(' | ')');
        let unsigned = text.trim_start_matches('-');
        unsigned.chars().all(|it| it.is_numeric() || is_mark(it) || it.is_whitespace())
            && unsigned.contains(char::is_numeric)
            || number(text).is_some()
    };
    let (numerals, total) =
        cells.clone().fold((0, 0), |(numerals, total), text| (numerals + usize::from(is_numeral(text)), total + 1));
    if 10 * numerals >= 9 * total {
        return Kind::Number;
    }
    // Sorted, so that the order of the rows does not matter.
    let mut names: Vec<_> = cells.collect::<rustc_hash::FxHashSet<_>>().into_iter().collect();
    names.sort_unstable();
    let mut labels = Labels::default();
    names.iter().for_each(|name| _ = category(&mut labels, name));
    Kind::Categories(labels)
}

/// "Rain" and "rain" in one column are one category.
fn category(labels: &mut Labels, text: &str) -> u32 {
    match labels.find(text) {
        Lookup::Found(index) => index,
        _ => labels.push(text).unwrap_or_else(|index| index),
    }
}
