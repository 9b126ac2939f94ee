//! Short lists of the values for which a test can have an unusual outcome.
//!
//! `road(a, b)` is false for all `b` but a few, and `s == t + 1` for all `s` but one. A [`Source`] lists those few, given
//! the variables that are bound. [`Lookup::source`] finds the source of a test, and its outcome for all other values.

use smallvec::SmallVec;

use super::evidence::Evidence;
use super::layout::Layout;
use crate::data::{ColumnId, ColumnKind};
use crate::lang::program::{Absent, Fact, Formula, Number, PredictId, Predicted, Program, Slot, Term, Terms};

pub type Candidates = SmallVec<[u32; 32]>;

#[derive(Clone, Copy, PartialEq)]
pub struct Source<'p> {
    /// A term of bound variables, which the values are looked up by.
    pub key: &'p Term,
    pub index: Index,
}

/// Those that tend to give fewer values come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Index {
    /// The one value that is this many steps before the key.
    Before(isize),
    /// Of the terms that have the key at the first position, the arguments at the second.
    Terms(PredictId, [usize; 2]),
    /// The same, of the tuples that a column lists.
    Facts(ColumnId, [usize; 2]),
    /// The arguments whose cell holds the key.
    Holders(ColumnId),
}

/// The outcome of a test. `None` is an unknown that belongs to the quantifier whose variable is being bound.
pub type Verdict = Option<bool>;

impl Source<'_> {
    /// Adds the values in rising order. False if any value may matter. `own` are the variables of the quantifier.
    pub fn add(&self, evidence: Evidence, layout: &Layout, own: &[Slot], found: &mut Candidates) -> bool {
        // Without the key the test is unknown for every value, which only the quantifier that owns it can ignore.
        let is_own = |owner: Option<Slot>| owner.is_some_and(|slot| own.contains(&slot));
        let Some(key) = evidence.term(self.key) else { return is_own(evidence.gap([self.key]).flatten()) };
        let example = evidence.example;
        match self.index {
            Index::Before(steps) => found.extend(u32::try_from(i128::from(key) - steps as i128).ok()),
            Index::Terms(predict, [from, to]) if let Some(tuples) = layout.listed(predict) => {
                found.extend(tuples.partners(from, to, key))
            }
            Index::Facts(column, [from, to]) if let Some(tuples) = example.cells(column).and_then(|it| it.tuples()) => {
                let is_member = to == evidence.program.columns[column].arguments.len();
                if is_member && example.fact(column, &[key]).is_nan() {
                    return is_own(self.key.last_slot());
                }
                found.extend(tuples.partners(from, to, key))
            }
            Index::Facts(column, [0, 1]) if let Some(values) = example.related(column, key) => {
                found.extend_from_slice(values)
            }
            Index::Holders(column) if let Some(cells) = example.cells(column) => found.extend(cells.holders(key)),
            _ => return false,
        }
        true
    }
}

/// The search for the values of one variable.
pub struct Lookup<'a> {
    pub program: &'a Program,
    pub slot: Slot,
    pub bound: &'a [Slot],
}

impl Lookup<'_> {
    /// A source, and what `test` gives for any value that the source lacks.
    pub fn source<'p>(&self, test: &'p Formula) -> Option<(Source<'p>, Verdict)> {
        match test {
            Formula::Takes(term, _) | Formula::TakesTerm(term, _) => {
                Some((self.terms(term)?, outcome_if_absent(self.program, test, term)?))
            }
            Formula::Same(left, right) => [left, right]
                .into_iter()
                .find_map(|term| Some((self.terms(term)?, outcome_if_absent(self.program, test, term)?))),
            Formula::Fact(fact) => Some((self.facts(fact)?, Some(false))),
            Formula::Member(Term::Fact(fact), values) => {
                Some((self.facts(fact)?, self.none(fact).map(|none| values.contains(none as usize))))
            }
            Formula::Missing(fact) => {
                let has_default =
                    matches!(self.program.columns[fact.column].kind, ColumnKind::Truth | ColumnKind::AnyOf(_));
                Some((self.facts(fact).filter(|_| !has_default && self.none(fact).is_none())?, Some(true)))
            }
            Formula::Compare(_, sides) => {
                [[0, 1], [1, 0]].into_iter().find_map(|[this, other]| match (&sides[this], &sides[other]) {
                    (Number::Fact(fact), Number::Fact(_)) => Some((self.facts(fact)?, None)),
                    (Number::Fact(fact), Number::Constant(bound)) if bound.is_finite() => {
                        Some((self.facts(fact)?, None))
                    }
                    _ => None,
                })
            }
            Formula::Equal(left, right) => {
                Some((self.equal(left, right).or_else(|| self.equal(right, left))?, Some(false)))
            }
            _ => None,
        }
    }

    fn terms<'p>(&self, term: &'p Predicted) -> Option<Source<'p>> {
        let (key, positions) = self.link(&term.arguments)?;
        (self.program.predicts[term.predict].terms != Terms::All)
            .then_some(Source { key, index: Index::Terms(term.predict, positions) })
    }

    fn facts<'p>(&self, fact: &'p Fact) -> Option<Source<'p>> {
        let (key, positions @ [_, to]) = self.link(&fact.arguments)?;
        let column = &self.program.columns[fact.column];
        let entities = column.arguments.iter().filter(|&&sort| self.program.sorts[sort].is_entity()).count();
        let is_listed = match column.kind {
            // The key must then be the whole cell, which may be empty.
            ColumnKind::AnyOf(_) if to == column.arguments.len() => to == 1,
            ColumnKind::AnyOf(_) => true,
            _ => entities >= 2 || !self.program.is_about_records(),
        };
        is_listed.then_some(Source { key, index: Index::Facts(fact.column, positions) })
    }

    fn equal<'p>(&self, sought: &'p Term, key: &'p Term) -> Option<Source<'p>> {
        let variable = Term::Variable(self.slot);
        let index = match sought {
            _ if *sought == variable => Index::Before(0),
            Term::Neighbour(start, steps) if **start == variable => Index::Before(*steps),
            Term::Fact(fact) if fact.arguments == [variable] && self.program.is_about_records() => {
                Index::Holders(fact.column)
            }
            _ => return None,
        };
        self.is_bound(key).then_some(Source { key, index })
    }

    /// A bound argument, its position, and that of the variable. No other argument may be missing.
    fn link<'p>(&self, arguments: &'p [Term]) -> Option<(&'p Term, [usize; 2])> {
        let to = arguments.iter().position(|argument| *argument == Term::Variable(self.slot))?;
        let bound = (0..arguments.len()).filter(|&at| self.is_bound(&arguments[at]));
        let from = bound.min_by_key(|&at| (arguments[at].is_plain(), matches!(arguments[at], Term::Value(_))))?;
        let is_safe = arguments.iter().enumerate().all(|(at, argument)| at == from || argument.is_plain());
        is_safe.then_some((&arguments[from], [from, to]))
    }

    fn is_bound(&self, term: &Term) -> bool {
        match term {
            Term::Variable(slot) => self.bound.contains(slot),
            _ => term.slots().iter().all(|slot| self.bound.contains(slot)),
        }
    }

    fn none(&self, fact: &Fact) -> Option<u32> {
        let ColumnKind::Value(sort) = self.program.columns[fact.column].kind else { return None };
        self.program.sorts[sort].none()
    }
}

/// What `test` gives while its `term` does not exist, if that alone settles it.
pub fn outcome_if_absent(program: &Program, test: &Formula, term: &Predicted) -> Option<Verdict> {
    match (test, program.predicts[term.predict].absent()) {
        (_, Absent::Unknown) => Some(None),
        (Formula::Takes(_, values), absent) => Some(absent.test(|value| values.contains(value))),
        (Formula::TakesTerm(_, value), Absent::Off) if value.is_plain() => Some(Some(false)),
        _ => None,
    }
}
