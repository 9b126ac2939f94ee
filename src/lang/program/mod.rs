//! A checked program: definitions expanded, names resolved, and every variable given a sort.

mod formula;

pub use formula::{Counted, Fact, Formula, Number, Predicted, Quantified, Reads, Term};

use super::settings::Settings;
use crate::base::id::id;
use crate::base::source::Span;
use crate::data::{Column, ColumnId, Example, Sort, SortId, Values};
pub use crate::lang::syntax::ast::{Comparison, Operator};

id!(pub PredictId => Predict);
id!(pub RuleId => Rule);
id!(
    /// A variable of a rule.
    pub Slot => Variable
);

/// The value of an unrelated pair under `pairs: all`. It follows the values of the sort.
pub const NONE: &str = "none";

#[derive(Clone, Debug)]
pub struct Program {
    pub sorts: Vec<Sort>,
    pub columns: Vec<Column>,
    pub predicts: Vec<Predict>,
    pub rules: Vec<Rule>,
    /// The values of `Word` that rules mention, and where.
    pub named_words: Vec<(u32, Span)>,
    pub settings: Settings,
}

impl Program {
    /// How many values a variable of `sort` ranges over in `example`.
    pub fn range(&self, sort: SortId, example: &dyn Example) -> usize {
        match self.sorts[sort].values {
            Values::Entities { .. } => example.entity_count(sort),
            _ => self.sorts[sort].size(),
        }
    }

    /// Such as `place(squid)`. Entities are shown by number.
    pub fn term_name(&self, predict: PredictId, arguments: &[u32]) -> String {
        term_name(&self.predicts[predict], &self.sorts, arguments)
    }

    pub fn rule_ids(&self) -> impl DoubleEndedIterator<Item = RuleId> + use<> {
        (0..self.rules.len()).map(RuleId::new)
    }

    pub fn predict_ids(&self) -> impl Iterator<Item = PredictId> + use<> {
        (0..self.predicts.len()).map(PredictId::new)
    }
}

pub(super) fn term_name(predict: &Predict, sorts: &[Sort], arguments: &[u32]) -> String {
    let name = |(&sort, &value): (&SortId, &u32)| {
        sorts[sort].names().get(value as usize).map_or_else(|| value.to_string(), String::clone)
    };
    let names: Vec<_> = predict.arguments.iter().zip(arguments).map(name).collect();
    if names.is_empty() { predict.name.clone() } else { format!("{}({})", predict.name, names.join(", ")) }
}

/// The arguments of the term numbered `row`, where the last argument changes fastest.
pub fn unflatten(mut row: usize, sizes: &[usize]) -> Vec<u32> {
    let mut arguments = vec![0; sizes.len()];
    for (argument, size) in arguments.iter_mut().zip(sizes).rev() {
        *argument = (row % size) as u32;
        row = row / size;
    }
    arguments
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

    /// The index of the extra value `none`.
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

/// The arguments for which a term exists. Any other term is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terms {
    All,
    ListedPairs,
    DistinctPairs,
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
    /// The cells of a table that it reads.
    pub cells: Vec<ColumnId>,
}

impl Rule {
    pub fn is_hard(&self) -> bool {
        self.weight.is_infinite()
    }

    pub fn reads_empty_cell(&self, example: &dyn Example) -> bool {
        self.cells.iter().any(|&cell| example.fact(cell, &[]).is_nan())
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
