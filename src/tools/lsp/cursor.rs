//! What is at a place in a file. The word is found in the text, since the declaration being typed seldom parses.

use std::sync::Arc;

use crate::base::source::{Source, Span};
use crate::data::Sort;
use crate::data::text::WORD;
use crate::dataset::Data;
use crate::lang::syntax::ast::{Declaration, Expr, ExprKind, Given, GivenKind, Name, PredictKind};
use crate::lang::syntax::code;
use crate::project::Draft;

pub struct Cursor<'a> {
    pub draft: &'a Draft,
    pub offset: usize,
    /// With its backquotes, but without its modules. It is empty between words.
    pub word: Span,
    pub role: Role<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role<'a> {
    Plain,
    /// After this, such as `std::spatial::`.
    Qualified(&'a str),
    Backquoted,
    /// After a dot.
    Field,
    /// In a comment or a string.
    Prose,
}

impl<'a> Cursor<'a> {
    pub fn new(draft: &'a Draft, source: &'a Arc<Source>, offset: usize) -> Self {
        let text = source.text.as_str();
        let line_start = text[..offset].rfind(['\n', '\r']).map_or(0, |end| end + 1);
        let after = text[offset..].split(['\n', '\r']).next().unwrap_or_default();
        let mut start = text[..offset].trim_end_matches(is_in_word).len();
        let mut end = offset + after.find(|character| !is_in_word(character)).unwrap_or(after.len());

        let marks: Vec<_> = code(&text[line_start..offset]).map(|(at, mark)| (line_start + at, mark)).collect();
        let is_quoted = marks.iter().filter(|(_, mark)| matches!(mark, '`' | '"')).count() % 2 == 1;
        let before = &text[line_start..start];
        let role = match marks.last() {
            Some(&(at, '`')) if is_quoted => {
                // The next backquote closes this one, unless it opens a label of its own.
                let closing = after.find('`').filter(|_| after.matches('`').count() % 2 == 1);
                (start, end) = (at, closing.map_or(end, |length| offset + length + 1));
                Role::Backquoted
            }
            last if is_quoted || last.map_or(line_start, |(at, mark)| at + mark.len_utf8()) < offset => Role::Prose,
            _ if before.ends_with("::") => {
                Role::Qualified(&before[before.trim_end_matches(|it| it == ':' || is_in_word(it)).len()..])
            }
            _ if before.ends_with('.') && !before.ends_with("..") => Role::Field,
            _ => Role::Plain,
        };
        Self { draft, offset, word: Span::new(source, start..end), role }
    }

    pub fn name(&self) -> &str {
        self.word.text().trim_matches('`')
    }

    /// The part of the name that is before the cursor.
    pub fn typed(&self) -> &str {
        self.word.source.text[self.word.range.start..self.offset].trim_start_matches('`')
    }

    /// The module that qualifies the word, as `spatial::`, or else nothing.
    pub fn prefix(&self) -> &'a str {
        match self.role {
            Role::Qualified(modules) => modules.trim_start_matches(':').trim_start_matches("std::"),
            _ => "",
        }
    }

    pub fn covers(&self, span: &Span) -> bool {
        Arc::ptr_eq(&span.source, &self.word.source) && (span.range.start..=span.range.end).contains(&self.offset)
    }

    /// The parameters and variables in scope, innermost last.
    pub fn locals(&self) -> Vec<&'a Name> {
        let enclosing = |(_, declaration): (_, &'a Declaration)| {
            let (name, parameters, body): (_, Vec<_>, _) = match declaration {
                Declaration::Rule(rule) => (&rule.name, Vec::new(), &rule.body),
                Declaration::Definition(it) => (&it.name, it.parameters.iter().collect(), &it.body),
                Declaration::Predict(it) => {
                    (&it.name, it.arguments.iter().flat_map(|it| &it.name).collect(), it.condition.as_ref()?)
                }
                _ => return None,
            };
            self.covers(&name.span.to(&body.span)).then_some((parameters, body))
        };
        let Some((parameters, body)) = self.draft.modules.declarations().find_map(enclosing) else { return Vec::new() };
        let inward = |expr: &&'a Expr| expr.children().into_iter().find(|child| self.covers(&child.span));
        let binders = std::iter::successors(Some(body), inward).filter_map(Expr::quantified).flat_map(|it| &it.binders);
        let variables = binders.map(|binder| &binder.name).filter(|name| name.span.range.start <= self.offset);
        parameters.into_iter().chain(variables).collect()
    }

    /// Each sort of the data with its labels. Of text, those are the corpus's words and not the program's own.
    pub fn labels(&self) -> impl Iterator<Item = (&'a Sort, &'a [String])> {
        let draft = self.draft;
        draft.schema.sorts.iter().enumerate().map(|(index, sort)| match draft.data.as_deref() {
            Some(Data::Text(text)) if index == WORD.index() => (sort, text.common.as_slice()),
            Some(_) => (sort, sort.names()),
            None => (sort, if sort.name == "Word" { &[][..] } else { sort.names() }),
        })
    }

    /// The evidence of records. That of a table is in its schema.
    pub fn givens(&self) -> impl Iterator<Item = &'a Given> {
        let draft = self.draft;
        draft.modules.givens().map(|(_, given)| given).filter(|_| draft.schema.columns.is_empty())
    }

    /// The built-ins of entities in order, if there are any, with what each means.
    pub fn order_built_ins(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let is_ordered =
            self.draft.modules.declarations().any(|(_, it)| matches!(it, Declaration::Entity(it) if it.is_ordered));
        let built_ins = [
            ("first", "whether an entity is the first in its order"),
            ("last", "whether an entity is the last in its order"),
            ("index", "the place of an entity in its order, from 0"),
        ];
        built_ins.into_iter().filter(move |_| is_ordered)
    }

    /// Each value that a `sort`, a `given` or a `predict` lists, after the name of that declaration.
    pub fn declared_values(&self) -> impl Iterator<Item = (&'a Name, &'a Name)> {
        let lists = self.draft.modules.declarations().filter_map(|(_, declaration)| match declaration {
            Declaration::Sort(sort) => Some((&sort.name, &sort.members)),
            Declaration::Given(it)
                if let GivenKind::OneOf(values) | GivenKind::AnyOf(values) = &it.kind
                    && self.draft.schema.columns.is_empty() =>
            {
                Some((&it.name, values))
            }
            Declaration::Predict(it) if let PredictKind::OneOf(values) | PredictKind::AnyOf(values) = &it.outcome => {
                Some((&it.name, values))
            }
            _ => None,
        });
        lists.flat_map(|(owner, list)| {
            let value =
                |member: &'a Expr| if let ExprKind::Name(path) = &member.kind { Some(&path.name) } else { None };
            list.children().into_iter().filter_map(value).map(move |value| (owner, value))
        })
    }
}

/// No operator lies outside ASCII, so this covers every script's letters and marks.
fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || !character.is_ascii() && !character.is_whitespace()
}
