//! Whether a model of records can read its inputs.

use super::settings::{Network, Settings};
use crate::base::diagnostic::{Code, Diagnostic, closest};
use crate::data::{ColumnKind, Naming};
use crate::lang::signature::Signature;

pub fn check(settings: &Settings, signature: &Signature, diagnostics: &mut Vec<Diagnostic>) {
    let (Some(declared), Some(model)) = (&settings.model, settings.record_model()) else { return };
    let givens = || signature.columns.iter().filter(|column| column.naming == Naming::Exact);
    let Some(inputs) = model.inputs.as_ref().filter(|inputs| !inputs.is_empty()) else {
        let error = Diagnostic::error(Code::Setting, &declared.name.span, "a model of records must list its `inputs`");
        let example = givens().next().map_or("word", |column| &column.name);
        return diagnostics
            .push(error.help(format!("name the `given`s that it reads, as in `{{ inputs: [{example}] }}`")));
    };
    let mut kinds = Vec::new();
    for (name, span) in inputs.iter().filter(|(name, _)| !signature.broken_givens.contains(name)) {
        if let Some(column) = givens().find(|column| column.name == *name) {
            kinds.push(column.kind);
        } else if signature.predicts.iter().flatten().any(|predict| predict.name == *name) {
            diagnostics.push(Diagnostic::error(
                Code::Setting,
                span,
                format!("`{name}` is predicted, so it cannot be an input"),
            ));
        } else {
            let unknown = Diagnostic::error(Code::UnknownName, span, format!("no `given` is named `{name}`"));
            diagnostics.push(unknown.suggest(closest(name, givens().map(|column| column.name.as_str()))));
        }
    }
    if kinds.len() < inputs.len() {
        return;
    }
    let has_image = kinds.contains(&ColumnKind::Image);
    if model.network == Network::Cnn && !has_image {
        let error =
            Diagnostic::error(Code::Setting, &declared.name.span, "a `cnn` needs an `image` among its `inputs`");
        diagnostics.push(error.help("for other inputs, use an `mlp`"));
    }
    let mut idle = |span, message: &str| diagnostics.push(Diagnostic::warning(Code::Setting, span, message));
    if let Some((_, span)) = model.encoder.as_ref().filter(|_| !kinds.contains(&ColumnKind::Text)) {
        idle(span, "`encoder` has no effect, since no input is `text`");
    }
    match &model.backbone {
        Some((_, span)) if !has_image => idle(span, "`backbone` has no effect, since no input is an `image`"),
        Some((_, span)) if model.network == Network::Cnn => {
            idle(span, "`backbone` has no effect, since a `cnn` reads each `image` itself")
        }
        _ => {}
    }
}
