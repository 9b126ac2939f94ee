//! CSV and TSV, as spreadsheets save them.

use std::path::Path;

use csv::{ReaderBuilder, StringRecord};

use super::notation::numbers;
use super::{Sheet, error_at};
use crate::base::diagnostic::Result;
use crate::base::source;

/// How many records are looked at to find the separator and the header.
const PREVIEW: usize = 20;

/// Each with the line that it starts on. A line with nothing on it is no record.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let reader =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let mut counted = 0;
    let mut line = 1;
    // The text is valid UTF-8 and any length is allowed, so no record can fail.
    reader.into_records().flatten().map(move |record| {
        let start = start_of(&record, text);
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        (line, record)
    })
}

fn start_of(record: &StringRecord, text: &str) -> usize {
    let start = record.position().map_or(0, |position| position.byte() as usize);
    text.len() - text[start..].trim_start_matches(['\r', '\n']).len()
}

fn filled(record: &StringRecord) -> impl Iterator<Item = &str> {
    record.iter().map(str::trim).filter(|field| !field.is_empty())
}

fn preview(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    records(text, separator).map(|(_, record)| record).filter(|record| filled(record).next().is_some()).take(PREVIEW)
}

/// The one that a first line `sep=|` names, as Excel reads it.
fn declared_separator(text: &str) -> Option<u8> {
    let first = source::lines(text).next()?.trim_matches('"');
    if let [separator] = first.strip_prefix("sep=")?.as_bytes() { Some(*separator) } else { None }
}

/// The one that gives the most records the same number of fields, above one.
fn likeliest_separator(text: &str) -> u8 {
    let agreement = |&separator: &u8| {
        let widths: Vec<_> = preview(text, separator).map(|record| record.len()).filter(|&width| width > 1).collect();
        widths.iter().map(|width| (widths.iter().filter(|&other| other == width).count(), *width)).max()
    };
    // Bars more often separate the values within a cell, so they count only if the first line has one.
    let bar = source::lines(text.trim_start()).next().is_some_and(|line| line.contains('|')).then_some(b'|');
    bar.into_iter().chain([b'\t', b';', b',']).max_by_key(agreement).unwrap_or(b',')
}

/// The parser lets a quote that is never closed swallow the following lines, up to the end or to another quote.
fn has_unclosed_quote(record: &StringRecord, text: &str) -> bool {
    let spans_lines = |field: &&str| field.contains(['\n', '\r']);
    if !spans_lines(&record.as_slice()) {
        return false;
    }
    let rest = &text[start_of(record, text)..];
    // Written out, the record is no longer than with every character doubled, and quotes around each field.
    let rest = &rest[..rest.ceil_char_boundary(2 * record.as_slice().len() + 3 * record.len())];
    let is_closed = |field: &str| rest.contains(&format!("\"{}\"", field.replace('"', "\"\"")));
    // Spaces after the closing quote join the field.
    let trimmings = |field| std::iter::successors(Some(field), |field: &&str| field.strip_suffix(' ')).take(8);
    record.iter().filter(spans_lines).any(|field| !trimmings(field).any(is_closed))
}

/// Two stray quotes in one column of a TSV file pair up, and the rows between them become one cell.
fn holds_rows(record: &StringRecord) -> bool {
    let is_rows = |field: &str| {
        let line_breaks = source::lines(field).count().saturating_sub(1);
        line_breaks > 0 && field.matches('\t').count() == line_breaks * (record.len() - 1)
    };
    record.as_slice().contains('\t') && record.iter().any(is_rows)
}

pub fn read(path: &Path, text: &str) -> Result<Sheet> {
    let declared = declared_separator(text);
    let separator = declared.unwrap_or_else(|| likeliest_separator(text));
    let unclosed = |line| {
        error_at(path, line, "a quote opens in this row, and is not closed")
            .help("close it, or write a quote within a cell twice, as in \"5\"\" nails\"")
    };

    // A title or a note above the header fills few of the fields.
    let declarations = usize::from(declared.is_some());
    let widest = preview(text, separator).skip(declarations).map(|record| filled(&record).count()).max().unwrap_or(0);
    let is_above_header =
        |(_, record): &(usize, StringRecord)| 2 * filled(record).count() <= widest && !has_unclosed_quote(record, text);
    let from_header = || records(text, separator).skip(declarations).skip_while(is_above_header);
    let mut rows = from_header();
    let (header_line, header) = rows.next().ok_or_else(|| error_at(path, 1, "the file has no header"))?;
    if has_unclosed_quote(&header, text) {
        return Err(unclosed(header_line).into());
    }

    // A column without a name, such as a row index, is left out.
    let mut sheet = Sheet::new(path, separator);
    let mut fields = Vec::new();
    for (field, name) in header.iter().map(str::trim).enumerate().filter(|(_, name)| !name.is_empty()) {
        if !sheet.add_column(name, None) {
            return Err(error_at(path, header_line, &format!("two columns are named `{name}`")).into());
        }
        fields.push(field);
    }
    let needed = fields.last().map_or(0, |field| field + 1);
    let mut last = None;
    let line_after = |line: usize, record: &StringRecord| line + 1 + record.as_slice().matches('\n').count();
    let mut next_line = line_after(header_line, &header);
    for (line, record) in rows {
        if has_unclosed_quote(&record, text) || separator == b'\t' && holds_rows(&record) {
            return Err(unclosed(line).into());
        }
        // With one column, an empty cell makes an empty line.
        if header.len() == 1 {
            (next_line..line).for_each(|line| sheet.add_row(line, [""].into_iter()));
            next_line = line_after(line, &record);
        }
        if filled(&record).next().is_none() {
            if record.len() >= needed {
                sheet.add_row(line, std::iter::repeat(""));
            }
            continue;
        }
        if record.len() < needed || (header.len()..record.len()).any(|field| !record[field].trim().is_empty()) {
            let cause = format!("this row has {} fields, but the header has {}", record.len(), header.len());
            return Err(error_at(path, line, &cause)
                .help("check for a cut-off file, a note below the table, or a separator or quote inside a cell")
                .into());
        }
        if record == header {
            return Err(error_at(path, line, "the header is repeated here").into());
        }
        sheet.add_row(line, fields.iter().map(|&field| &record[field]));
        last = Some((line, record));
    }
    if let Some((line, last)) = last.filter(|_| sheet.filled_rows().nth(1).is_some())
        && is_total(&last, from_header().skip(1).take_while(|(_, record)| record.position() != last.position()))
    {
        return Err(error_at(path, line, "this looks like a row of totals")
            .help("remove it, or move it up if it is an example")
            .into());
    }
    Ok(sheet)
}

/// Whether a row holds only numbers beside the word "total", which no row above has in that column. The word may be a
/// label, so unless it starts the row, some number must also be the sum of those above it.
fn is_total(last: &StringRecord, above: impl Iterator<Item = (usize, StringRecord)>) -> bool {
    let names_total =
        |cell: &str| ["total", "totals", "grand total"].iter().any(|it| it.eq_ignore_ascii_case(cell.trim()));
    let amount = |cell: &str| numbers(cell.trim()).any();
    let Some(column) = last.iter().position(names_total).filter(|_| filled(last).count() > 1) else {
        return false;
    };
    let above: Vec<_> = above.map(|(_, record)| record).collect();
    let is_sum = |(field, cell): (usize, &str)| {
        let sum: f64 = above.iter().filter_map(|record| amount(record.get(field)?)).sum();
        above.len() > 1 && amount(cell).is_some_and(|total| (total - sum).abs() < 0.001 * sum.abs())
    };
    filled(last).all(|cell| names_total(cell) || amount(cell).is_some())
        && !above.iter().any(|record| record.get(column).is_some_and(names_total))
        && (filled(last).next().is_some_and(names_total) || last.iter().enumerate().any(is_sum))
}
