//! Imports, names, sorts and settings: from syntax trees to a typed [`Program`].
//!
//! The labels that rules name come from the data, and the rules say where the data is. A caller
//! therefore loads [`Modules`], reads their [`Settings`], reads the data, and then calls [`check`].
//! A program about records declares all its names itself, so it is checked against the default schema.

mod block;
mod elaborate;
mod given;
mod model;
mod modules;
mod names;
pub mod program;
mod record_model;
mod rules;
pub mod settings;
mod signature;
pub mod syntax;
mod targets;

use elaborate::Elaborator;
pub use modules::{Loader, Modules, standard_module};
use names::Names;
use program::Program;
use settings::{DataKind, Settings};
use signature::Signature;

use crate::base::diagnostic::Diagnostic;
use crate::data::text::WORD;
use crate::data::{Schema, Values, category_sort};

/// `None` if `diagnostics` holds an error, whether from this stage or an earlier one.
pub fn check(
    modules: &Modules,
    settings: Settings,
    schema: Schema,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Program> {
    // Without its kind of data, nearly every name in a program would be unknown.
    if settings.data.as_ref().is_some_and(|data| matches!(data.kind, DataKind::Invalid)) {
        return None;
    }
    let names = Names::collect(modules, &schema, diagnostics);
    let is_reduced = schema.is_reduced;
    let mut signature = Signature::build(schema, modules, &names, &settings, diagnostics);
    if let Some(table) = settings.table().filter(|_| !names.is_open) {
        let unbound = targets::bind(&mut signature);
        diagnostics.extend(unbound.into_iter().filter(|_| !table.are_labels_optional));
    }
    let mut elaborator = Elaborator::new(&names, &signature);
    let conditions = rules::check_conditions(&names, &signature, &mut elaborator, diagnostics);
    let rules = rules::check_rules(modules, &mut elaborator, diagnostics);
    let categories = category_sort(&signature.sorts);
    let open = settings.text().map(|_| WORD).or(categories);
    let words = elaborator.values_named.iter().filter(|&&(sort, ..)| Some(sort) == open);
    let named_words = words
        .map(|(_, value, span)| (*value, span.clone()))
        .collect::<std::collections::BTreeMap<_, _>>()
        .into_iter()
        .collect();
    if !is_reduced {
        rules::check_unused(modules, &names, &mut elaborator, diagnostics);
    }
    let box_labels = model::box_labels(modules, &names, &signature, &mut elaborator);
    let categories_named = elaborator.categories_named;
    if signature.is_about_records {
        record_model::check(&settings, &signature, diagnostics);
    }

    let Signature { mut sorts, columns, mut predicts, is_about_records, .. } = signature;
    if let Some(sort) = categories {
        sorts[sort].values = Values::Open(categories_named);
    }
    for (predict, condition) in predicts.iter_mut().zip(conditions) {
        if let Some(predict) = predict {
            predict.condition = condition;
        }
    }
    for (predict, labels) in predicts.iter_mut().zip(box_labels) {
        if let (Some(predict), Some(labels)) = (predict, labels) {
            predict.labels = labels;
        }
    }
    if !names.has_broken_predict {
        model::check_topics(&settings, &predicts, diagnostics);
        model::check_targets(&settings, &predicts, diagnostics);
    }
    // A saved model knows its own inputs, which `--set` may have made other than those of its source.
    if !names.is_open && !is_reduced {
        model::check_inputs(&settings, &columns, diagnostics);
    }
    let predicts = predicts.into_iter().collect::<Option<_>>()?;
    (!diagnostics.iter().any(Diagnostic::is_error)).then_some(Program {
        sorts,
        columns,
        predicts,
        rules,
        named_words,
        settings,
        is_about_records,
    })
}
