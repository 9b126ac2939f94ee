//! Values used as predicates: finds the `predict` that `wear(p, x)` speaks of.

use super::resolve::{Head, Resolved};
use super::values::Expected;
use super::{Closure, Elaborator};
use crate::base::diagnostic::{Code, Diagnostic, listed};
use crate::data::{Lookup, Values};
use crate::lang::program::{Formula, PredictId};
use crate::lang::syntax::ast::ExprKind;

impl<'a> Elaborator<'a> {
    /// Whether something that is not a formula is meant as a predicate of no arguments.
    pub(super) fn is_predicate(&mut self, resolved: &Resolved<'a>) -> bool {
        matches!(resolved.head, Head::Label(_))
            || self.owners(resolved, 0).iter().any(|&id| self.predict(id).arguments.is_empty())
    }

    pub(super) fn applied(
        &mut self,
        callee: &Resolved<'a>,
        arguments: &[Closure<'a>],
        call: &Resolved<'a>,
    ) -> Option<Formula> {
        let Some(id) = self.owner(callee, arguments.len()) else {
            arguments.iter().for_each(|argument| _ = self.anything(argument));
            return None;
        };
        let term = self.predicted(id, arguments, call);
        self.takes(id, term, callee)
    }

    fn owner(&mut self, callee: &Resolved<'a>, arity: usize) -> Option<PredictId> {
        let owners = self.owners(callee, arity);
        let fitting = owners.iter().copied().filter(|&id| self.predict(id).arguments.len() == arity);
        let (declared, labelled): (Vec<_>, Vec<_>) =
            fitting.partition(|&id| matches!(self.values(id), Some(Values::Declared(_))));
        let name = callee.written.map_or(callee.span.text(), |name| &name.text);
        match (declared.as_slice(), labelled.as_slice()) {
            ([], []) => owners.first().copied().or_else(|| self.ownerless(callee, arity)),
            (&[id], []) | ([], &[id]) => Some(id),
            (&[id], &[hidden, ..]) => {
                if matches!(self.values(hidden), Some(Values::Labels(_))) {
                    let meant = &self.predict(id).name;
                    let hidden = &self.predict(hidden).name;
                    let message = format!("`{name}` here is the value of `{meant}`, not the label of `{hidden}`");
                    let warning = Diagnostic::warning(Code::AmbiguousName, callee.span, message);
                    self.report::<()>(
                        &callee.scope,
                        warning.help(format!("say which, as in `{hidden}(...) is {name}`")),
                    );
                }
                Some(id)
            }
            (several @ [_, ..], _) | ([], several) => {
                let predicts: Vec<_> = several.iter().map(|&id| &self.predict(id).name).collect();
                let message = format!("`{name}` is a value of {}", listed(&predicts, "and"));
                let error = Diagnostic::error(Code::AmbiguousName, callee.span, message);
                self.report(&callee.scope, error.help(format!("say which, as in `{}(...) is {name}`", predicts[0])))
            }
        }
    }

    /// The `predict`s that can take the values of `callee`.
    fn owners(&mut self, callee: &Resolved<'a>, arity: usize) -> Vec<PredictId> {
        let is_open = matches!(callee.head, Head::Variable(slot) if self.variable_sort(slot).is_none());
        let mut owners = self.valued_predicts();
        owners.retain(|&id| {
            let (predict, fits) = (self.predict(id), self.predict(id).arguments.len() == arity);
            if is_open {
                return fits;
            }
            (fits || !matches!(self.values(id), Some(Values::Unknown)))
                && self.succeeds(|this| this.members(callee, Expected::values_of(predict)?))
        });
        owners
    }

    /// Reports that no `predict` has the value, or picks the one whose own check will say why.
    fn ownerless(&mut self, callee: &Resolved<'a>, arity: usize) -> Option<PredictId> {
        let mut fitting = self.valued_predicts();
        fitting.retain(|&id| self.predict(id).arguments.len() == arity);
        if self.names.has_broken_predict || self.signature.predicts.iter().any(Option::is_none) {
            return self.give_up();
        }
        let sorts: Vec<_> = fitting.iter().filter_map(|&id| self.predict(id).sort()).collect();
        match callee.head {
            Head::Label(name) => {
                let ambiguous =
                    sorts.iter().position(|&sort| self.signature.sorts[sort].find(&name.text) != Lookup::Missing);
                let what = if arity == 0 { "name" } else { "predicate" };
                ambiguous.map(|index| fitting[index]).or_else(|| self.unknown_name(name, what, &sorts, &callee.scope))
            }
            Head::Variable(slot) if self.variable_sort(slot).is_none() && fitting.is_empty() => {
                self.mismatch("a predicate", callee)
            }
            _ if matches!(callee.kind(), Some(ExprKind::Members(_))) && !fitting.is_empty() => Some(fitting[0]),
            _ => self.mismatch("a predicate", callee),
        }
    }

    fn valued_predicts(&self) -> Vec<PredictId> {
        let predicts = self.signature.predicts.iter().enumerate();
        predicts
            .filter(|(_, predict)| predict.as_ref().is_some_and(|it| it.sort().is_some()))
            .map(|(index, _)| PredictId::new(index))
            .collect()
    }

    fn values(&self, id: PredictId) -> Option<&'a Values> {
        self.predict(id).sort().map(|sort| &self.signature.sorts[sort].values)
    }
}
