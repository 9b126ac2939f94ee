//! The `data`, `model`, `embedder`, `train` and `apply` blocks. Each file here holds one, with its defaults.

mod data;
mod embedder;
mod model;
mod train;

use data::read_data;
pub use data::{DataKind, DataSettings, RecordSettings, SceneSettings, TableSettings, TextSettings};
use embedder::read_embedder;
pub use embedder::{EmbedderForm, EmbedderSettings, GraphNetwork, PaperSettings, Shape};
use model::read_model;
pub use model::{Inference, Input, LdaSettings, MlpModel, MlpSettings, ModelKind, ModelSettings, Network, RecordModel};
use train::read_train;
pub use train::{Logic, TrainSettings};

use super::block::Block;
use super::modules::{MAIN, Modules};
use crate::base::diagnostic::{Code, Diagnostic, closest, listed};
use crate::base::source::Span;
use crate::lang::syntax::ast::{self, Declaration, Name, Override, Setting};

#[derive(Clone, Debug)]
pub struct Settings {
    pub data: Option<DataSettings>,
    pub model: Option<ModelSettings>,
    pub embedder: EmbedderSettings,
    pub train: TrainSettings,
    /// What `apply` divides logits by.
    pub temperature: f64,
}

/// A path as written, and where.
pub type FileSetting = Option<(String, Span)>;

impl Settings {
    pub fn read(modules: &Modules, overrides: &[Override], diagnostics: &mut Vec<Diagnostic>) -> Self {
        // A program with entities can only be about records, so `--set data.train` needs no `data` block.
        let names_records = modules.has_entities() && overrides.iter().any(|it| it.block.text == "data");
        Self::read_implying(modules, overrides, names_records.then_some("records"), diagnostics)
    }

    /// `kind` is that of the data, unless the program declares it.
    pub fn read_implying(
        modules: &Modules,
        overrides: &[Override],
        kind: Option<&str>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Self {
        let name = |kind: &str| Name {
            text: kind.to_owned(),
            quoted: false,
            span: Span::new(&modules.list[MAIN].source, 0..0),
        };
        let undeclared = kind.map(|kind| ast::Data { kind: name(kind), settings: Vec::new() });
        let mut declared = Declared::collect(modules, diagnostics);
        declared.data = declared.data.or(undeclared.as_ref().filter(|_| declared.broken_data.is_none()));
        let mut blocks: Vec<&str> = vec!["train", "embedder", "apply"];
        blocks.extend(declared.data.map(|_| "data"));
        blocks.extend(declared.model.iter().flat_map(|model| ["model", &model.name.text]));
        for Override { block, .. } in overrides.iter().filter(|it| !blocks.contains(&it.block.text.as_str())) {
            diagnostics.push(
                Diagnostic::error(Code::Setting, &block.span, format!("this program has no block `{}`", block.text))
                    .help(format!("it has {}", listed(&blocks, "and")))
                    .suggest(closest(&block.text, blocks.iter().copied())),
            );
        }
        let aimed_at = |names: [&str; 2]| {
            let aimed = overrides.iter().filter(|it| names.contains(&it.block.text.as_str()));
            aimed.map(|it| &it.setting).collect::<Vec<_>>()
        };

        let data = declared.data.map(|data| read_data(data, aimed_at(["data"; 2]), diagnostics));
        let data = data.or(declared.broken_data);
        let is_evidence = |(_, it): (_, &Declaration)| matches!(it, Declaration::Entity(_) | Declaration::Given(_));
        let implied = modules.declarations().any(is_evidence).then(|| DataKind::Records(RecordSettings::default()));
        let kind = data.as_ref().map(|data| &data.kind).or(implied.as_ref());
        let is_class_predicted = modules.object_keys().is_class_predicted;
        let model = declared.model.map(|model| {
            read_model(model, kind, is_class_predicted, aimed_at(["model", &model.name.text]), diagnostics)
        });
        let embedder = read_embedder(Block::new("embedder", declared.embedder, aimed_at(["embedder"; 2]), diagnostics));
        let train = read_train(Block::new("train", declared.train, aimed_at(["train"; 2]), diagnostics), kind);
        let mut apply = Block::new("apply", declared.apply, aimed_at(["apply"; 2]), diagnostics);
        let temperature =
            apply.number("temperature", 1.0, "a number from 1e-6 to 1e6", |it| (1e-6..=1e6).contains(&it));
        apply.finish();
        Self { data, model, embedder, train, temperature }
    }

    pub fn scenes(&self) -> Option<&SceneSettings> {
        match &self.data.as_ref()?.kind {
            DataKind::Scenes(scenes) => Some(scenes),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&TextSettings> {
        match &self.data.as_ref()?.kind {
            DataKind::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn records(&self) -> Option<&RecordSettings> {
        match &self.data.as_ref()?.kind {
            DataKind::Records(records) => Some(records),
            _ => None,
        }
    }

    pub fn record_model(&self) -> Option<&RecordModel> {
        if let ModelKind::Records(model) = &self.model.as_ref()?.kind { Some(model) } else { None }
    }

    pub fn mlp(&self) -> Option<&MlpModel> {
        if let ModelKind::Mlp(mlp) = &self.model.as_ref()?.kind { Some(mlp) } else { None }
    }

    pub fn lda(&self) -> Option<&LdaSettings> {
        if let ModelKind::Lda(lda) = &self.model.as_ref()?.kind { Some(lda) } else { None }
    }

    pub fn table(&self) -> Option<&TableSettings> {
        match &self.data.as_ref()?.kind {
            DataKind::Table(table) => Some(table),
            _ => None,
        }
    }
}

/// The declarations of which a program has at most one.
#[derive(Default)]
struct Declared<'a> {
    data: Option<&'a ast::Data>,
    /// Stands in for a `data` with a syntax error, so that the rules can still be checked.
    broken_data: Option<DataSettings>,
    model: Option<&'a ast::Model>,
    embedder: &'a [Setting],
    train: &'a [Setting],
    apply: &'a [Setting],
}

impl<'a> Declared<'a> {
    fn collect(modules: &'a Modules, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let mut declared = Self::default();
        let mut seen: Vec<(&str, &Span)> = Vec::new();
        for (_, declaration) in modules.declarations() {
            let (keyword, span) = match declaration {
                Declaration::Data(data) => ("data", &data.kind.span),
                Declaration::Model(model) => ("model", &model.name.span),
                Declaration::Settings(block, _) => (block.text.as_str(), &block.span),
                Declaration::Broken { keyword, name: Some(kind), .. } if keyword == "data" => {
                    let unset = ast::Data { kind: kind.clone(), settings: Vec::new() };
                    declared.broken_data =
                        Some(DataSettings { is_intact: false, ..read_data(&unset, Vec::new(), &mut Vec::new()) });
                    continue;
                }
                _ => continue,
            };
            if let Some((_, first)) = seen.iter().find(|(earlier, _)| *earlier == keyword) {
                let message = format!("a program has at most one `{keyword}`");
                diagnostics.push(Diagnostic::error(Code::Duplicate, span, message).label(first, "the first is here"));
                continue;
            }
            seen.push((keyword, span));
            match declaration {
                Declaration::Data(data) => declared.data = Some(data),
                Declaration::Model(model) => declared.model = Some(model),
                Declaration::Settings(_, settings) if keyword == "train" => declared.train = settings,
                Declaration::Settings(_, settings) if keyword == "apply" => declared.apply = settings,
                Declaration::Settings(_, settings) => declared.embedder = settings,
                _ => {}
            }
        }
        declared
    }
}

fn is_known_kind(what: &str, kind: &Name, known: &[&str], diagnostics: &mut Vec<Diagnostic>) -> bool {
    let is_known = known.contains(&kind.text.as_str());
    if !is_known {
        diagnostics.push(
            Diagnostic::error(
                Code::Declaration,
                &kind.span,
                format!("`{}` is not a supported kind of {what}", kind.text),
            )
            .help(format!("use {}", listed(known, "or")))
            .suggest(closest(&kind.text, known.iter().copied())),
        );
    }
    is_known
}
