//! Text to syntax tree, one declaration at a time so that one run shows many errors.
//!
//! Nesting is limited here, before anything recurses over the text.

pub mod ast;
mod declaration;
mod expected;
mod expression;
mod recovery;

use std::sync::Arc;

use pest::Parser;
use pest::iterators::Pair;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::source::{Source, Span};
use ast::{Declaration, Name, Override};
use grammar::{Grammar, Rule};

/// How deep brackets and operators may nest.
pub const MAX_NESTING: usize = 100;

/// The name of the source of an [`Override`].
pub const COMMAND_LINE: &str = "command line";

/// Past this many syntax errors the file is probably not a rule file.
const MAX_ERRORS: usize = 200;

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "../grammar/lensr.pest"]
    pub struct Grammar;
}

pub fn parse(source: &Arc<Source>, diagnostics: &mut Vec<Diagnostic>) -> Vec<Declaration> {
    if let Some(offset) = recovery::overly_nested_bracket(&source.text) {
        diagnostics.push(too_deep(&Span::new(source, offset..offset + 1)));
        let span = Span::new(source, 0..source.text.len());
        return vec![Declaration::Broken { keyword: String::new(), name: None, span }];
    }
    let mut declarations = Vec::new();
    let mut reader = Reader { source, offset: 0 };
    let mut errors = 0;
    while errors < MAX_ERRORS {
        let (outcome, end) = match Grammar::parse(Rule::next, reader.rest()) {
            Ok(mut pairs) => match pairs.next().filter(|pair| pair.as_rule() == Rule::declaration) {
                Some(pair) => (reader.declaration(pair.clone()), pair.as_span().end()),
                None => break,
            },
            Err(error) => (Err(expected::explain(&reader, &error).into()), recovery::resume_at(reader.rest())),
        };
        declarations.push(outcome.unwrap_or_else(|error| {
            errors += 1;
            diagnostics.extend(error.diagnostics);
            recovery::salvage(&reader, end)
        }));
        reader.offset += end;
    }
    declarations
}

/// Parses `block.key=value`.
pub fn parse_override(text: &str) -> Result<Override> {
    let source = Source::new(COMMAND_LINE, text);
    let reader = Reader { source: &source, offset: 0 };
    match Grammar::parse(Rule::assignment, text) {
        Ok(pairs) if recovery::overly_nested_bracket(text).is_none() => Ok(reader.assignment(pairs)),
        _ => Err(Diagnostic::error(Code::Setting, &Span::new(&source, 0..text.len()), "expected `block.key=value`")
            .help("for example, `train.logic_weight=0.5`")
            .into()),
    }
}

/// How a rule spells the label `label`.
pub fn spell_label(label: &str) -> String {
    let word = label.replace(' ', "_");
    match Grammar::parse(Rule::name, &word) {
        Ok(pairs) if pairs.as_str() == word => word,
        _ => format!("`{label}`"),
    }
}

fn too_deep(span: &Span) -> Diagnostic {
    Diagnostic::error(Code::Limit, span, format!("this is nested more than {MAX_NESTING} levels deep"))
        .help("split the formula into several rules")
}

/// Builds the tree of the declaration that starts at `offset`.
struct Reader<'a> {
    source: &'a Arc<Source>,
    offset: usize,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        &self.source.text[self.offset..]
    }

    /// pest lets a rule that ends in an absent option swallow the space after it, so the span
    /// ends with the last token instead.
    fn span(&self, pair: &Pair<Rule>) -> Span {
        let mut last = pair.clone();
        while let Some(child) = last.clone().into_inner().next_back() {
            last = child;
        }
        Span::new(self.source, self.offset + pair.as_span().start()..self.offset + last.as_span().end())
    }

    fn name(&self, pair: Pair<Rule>) -> Name {
        let written = pair.as_str();
        let text = match pair.as_rule() {
            Rule::quoted | Rule::string => &written[1..written.len() - 1],
            _ => written,
        };
        Name { text: text.to_owned(), quoted: pair.as_rule() == Rule::quoted, span: self.span(&pair) }
    }
}

/// The children of a pair that carry meaning.
struct Children<'i>(std::iter::Peekable<std::vec::IntoIter<Pair<'i, Rule>>>);

impl<'i> Children<'i> {
    fn of(pair: Pair<'i, Rule>) -> Self {
        Self::among(pair.into_inner())
    }

    fn among(pairs: impl Iterator<Item = Pair<'i, Rule>>) -> Self {
        let meaningful: Vec<_> = pairs.filter(|pair| expected::mark(pair.as_rule()).is_none()).collect();
        Self(meaningful.into_iter().peekable())
    }

    fn required(&mut self) -> Pair<'i, Rule> {
        self.0.next().expect("the grammar requires this child")
    }

    fn optional(&mut self, rule: Rule) -> Option<Pair<'i, Rule>> {
        self.0.next_if(|pair| pair.as_rule() == rule)
    }
}

impl<'i> Iterator for Children<'i> {
    type Item = Pair<'i, Rule>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

fn number(pair: &Pair<Rule>) -> f64 {
    pair.as_str().parse().expect("the grammar admits only numbers that Rust reads")
}
