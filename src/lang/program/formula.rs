//! The typed formulas of a checked program.

use std::sync::Arc;

use super::{Comparison, Operator, PredictId, Slot};
use crate::base::source::Span;
use crate::base::values::ValueSet;
use crate::data::{ColumnId, SortId};

#[derive(Clone, Debug)]
pub struct Quantified {
    /// Tells the quantifiers of one rule apart, counting from 0.
    pub index: usize,
    pub span: Span,
    pub slots: Vec<Slot>,
    /// The `in` restrictions, which read only evidence.
    pub restrictions: Vec<Formula>,
    pub body: Formula,
}

#[derive(Clone, Debug)]
pub enum Formula {
    Constant(bool),
    Not(Box<Formula>),
    And(Vec<Formula>),
    Or(Vec<Formula>),
    Implies(Box<[Formula; 2]>),
    Iff(Box<[Formula; 2]>),
    Forall(Box<Quantified>),
    Exists(Box<Quantified>),
    Count(Counted, Comparison, Number),
    Compare(Comparison, Box<[Number; 2]>),
    Member(Term, ValueSet),
    Equal(Term, Term),
    /// The cell is empty.
    Missing(Fact),
    /// A fact that holds with a probability.
    Fact(Fact),
    /// The predicted term takes, or has on, one of these values.
    Takes(Predicted, ValueSet),
    TakesTerm(Predicted, Term),
    /// Two `one of` terms take the same value.
    Same(Predicted, Predicted),
}

#[derive(Clone, Debug)]
pub enum Counted {
    Bindings(Box<Quantified>),
    Listed(Vec<Formula>),
}

/// A value or entity that evidence fixes.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Variable(Slot),
    Value(u32),
    Fact(Fact),
    /// `i + 2`: the entity that far along, if there is one. In text it must be in the same document.
    Neighbour(Box<Term>, isize),
    /// The value that stands for a number, if there is one among these sorted integers.
    Computed(Box<Number>, Arc<[(f64, u32)]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fact {
    pub column: ColumnId,
    pub arguments: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Predicted {
    pub predict: PredictId,
    pub arguments: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Number {
    Constant(f64),
    Fact(Fact),
    /// A term of a sort of integers, with the integer that each value stands for.
    Integer(Term, Arc<[f64]>),
    /// The place of an entity in its order, from 0.
    Index(Term),
    /// How many entities of the sort there are.
    Size(SortId),
    Abs(Box<Number>),
    Binary(Operator, Box<[Number; 2]>),
}

impl Formula {
    pub fn negated(self) -> Self {
        Formula::Not(Box::new(self))
    }

    /// The quantifier at the root, if there is one.
    pub fn quantifier(&self) -> Option<&Quantified> {
        match self {
            Formula::Forall(inner) | Formula::Exists(inner) | Formula::Count(Counted::Bindings(inner), ..) => {
                Some(inner)
            }
            _ => None,
        }
    }

    /// The formulas that a connective joins.
    pub fn operands(&self) -> &[Formula] {
        match self {
            Formula::Not(inner) => std::slice::from_ref(inner),
            Formula::And(items) | Formula::Or(items) | Formula::Count(Counted::Listed(items), ..) => items,
            Formula::Implies(sides) | Formula::Iff(sides) => &sides[..],
            _ => &[],
        }
    }

    /// Visits this formula and all within it, outermost first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Formula)) {
        visit(self);
        let quantified = self.quantifier().into_iter().flat_map(|inner| inner.restrictions.iter().chain([&inner.body]));
        self.operands().iter().chain(quantified).for_each(|child| child.walk(visit));
    }

    /// The predicted terms that the formula reads, repeats included.
    pub fn predicted(&self) -> Vec<&Predicted> {
        let mut found = Vec::new();
        self.walk(&mut |formula| match formula {
            Formula::Takes(term, _) | Formula::TakesTerm(term, _) => found.push(term),
            Formula::Same(left, right) => found.extend([left, right]),
            _ => {}
        });
        found
    }

    /// All that the formula reads of the evidence, whether or not it binds the variables itself.
    pub fn reads(&self) -> Reads {
        let mut reads = Reads::default();
        self.walk(&mut |formula| match formula {
            Formula::Count(_, _, bound) => reads.number(bound),
            Formula::Compare(_, sides) => sides.iter().for_each(|side| reads.number(side)),
            Formula::Member(term, _) | Formula::TakesTerm(_, term) => reads.term(term),
            Formula::Equal(left, right) => [left, right].iter().for_each(|side| reads.term(side)),
            Formula::Fact(fact) | Formula::Missing(fact) => reads.fact(fact),
            _ => {}
        });
        self.predicted().iter().flat_map(|term| &term.arguments).for_each(|term| reads.term(term));
        reads
    }
}

/// Repeats are kept.
#[derive(Default)]
pub struct Reads {
    pub slots: Vec<Slot>,
    pub columns: Vec<ColumnId>,
    /// The terms that an example might lack: all but variables and values.
    pub partial: Vec<Term>,
}

impl Term {
    pub fn slots(&self) -> Vec<Slot> {
        let mut reads = Reads::default();
        reads.term(self);
        reads.slots
    }

    /// Whether it is a variable or a value, which no example lacks.
    pub fn is_plain(&self) -> bool {
        matches!(self, Term::Variable(_) | Term::Value(_))
    }

    /// The innermost of its variables. Slots are numbered from the outside in.
    pub fn last_slot(&self) -> Option<Slot> {
        match self {
            Term::Variable(slot) => Some(*slot),
            Term::Value(_) => None,
            Term::Fact(fact) => last_slot(&fact.arguments),
            Term::Neighbour(inner, _) => inner.last_slot(),
            Term::Computed(number, _) => number.slots().into_iter().max(),
        }
    }
}

/// The innermost variable of any of `terms`.
pub fn last_slot(terms: &[Term]) -> Option<Slot> {
    terms.iter().filter_map(Term::last_slot).max()
}

impl Predicted {
    pub fn last_slot(&self) -> Option<Slot> {
        last_slot(&self.arguments)
    }
}

impl Number {
    pub fn slots(&self) -> Vec<Slot> {
        let mut reads = Reads::default();
        reads.number(self);
        reads.slots
    }
}

impl Reads {
    fn term(&mut self, term: &Term) {
        match term {
            Term::Variable(slot) => self.slots.push(*slot),
            Term::Value(_) => {}
            Term::Fact(fact) => self.fact(fact),
            Term::Neighbour(token, _) => {
                self.partial.push(term.clone());
                self.term(token);
            }
            Term::Computed(number, _) => {
                self.partial.push(term.clone());
                self.number(number);
            }
        }
    }

    fn fact(&mut self, fact: &Fact) {
        self.partial.push(Term::Fact(fact.clone()));
        self.columns.push(fact.column);
        fact.arguments.iter().for_each(|term| self.term(term));
    }

    fn number(&mut self, number: &Number) {
        match number {
            Number::Constant(_) | Number::Size(_) => {}
            Number::Fact(fact) => self.fact(fact),
            Number::Integer(term, _) | Number::Index(term) => self.term(term),
            Number::Abs(inner) => self.number(inner),
            Number::Binary(_, sides) => sides.iter().for_each(|side| self.number(side)),
        }
    }
}
