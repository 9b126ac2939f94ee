//! The sorts and `predict`s of a program, which its rules are checked against.

mod records;

use rustc_hash::FxHashMap;

use super::modules::{ModuleId, Modules};
use super::names::{DeclaredSort, Item, Names};
use super::program::{LabelSource, NONE, Outcome, Predict, Terms};
use super::settings::Settings;
use crate::base::diagnostic::{Code, Diagnostic, closest};
use crate::base::source::Span;
use crate::data::scenes::{CLASS, OBJECT, PREDICATE, is_further_key};
use crate::data::{Column, ColumnId, ColumnKind, Labels, Lookup, Schema, Sort, SortId, Values};
use crate::lang::syntax::ast::{self, Expr, ExprKind, Name, Path};
use crate::lang::syntax::spell_label;

pub const MAX_SORT_SIZE: usize = 100_000;
const MAX_VALUES_OF_ALL_SORTS: usize = 1_000_000;

pub struct Signature {
    pub sorts: Vec<Sort>,
    pub columns: Vec<Column>,
    /// `None` where the declaration has an error.
    pub predicts: Vec<Option<Predict>>,
    pub is_about_records: bool,
    first_given: usize,
    /// The names of the `given`s that have an error, and so no column.
    pub broken_givens: Vec<String>,
}

impl Signature {
    pub fn build(
        schema: Schema,
        modules: &Modules,
        names: &Names,
        settings: &Settings,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Self {
        let is_bare = schema.sorts.is_empty() && schema.columns.is_empty();
        let is_about_records = settings.records().is_some() || settings.data.is_none() && is_bare;
        let mut builder = Builder { sorts: schema.sorts, names, settings, diagnostics, declared: 0, is_about_records };
        for sort in &names.sorts {
            match sort {
                DeclaredSort::Values(sort) => _ = builder.declare_sort(sort.name.text.clone(), &sort.members),
                DeclaredSort::Entities(entity) => builder.declare_entity(entity),
            }
        }
        let predicts = names.predicts.iter().map(|&(module, predict)| builder.predict(module, predict)).collect();
        let mut columns = schema.columns;
        let mut broken_givens = Vec::new();
        let is_declaring = is_about_records || settings.scenes().is_some();
        let first_given = if is_declaring { columns.len() } else { usize::MAX };
        if is_declaring {
            broken_givens = builder.record_columns(modules, &mut columns);
        } else {
            builder.givens(modules, &mut columns);
        }
        Self { sorts: builder.sorts, columns, predicts, is_about_records, first_given, broken_givens }
    }

    /// Whether a `given` made the column, so that any of its cells may be empty. One of a table only describes it.
    pub fn is_given(&self, column: ColumnId) -> bool {
        column.index() >= self.first_given
    }
}

struct Builder<'a> {
    sorts: Vec<Sort>,
    names: &'a Names<'a>,
    settings: &'a Settings,
    diagnostics: &'a mut Vec<Diagnostic>,
    /// How many values the program's own sorts have so far.
    declared: usize,
    is_about_records: bool,
}

impl Builder<'_> {
    fn declare_sort(&mut self, name: String, members: &Expr) -> SortId {
        let errors = self.diagnostics.len();
        let mut labels = Labels::default();
        let ExprKind::Members(items) = &members.kind else { unreachable!("the grammar requires braces") };
        for item in items {
            if self.declared + labels.len() > MAX_VALUES_OF_ALL_SORTS {
                let message =
                    format!("with `{name}`, the sorts have more than {MAX_VALUES_OF_ALL_SORTS} values in all");
                self.error(Code::Limit, &item.span, message);
                break;
            }
            let values = match &item.kind {
                ExprKind::Name(path) if path.modules.is_empty() => Ok(vec![path.name.text.clone()]),
                ExprKind::Name(_) => {
                    Err(Box::new(Diagnostic::error(Code::Declaration, &item.span, "a sort's values are plain names")))
                }
                _ => integers(item),
            };
            match values.map(|values| values.into_iter().find(|value| labels.push(value).is_err())) {
                Ok(None) => {}
                Ok(Some(value)) => self.error(Code::Duplicate, &item.span, format!("`{value}` is listed twice")),
                Err(problem) => self.diagnostics.push(*problem),
            }
            if labels.len() > MAX_SORT_SIZE {
                self.diagnostics.push(too_many_values(&item.span));
                break;
            }
        }
        self.declared += labels.len();
        if items.is_empty() {
            self.error(Code::Declaration, &members.span, "a sort needs at least one value");
        }
        let values = if self.diagnostics.len() == errors { Values::Declared(labels) } else { Values::Unknown };
        self.sorts.push(Sort { name, values });
        SortId::new(self.sorts.len() - 1)
    }

    fn predict(&mut self, module: ModuleId, predict: &ast::Predict) -> Option<Predict> {
        let (name, span) = (predict.name.text.clone(), predict.name.span.clone());
        let arguments = self.arguments(module, &predict.arguments);
        let terms = self.terms(predict);
        let outcome = match &predict.outcome {
            ast::PredictKind::OneOf(values) => Outcome::OneOf(self.value_sort(module, &name, values)?),
            ast::PredictKind::AnyOf(values) => Outcome::AnyOf(self.value_sort(module, &name, values)?),
            ast::PredictKind::Bool => Outcome::Bool,
        };
        let arguments = arguments?;
        let values = match outcome {
            Outcome::OneOf(sort) | Outcome::AnyOf(sort) if !self.sorts[sort].names().is_empty() => {
                self.sorts[sort].names().to_vec()
            }
            _ => vec![name.clone()],
        };
        let mut predict = Predict {
            name,
            span,
            arguments,
            outcome,
            values,
            terms: terms?,
            condition: None,
            labels: LabelSource::Unlabelled,
        };
        if let Some(scenes) = self.settings.scenes() {
            self.attach_to_scenes(&mut predict, scenes.pairs)?;
        }
        Some(predict)
    }

    fn arguments(&mut self, module: ModuleId, arguments: &[ast::Argument]) -> Option<Vec<SortId>> {
        let sorts: Vec<_> = arguments.iter().map(|argument| self.sort(module, &argument.sort)).collect();
        sorts.into_iter().collect()
    }

    /// The reader has applied their kinds already. What is left is to give a `one of` column its declared sort.
    fn givens(&mut self, modules: &Modules, columns: &mut [Column]) {
        let names = Labels::from(columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>());
        let mut declared = FxHashMap::default();
        for (module, given @ ast::Given { name, kind, .. }) in modules.givens() {
            let Name { text, span, .. } = name;
            let sort = match kind {
                ast::GivenKind::OneOf(values) => self.value_sort(module, text, values),
                _ => None,
            };
            let problem = match names.find(text) {
                _ if self.settings.data.is_some() && self.settings.table().is_none() => {
                    Diagnostic::error(Code::Declaration, span, "`given` declares a column, and text has none")
                }
                _ if let Some(problem) = records::only_for_records(given) => problem,
                _ if self.names.is_open => continue,
                Lookup::Found(index) if let Some(first) = declared.insert(index, span) => {
                    Diagnostic::error(Code::Duplicate, span, format!("`{text}` is declared twice"))
                        .label(first, "also declared here")
                }
                Lookup::Found(index) => match (&mut columns[index as usize].kind, sort) {
                    (ColumnKind::Value(own), Some(sort)) if self.sorts[*own].names() != self.sorts[sort].names() => {
                        let message = format!("the values of the column `{text}` are not the declared ones, in order");
                        Diagnostic::error(Code::Declaration, span, message).help("list them, as in `one of { a, b }`")
                    }
                    (ColumnKind::Value(own), Some(sort)) => {
                        *own = sort;
                        continue;
                    }
                    _ => continue,
                },
                _ => Diagnostic::error(Code::UnknownName, span, format!("the table has no column `{text}`"))
                    .suggest(closest(text, names.names()).map(|name| spell_label(name))),
            };
            self.diagnostics.push(problem);
        }
    }

    fn attach_to_scenes(&mut self, predict: &mut Predict, pairs: Terms) -> Option<()> {
        let is_pairwise = predict.arguments == [OBJECT, OBJECT];
        if is_pairwise {
            predict.terms = pairs;
        }
        if predict.name == "class" && predict.arguments == [OBJECT] && predict.outcome == Outcome::OneOf(CLASS) {
            predict.labels = LabelSource::Classes;
        } else if is_pairwise && predict.sort() == Some(PREDICATE) {
            predict.labels = LabelSource::Annotations;
        } else if predict.name != "relation" && predict.arguments == [OBJECT] && is_further_key(&predict.name) {
            predict.labels = LabelSource::ObjectKey;
        } else if predict.name == "relation" {
            self.diagnostics.push(
                Diagnostic::error(
                    Code::Declaration,
                    &predict.span,
                    "`relation` does not match the annotations of scenes",
                )
                .help("declare `predict relation(Object, Object): one of Predicate;`, or `any of Predicate`"),
            );
            return None;
        }
        if predict.none().is_some() {
            if predict.values.iter().any(|value| value == NONE) {
                let message = "the data has a predicate `none`, which `pairs: all` keeps for unrelated pairs";
                self.diagnostics.push(
                    Diagnostic::error(Code::Declaration, &predict.span, message).help("leave those annotations out"),
                );
            }
            predict.values.push(NONE.to_owned());
        }
        Some(())
    }

    fn value_sort(&mut self, module: ModuleId, predict: &str, values: &Expr) -> Option<SortId> {
        let ExprKind::Name(path) = &values.kind else {
            return Some(self.declare_sort(predict.to_owned(), values));
        };
        let sort = self.sort(module, path)?;
        let problem = match &self.sorts[sort].values {
            Values::Entities { .. } => "differs from one example to the next",
            Values::Labels(labels) if labels.is_empty() => "has no values in this data",
            _ => return Some(sort),
        };
        self.error(
            Code::Sort,
            &path.span,
            format!("`{}` {problem}, so a model cannot choose among it", path.name.text),
        );
        None
    }

    fn sort(&mut self, module: ModuleId, path: &Path) -> Option<SortId> {
        let name = &path.name.text;
        let problem = match self.names.find(module, path) {
            Ok(Some(Item::Sort(sort))) => return Some(sort),
            Ok(Some(Item::Broken)) => return None,
            Ok(None) if self.names.is_doubtful(name) => return None,
            Ok(Some(_)) => Diagnostic::error(Code::Sort, &path.span, format!("`{name}` is not a sort"))
                .help("declare a sort as `sort Name = { a, b };`"),
            Ok(None) => {
                let sorts = self.names.visible(module).into_iter().filter(|(_, item)| matches!(item, Item::Sort(_)));
                let mut unknown = Diagnostic::error(Code::UnknownName, &path.span, format!("unknown sort `{name}`"));
                if self.settings.data.is_none() && matches!(name.as_str(), "Object" | "Class" | "Predicate") {
                    unknown = unknown.help("it comes with `data scenes { train: \"...\" }`");
                }
                if self.settings.records().is_some() {
                    unknown = unknown.help(format!("declare it, as `entity {name};` or `sort {name} = {{ a, b }};`"));
                }
                if name == "Label" {
                    unknown = unknown.help("it comes with a table whose ARFF file declares a hierarchy");
                }
                self.names.advise_import(module, name, unknown.suggest(closest(name, sorts.map(|(name, _)| name))))
            }
            Err(problem) => *problem,
        };
        self.diagnostics.push(problem);
        None
    }

    fn error(&mut self, code: Code, span: &Span, message: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(code, span, message));
    }
}

/// The names of the values that an integer or a range of integers stands for.
pub fn integers(expr: &Expr) -> Result<Vec<String>, Box<Diagnostic>> {
    let (start, end) = match expr.kind {
        ExprKind::Number(number) => (number, number + 1.0),
        ExprKind::Range(start, end) => (start, end),
        _ => unreachable!("only numbers and ranges are passed"),
    };
    let problem = if [start, end].iter().any(|bound| bound.fract() != 0.0 || bound.abs() > 1e15) {
        Diagnostic::error(Code::Type, &expr.span, "a number among values must be an integer")
    } else if end <= start {
        Diagnostic::error(Code::Type, &expr.span, "this range is empty").help("`0..3` is 0, 1 and 2")
    } else if end - start > MAX_SORT_SIZE as f64 {
        too_many_values(&expr.span)
    } else {
        return Ok((start as i64..end as i64).map(|value| value.to_string()).collect());
    };
    Err(Box::new(problem))
}

fn too_many_values(span: &Span) -> Diagnostic {
    Diagnostic::error(Code::Limit, span, format!("a sort may have at most {MAX_SORT_SIZE} values"))
}
