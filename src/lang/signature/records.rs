//! What a program about records declares for itself: its entities, and a column for each `given`. Scenes get
//! such columns too.

use rustc_hash::FxHashMap;

use super::Builder;
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::source::Span;
use crate::data::scenes::{OBJECT, is_further_key};
use crate::data::{Column, ColumnKind, EDGES, Labels, Naming, Sort, SortId, Values, category_sort};
use crate::lang::modules::{MAIN, ModuleId, Modules};
use crate::lang::program::Terms;
use crate::lang::syntax::ast::{self, Expr, ExprKind, GivenKind, Name, Path};

/// An index is kept for each pair of positions.
const MAX_ARGUMENTS: usize = 16;

impl Builder<'_> {
    pub(super) fn declare_entity(&mut self, ast::Entity { name, is_ordered }: &ast::Entity) {
        if !self.is_about_records {
            self.diagnostics.push(needs_records("`entity`", &name.span));
        }
        let values = Values::Entities { kind: None, has_neighbours: *is_ordered };
        self.sorts.push(Sort { name: name.text.clone(), values });
    }

    pub(super) fn terms(&mut self, predict: &ast::Predict) -> Option<Terms> {
        let Some(condition) = &predict.condition else { return Some(Terms::All) };
        if !self.is_about_records {
            self.diagnostics.push(needs_records("`where`", &condition.span));
            return None;
        }
        self.limit_arguments(&predict.arguments).map(|()| Terms::Where)
    }

    /// Returns the names of the `given`s that have an error.
    pub(super) fn record_columns(&mut self, modules: &Modules, columns: &mut Vec<Column>) -> Vec<String> {
        let mut broken = Vec::new();
        let mut declared = FxHashMap::default();
        for (module, given) in modules.givens() {
            let Name { text, span, .. } = &given.name;
            let twice = || Diagnostic::error(Code::Duplicate, span, format!("`{text}` is declared twice"));
            if let Some(first) = declared.insert(text, span) {
                self.diagnostics.push(twice().label(first, "also declared here"));
                continue;
            }
            if let Some(other) = self.namesake(module, &given.name) {
                self.diagnostics.push(twice().label(other, "also declared here"));
            }
            let arguments = self.arguments(module, &given.arguments);
            let kind = self.column_kind(module, given);
            let (Some(arguments), Some(kind), Some(())) = (arguments, kind, self.limit_arguments(&given.arguments))
            else {
                broken.push(text.clone());
                continue;
            };
            if let Some(problem) = self.settings.scenes().and_then(|_| unfit_for_scenes(given, &arguments)) {
                self.diagnostics.push(problem);
                broken.push(text.clone());
                continue;
            }
            let column =
                |name: &str, kind, naming| Column { name: name.to_owned(), arguments: arguments.clone(), kind, naming };
            columns.push(column(text, kind, Naming::Exact));
            if kind == ColumnKind::Box {
                columns.extend(EDGES.map(|edge| column(edge, ColumnKind::Number, Naming::Field)));
            }
        }
        let predicts = self.names.predicts.iter().map(|(_, predict)| &predict.name);
        for name in modules.givens().map(|(_, given)| &given.name).chain(predicts) {
            if name.text == "scores" && self.is_about_records {
                let message = "the key `scores` of a record holds another model's output";
                self.diagnostics
                    .push(Diagnostic::error(Code::Duplicate, &name.span, message).help("choose another name"));
            }
        }
        broken
    }

    /// The place of a definition, sort or `predict` that would hide a `given` of this name.
    fn namesake(&self, module: ModuleId, name: &Name) -> Option<&Span> {
        let path = Path { modules: Vec::new(), name: name.clone(), span: name.span.clone() };
        let item = [module, MAIN].into_iter().find_map(|module| self.names.find(module, &path).ok()?);
        Some(&self.names.declaration(item?)?.span)
    }

    fn limit_arguments(&mut self, arguments: &[ast::Argument]) -> Option<()> {
        let Some(extra) = arguments.get(MAX_ARGUMENTS) else { return Some(()) };
        self.error(Code::Limit, &extra.sort.span, format!("there may be at most {MAX_ARGUMENTS} arguments"));
        None
    }

    fn column_kind(&mut self, module: ModuleId, given: &ast::Given) -> Option<ColumnKind> {
        Some(match &given.kind {
            GivenKind::Bool => ColumnKind::Truth,
            GivenKind::Number => ColumnKind::Number,
            GivenKind::Date => ColumnKind::Date,
            GivenKind::Category => ColumnKind::Value(self.categories()),
            GivenKind::Text => ColumnKind::Text,
            GivenKind::Image => ColumnKind::Image,
            GivenKind::Vector => ColumnKind::Vector,
            GivenKind::Box => ColumnKind::Box,
            GivenKind::OneOf(values) => ColumnKind::Value(self.given_sort(module, &given.name, values)?),
            GivenKind::AnyOf(values) => ColumnKind::AnyOf(self.given_sort(module, &given.name, values)?),
        })
    }

    /// Unlike a model, evidence can choose among entities.
    fn given_sort(&mut self, module: ModuleId, name: &Name, values: &Expr) -> Option<SortId> {
        match &values.kind {
            ExprKind::Name(path) => self.sort(module, path),
            _ => Some(self.declare_sort(name.text.clone(), values)),
        }
    }

    /// All categories share one sort, so that any two can be compared.
    fn categories(&mut self) -> SortId {
        category_sort(&self.sorts).unwrap_or_else(|| {
            self.sorts.push(Sort { name: "category".to_owned(), values: Values::Open(Labels::default()) });
            SortId::new(self.sorts.len() - 1)
        })
    }
}

/// The error, if no column of a table can be what `given` declares.
pub(super) fn only_for_records(given: &ast::Given) -> Option<Diagnostic> {
    let what = match given.kind {
        _ if !given.arguments.is_empty() => "a `given` with arguments",
        GivenKind::AnyOf(_) | GivenKind::Image | GivenKind::Vector | GivenKind::Box => "this kind of `given`",
        _ => return None,
    };
    Some(needs_records(what, &given.name.span))
}

/// The error, if no further key of an object can be what `given` declares.
fn unfit_for_scenes(given: &ast::Given, arguments: &[SortId]) -> Option<Diagnostic> {
    let Name { text, span, .. } = &given.name;
    let message = match given.kind {
        _ if arguments != [OBJECT] => {
            format!("in scenes, a `given` is a key of each object, as in `given {text}(Object)`")
        }
        _ if !is_further_key(text) || text == "present" => format!("every object has `{text}` already"),
        GivenKind::Box => "an object has one box, which is its `box`".to_owned(),
        _ => return None,
    };
    Some(Diagnostic::error(Code::Declaration, span, message))
}

fn needs_records(what: &str, span: &Span) -> Diagnostic {
    Diagnostic::error(Code::Declaration, span, format!("{what} is only for records"))
        .help("put the examples in JSON Lines, and declare `data records { train: \"train.jsonl\" }`")
}
