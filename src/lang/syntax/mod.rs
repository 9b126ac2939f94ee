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

use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::source::{Source, Span};
use ast::{Declaration, Name, Override};
use grammar::{Grammar, Rule};
pub use recovery::code;

/// The words that start a declaration.
pub const DECLARATIONS: [&str; 13] =
    ["use", "data", "entity", "sort", "set", "def", "given", "predict", "rule", "model", "embedder", "train", "apply"];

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
    let mut declarations = Vec::new();
    let mut reader = Reader { source, offset: 0 };
    let mut errors = 0;
    // The parser is never shown the text from the next bracket that is too deep.
    let mut shallow = recovery::overly_nested_bracket(&source.text);
    while errors < MAX_ERRORS {
        let length = shallow.map_or(reader.rest().len(), |end| end - reader.offset);
        let (outcome, end) = match Grammar::parse(Rule::next, &reader.rest()[..length]) {
            Ok(mut pairs) => match pairs.next().filter(|pair| pair.as_rule() == Rule::declaration) {
                Some(pair) => (reader.declaration(pair.clone()), pair.as_span().end()),
                None if shallow.is_none() => break,
                None => reader.refuse_brackets(length),
            },
            Err(error) => match recovery::resume_at(reader.rest()) {
                end if end > length => reader.refuse_brackets(length),
                end => (Err(expected::explain(&reader, &error).into()), end),
            },
        };
        let has_failed = outcome.is_err();
        declarations.push(outcome.unwrap_or_else(|error| {
            errors += 1;
            let broken = recovery::salvage(&reader, end);
            diagnostics.extend(error.diagnostics.into_iter().map(|it| with_owner(it, &broken)));
            broken
        }));
        reader.offset += end;
        // Brackets that a broken declaration left open count no longer.
        if has_failed && shallow.is_some() {
            shallow = recovery::overly_nested_bracket(reader.rest()).map(|offset| reader.offset + offset);
        }
    }
    declarations
}

/// The whole of the declaration that `name` is the name of.
pub fn declaration_of(name: &Span) -> Span {
    let text = &name.source.text;
    let start = text[..name.range.start].trim_end().trim_end_matches(|it: char| it.is_ascii_lowercase()).len();
    Span::new(&name.source, start..start + text[start..start + recovery::resume_at(&text[start..])].trim_end().len())
}

/// Parses `block.key=value`.
pub fn parse_override(text: &str) -> Result<Override> {
    let source = Source::new(COMMAND_LINE, text);
    let reader = Reader { source: &source, offset: 0 };
    match recovery::overly_nested_bracket(text).is_none().then(|| Grammar::parse(Rule::assignment, text)) {
        Some(Ok(pairs)) => Ok(reader.assignment(pairs)),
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

/// `extent` says how much deeper it goes.
fn too_deep(span: &Span, extent: &str) -> Diagnostic {
    Diagnostic::error(Code::Limit, span, format!("is nested more than {MAX_NESTING} levels deep: {extent}"))
        .help("split the formula into several rules")
}

/// Completes the message of [`too_deep`], which is made where the declaration is not known.
fn with_owner(mut diagnostic: Diagnostic, broken: &Declaration) -> Diagnostic {
    if diagnostic.code == Code::Limit {
        let owner = match broken {
            Declaration::Broken { keyword, name: Some(name), .. } => format!("the {keyword} `{}` ", name.text),
            _ => "this ".to_owned(),
        };
        diagnostic.message.insert_str(0, &owner);
    }
    diagnostic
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

    /// The error for a declaration whose brackets pass the limit `at` bytes in, and the declaration's length.
    fn refuse_brackets(&self, at: usize) -> (Result<Declaration>, usize) {
        let end = at + recovery::resume_at(&self.rest()[at..]);
        let depth = recovery::brackets(&self.rest()[..end]).map(|(_, depth)| depth).max().unwrap_or(0);
        let span = Span::new(self.source, self.offset + at..self.offset + at + 1);
        (Err(too_deep(&span, &format!("its brackets reach {depth}")).into()), end)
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
