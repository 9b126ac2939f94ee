//! Writes instances of rules as clauses over the tokens' topics.
//!
//! A topic is written in binary, so the clauses grow with the logarithm of the number of topics.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::compile::cnf::{Cnf, GateBuilder, Lit};
use crate::lang::program::{Comparison, Counted, Formula, Predicted, Quantified};
use crate::topics::interpret::Interpreter;

/// The most gates in the counter of one `count`.
const MOST_COUNTER_CELLS: usize = 1_000_000;

pub struct TooLarge;

pub struct Clauses {
    gates: GateBuilder,
    /// Holds in every model.
    truth: Lit,
    topic_count: usize,
    /// The binary digits of each token that the clauses mention, lowest first.
    digits: IndexMap<usize, Vec<Lit>, FxBuildHasher>,
}

impl Clauses {
    pub fn new(topic_count: usize) -> Self {
        let mut gates = GateBuilder::default();
        let truth = gates.input();
        gates.cnf.add([truth]);
        Self { gates, truth, topic_count, digits: IndexMap::default() }
    }

    /// Adds the instance that has this binding of the rule's leading variables.
    pub fn require(&mut self, interpreter: &Interpreter, binding: &[u32]) -> Result<(), TooLarge> {
        let holds = self.formula(interpreter, &interpreter.rule.formula.body, &mut binding.to_vec())?;
        self.gates.cnf.add([holds]);
        Ok(())
    }

    pub fn cnf(&self) -> &Cnf {
        &self.gates.cnf
    }

    /// Those that the clauses mention.
    pub fn tokens(&self) -> Vec<usize> {
        self.digits.keys().copied().collect()
    }

    pub fn takes(&mut self, token: usize, topic: usize) -> Lit {
        let digits = self.digits(token).into_iter().enumerate();
        let matching = digits.map(|(place, digit)| if topic >> place & 1 == 1 { digit } else { !digit });
        self.all(matching.collect())
    }

    pub fn topic_in(&self, model: &[bool], token: usize) -> usize {
        self.digits[&token].iter().rev().fold(0, |topic, digit| 2 * topic + usize::from(digit.holds(model)))
    }

    fn digits(&mut self, token: usize) -> Vec<Lit> {
        if let Some(digits) = self.digits.get(&token) {
            return digits.clone();
        }
        let last_topic = self.topic_count - 1;
        let width = self.topic_count.next_power_of_two().ilog2() as usize;
        let digits: Vec<_> = (0..width).map(|_| self.gates.input()).collect();
        // A number is too large if it has a 1 where the last topic has a 0, and all of that topic's higher 1s.
        for place in (0..width).filter(|place| last_topic >> place & 1 == 0) {
            let higher_ones = (place + 1..width).filter(|higher| last_topic >> higher & 1 == 1);
            self.gates.cnf.add(higher_ones.chain([place]).map(|place| !digits[place]));
        }
        self.digits.insert(token, digits.clone());
        digits
    }

    fn formula(&mut self, interpreter: &Interpreter, formula: &Formula, binding: &mut [u32]) -> Result<Lit, TooLarge> {
        let token = |term: &Predicted, binding: &[u32]| {
            interpreter.term(&term.arguments[0], binding).expect("a guard precedes a token that may not exist") as usize
        };
        Ok(match formula {
            Formula::Not(inner) => !self.formula(interpreter, inner, binding)?,
            Formula::And(items) => self.conjunction(interpreter, items.iter().map(|item| (item, true)), binding)?,
            Formula::Or(items) => !self.conjunction(interpreter, items.iter().map(|item| (item, false)), binding)?,
            Formula::Implies(sides) => !self.conjunction(interpreter, sides.iter().zip([true, false]), binding)?,
            Formula::Iff(sides) => {
                let left = self.formula(interpreter, &sides[0], binding)?;
                let right = self.formula(interpreter, &sides[1], binding)?;
                self.gates.iff(left, right)
            }
            Formula::Forall(inner) => {
                let items = self.bodies(interpreter, inner, binding)?;
                self.all(items)
            }
            Formula::Exists(inner) => {
                let items = self.bodies(interpreter, inner, binding)?;
                self.any(items)
            }
            Formula::Count(counted, comparison, bound) => {
                let items = match counted {
                    Counted::Bindings(inner) => self.bodies(interpreter, inner, binding)?,
                    Counted::Listed(items) => {
                        items.iter().map(|item| self.formula(interpreter, item, binding)).collect::<Result<_, _>>()?
                    }
                };
                self.count(items, *comparison, interpreter.number(bound, binding))?
            }
            Formula::Takes(term, topics) => {
                let token = token(term, binding);
                let options = topics.iter().map(|topic| self.takes(token, topic)).collect();
                self.any(options)
            }
            Formula::TakesTerm(term, topic) => match interpreter.term(topic, binding) {
                Some(topic) => self.takes(token(term, binding), topic as usize),
                None => !self.truth,
            },
            Formula::Same(left, right) => {
                let [left, right] = [left, right].map(|term| self.digits(token(term, binding)));
                let agreements = left.into_iter().zip(right).map(|(left, right)| self.gates.iff(left, right)).collect();
                self.all(agreements)
            }
            _ if interpreter.evidence(formula, binding) => self.truth,
            _ => !self.truth,
        })
    }

    /// Each item has the value beside it. Nothing is read past an item that evidence rules out.
    fn conjunction<'f>(
        &mut self,
        interpreter: &Interpreter,
        items: impl Iterator<Item = (&'f Formula, bool)>,
        binding: &mut [u32],
    ) -> Result<Lit, TooLarge> {
        let mut literals = Vec::new();
        for (item, value) in items {
            let holds = self.formula(interpreter, item, binding)?;
            let literal = if value { holds } else { !holds };
            if literal == !self.truth {
                return Ok(literal);
            }
            literals.push(literal);
        }
        Ok(self.all(literals))
    }

    fn bodies(
        &mut self,
        interpreter: &Interpreter,
        inner: &Quantified,
        binding: &mut [u32],
    ) -> Result<Vec<Lit>, TooLarge> {
        let mut bodies = Vec::new();
        interpreter.for_each_binding(&interpreter.steps[inner.index], binding, &mut |binding| {
            bodies.push(self.formula(interpreter, &inner.body, binding));
        });
        bodies.into_iter().collect()
    }

    /// The comparison holds on one or two ranges of the number of true items.
    fn count(&mut self, mut items: Vec<Lit>, comparison: Comparison, bound: f64) -> Result<Lit, TooLarge> {
        let certain = items.iter().filter(|&&item| item == self.truth).count();
        items.retain(|item| item.var() != self.truth.var());
        let counts: Vec<_> = (0..=items.len()).collect();
        let fits = |count: &usize| comparison.holds((certain + count) as f64, bound);
        let mut ranges = Vec::new();
        for range in counts.chunk_by(|left, right| fits(left) == fits(right)).filter(|range| fits(&range[0])) {
            let enough = self.at_least(range[0], &items)?;
            let too_many = self.at_least(range[0] + range.len(), &items)?;
            ranges.push(self.all(vec![enough, !too_many]));
        }
        Ok(self.any(ranges))
    }

    fn at_least(&mut self, wanted: usize, items: &[Lit]) -> Result<Lit, TooLarge> {
        match items.len().checked_sub(wanted) {
            None => Ok(!self.truth),
            Some(_) if wanted == 0 => Ok(self.truth),
            Some(spare) if wanted * spare > MOST_COUNTER_CELLS => Err(TooLarge),
            Some(_) => Ok(self.gates.at_least(wanted, items.to_vec())),
        }
    }

    fn all(&mut self, mut items: Vec<Lit>) -> Lit {
        if items.contains(&!self.truth) {
            return !self.truth;
        }
        items.retain(|&item| item != self.truth);
        if items.is_empty() { self.truth } else { self.gates.and(items) }
    }

    fn any(&mut self, items: Vec<Lit>) -> Lit {
        !self.all(items.into_iter().map(|item| !item).collect())
    }
}
