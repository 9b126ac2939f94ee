//! The meaning of a program about records, straight from the language reference.

use std::collections::BTreeMap;

use super::super::interpret::{Truth, compare};
use super::generate::{Call, Case, Cell, Formula, GIVENS, Kind, Quantified, Sort, Term, UNCERTAIN};

/// The last variable of something unknown, or 0 if it has none.
type Owner = usize;

/// A function and its arguments.
pub type Key = (usize, Vec<usize>);

/// What a world makes of each predicted term and each uncertain fact.
pub type World = BTreeMap<Key, Cell>;

/// Each term that exists, in order, and then each uncertain fact, with all that it may be. `None` if that is not defined.
pub fn choices(case: &Case) -> Option<Vec<(Key, Vec<Cell>)>> {
    let mut choices = Vec::new();
    let numbers = vec![Cell::Number(0.0), Cell::Number(1.0)];
    for (index, function) in case.functions.iter().enumerate().skip(GIVENS) {
        let sets = [vec![], vec![0], vec![1], vec![0, 1]].map(Cell::Set).into();
        let cells = if matches!(function.kind, Kind::AnyOf(_)) { sets } else { numbers.clone() };
        for tuple in case.tuples(function.arguments) {
            let scope = Scope { case, world: &World::new(), binding: &tuple };
            let truth = function.condition.as_ref().map_or(Truth::Known(true), |condition| scope.truth(condition));
            match truth.settled(0, false) {
                Truth::Known(is_kept) => choices.extend(is_kept.then(|| ((index, tuple), cells.clone()))),
                Truth::Unknown(_) => return None,
            }
        }
    }
    for (index, function) in case.functions[..UNCERTAIN].iter().enumerate() {
        let uncertain = function.cells.iter().filter(|(_, cell)| matches!(cell, Cell::Number(it) if it.fract() != 0.0));
        choices.extend(uncertain.map(|(tuple, _)| ((index, tuple.clone()), numbers.clone())));
    }
    Some(choices)
}

/// What each world pays for the instances that it breaks. `None` if that is not defined.
pub fn costs(case: &Case, worlds: &[World]) -> Option<Vec<f64>> {
    let mut costs = vec![0.0; worlds.len()];
    for (weight, rule) in &case.rules {
        for binding in case.tuples(&rule.sorts) {
            let is_broken = |world| match (Scope { case, world, binding: &binding }).truth(&rule.body).settled(0, true)
            {
                Truth::Known(holds) => Some(!holds),
                Truth::Unknown(_) => None,
            };
            let broken: Vec<_> = worlds.iter().map(is_broken).collect::<Option<_>>()?;
            // A weighted instance that evidence alone makes false is dropped.
            if weight.is_none() || broken.contains(&false) {
                let charged = costs.iter_mut().zip(broken).filter(|(_, is_broken)| *is_broken);
                charged.for_each(|(cost, _)| *cost += weight.unwrap_or(f64::INFINITY));
            }
        }
    }
    Some(costs)
}

#[derive(Clone, Copy)]
struct Scope<'a> {
    case: &'a Case,
    world: &'a World,
    binding: &'a [usize],
}

/// Where both are missing, the innermost decides.
fn both<T, U>(left: Result<T, Owner>, right: Result<U, Owner>) -> Result<(T, U), Owner> {
    match (left, right) {
        (Ok(left), Ok(right)) => Ok((left, right)),
        (left, right) => Err(left.err().max(right.err()).unwrap()),
    }
}

fn truth(test: Result<bool, Owner>) -> Truth {
    test.map_or_else(|owner| Truth::Unknown(1 << owner), Truth::Known)
}

fn last_variable(terms: &[Term]) -> Owner {
    let of = |term: &Term| match term {
        Term::Variable(at) => *at,
        Term::Value(..) => 0,
        Term::Step(start, _) => last_variable(std::slice::from_ref(start)),
        Term::Given(call) | Term::Computed(call) => last_variable(&call.1),
    };
    terms.iter().map(of).max().unwrap_or(0)
}

impl Scope<'_> {
    fn truth(self, formula: &Formula) -> Truth {
        truth(match formula {
            Formula::Holds(call) => self.number(call).map(|number| number == 1.0),
            Formula::Is(call, value) => self.is(call, value),
            Formula::Same(left, right) => both(self.cell(left), self.cell(right)).map(|(left, right)| left == right),
            Formula::Among(value, set) => {
                let is = |call, at| truth(self.is(call, &Term::Value(Sort::V, at)));
                return is(value, 0).join("and", is(set, 0)).join("or", is(value, 1).join("and", is(set, 1)));
            }
            Formula::Missing(call) => self.terms(&call.1).map(|_| self.cell(call).is_err()),
            Formula::Below(call, bound) => self.number(call).map(|number| number < *bound),
            Formula::Compare(left, comparison, right) => both(self.term(left), self.term(right))
                .map(|(left, right)| compare(left as f64, comparison, right as f64)),
            Formula::End("first", term) => self.term(term).map(|place| place == 0),
            Formula::End(_, term) => self.term(term).map(|place| place + 1 == self.case.size(Sort::A)),
            Formula::Not(inner) => return self.truth(inner).not(),
            Formula::Binary(operator, sides) => return self.truth(&sides[0]).join(operator, self.truth(&sides[1])),
            Formula::Quantified("forall", inner) => {
                let bindings = self.each(inner, true);
                return Truth::count(&bindings, "==", bindings.len() as f64);
            }
            Formula::Quantified(_, inner) => return Truth::count(&self.each(inner, false), ">", 0.0),
            Formula::Count(inner, comparison, bound) => {
                let items = self.each(inner, false);
                return match bound.as_ref().map_or_else(|call| self.number(call), |&bound| Ok(bound as f64)) {
                    Ok(bound) => Truth::count(&items, comparison, bound),
                    Err(owner) => items.into_iter().fold(truth(Err(owner)), |all, item| all.join("<->", item)),
                };
            }
        })
    }

    fn each(self, inner: &Quantified, is_forall: bool) -> Vec<Truth> {
        let settled = |own: Vec<usize>| {
            Scope { binding: &[self.binding, &own].concat(), ..self }.truth(&inner.body).settled(inner.first, is_forall)
        };
        self.case.tuples(&inner.sorts).into_iter().map(settled).collect()
    }

    fn is(self, call: &Call, value: &Term) -> Result<bool, Owner> {
        both(self.cell(call), self.term(value)).map(|(cell, value)| match cell {
            Cell::Set(members) => members.contains(&value),
            _ => cell == Cell::Number(value as f64),
        })
    }

    fn cell(self, Call(index, arguments): &Call) -> Result<Cell, Owner> {
        let function = &self.case.functions[*index];
        let key = (*index, self.terms(arguments)?);
        let absent = match function.kind {
            Kind::OneOf(_) if !self.case.has_none => Cell::Empty,
            Kind::AnyOf(_) => Cell::Set(Vec::new()),
            _ => Cell::Number(0.0),
        };
        match self.world.get(&key).or(function.cells.get(&key.1)).unwrap_or(&absent) {
            Cell::Empty => Err(last_variable(arguments)),
            cell => Ok(cell.clone()),
        }
    }

    fn number(self, call: &Call) -> Result<f64, Owner> {
        self.cell(call).map(|cell| if let Cell::Number(number) = cell { number } else { unreachable!() })
    }

    fn terms(self, terms: &[Term]) -> Result<Vec<usize>, Owner> {
        let values: Vec<_> = terms.iter().map(|term| self.term(term)).collect();
        values.iter().filter_map(|value| value.err()).max().map_or_else(|| values.iter().copied().collect(), Err)
    }

    fn term(self, term: &Term) -> Result<usize, Owner> {
        let (value, sort) = match term {
            Term::Variable(at) => return Ok(self.binding[at - 1]),
            Term::Value(_, value) => return Ok(*value),
            Term::Given(call) => return self.number(call).map(|value| value as usize),
            Term::Step(start, steps) => (self.term(start)? as isize + steps, Sort::A),
            Term::Computed(call) => (self.number(call)? as isize - 1, Sort::I),
        };
        let inside = usize::try_from(value).ok().filter(|&value| value < self.case.size(sort));
        inside.ok_or(last_variable(std::slice::from_ref(term)))
    }
}
