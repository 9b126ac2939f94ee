//! What the name at the cursor means, and where it is declared.

use lsp_types::{Hover, HoverContents, MarkupContent, MarkupKind};

use super::cursor::{Cursor, Role};
use super::positions;
use crate::base::diagnostic::counted;
use crate::base::source::Span;
use crate::data::{Column, ColumnKind, Labels, Lookup, Naming, Schema, Sort};
use crate::dataset::Data;
use crate::lang::syntax::ast::{Declaration, ImportTarget, Name};
use crate::lang::syntax::declaration_of;

pub fn definition(cursor: &Cursor) -> Option<Span> {
    let value = || values(cursor).next().map(|(_, value)| value.span.clone());
    module(cursor).or_else(|| local(cursor).map(|name| name.span.clone())).or_else(|| declared(cursor)).or_else(value)
}

/// A name that is no variable may mean several things, by the sort of its place. All are shown.
pub fn hover(cursor: &Cursor) -> Option<Hover> {
    let meanings: Vec<_> = match rule(cursor).or_else(|| local(cursor).map(|name| variable(cursor, name))) {
        Some(only) => vec![only],
        None => (declared(cursor).as_ref().map(quote).into_iter())
            .chain(columns(cursor))
            .chain(built_in(cursor))
            .chain(values(cursor).map(|(owner, value)| format!("{}: a value of `{}`", code(&value.text), owner.text)))
            .chain(labels(cursor))
            .collect(),
    };
    let contents = HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value: meanings.join("\n\n") });
    (!meanings.is_empty()).then(|| Hover { contents, range: Some(positions::range(&cursor.word)) })
}

/// The start of the module that the `use` at the cursor imports.
fn module(cursor: &Cursor) -> Option<Span> {
    let modules = &cursor.draft.modules.list;
    let (_, target) = modules.iter().flat_map(|module| module.imports()).find(|(import, _)| match &import.target {
        ImportTarget::File(file) => cursor.covers(&file.span),
        ImportTarget::Module(path) => cursor.covers(&path.name.span),
    })?;
    Some(Span::new(&modules[target?].source, 0..0))
}

fn local<'a>(cursor: &Cursor<'a>) -> Option<&'a Name> {
    cursor.locals().into_iter().rfind(|name| cursor.role == Role::Plain && name.text == cursor.name())
}

fn declared(cursor: &Cursor) -> Option<Span> {
    let written = format!("{}{}", cursor.prefix(), cursor.name());
    let names = cursor.draft.modules.names_in_scope(&cursor.word.source);
    let find = |wanted: &str| names.iter().find(|(name, _)| name == wanted).map(|&(_, span)| span.clone());
    // In `use std::spatial::touches;` the name is qualified, but the module is not in scope.
    let item =
        matches!(cursor.role, Role::Plain | Role::Qualified(_)).then(|| find(&written).or_else(|| find(cursor.name())));
    let given = || cursor.givens().find(|given| cursor.role != Role::Prose && given.name.text == cursor.name());
    item.flatten().or_else(|| Some(given()?.name.span.clone()))
}

fn built_in(cursor: &Cursor) -> Option<String> {
    let (name, meaning) =
        cursor.order_built_ins().find(|&(name, _)| cursor.role == Role::Plain && name == cursor.name())?;
    declared(cursor).is_none().then(|| format!("`{name}`: {meaning}"))
}

fn values<'a>(cursor: &Cursor<'a>) -> impl Iterator<Item = (&'a Name, &'a Name)> {
    cursor.declared_values().filter(|(_, value)| may_be_label(cursor) && value.text == cursor.name())
}

fn may_be_label(cursor: &Cursor) -> bool {
    matches!(cursor.role, Role::Plain | Role::Backquoted)
}

fn rule(cursor: &Cursor) -> Option<String> {
    let weight = cursor.draft.modules.declarations().find_map(|(_, declaration)| match declaration {
        Declaration::Rule(rule) if rule.name.span == cursor.word => Some(&rule.weight),
        _ => None,
    })?;
    Some(weight.as_ref().map_or("A hard rule: no prediction breaks it.".to_owned(), |&(weight, _)| {
        let factor = if weight < 14.0 { format!("{:.1}", weight.exp()) } else { format!("e^{weight}") };
        format!("A weighted rule: each instance that a world breaks makes it {factor} times less likely.")
    }))
}

/// Its sort is known in a rule of a program without errors.
fn variable(cursor: &Cursor, name: &Name) -> String {
    let sort = cursor.draft.program.as_ref().and_then(|program| {
        let rule = program.rules.iter().chain(program.conditions()).find(|rule| cursor.covers(&rule.source))?;
        let mut quantifiers = rule.quantifiers();
        quantifiers.retain(|(it, ..)| {
            cursor.covers(&it.span.to(&rule.source)) && it.span.source.name == name.span.source.name
        });
        quantifiers.sort_by_key(|(it, ..)| it.span.range.start);
        let variables = quantifiers.iter().flat_map(|(it, ..)| &it.slots).map(|&slot| &rule.variables[slot]);
        variables.rev().find(|it| it.name == name.text).map(|it| &program.sorts[it.sort].name)
    });
    format!("`{}`: a variable{}", name.text, sort.map_or(String::new(), |sort| format!(" of sort {}", code(sort))))
}

/// A declaration, under the comment that is above it.
pub fn quote(name: &Span) -> String {
    let declaration = declaration_of(name);
    let above = name.source.text[..declaration.range.start].lines().rev();
    let mut lines: Vec<_> = above.take_while(|line| line.trim_start().starts_with("//")).collect();
    lines.reverse();
    lines.push(declaration.text());
    format!("````lensr\n{}\n````", lines.join("\n"))
}

fn columns(cursor: &Cursor) -> impl Iterator<Item = String> {
    let schema = &cursor.draft.schema;
    let is_named = |column: &&Column| match column.naming {
        Naming::Field => cursor.role == Role::Field && column.name == cursor.name(),
        Naming::Exact => matches!(cursor.role, Role::Plain | Role::Field) && column.name == cursor.name(),
        Naming::Label | Naming::Hidden => {
            may_be_label(cursor) && Labels::from(vec![column.name.clone()]).find(cursor.name()) != Lookup::Missing
        }
    };
    schema.columns.iter().filter(is_named).map(|it| format!("{}: {}", code(&it.name), describe_column(schema, it)))
}

pub fn describe_column(schema: &Schema, column: &Column) -> String {
    let holds = match column.kind {
        ColumnKind::Number => "a number".to_owned(),
        ColumnKind::Date => "a date".to_owned(),
        ColumnKind::Text => "text".to_owned(),
        ColumnKind::Image => "an image".to_owned(),
        ColumnKind::Vector => "a vector".to_owned(),
        ColumnKind::Box => "a box".to_owned(),
        ColumnKind::AnyOf(sort) => format!("any of {}", schema.sorts[sort].name),
        ColumnKind::Truth => "true or false".to_owned(),
        ColumnKind::Classes => "labels of the hierarchy".to_owned(),
        ColumnKind::Value(sort) if sort.index() < schema.named_sorts => format!("a {}", schema.sorts[sort].name),
        ColumnKind::Value(sort) => format!("one of {}", counted(schema.sorts[sort].size(), "value")),
    };
    match column.arguments.iter().map(|&sort| schema.sorts[sort].name.as_str()).collect::<Vec<_>>()[..] {
        [] => format!("a column, {holds}"),
        ref sorts => format!("{holds}, for each {}", sorts.join(" and ")),
    }
}

fn labels(cursor: &Cursor) -> impl Iterator<Item = String> {
    cursor.labels().filter(|_| may_be_label(cursor)).filter_map(|(sort, names)| {
        let Lookup::Found(index) = sort.find(cursor.name()) else { return None };
        let uses = cursor.draft.data.as_deref().and_then(|data| uses(data, sort, index));
        let uses = uses.map_or(String::new(), |uses| format!(", with {uses} in the training file"));
        Some(format!("{}: a label of {}{uses}", code(names.get(index as usize)?), code(&sort.name)))
    })
}

fn uses(data: &Data, sort: &Sort, label: u32) -> Option<String> {
    let Data::Scenes(data) = data else { return None };
    let scenes = data.train.iter();
    Some(match sort.name.as_str() {
        "Class" => counted(scenes.flat_map(|it| &it.objects).filter(|it| it.class == label).count(), "object"),
        _ => counted(scenes.flat_map(|it| &it.relations).filter(|it| it.predicate == label).count(), "annotation"),
    })
}

/// A span of Markdown that shows any label as text.
fn code(label: &str) -> String {
    format!("`{}`", label.replace('`', "'").replace(['\n', '\r'], " "))
}
