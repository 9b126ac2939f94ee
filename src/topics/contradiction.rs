//! Hard rules that are proven not to hold together in a corpus.

use std::collections::BTreeSet;

use crate::base::diagnostic::{Code, Diagnostic, counted, listed};
use crate::lang::program::{Program, RuleId};

/// Instances of these rules, which read tokens of these documents, cannot all hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contradiction {
    pub rules: BTreeSet<RuleId>,
    pub documents: BTreeSet<usize>,
}

impl Contradiction {
    /// `id` names a document of the corpus, given its place.
    pub fn diagnostic<'i>(&self, program: &Program, id: impl Fn(usize) -> &'i str) -> Diagnostic {
        let rules: Vec<_> = self.rules.iter().map(|&rule| &program.rules[rule]).collect();
        let names = listed(rules.iter().map(|rule| &rule.name), "and");
        let problem = match rules.len() {
            1 => format!("the hard rule {names} cannot hold"),
            _ => format!("the hard rules {names} contradict each other"),
        };
        let place = match self.documents.first().map(|&first| id(first)) {
            Some(only) if self.documents.len() == 1 => format!("document `{only}`"),
            Some(first) => format!("document `{first}` with {}", counted(self.documents.len() - 1, "other")),
            None => "this corpus".to_owned(),
        };
        let error =
            Diagnostic::error(Code::Contradiction, &rules[rules.len() - 1].span, format!("{problem} in {place}"))
                .help("change a rule, or give it a weight");
        rules.iter().fold(error, |error, rule| error.label(&rule.span, "part of the contradiction"))
    }
}
