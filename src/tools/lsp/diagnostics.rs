//! Diagnostics and their fixes, as the protocol has them.

use std::path::Path;

use lsp_types::{
    CodeAction, CodeActionKind, CodeActionOrCommand, DiagnosticRelatedInformation, DiagnosticSeverity, DiagnosticTag,
    Location, NumberOrString, Position, Range, TextEdit, Url, WorkspaceEdit,
};

use super::workspace::Workspace;
use crate::base::diagnostic::{Code, Diagnostic, Place};
use crate::base::source::Span;

/// Of one program. Nobody reads more, and each takes a pass over its file to place.
const MOST_DIAGNOSTICS: usize = 200;

/// Each diagnostic, the file that shows it, and how.
pub fn all(workspace: &Workspace) -> impl Iterator<Item = (&Diagnostic, Url, lsp_types::Diagnostic)> {
    workspace.roots().flat_map(move |(main, program)| {
        program.diagnostics().take(MOST_DIAGNOSTICS).map(move |diagnostic| {
            let (uri, shown) = show(workspace, diagnostic, main, program.draft.data_span.as_ref());
            (diagnostic, uri, shown)
        })
    })
}

/// A fix for each diagnostic of the file `uri` that touches `range` and has one.
pub fn fixes(workspace: &Workspace, uri: &Url, range: Range) -> Vec<CodeActionOrCommand> {
    let near =
        all(workspace).filter(|(_, at, it)| at == uri && it.range.start <= range.end && range.start <= it.range.end);
    let fix = |(diagnostic, uri, shown): (&Diagnostic, Url, lsp_types::Diagnostic)| {
        let (Place::Source(span), Some(text)) = (&diagnostic.place, &diagnostic.replacement) else { return None };
        let action = CodeAction {
            title: format!("Change {} to {text}", span.text()),
            kind: Some(CodeActionKind::QUICKFIX),
            edit: Some(WorkspaceEdit::new([(uri, vec![TextEdit::new(shown.range, text.clone())])].into())),
            diagnostics: Some(vec![shown]),
            is_preferred: Some(true),
            ..CodeAction::default()
        };
        (!span.source.is_standard()).then(|| action.into())
    };
    near.filter_map(fix).collect()
}

/// A problem in a data file is shown at the `data` declaration, and one in the standard library at the top of `main`.
fn show(
    workspace: &Workspace,
    diagnostic: &Diagnostic,
    main: &Url,
    data: Option<&Span>,
) -> (Url, lsp_types::Diagnostic) {
    let (span, origin) = match &diagnostic.place {
        Place::Source(span) if span.source.is_standard() => (None, workspace.location(span)),
        Place::Source(span) => (Some(span), None),
        Place::File { name, line_and_column } => {
            let (line, column) = line_and_column.unwrap_or((1, 1));
            let start = Position::new(line.saturating_sub(1) as u32, column.saturating_sub(1) as u32);
            (data, workspace.uri_of(Path::new(name)).map(|uri| Location::new(uri, Range::new(start, start))))
        }
        Place::Nowhere => (None, None),
    };
    let home = span.and_then(|span| workspace.location(span)).unwrap_or(Location::new(main.clone(), Range::default()));
    let (own, others): (Vec<_>, Vec<_>) = diagnostic.labels.iter().partition(|(place, _)| Some(place) == span);
    let remarks = own.into_iter().map(|(_, remark)| remark).filter(|remark| !diagnostic.message.starts_with(*remark));
    let lines = std::iter::once(&diagnostic.message).chain(remarks).chain(&diagnostic.help);
    let others = others.into_iter().filter_map(|(place, remark)| Some((workspace.location(place)?, remark.clone())));
    let related = origin.map(|location| (location, "the problem is here".to_owned())).into_iter().chain(others);
    let shown = lsp_types::Diagnostic {
        range: home.range,
        severity: Some(if diagnostic.is_error() { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
        code: Some(NumberOrString::String(diagnostic.code.to_string())),
        source: Some("lensr".to_owned()),
        message: lines.map(String::as_str).collect::<Vec<_>>().join("\n"),
        related_information: Some(
            related.map(|(location, message)| DiagnosticRelatedInformation { location, message }).collect(),
        ),
        tags: (diagnostic.code == Code::Unused).then(|| vec![DiagnosticTag::UNNECESSARY]),
        ..lsp_types::Diagnostic::default()
    };
    (home.uri, shown)
}
