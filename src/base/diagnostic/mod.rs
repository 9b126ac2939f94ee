//! Problems with rules or data, as values that any front end can present.

mod excerpt;
mod render;
mod suggest;

use std::fmt;
use std::path::Path;

use serde::{Serialize, Serializer};

use crate::base::source::Span;
use excerpt::shortened;
pub use suggest::{closest, counted, listed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// The kind of a problem. docs/diagnostics.md explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    Syntax,
    Import,
    ImportCycle,
    Duplicate,
    UnknownName,
    AmbiguousName,
    Arity,
    Sort,
    Type,
    Recursion,
    Weight,
    Setting,
    Declaration,
    Unused,
    InnerForall,
    Contradiction,
    NeverBroken,
    NeverFires,
    NoEffect,
    MissingData,
    Data,
    File,
    Model,
    Device,
    Limit,
    Diverged,
    Interrupted,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Source(Span),
    /// A data or model file, whose text is not shown: one line may hold megabytes.
    File {
        name: String,
        line_and_column: Option<(usize, usize)>,
    },
    Nowhere,
}

impl Place {
    pub fn in_file(path: &Path, line: usize, column: usize) -> Self {
        Place::File { name: path.display().to_string(), line_and_column: Some((line, column)) }
    }

    pub fn file(&self) -> Option<&str> {
        match self {
            Place::Source(span) => Some(&span.source.name),
            Place::File { name, .. } => Some(name),
            Place::Nowhere => None,
        }
    }

    /// Sorts places as they would be read, with data files before the rules that they explain.
    pub fn order(&self) -> (bool, Option<String>, usize) {
        let offset = if let Place::Source(span) = self { Some(span.range.start) } else { None };
        (offset.is_some(), self.file().map(str::to_owned), offset.unwrap_or(0))
    }

    pub fn line_and_column(&self) -> Option<(usize, usize)> {
        match self {
            Place::Source(span) => Some(span.line_and_column()),
            Place::File { line_and_column, .. } => *line_and_column,
            Place::Nowhere => None,
        }
    }
}

impl From<&Span> for Place {
    fn from(span: &Span) -> Self {
        Place::Source(span.clone())
    }
}

impl From<&Path> for Place {
    fn from(path: &Path) -> Self {
        Place::File { name: path.display().to_string(), line_and_column: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: Code,
    pub message: String,
    pub place: Place,
    /// Remarks on the place itself or on other places that take part.
    pub labels: Vec<(Span, String)>,
    pub help: Option<String>,
    /// Text that mends the problem when it replaces the place.
    pub replacement: Option<String>,
}

impl Diagnostic {
    pub fn error(code: Code, place: impl Into<Place>, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            code,
            message: shortened(message.into()),
            place: place.into(),
            labels: Vec::new(),
            help: None,
            replacement: None,
        }
    }

    pub fn warning(code: Code, place: impl Into<Place>, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, place, message) }
    }

    /// `action` completes "cannot ... this file".
    pub fn io(path: &Path, action: &str, error: &dyn fmt::Display) -> Self {
        Self::error(Code::File, path, format!("cannot {action} `{}`: {error}", path.display()))
    }

    pub fn label(mut self, span: &Span, remark: impl Into<String>) -> Self {
        self.labels.push((span.clone(), shortened(remark.into())));
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(shortened(help.into()));
        self
    }

    /// Offers a likely spelling, if there is one, in place of any other help.
    pub fn suggest(mut self, spelling: Option<impl Into<String>>) -> Self {
        if let Some(spelling) = spelling.map(Into::into) {
            self.help = Some(match spelling.contains('`') {
                true => format!("did you mean {spelling}?"),
                false => format!("did you mean `{spelling}`?"),
            });
            self.replacement = Some(spelling);
        }
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let (line, column) = self.place.line_and_column().unzip();
        serde_json::json!({
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            "file": self.place.file(),
            "line": line,
            "column": column,
            "help": self.help,
        })
        .serialize(serializer)
    }
}

/// A job that could not be done: at least one error, with any warnings found on the way.
#[derive(Clone, Debug)]
pub struct Error {
    pub diagnostics: Vec<Diagnostic>,
}

impl Error {
    pub fn is_divergence(&self) -> bool {
        self.diagnostics.iter().any(|it| it.code == Code::Diverged)
    }
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostics: vec![diagnostic] }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&render(&self.diagnostics, false))
    }
}

impl std::error::Error for Error {}

pub use render::render;
