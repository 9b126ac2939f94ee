//! The values of terms and numbers under a binding, and whose concern it is when one is missing.

use smallvec::SmallVec;

use super::interval::Interval;
use crate::data::{ColumnKind, Example, SortId};
use crate::lang::program::{Fact, Number, Program, Slot, Term, Variable, last_slot};

/// The last variable of something unknown. With none, the unknown belongs to the whole rule.
pub type Owner = Option<Slot>;

/// Topic models name their kind of example, since their samplers read it in the innermost loop.
pub struct Evidence<'a, E: ?Sized = dyn Example + 'a> {
    pub program: &'a Program,
    pub example: &'a E,
    pub variables: &'a [Variable],
    pub binding: &'a [u32],
}

impl<E: ?Sized> Copy for Evidence<'_, E> {}

impl<E: ?Sized> Clone for Evidence<'_, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E: Example + ?Sized> Evidence<'_, E> {
    #[inline]
    pub fn term(&self, term: &Term) -> Option<u32> {
        match term {
            Term::Variable(slot) => Some(self.binding[slot.index()]),
            _ => self.compound(term),
        }
    }

    fn compound(&self, term: &Term) -> Option<u32> {
        match term {
            Term::Variable(_) => self.term(term),
            Term::Value(value) => Some(*value),
            Term::Fact(fact) => Some(self.fact(fact)).filter(|value| !value.is_nan()).map(|value| value as u32),
            Term::Neighbour(start, steps) => {
                let origin = self.term(start)?;
                let place = (origin as usize).checked_add_signed(*steps)?;
                self.example.sequence_of(self.entity_sort(start), origin).contains(&place).then_some(place as u32)
            }
            Term::Computed(number, values) => {
                let number = Some(self.interval(number)).filter(|range| range.is_point())?.low;
                let found = values.get(values.partition_point(|&(integer, _)| integer < number));
                found.filter(|&&(integer, _)| integer == number).map(|&(_, value)| value)
            }
        }
    }

    fn entity_sort(&self, term: &Term) -> SortId {
        match term {
            Term::Variable(slot) => self.variables[*slot].sort,
            Term::Neighbour(start, _) => self.entity_sort(start),
            Term::Fact(fact) if let ColumnKind::Value(sort) = self.program.columns[fact.column].kind => sort,
            _ => unreachable!("no other term is an entity"),
        }
    }

    /// `None` if one of them is missing.
    pub fn terms(&self, terms: &[Term]) -> Option<SmallVec<[u32; 4]>> {
        terms.iter().map(|term| self.term(term)).collect()
    }

    /// NaN if the cell is empty, or an argument is missing.
    #[inline]
    pub fn fact(&self, fact: &Fact) -> f64 {
        match fact.arguments.as_slice() {
            [Term::Variable(slot)] => self.example.fact(fact.column, &[self.binding[slot.index()]]),
            others => self.terms(others).map_or(f64::NAN, |arguments| self.example.fact(fact.column, &arguments)),
        }
    }

    /// Only for a number that lacks nothing.
    pub fn number(&self, number: &Number) -> f64 {
        match number {
            Number::Constant(constant) => *constant,
            Number::Fact(fact) => self.fact(fact),
            Number::Integer(term, integers) => {
                let integer =
                    |value| integers.get(value as usize).copied().or_else(|| self.example.unlisted_integer(value));
                self.term(term).and_then(integer).unwrap_or(f64::NAN)
            }
            Number::Index(term) => self.term(term).map_or(f64::NAN, f64::from),
            Number::Size(sort) => self.example.entity_count(*sort) as f64,
            Number::Abs(inner) => self.number(inner).abs(),
            Number::Binary(operator, sides) => operator.apply(self.number(&sides[0]), self.number(&sides[1])),
        }
    }

    pub fn interval(&self, number: &Number) -> Interval {
        let value = match number {
            Number::Abs(inner) => return self.interval(inner).abs(),
            Number::Binary(operator, sides) => {
                return self.interval(&sides[0]).apply(*operator, self.interval(&sides[1]));
            }
            _ => self.number(number),
        };
        match number {
            _ if !value.is_nan() => Interval::point(value),
            Number::Constant(_) => Interval::point(value),
            Number::Fact(fact) if self.program.columns[fact.column].kind == ColumnKind::Truth => {
                Interval::around([0.0, 1.0])
            }
            Number::Integer(_, integers) => Interval::around(integers.iter().copied()),
            _ => Interval::ANY,
        }
    }

    /// The innermost owner among the causes for which any of `terms` is missing, if one is.
    ///
    /// In `f(t + 1, s)` the cause is `t + 1` if that is missing, and otherwise the empty cell.
    pub fn gap<'t>(&self, terms: impl IntoIterator<Item = &'t Term>) -> Option<Owner> {
        let of_term = |term: &Term| match term {
            _ if self.term(term).is_some() => None,
            Term::Fact(fact) => self.fact_gap(fact),
            Term::Neighbour(start, _) => self.gap([&**start]).or(Some(term.last_slot())),
            Term::Computed(number, _) => self.number_gap(number).or_else(|| Some(term.last_slot())),
            Term::Variable(_) | Term::Value(_) => None,
        };
        terms.into_iter().filter_map(of_term).max()
    }

    pub fn fact_gap(&self, fact: &Fact) -> Option<Owner> {
        // The value that a set is asked about is no part of its cell.
        let cell = &fact.arguments[..self.program.columns[fact.column].arguments.len()];
        let is_empty = self.terms(cell).is_some_and(|cell| self.example.fact(fact.column, &cell).is_nan());
        self.gap(&fact.arguments).max(is_empty.then(|| last_slot(cell)))
    }

    pub fn number_gap(&self, number: &Number) -> Option<Owner> {
        match number {
            Number::Constant(_) | Number::Size(_) => None,
            Number::Fact(fact) => self.fact_gap(fact),
            Number::Integer(term, _) | Number::Index(term) => self.gap([term]),
            Number::Abs(inner) => self.number_gap(inner),
            Number::Binary(_, sides) => self.number_gap(&sides[0]).max(self.number_gap(&sides[1])),
        }
    }
}
