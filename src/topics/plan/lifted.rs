//! Recognises rules that speak of at most two tokens at a time, and of those only through their own
//! evidence, their topics, and whether they share a sentence or a document.
//!
//! Tokens with the same evidence are then interchangeable, so they can be counted instead of listed.

use indexmap::IndexSet;

use crate::base::values::ValueSet;
use crate::data::text::{DOCUMENT, SENTENCE, TOKEN};
use crate::ground::refine;
use crate::lang::program::{Comparison, Counted, Formula, Predicted, Quantified, Slot, Term};
use crate::topics::corpus::Level;
use crate::topics::interpret::{Interpreter, grouping};

/// Beyond these, unrolling and tabulating would cost more than grounding.
const MOST_NODES: usize = 200_000;
const MOST_CLASSES: usize = 64;

/// A formula about a first token and a second, which are roles 0 and 1.
#[derive(Clone, Debug)]
pub enum Lifted {
    Constant(bool),
    Not(Box<Lifted>),
    /// Compares the number of true items.
    Tally(Vec<Lifted>, Comparison, f64),
    /// Compares the number of second tokens for which the formula holds.
    Count(Box<Lifted>, Comparison, f64),
    /// A role, and the index of a test of its evidence.
    Evidence(usize, usize),
    Takes(usize, ValueSet),
    Same,
    /// The two tokens are at least this near.
    Near(Level),
}

/// The evidence class and the topic of each role.
pub type Cells = [(usize, usize); 2];

pub struct LiftedRule {
    /// How many of the leading variables are tokens.
    pub arity: usize,
    /// One for each binding of the other leading variables.
    pub bodies: Vec<Lifted>,
    pub has_count: bool,
    /// The class of each token, and each class's answers to the tests.
    pub classes: Vec<u8>,
    pub answers: Vec<Vec<bool>>,
    /// The topics that the rule tells apart: the block of each, and one topic of each block.
    pub blocks: Vec<usize>,
    pub representatives: Vec<usize>,
}

struct Lowering<'a> {
    interpreter: &'a Interpreter<'a>,
    /// The slot of each role that is in scope.
    roles: [Option<Slot>; 2],
    binding: Vec<u32>,
    /// Each with its token's slot, and the values of the other variables.
    tests: Vec<(&'a Formula, Slot, Vec<u32>)>,
    blocks: Vec<ValueSet>,
    has_count: bool,
    nodes: usize,
}

impl LiftedRule {
    pub fn recognise<'a>(interpreter: &'a Interpreter<'a>) -> Option<Self> {
        let rule = &interpreter.rule;
        let topics = interpreter.topic_count;
        let tokens: Vec<_> =
            rule.formula.slots.iter().copied().filter(|&slot| rule.variables[slot].sort == TOKEN).collect();
        let roles = [tokens.first().copied(), tokens.get(1).copied()];
        let binding = vec![0; rule.variables.len()];
        let mut lowering = Lowering {
            interpreter,
            roles,
            binding,
            tests: Vec::new(),
            blocks: vec![ValueSet::full(topics)],
            has_count: false,
            nodes: 0,
        };
        let bodies = lowering.unroll(&rule.formula, true).filter(|_| tokens.len() <= 2)?;

        let mut answers = IndexSet::<Vec<bool>, rustc_hash::FxBuildHasher>::default();
        let mut own = Vec::new();
        let mut classify = |token: usize| {
            own.clear();
            for (test, slot, binding) in &mut lowering.tests {
                binding[slot.index()] = token as u32;
                own.push(interpreter.evidence(test, binding));
            }
            let class = answers.get_index_of(&own).unwrap_or_else(|| answers.insert_full(own.clone()).0);
            (class < MOST_CLASSES).then_some(class as u8)
        };
        let classes = (0..interpreter.corpus.len()).map(&mut classify).collect::<Option<_>>()?;
        Some(Self {
            arity: tokens.len(),
            bodies,
            has_count: lowering.has_count,
            classes,
            answers: answers.into_iter().collect(),
            blocks: (0..topics)
                .filter_map(|topic| lowering.blocks.iter().position(|block| block.contains(topic)))
                .collect(),
            representatives: lowering.blocks.iter().filter_map(ValueSet::first).collect(),
        })
    }

    /// `others` holds how many tokens besides the first are in each (class, topic) cell, all at `nearness`.
    pub fn holds(&self, formula: &Lifted, cells: Cells, nearness: Level, others: &[((usize, usize), f64)]) -> bool {
        let recurse = |inner: &Lifted| self.holds(inner, cells, nearness, others);
        match formula {
            Lifted::Constant(value) => *value,
            Lifted::Not(inner) => !recurse(inner),
            Lifted::Tally(items, comparison, bound) => {
                comparison.holds(items.iter().filter(|item| recurse(item)).count() as f64, *bound)
            }
            Lifted::Count(inner, comparison, bound) => {
                let itself = self.arity == 1 && self.holds(inner, [cells[0]; 2], Level::Token, &[]);
                let rest = others
                    .iter()
                    .filter(|&&(cell, _)| self.holds(inner, [cells[0], cell], nearness, &[]))
                    .map(|(_, count)| count);
                comparison.holds(f64::from(itself) + rest.sum::<f64>(), *bound)
            }
            Lifted::Evidence(role, test) => self.answers[cells[*role].0][*test],
            Lifted::Takes(role, topics) => topics.contains(cells[*role].1),
            Lifted::Same => cells[0].1 == cells[1].1,
            Lifted::Near(level) => nearness <= *level,
        }
    }

    /// The formula's truth if the classes and nearness plainly decide it.
    pub fn decided(&self, formula: &Lifted, classes: [usize; 2], nearness: Level) -> Option<bool> {
        match formula {
            Lifted::Not(inner) => self.decided(inner, classes, nearness).map(|value| !value),
            Lifted::Tally(items, comparison, bound) => {
                let known: Vec<_> = items.iter().filter_map(|item| self.decided(item, classes, nearness)).collect();
                let least = known.iter().filter(|&&value| value).count();
                let first = comparison.holds(least as f64, *bound);
                (least..=least + items.len() - known.len())
                    .all(|count| comparison.holds(count as f64, *bound) == first)
                    .then_some(first)
            }
            Lifted::Count(..) | Lifted::Takes(..) | Lifted::Same => None,
            _ => Some(self.holds(formula, classes.map(|class| (class, 0)), nearness, &[])),
        }
    }
}

impl Lifted {
    fn negated(self) -> Self {
        Lifted::Not(Box::new(self))
    }

    fn any(items: Vec<Self>) -> Self {
        Lifted::Tally(items, Comparison::AtLeast, 1.0)
    }

    fn all(items: Vec<Self>) -> Self {
        let count = items.len() as f64;
        Lifted::Tally(items, Comparison::AtLeast, count)
    }

    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        match self {
            Lifted::Not(inner) | Lifted::Count(inner, ..) => inner.walk(visit),
            Lifted::Tally(items, ..) => items.iter().for_each(|item| item.walk(visit)),
            _ => {}
        }
    }
}

impl<'a> Lowering<'a> {
    /// The body under each binding of the variables that are not tokens. A binding that does not
    /// count is made true for a `forall`, and false otherwise.
    fn unroll(&mut self, quantified: &'a Quantified, is_forall: bool) -> Option<Vec<Lifted>> {
        let interpreter = self.interpreter;
        let mut bindings = vec![self.binding.clone()];
        for step in &interpreter.steps[quantified.index] {
            match interpreter.rule.variables[step.slot].sort {
                TOKEN => continue,
                SENTENCE | DOCUMENT => return None,
                _ => {}
            }
            let options = interpreter.options(step, &self.binding);
            (bindings.len() * options.len() < MOST_NODES).then_some(())?;
            let extend = |binding: &Vec<u32>, value: u32| {
                [&binding[..step.slot.index()], &[value], &binding[step.slot.index() + 1..]].concat()
            };
            bindings =
                bindings.iter().flat_map(|binding| options.iter().map(move |&value| extend(binding, value))).collect();
        }
        let lower = |binding: Vec<u32>| {
            self.binding = binding;
            let conditions = self.each(&quantified.restrictions)?;
            let counts = Lifted::all(conditions);
            let body = self.formula(&quantified.body)?;
            Some(if is_forall { Lifted::any(vec![counts.negated(), body]) } else { Lifted::all(vec![counts, body]) })
        };
        bindings.into_iter().map(lower).collect()
    }

    fn each(&mut self, formulas: &'a [Formula]) -> Option<Vec<Lifted>> {
        formulas.iter().map(|formula| self.formula(formula)).collect()
    }

    fn formula(&mut self, formula: &'a Formula) -> Option<Lifted> {
        self.nodes += 1;
        (self.nodes < MOST_NODES).then_some(())?;
        Some(match formula {
            Formula::Not(inner) => self.formula(inner)?.negated(),
            Formula::And(items) => Lifted::all(self.each(items)?),
            Formula::Or(items) => Lifted::any(self.each(items)?),
            Formula::Implies(sides) => Lifted::any(vec![self.formula(&sides[0])?.negated(), self.formula(&sides[1])?]),
            Formula::Iff(sides) => Lifted::Tally(self.each(&sides[..])?, Comparison::NotEqual, 1.0),
            Formula::Forall(inner) => self.count(inner, true, Comparison::Equal, 0.0)?,
            Formula::Exists(inner) => self.count(inner, false, Comparison::AtLeast, 1.0)?,
            Formula::Count(counted, comparison, bound) => {
                self.roles_of(&bound.slots()).is_empty().then_some(())?;
                let bound = self.interpreter.number(bound, &self.binding);
                match counted {
                    Counted::Bindings(inner) => self.count(inner, false, *comparison, bound)?,
                    Counted::Listed(items) => Lifted::Tally(self.each(items)?, *comparison, bound),
                }
            }
            Formula::Takes(term, topics) => self.takes(term, topics.clone())?,
            Formula::TakesTerm(term, topic) if self.roles_of(&topic.slots()).is_empty() => self.takes(
                term,
                ValueSet::of(
                    self.interpreter.topic_count,
                    self.interpreter.term(topic, &self.binding).map(|topic| topic as usize),
                ),
            )?,
            Formula::TakesTerm(..) => return None,
            Formula::Same(left, right) if self.role(left)? == self.role(right)? => Lifted::Constant(true),
            Formula::Same(..) => {
                let size = self.interpreter.topic_count;
                self.blocks = (0..size).map(|topic| ValueSet::of(size, [topic])).collect();
                Lifted::Same
            }
            Formula::Equal(left, right)
                if let (Some((level, left)), Some((other, right))) = (grouping(left), grouping(right))
                    && level == other
                    && self.roles_of(&[left, right]).len() == 2 =>
            {
                Lifted::Near(level)
            }
            _ => self.test(formula)?,
        })
    }

    /// Compares the number of bindings that are true, or for a `forall` false.
    fn count(
        &mut self,
        quantified: &'a Quantified,
        is_forall: bool,
        comparison: Comparison,
        bound: f64,
    ) -> Option<Lifted> {
        let tokens: Vec<_> = quantified
            .slots
            .iter()
            .copied()
            .filter(|&slot| self.interpreter.rule.variables[slot].sort == TOKEN)
            .collect();
        let is_over_tokens = !tokens.is_empty();
        if is_over_tokens {
            // Counting pairs of a token and another variable is left to grounding.
            (tokens.len() == 1
                && self.roles[1].is_none()
                && (quantified.slots.len() == 1 || bound == f64::from(!is_forall)))
            .then_some(())?;
            self.roles[1] = Some(tokens[0]);
            self.has_count = true;
        }
        let items = self
            .unroll(quantified, is_forall)?
            .into_iter()
            .map(|item| if is_forall { item.negated() } else { item })
            .collect();
        if !is_over_tokens {
            return Some(Lifted::Tally(items, comparison, bound));
        }
        self.roles[1] = None;
        (quantified.slots.len() == 1 || is_forall || comparison == Comparison::AtLeast)
            .then(|| Lifted::Count(Box::new(Lifted::any(items)), comparison, bound))
    }

    fn takes(&mut self, term: &Predicted, topics: ValueSet) -> Option<Lifted> {
        refine(&mut self.blocks, &topics);
        Some(Lifted::Takes(self.role(term)?, topics))
    }

    fn role(&self, term: &Predicted) -> Option<usize> {
        let Term::Variable(slot) = term.arguments[0] else { return None };
        self.roles_of(&[slot]).pop()
    }

    fn roles_of(&self, slots: &[Slot]) -> Vec<usize> {
        (0..2).filter(|&role| self.roles[role].is_some_and(|slot| slots.contains(&slot))).collect()
    }

    fn test(&mut self, test: &'a Formula) -> Option<Lifted> {
        let slots = test.reads().slots;
        match self.roles_of(&slots)[..] {
            [] => Some(Lifted::Constant(self.interpreter.evidence(test, &mut self.binding))),
            [role] => {
                let slot = self.roles[role]?;
                let is_same = |(known, own, binding): &(&Formula, Slot, Vec<u32>)| {
                    std::ptr::eq(*known, test)
                        && *own == slot
                        && slots.iter().all(|slot| binding[slot.index()] == self.binding[slot.index()])
                };
                let index = self.tests.iter().position(is_same).unwrap_or(self.tests.len());
                if index == self.tests.len() {
                    self.tests.push((test, slot, self.binding.clone()));
                }
                (self.tests.len() <= 4 * MOST_CLASSES).then_some(Lifted::Evidence(role, index))
            }
            _ => None,
        }
    }
}
