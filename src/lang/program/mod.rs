//! A checked program: definitions expanded, names resolved, and every variable given a sort.

mod formula;

pub use formula::{Counted, Fact, Formula, Number, Predicted, Quantified, Reads, Term, last_slot};

use super::settings::Settings;
use crate::base::id::id;
use crate::base::source::Span;
use crate::data::{Cells, Column, ColumnId, ColumnKind, EDGES, Example, Sort, SortId, Values};
pub use crate::data::{NONE, unflatten};
pub use crate::lang::syntax::ast::{Comparison, Operator};
use std::ops::RangeInclusive;

id!(pub PredictId => Predict);
id!(pub RuleId => Rule);
id!(
    /// A variable of a rule.
    pub Slot => Variable
);

#[derive(Clone, Debug)]
pub struct Program {
    pub sorts: Vec<Sort>,
    pub columns: Vec<Column>,
    pub predicts: Vec<Predict>,
    pub rules: Vec<Rule>,
    /// The values of `Word`, or of the categories of records, that rules mention, and where.
    pub named_words: Vec<(u32, Span)>,
    pub settings: Settings,
    pub(super) is_about_records: bool,
}

impl Program {
    /// Whether its evidence is only what it declares itself, if any.
    pub fn is_about_records(&self) -> bool {
        self.is_about_records
    }

    /// Whether examples can differ.
    pub fn has_evidence(&self) -> bool {
        !self.columns.is_empty() || self.sorts.iter().any(Sort::is_entity)
    }

    /// The `where` of each `predict` that has one.
    pub fn conditions(&self) -> impl Iterator<Item = &Rule> {
        self.predicts.iter().filter_map(|predict| predict.condition.as_ref())
    }

    /// How many values a variable of `sort` ranges over in `example`.
    pub fn range(&self, sort: SortId, example: &dyn Example) -> usize {
        match self.sorts[sort].values {
            Values::Entities { .. } | Values::Open(_) => example.entity_count(sort),
            _ => self.sorts[sort].size(),
        }
    }

    /// The column and, for a box, its edges, through which rules read it.
    pub fn with_edges(&self, column: ColumnId) -> RangeInclusive<ColumnId> {
        let edges = if self.columns[column].kind == ColumnKind::Box { EDGES.len() } else { 0 };
        column..=ColumnId::new(column.index() + edges)
    }

    /// Whether a record's key names it, or holds evidence, labels or a number of entities.
    pub fn declares_key(&self, key: &str) -> bool {
        key == "id"
            || self.predicts.iter().any(|predict| predict.name == key)
            || self.columns.iter().any(|column| column.name == key)
            || self.sorts.iter().any(|sort| sort.name == key)
    }

    /// Such as `place(squid)`. Entities are shown by number.
    pub fn term_name(&self, predict: PredictId, arguments: &[u32]) -> String {
        term_name(&self.predicts[predict], &self.sorts, arguments)
    }

    /// Such as `road(0, 1)`.
    pub fn fact_name(&self, column: ColumnId, arguments: &[u32]) -> String {
        let column = &self.columns[column];
        applied(&column.name, &column.arguments, &self.sorts, arguments)
    }

    pub fn rule_ids(&self) -> impl DoubleEndedIterator<Item = RuleId> + use<> {
        (0..self.rules.len()).map(RuleId::new)
    }

    pub fn predict_ids(&self) -> impl Iterator<Item = PredictId> + use<> {
        (0..self.predicts.len()).map(PredictId::new)
    }
}

pub(super) fn term_name(predict: &Predict, sorts: &[Sort], arguments: &[u32]) -> String {
    applied(&predict.name, &predict.arguments, sorts, arguments)
}

fn applied(function: &str, signature: &[SortId], sorts: &[Sort], arguments: &[u32]) -> String {
    let names: Vec<_> = signature.iter().zip(arguments).map(|(&sort, &value)| sorts[sort].value_name(value)).collect();
    if names.is_empty() { function.to_owned() } else { format!("{function}({})", names.join(", ")) }
}

#[derive(Clone, Debug)]
pub struct Predict {
    pub name: String,
    pub span: Span,
    pub arguments: Vec<SortId>,
    pub outcome: Outcome,
    /// The sort's values, then `none` where there is one. A `bool` has one, named as itself.
    pub values: Vec<String>,
    pub terms: Terms,
    /// Its `where`, as the rule that the arguments of each term break: `forall arguments: not condition`.
    pub condition: Option<Rule>,
    pub labels: LabelSource,
}

impl Predict {
    pub fn is_one_of(&self) -> bool {
        matches!(self.outcome, Outcome::OneOf(_))
    }

    pub fn sort(&self) -> Option<SortId> {
        match self.outcome {
            Outcome::OneOf(sort) | Outcome::AnyOf(sort) => Some(sort),
            Outcome::Bool => None,
        }
    }

    /// What a term is if it does not exist.
    pub fn absent(&self) -> Absent {
        match self.terms {
            Terms::Where if !self.is_one_of() => Absent::Off,
            Terms::Where => self.values.iter().position(|value| value == NONE).map_or(Absent::Unknown, Absent::Value),
            _ => Absent::Unknown,
        }
    }

    /// The index of the extra value `none`, which an unrelated pair has under `pairs: all`.
    pub fn none(&self) -> Option<usize> {
        let has_none =
            self.is_one_of() && self.terms == Terms::DistinctPairs && matches!(self.labels, LabelSource::Annotations);
        has_none.then(|| self.values.len() - 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    OneOf(SortId),
    AnyOf(SortId),
    Bool,
}

/// The arguments for which a term exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terms {
    All,
    ListedPairs,
    DistinctPairs,
    /// Those for which [`Predict::condition`] is true.
    Where,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absent {
    Unknown,
    /// No value is on.
    Off,
    Value(usize),
}

impl Absent {
    /// The outcome of testing such a term for the values that `is_tested` accepts.
    pub fn test(self, is_tested: impl FnOnce(usize) -> bool) -> Option<bool> {
        match self {
            Absent::Unknown => None,
            Absent::Off => Some(false),
            Absent::Value(value) => Some(is_tested(value)),
        }
    }
}

#[derive(Clone, Debug)]
pub enum LabelSource {
    Annotations,
    /// Each object's class, which is then no evidence.
    Classes,
    /// Each object's key of the same name.
    ObjectKey,
    /// For each value, the test on two boxes (slots 0 and 1) that it stands for.
    Boxes(Vec<Formula>),
    /// For each term, its columns in a table.
    Columns(Vec<TermColumns>),
    Unlabelled,
}

#[derive(Clone, Debug)]
pub enum TermColumns {
    /// A cell names the term's value or, for `any of`, lists its values.
    Named(ColumnId),
    /// One yes-or-no column for each value.
    Flags(Vec<ColumnId>),
    /// The ARFF class attribute.
    Classes(ColumnId),
}

impl LabelSource {
    pub fn columns(&self) -> Vec<ColumnId> {
        let LabelSource::Columns(terms) = self else { return Vec::new() };
        let columns = terms.iter().flat_map(|term| match term {
            TermColumns::Named(column) | TermColumns::Classes(column) => std::slice::from_ref(column),
            TermColumns::Flags(columns) => columns,
        });
        columns.copied().collect()
    }
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    pub span: Span,
    /// What breaking one instance costs. A hard rule's is infinite.
    pub weight: f64,
    pub variables: Vec<Variable>,
    /// All leading `forall`s as one. Each of its bindings is an instance.
    pub formula: Quantified,
    /// The formula as written.
    pub source: Span,
    /// The columns that it reads, in order.
    pub columns: Vec<ColumnId>,
    /// Those of them that take no arguments, such as the cells of a table.
    pub cells: Vec<ColumnId>,
}

impl Rule {
    pub fn is_hard(&self) -> bool {
        self.weight.is_infinite()
    }

    /// Its declaration, with another weight.
    pub fn as_source(&self, weight: f64) -> String {
        let name = self.name.rsplit("::").next().unwrap_or_default();
        format!("rule {name} weight {weight}: {};", self.source.text())
    }

    pub fn reads_empty_cell(&self, example: &dyn Example) -> bool {
        self.cells.iter().any(|&cell| example.fact(cell, &[]).is_nan())
            || self.columns.iter().any(|&column| example.cells(column).is_some_and(Cells::has_empty))
    }

    /// Each quantifier, whether it is a `forall`, and the variables that are bound outside it.
    pub fn quantifiers(&self) -> Vec<(&Quantified, bool, Vec<Slot>)> {
        let mut found = vec![(&self.formula, true, Vec::new())];
        let mut next = 0;
        while let Some((quantified, _, outer)) = found.get(next) {
            let bound = [&outer[..], &quantified.slots].concat();
            let mut formulas = vec![&quantified.body];
            while let Some(formula) = formulas.pop() {
                match formula.quantifier() {
                    Some(inner) => found.push((inner, matches!(formula, Formula::Forall(_)), bound.clone())),
                    None => formulas.extend(formula.operands()),
                }
            }
            next += 1;
        }
        found
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub sort: SortId,
}
