//! The `where` of a `predict`.

use super::{Binding, Elaborated, Elaborator, Scope};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::data::SortId;
use crate::lang::modules::ModuleId;
use crate::lang::program::{Formula, Quantified};
use crate::lang::syntax::ast;

impl<'a> Elaborator<'a> {
    /// As `forall arguments: not condition`, so that the join of a rule finds the terms. The arguments are the first slots.
    pub fn condition(
        &mut self,
        module: ModuleId,
        predict: &'a ast::Predict,
        sorts: &[SortId],
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Elaborated> {
        let body = predict.condition.as_ref()?;
        let pass = |this: &mut Self| {
            let mut scope = Scope::of(module);
            let mut slots = Vec::new();
            for (ast::Argument { name, sort: written }, &sort) in predict.arguments.iter().zip(sorts) {
                let slot = this.bind(name.as_ref().unwrap_or(&written.name), None);
                this.learn(slot, sort, &written.span);
                this.variables[slot.index()].is_used = true;
                slots.push(slot);
                let Some(name) = name else { continue };
                if scope.links().any(|link| link.name == name.text) {
                    let message = format!("two arguments are named `{}`", name.text);
                    return this.report(&scope, Diagnostic::error(Code::Duplicate, &name.span, message));
                }
                scope = scope.with(name, Binding::Variable(slot));
            }
            this.quantifiers = 1;
            let condition = this.formula(&scope.close(body))?;
            if let Some(term) = condition.predicted().first() {
                let message =
                    format!("`where` reads only evidence, but `{}` is predicted", this.predict(term.predict).name);
                let error = Diagnostic::error(Code::Type, &body.span, message);
                return this.report(&scope, error.help("say that in a rule"));
            }
            let span = body.span.clone();
            Some(Formula::Forall(Box::new(Quantified {
                index: 0,
                span,
                slots,
                restrictions: Vec::new(),
                body: condition.negated(),
            })))
        };
        self.whole((module, &predict.name, body), pass, diagnostics)
    }
}
