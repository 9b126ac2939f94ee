//! CSV and TSV, as spreadsheets save them.

use std::path::Path;

use csv::{ReaderBuilder, StringRecord};

use super::{Sheet, error_at, number};
use crate::diagnostic::Result;

/// How many records are looked at to find the separator and the header.
const PREVIEW: usize = 20;

fn records(text: &str, separator: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let reader =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let (mut counted, mut line) = (0, 1);
    // The text is valid UTF-8 and any length is allowed, so no record can fail.
    reader.into_records().flatten().filter(|record| filled(record).next().is_some()).map(move |record| {
        let start = record.position().map_or(counted, |position| position.byte() as usize);
        let start = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        (line, record)
    })
}

fn filled(record: &StringRecord) -> impl Iterator<Item = &str> {
    record.iter().map(str::trim).filter(|field| !field.is_empty())
}

pub fn read(path: &Path, text: &str) -> Result<Sheet> {
    // The separator is the one that gives the most records the same number of fields, above one.
    let agreement = |&separator: &u8| {
        let widths: Vec<_> =
            records(text, separator).take(PREVIEW).map(|(_, record)| record.len()).filter(|&width| width > 1).collect();
        widths.iter().map(|width| (widths.iter().filter(|&other| other == width).count(), *width)).max()
    };
    let separator = [b'\t', b';', b','].into_iter().max_by_key(agreement).unwrap_or(b',');
    let all = || records(text, separator);

    // A title or a note above the header fills few of the fields.
    let widest = all().take(PREVIEW).map(|(_, record)| filled(&record).count()).max().unwrap_or(0);
    let from_header = || all().skip_while(|(_, record)| 2 * filled(record).count() <= widest);
    let mut rows = from_header();
    let (header_line, header) = rows.next().ok_or_else(|| error_at(path, 1, "the file has no header"))?;

    // A column without a name, such as a row index, is left out.
    let (mut sheet, mut fields) = (Sheet::new(path, separator == b','), Vec::new());
    for (field, name) in header.iter().map(str::trim).enumerate().filter(|(_, name)| !name.is_empty()) {
        if !sheet.add_column(name, None) {
            return Err(error_at(path, header_line, &format!("two columns are named `{name}`")).into());
        }
        fields.push(field);
    }
    let (needed, mut last) = (fields.last().map_or(0, |field| field + 1), None);
    for (line, record) in rows {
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
        last = Some(record);
    }
    let above = sheet.lines.len().saturating_sub(1);
    if above > 0 && last.is_some_and(|last| is_total(&last, from_header().skip(1).take(above))) {
        return Err(sheet
            .error(above, "this looks like a row of totals")
            .help("remove it, or move it up if it is an example")
            .into());
    }
    Ok(sheet)
}

/// Whether a row holds only numbers beside the word "total", which no row above has in that column.
fn is_total(last: &StringRecord, mut above: impl Iterator<Item = (usize, StringRecord)>) -> bool {
    let names_total =
        |cell: &str| ["total", "totals", "grand total"].iter().any(|it| it.eq_ignore_ascii_case(cell.trim()));
    let Some(column) = last.iter().position(names_total).filter(|_| filled(last).count() > 1) else {
        return false;
    };
    filled(last).all(|cell| names_total(cell) || number(cell).is_some())
        && !above.any(|(_, record)| record.get(column).is_some_and(names_total))
}
