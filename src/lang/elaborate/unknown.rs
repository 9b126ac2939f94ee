//! Errors for names that mean nothing, with the likeliest intent.

use super::resolve::MATH;
use super::{Elaborator, Scope};
use crate::base::diagnostic::{Code, Diagnostic, closest};
use crate::data::{Lookup, Naming, SortId, Values};
use crate::lang::program::NONE;
use crate::lang::syntax::ast::Name;
use crate::lang::syntax::spell_label;

/// What the standard library's modules expect a program to declare.
const NEEDED: [(&str, &str); 4] = [
    ("topic", "predict topic(Token): one of Topic;"),
    ("labels", "predict labels: any of Label;"),
    ("relation", "predict relation(Object, Object): one of Predicate;"),
    ("position", "predict position(Object, Object): one of spatial::Position;"),
];

impl<'a> Elaborator<'a> {
    /// Suggests among the visible names and the values of `sorts`.
    pub(super) fn unknown_name<T>(
        &mut self,
        name: &Name,
        what: &str,
        sorts: &[SortId],
        scope: &Scope<'a>,
    ) -> Option<T> {
        let Name { text, span, .. } = name;
        if self.names.is_doubtful(text) || self.names.is_open {
            return self.give_up();
        }
        let needed = NEEDED
            .iter()
            .find(|(predict, _)| predict == text)
            .map(|(_, declaration)| format!("declare `{declaration}`"));
        if let (Some(help), true) = (&needed, span.source.is_standard()) {
            let message = format!("`{}` needs a `predict` named `{text}`", span.source.name);
            return self.report(scope, Diagnostic::error(Code::UnknownName, span, message).help(help));
        }
        if text == "parent" && span.source.is_standard() {
            let message = "`std::hierarchy` needs a table whose ARFF file declares a hierarchy";
            return self.report(scope, Diagnostic::error(Code::UnknownName, span, message));
        }
        let mut error = Diagnostic::error(Code::UnknownName, span, format!("unknown {what} `{text}`"));
        error.help = needed.or_else(|| self.other_sort(text, sorts));
        if error.help.is_none() && what == "name" && text.chars().count() <= 2 {
            error = error.help("a variable must be bound by `forall`, `exists` or `count`");
        }
        let error = error.suggest(self.likely_spelling(text, sorts, scope));
        self.report(scope, self.names.advise_import(scope.module, text, error))
    }

    pub(super) fn unknown_value<T>(&mut self, name: &Name, sort: SortId, scope: &Scope<'a>) -> Option<T> {
        let Name { text, span, .. } = name;
        if self.names.is_doubtful(text) {
            return self.give_up();
        }
        if self.is_probing {
            return None;
        }
        let sort_name = self.sort_name(sort);
        let error = match self.signature.sorts[sort].values {
            Values::Entities { .. } => Diagnostic::error(Code::UnknownName, span, format!("unknown variable `{text}`"))
                .help(match self.other_sort(text, &[sort]) {
                    Some(other) => {
                        format!("{other}; bind a variable and test it, as in `forall x in {{ {text} }}: ...`")
                    }
                    None => "a variable must be bound by `forall`, `exists` or `count`".to_owned(),
                }),
            _ if let Some(other) = self.other_sort(text, &[sort]) => {
                Diagnostic::error(Code::Sort, span, format!("expected a value of `{sort_name}`, but {other}"))
            }
            Values::Labels(_) if text == NONE => {
                Diagnostic::error(Code::UnknownName, span, "there is no value `none` here")
                    .help("only a `one of Predicate` term has it, and only under `pairs: all`")
            }
            Values::Labels(_) => {
                Diagnostic::error(Code::UnknownName, span, format!("the data has no `{sort_name}` named `{text}`"))
            }
            _ => Diagnostic::error(Code::UnknownName, span, format!("`{sort_name}` has no value `{text}`")),
        };
        let error = error.suggest(self.likely_spelling(text, &[sort], scope));
        self.report(scope, error)
    }

    /// Says which sort, other than those `tried`, has the name.
    fn other_sort(&self, text: &str, tried: &[SortId]) -> Option<String> {
        let mut sorts =
            self.signature.sorts.iter().enumerate().filter(|&(index, _)| !tried.contains(&SortId::new(index)));
        let (_, sort) = sorts
            .find(|(_, sort)| !sort.names().is_empty() && sort.name != "Word" && sort.find(text) != Lookup::Missing)?;
        Some(format!("`{text}` is a value of `{}`", sort.name))
    }

    fn likely_spelling(&self, text: &str, sorts: &[SortId], scope: &Scope) -> Option<String> {
        let variables = scope.links().map(|link| link.name);
        let declared = self.names.visible(scope.module).into_iter().map(|(name, _)| name);
        let columns = self
            .signature
            .columns
            .iter()
            .filter(|column| matches!(column.naming, Naming::Exact | Naming::Label))
            .map(|column| column.name.as_str());
        let labels = sorts.iter().flat_map(|&sort| self.signature.sorts[sort].names()).map(String::as_str);
        let names = variables.chain(declared).chain(columns).chain(MATH.map(|(name, _)| name));
        // A capital suggests a set, so `Clothng` prefers `Clothing`, and `ovr` prefers the label `over` to `Over`.
        let candidates: Vec<_> = if text.starts_with(char::is_uppercase) {
            names.chain(labels).collect()
        } else {
            labels.chain(names).collect()
        };
        closest(text, candidates.into_iter().filter(|candidate| *candidate != text)).map(spell_label)
    }
}
