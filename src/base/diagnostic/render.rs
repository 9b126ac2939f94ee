//! Diagnostics as text for a terminal.

use std::fmt::Write;

use ariadne::{Color, Config, Fmt, IndexType, Label, Report, ReportKind};
use rustc_hash::FxHashMap;

use super::excerpt::excerpt;
use super::{Diagnostic, Place, Severity};
use crate::base::source::Span;

/// More of one kind than this would scroll the other problems out of sight.
const MOST_ERRORS_OF_A_KIND: usize = 25;
const MOST_WARNINGS_OF_A_KIND: usize = 5;

/// If the lines of a place hold more bytes than this, only an excerpt is shown.
const LONGEST_QUOTATION: usize = 1000;

pub fn render(diagnostics: &[Diagnostic], colour: bool) -> String {
    let mut text = String::new();
    let (mut seen, mut hidden) = (FxHashMap::<_, usize>::default(), 0);
    for diagnostic in diagnostics {
        let count = seen.entry((diagnostic.code, diagnostic.is_error())).or_default();
        *count += 1;
        if *count > if diagnostic.is_error() { MOST_ERRORS_OF_A_KIND } else { MOST_WARNINGS_OF_A_KIND } {
            hidden += 1;
            continue;
        }
        let (word, tint) = match diagnostic.severity {
            Severity::Error => ("error", Color::Red),
            Severity::Warning => ("warning", Color::Yellow),
        };
        let heading = format!("{word}[{}]", diagnostic.code);
        match &diagnostic.place {
            Place::Source(span) if is_quotable(span) && diagnostic.labels.iter().all(|(other, _)| is_short(other)) => {
                text += &with_source(diagnostic, span, &heading, tint, colour)
            }
            _ => text += &with_excerpts(diagnostic, &heading.fg(colour.then_some(tint)).to_string()),
        }
        text.push('\n');
    }
    if hidden > 0 {
        let _ = writeln!(text, "... and {hidden} more like these; `lensrc check --json` lists them all\n");
    }
    text
}

fn is_quotable(span: &Span) -> bool {
    !span.source.text.is_empty() && is_short(span)
}

fn is_short(span: &Span) -> bool {
    let text = &span.source.text;
    let start = text[..span.range.start].rfind('\n').map_or(0, |newline| newline + 1);
    let end = text[span.range.end..].find('\n').map_or(text.len(), |newline| span.range.end + newline);
    end - start <= LONGEST_QUOTATION
}

fn with_source(diagnostic: &Diagnostic, span: &Span, heading: &str, tint: Color, colour: bool) -> String {
    let locate = |span: &Span| (span.source.name.clone(), span.range.clone());
    let mut report = Report::build(ReportKind::Custom(heading, tint), locate(span))
        .with_config(Config::new().with_color(colour).with_index_type(IndexType::Byte))
        .with_message(&diagnostic.message);
    if diagnostic.labels.iter().all(|(other, _)| other != span) {
        report.add_label(Label::new(locate(span)).with_message("here").with_color(tint));
    }
    for (other, remark) in &diagnostic.labels {
        let tint = if other == span { tint } else { Color::Blue };
        report.add_label(Label::new(locate(other)).with_message(remark).with_color(tint));
    }
    report.with_helps(&diagnostic.help);

    let spans = std::iter::once(span).chain(diagnostic.labels.iter().map(|(span, _)| span));
    let sources = ariadne::sources(spans.map(|span| (span.source.name.clone(), span.source.text.as_str())));
    let mut bytes = Vec::new();
    report.finish().write(sources, &mut bytes).expect("writing to memory cannot fail");
    let text = String::from_utf8_lossy(&bytes);
    // ariadne colours a custom heading whatever its configuration says.
    let body = text.split_once('\n').map_or("", |(_, body)| body);
    let mut shown = format!("{}: {}\n", heading.fg(colour.then_some(tint)), diagnostic.message);
    body.lines().for_each(|line| shown.extend([line.trim_end(), "\n"]));
    shown
}

fn with_excerpts(diagnostic: &Diagnostic, heading: &str) -> String {
    let mut text = format!("{heading}: {}\n", diagnostic.message);
    let _ = match (diagnostic.place.file(), diagnostic.place.line_and_column()) {
        (Some(file), Some((line, column))) => writeln!(text, "   at {file}:{line}:{column}"),
        (Some(file), None) if !diagnostic.message.contains(file) => writeln!(text, "   in {file}"),
        _ => Ok(()),
    };
    if let Place::Source(span) = &diagnostic.place
        && !span.source.text.is_empty()
    {
        let own = diagnostic.labels.iter().find(|(other, _)| other == span);
        text += &marked(span, own.map_or("here", |(_, remark)| remark));
        for (other, remark) in diagnostic.labels.iter().filter(|(other, _)| other != span) {
            let (line, column) = other.line_and_column();
            let _ = writeln!(text, "   at {}:{line}:{column}", other.source.name);
            text += &marked(other, remark);
        }
    }
    if let Some(help) = &diagnostic.help {
        let _ = writeln!(text, "   Help: {help}");
    }
    text
}

fn marked(span: &Span, remark: &str) -> String {
    let [line, marks] = excerpt(span);
    format!("   │ {line}\n   │ {marks} {remark}\n")
}
