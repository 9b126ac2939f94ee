//! The `data` block.

use super::{FileSetting, is_known_kind};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Span;
use crate::data::scenes::Format;
use crate::data::{table, text};
use crate::lang::block::Block;
use crate::lang::program::Terms;
use crate::lang::syntax::ast::{self, Setting};

#[derive(Clone, Debug)]
pub struct DataSettings {
    pub span: Span,
    /// False if the declaration has an error, so that its files are unknown.
    pub is_intact: bool,
    pub train: FileSetting,
    pub valid: FileSetting,
    pub test: FileSetting,
    pub kind: DataKind,
}

#[derive(Clone, Debug)]
pub enum DataKind {
    Scenes(SceneSettings),
    Table(TableSettings),
    Text(TextSettings),
    Records(RecordSettings),
    /// Misspelt, unsupported or unreadable, and already reported.
    Invalid,
}

#[derive(Clone, Debug)]
pub struct SceneSettings {
    pub format: Format,
    pub classes: FileSetting,
    pub predicates: FileSetting,
    pub vectors: FileSetting,
    /// The folder of photographs, each named as its image's id.
    pub images: FileSetting,
    pub features: FileSetting,
    pub pairs: Terms,
}

#[derive(Clone, Debug)]
pub struct TableSettings {
    /// `None` goes by each file's extension.
    pub format: Option<table::Format>,
    /// Whether the table may lack the columns of a `predict`, as one of scores does.
    pub are_labels_optional: bool,
}

#[derive(Clone, Debug)]
pub struct TextSettings {
    /// `None` goes by each file's extension.
    pub format: Option<text::Format>,
    pub sentences: text::Sentences,
    /// `english`, `none` or a file.
    pub stop_words: FileSetting,
    pub min_count: usize,
}

#[derive(Clone, Debug, Default)]
pub struct RecordSettings {
    /// The folder or the array that holds each `image`.
    pub images: FileSetting,
}

const DATA_KINDS: [&str; 4] = ["records", "scenes", "table", "text"];

pub(super) fn read_data(data: &ast::Data, overrides: Vec<&Setting>, diagnostics: &mut Vec<Diagnostic>) -> DataSettings {
    let span = data.kind.span.clone();
    if !is_known_kind("data", &data.kind, &DATA_KINDS, diagnostics) {
        return DataSettings { span, is_intact: false, train: None, valid: None, test: None, kind: DataKind::Invalid };
    }
    let errors = diagnostics.len();
    let mut block = Block::new("data", &data.settings, overrides, diagnostics);
    let train = block.text("train");
    let valid = block.text("valid");
    let test = block.text("test");
    let kind = if data.kind.text == "table" {
        let formats: Vec<_> = table::Format::NAMES.iter().map(|&(name, format)| (name, Some(format))).collect();
        DataKind::Table(TableSettings { format: block.choice("format", None, &formats), are_labels_optional: false })
    } else if data.kind.text == "records" {
        DataKind::Records(RecordSettings { images: block.text("images") })
    } else if data.kind.text == "text" {
        let formats: Vec<_> = text::Format::NAMES.iter().map(|&(name, format)| (name, Some(format))).collect();
        DataKind::Text(TextSettings {
            format: block.choice("format", None, &formats),
            sentences: block.choice(
                "sentences",
                text::Sentences::Unicode,
                &[("unicode", text::Sentences::Unicode), ("lines", text::Sentences::Lines)],
            ),
            stop_words: block.text("stop_words"),
            min_count: block.integer("min_count", 5, 1..=1_000_000_000),
        })
    } else {
        let pairs = [("annotated", Terms::ListedPairs), ("all", Terms::DistinctPairs)];
        DataKind::Scenes(SceneSettings {
            format: block.choice("format", Format::Jsonl, Format::NAMES),
            classes: block.text("classes"),
            predicates: block.text("predicates"),
            vectors: block.text("vectors"),
            images: block.text("images"),
            features: block.text("features"),
            pairs: block.choice("pairs", Terms::ListedPairs, &pairs),
        })
    };
    block.finish();
    DataSettings { span, is_intact: diagnostics.len() == errors, train, valid, test, kind }
}
