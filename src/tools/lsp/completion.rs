//! What could be typed at the cursor: names in scope, the data's labels, and keywords.

use lsp_types::{
    CompletionItem, CompletionItemKind as Kind, CompletionList, Documentation, MarkupContent, MarkupKind, TextEdit,
};

use super::cursor::{Cursor, Role};
use super::{positions, symbols};
use crate::base::source::{STANDARD_LIBRARY, Span};
use crate::data::{EDGES, Naming};
use crate::lang::syntax::ast::{Given, GivenKind};
use crate::lang::syntax::{DECLARATIONS, code, declaration_of, spell_label};
use crate::lang::{Modules, standard_module};

const KEYWORDS: [&str; 28] = [
    "forall", "exists", "count", "not", "and", "or", "is", "in", "true", "false", "min", "max", "abs", "missing",
    "weight", "one of", "any of", "bool", "for", "where", "in order", "number", "date", "category", "text", "image",
    "vector", "box",
];

/// A corpus has tens of thousands of words. The editor asks again as more is typed.
const MOST_ITEMS: usize = 500;

struct Offer {
    name: String,
    kind: Kind,
    detail: String,
    declaration: Option<Span>,
}

impl Offer {
    fn new(name: &str, kind: Kind, detail: &str) -> Self {
        Self { name: name.to_owned(), kind, detail: detail.to_owned(), declaration: None }
    }

    fn given(given: &Given, kind: Kind) -> Self {
        Self { kind, ..Self::declared(&given.name.text, &given.name.span) }
    }

    fn declared(name: &str, span: &Span) -> Self {
        let declaration = declaration_of(span);
        let keyword = declaration.text().split_whitespace().next().unwrap_or_default();
        let kind = if matches!(keyword, "set" | "sort" | "entity") { Kind::ENUM } else { Kind::FUNCTION };
        Self { declaration: Some(span.clone()), ..Self::new(name, kind, keyword) }
    }
}

pub fn complete(cursor: &Cursor) -> CompletionList {
    let fold = |text: &str| text.to_lowercase().replace(' ', "_");
    let typed = fold(cursor.typed());
    let range = positions::range(&cursor.word);
    // Those that start with what is typed come before those that only hold it.
    let ranked = offers(cursor).into_iter().filter_map(|offer| Some((fold(&offer.name).find(&typed)? > 0, offer)));
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by_key(|&(is_inside, _)| is_inside);
    let item = |(_, Offer { name, kind, detail, declaration })| {
        let text = match kind {
            _ if cursor.role == Role::Backquoted => format!("`{name}`"),
            Kind::VALUE | Kind::PROPERTY => spell_label(&name),
            _ => name,
        };
        let quoted = |span| MarkupContent { kind: MarkupKind::Markdown, value: symbols::quote(&span) };
        CompletionItem {
            text_edit: Some(TextEdit::new(range, text.clone()).into()),
            label: text,
            kind: Some(kind),
            detail: Some(detail),
            documentation: declaration.map(quoted).map(Documentation::MarkupContent),
            ..CompletionItem::default()
        }
    };
    // The list has been filtered here, so it is short of what the editor needs if letters are deleted.
    let is_incomplete = ranked.len() > MOST_ITEMS || !typed.is_empty();
    CompletionList { is_incomplete, items: ranked.into_iter().take(MOST_ITEMS).map(item).collect() }
}

fn offers(cursor: &Cursor) -> Vec<Offer> {
    let before = &cursor.word.source.text[..cursor.word.range.start];
    let line = before.rsplit(['\n', '\r']).next().unwrap_or_default().trim_start();
    let previous = code(before).map(|(_, mark)| mark).filter(|mark| !mark.is_whitespace()).last();
    let keywords = |words: &[&str]| words.iter().map(|word| Offer::new(word, Kind::KEYWORD, "keyword")).collect();
    match cursor.role {
        Role::Prose => Vec::new(),
        _ if let Some(path) = line.strip_prefix("use ") => importable(path.trim_start()),
        Role::Plain if line.is_empty() && matches!(previous, None | Some(';' | '}')) => keywords(&DECLARATIONS),
        // The colon that ends a quantifier is no request to complete.
        Role::Plain if before.ends_with(':') && cursor.typed().is_empty() => Vec::new(),
        Role::Field => columns(cursor, Naming::Field, Kind::FIELD).into_iter().chain(given_fields(cursor)).collect(),
        Role::Qualified(_) => declared(cursor),
        Role::Backquoted => labels(cursor),
        Role::Plain => {
            let locals = cursor.locals().into_iter().map(|name| Offer::new(&name.text, Kind::VARIABLE, "variable"));
            let schema = &cursor.draft.schema;
            let sorts =
                schema.sorts[..schema.named_sorts].iter().map(|sort| Offer::new(&sort.name, Kind::ENUM, "sort"));
            let mut built_in = columns(cursor, Naming::Exact, Kind::FUNCTION);
            built_in.extend(cursor.order_built_ins().map(|(name, meaning)| Offer::new(name, Kind::FUNCTION, meaning)));
            let lists =
                [locals.collect(), declared(cursor), sorts.collect(), built_in, keywords(&KEYWORDS), labels(cursor)];
            lists.into_iter().flatten().collect()
        }
    }
}

/// What may follow `use` and then `path`, from the standard library.
fn importable(path: &str) -> Vec<Offer> {
    let key = path.split('{').next().unwrap_or_default().trim_end().trim_end_matches(':');
    let Some(source) = standard_module(key) else {
        let prefix = match key {
            "" => "std::",
            "std" => "",
            _ => return Vec::new(),
        };
        return STANDARD_LIBRARY
            .iter()
            .map(|(name, _)| Offer::new(&format!("{prefix}{name}"), Kind::MODULE, "module"))
            .collect();
    };
    let loader = |key: &str| standard_module(key).ok_or(std::io::ErrorKind::NotFound.into());
    let modules = Modules::load(key, source.clone(), &loader, &mut Vec::new());
    modules.names_in_scope(&source).iter().map(|(name, span)| Offer::declared(name, span)).collect()
}

fn declared(cursor: &Cursor) -> Vec<Offer> {
    let names = cursor.draft.modules.names_in_scope(&cursor.word.source);
    names.iter().filter_map(|(name, span)| Some(Offer::declared(name.strip_prefix(cursor.prefix())?, span))).collect()
}

fn columns(cursor: &Cursor, naming: Naming, kind: Kind) -> Vec<Offer> {
    let schema = &cursor.draft.schema;
    let columns = schema.columns.iter().filter(|column| column.naming == naming);
    columns.map(|column| Offer::new(&column.name, kind, &symbols::describe_column(schema, column))).collect()
}

/// Each `given` of one argument, and the edges of a box.
fn given_fields(cursor: &Cursor) -> impl Iterator<Item = Offer> {
    let has_box = cursor.givens().any(|given| matches!(given.kind, GivenKind::Box));
    let edges =
        EDGES.into_iter().filter(move |_| has_box).map(|edge| Offer::new(edge, Kind::FIELD, "an edge of a box"));
    edges
        .chain(cursor.givens().filter(|given| given.arguments.len() == 1).map(|given| Offer::given(given, Kind::FIELD)))
}

/// All that backquotes can hold.
fn labels(cursor: &Cursor) -> Vec<Offer> {
    let declared = cursor.declared_values().map(|(owner, value)| (&value.text, &owner.text));
    let labels = cursor.labels().flat_map(|(sort, names)| names.iter().map(move |name| (name, &sort.name)));
    let values: indexmap::IndexSet<_> = declared.chain(labels).collect();
    let values = values.into_iter().map(|(name, sort)| Offer::new(name, Kind::VALUE, sort));
    let givens = cursor.givens().map(|given| Offer::given(given, Kind::PROPERTY));
    columns(cursor, Naming::Label, Kind::PROPERTY).into_iter().chain(givens).chain(values).collect()
}
