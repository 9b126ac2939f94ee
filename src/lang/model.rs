//! Whether the declared model can learn what the program predicts, and from which labels.

use super::elaborate::Elaborator;
use super::modules::{ModuleId, Modules};
use super::names::{Item, Names};
use super::program::{LabelSource, Predict, PredictId, Program, Terms};
use super::settings::Settings;
use super::signature::Signature;
use super::syntax::ast::{self, Declaration, ExprKind, PredictKind};
use crate::base::diagnostic::{Code, Diagnostic, closest};
use crate::data::scenes::{BUILT_IN_COLUMNS, CLASS_KEY, Keys, OBJECT, is_further_key};
use crate::data::text::{TOKEN, WORD};
use crate::data::{Column, ColumnKind, Labels, Lookup, Naming};

impl Modules {
    /// What the reader of scenes must know before the program can be checked.
    pub fn object_keys(&self) -> Keys {
        let givens = self.givens().map(|(_, given)| given.name.text.clone()).collect();
        let mut keys = Keys { givens, ..Keys::default() };
        for (_, declaration) in self.declarations() {
            let Declaration::Predict(ast::Predict { name, arguments, outcome, .. }) = declaration else { continue };
            if !matches!(&arguments[..], [sort] if sort.sort.name.text == "Object") {
                continue;
            }
            if is_further_key(&name.text) {
                keys.labels.push(name.text.as_str().into());
            } else if let (CLASS_KEY, PredictKind::OneOf(values)) = (name.text.as_str(), outcome) {
                keys.is_class_predicted |= matches!(&values.kind, ExprKind::Name(sort) if sort.name.text == "Class");
            }
        }
        keys
    }
}

impl Program {
    /// As [`Modules::object_keys`], for a program about scenes.
    pub fn object_keys(&self) -> Keys {
        let labelled = self.predicts.iter().filter(|predict| matches!(predict.labels, LabelSource::ObjectKey));
        Keys {
            is_class_predicted: self.predicted_class().is_some(),
            labels: labelled.map(|predict| predict.name.as_str().into()).collect(),
            givens: self.columns.iter().skip(BUILT_IN_COLUMNS).map(|column| column.name.clone()).collect(),
        }
    }

    pub fn predicted_class(&self) -> Option<PredictId> {
        self.predict_ids().find(|&id| matches!(self.predicts[id].labels, LabelSource::Classes))
    }

    /// The `predict` that the annotations of scenes label.
    pub fn relation(&self) -> Option<PredictId> {
        self.predict_ids().find(|&id| matches!(self.predicts[id].labels, LabelSource::Annotations))
    }
}

/// For each `predict` of `spatial::Position`, the definitions in `std::spatial` that label it.
pub fn box_labels(
    modules: &Modules,
    names: &Names,
    signature: &Signature,
    elaborator: &mut Elaborator,
) -> Vec<Option<LabelSource>> {
    let spatial = modules.list.iter().position(|module| module.key == "std::spatial").map(ModuleId::new);
    let mut labels = |predict: &Predict| {
        let is_position =
            names.own(spatial?, "Position")? == Item::Sort(predict.sort()?) && predict.terms != Terms::All;
        let tests = predict.values.iter().map(|value| match names.own(spatial?, value)? {
            Item::Definition(id) if is_position => elaborator.pair_test(id, OBJECT),
            _ => None,
        });
        tests.collect::<Option<_>>().map(LabelSource::Boxes)
    };
    signature.predicts.iter().map(|predict| labels(predict.as_ref()?)).collect()
}

pub fn check_targets(settings: &Settings, predicts: &[Option<Predict>], diagnostics: &mut Vec<Diagnostic>) {
    let Some(model) = &settings.model else { return };
    let Some(predicts) = predicts.iter().map(Option::as_ref).collect::<Option<Vec<_>>>() else { return };
    let errors = diagnostics.len();
    for target in &model.targets {
        let name = &target.text;
        let span = &target.span;
        let Some(predict) = predicts.iter().find(|predict| predict.name == *name) else {
            let unknown = Diagnostic::error(Code::UnknownName, span, format!("no `predict` is named `{name}`"));
            diagnostics.push(unknown.suggest(closest(name, predicts.iter().map(|predict| predict.name.as_str()))));
            continue;
        };
        if settings.scenes().is_some() && predict.terms == Terms::All && predict.arguments != [OBJECT] {
            let message = format!(
                "a model of scenes predicts for objects and pairs, but `{name}` takes neither `(Object)` nor \
                 `(Object, Object)`"
            );
            diagnostics.push(Diagnostic::error(Code::Declaration, span, message).label(&predict.span, "declared here"));
        }
    }
    if diagnostics.len() > errors || settings.data.is_none() {
        return;
    }
    let annotated = predicts.iter().filter(|predict| matches!(predict.labels, LabelSource::Annotations)).count();
    let has_pairs = predicts.iter().any(|predict| predict.terms != Terms::All);
    if annotated != 1 && has_pairs && settings.scenes().is_some() {
        diagnostics.push(
            Diagnostic::error(
                Code::Declaration,
                &model.name.span,
                "a model of pairs of objects needs exactly one `predict` of the annotated predicates",
            )
            .help("declare `predict relation(Object, Object): one of Predicate;` once"),
        );
    }
    if settings.train.negatives < 1.0 && predicts.iter().all(|predict| predict.none().is_none()) {
        let idle =
            Diagnostic::warning(Code::Setting, &model.name.span, "`train.negatives` has no effect on this model");
        diagnostics
            .push(idle.help("it samples the pairs labelled `none`, which a `one of Predicate` has under `pairs: all`"));
    }
    for Predict { name, span, labels, .. } in predicts {
        if model.targets.iter().all(|target| target.text != *name) {
            diagnostics.push(
                Diagnostic::error(Code::Declaration, span, format!("the model does not predict `{name}`"))
                    .label(&model.name.span, "the model is declared here")
                    .help(format!("add it after `for`, as in `for {}, {name}`", model.targets[0].text)),
            );
        } else if matches!(labels, LabelSource::Unlabelled) && settings.scenes().is_some() {
            let message = format!("the data has no labels for `{name}`, so only the rules will train it");
            diagnostics.push(Diagnostic::warning(Code::Declaration, span, message));
        }
    }
}

/// The columns that a model of a table lists as its `inputs` must exist, and must not be its labels.
pub fn check_inputs(settings: &Settings, columns: &[Column], diagnostics: &mut Vec<Diagnostic>) {
    let names = Labels::from(
        columns
            .iter()
            .filter(|column| column.arguments.is_empty())
            .map(|column| column.name.clone())
            .collect::<Vec<_>>(),
    );
    for (name, span) in settings.mlp().iter().flat_map(|model| model.columns.iter().flatten()) {
        diagnostics.push(match names.find(name) {
            Lookup::Found(index) => match &columns[index as usize] {
                Column { naming: Naming::Hidden, .. } | Column { kind: ColumnKind::Classes, .. } => {
                    Diagnostic::error(Code::Setting, span, format!("`{name}` holds labels, so it cannot be an input"))
                }
                Column { kind: ColumnKind::Text, .. } => {
                    Diagnostic::error(Code::Setting, span, format!("`{name}` is text, which a network cannot read"))
                }
                _ => continue,
            },
            _ => Diagnostic::error(Code::Setting, span, format!("the table has no column `{name}`"))
                .suggest(closest(name, names.names().iter().cloned())),
        });
    }
}

/// A program about text predicts one thing: a topic for each token.
pub fn check_topics(settings: &Settings, predicts: &[Option<Predict>], diagnostics: &mut Vec<Diagnostic>) {
    const MAX_TOPICS: usize = 4096;
    for (index, predict) in predicts.iter().flatten().enumerate().filter(|_| settings.text().is_some()) {
        if index > 0 || predict.arguments != [TOKEN] || !predict.is_one_of() || predict.sort() == Some(WORD) {
            let error = Diagnostic::error(
                Code::Declaration,
                &predict.span,
                "a program about text has one `predict`, of a topic for each token",
            );
            diagnostics.push(error.help("declare `predict topic(Token): one of Topic;`"));
        } else if predict.values.len() > MAX_TOPICS {
            diagnostics.push(Diagnostic::error(
                Code::Limit,
                &predict.span,
                format!("there may be at most {MAX_TOPICS} topics"),
            ));
        }
    }
}
