//! Evaluates a rule directly on a corpus, for one binding at a time.
//!
//! Truth is a degree in product logic. With every topic fixed it is exactly 0 or 1; with a
//! distribution for each token it is the relaxation that Mir climbs. The rule is first made
//! two-valued, so a term that does not exist is only ever read by its guard.

use super::corpus::{Corpus, Level};
use super::unknowns::{true_if_unknown, two_valued};
use crate::base::values::ValueSet;
use crate::data::text::{DOCUMENT_OF, SENTENCE_OF, TOKEN, WORD_OF};
use crate::ground::{Evidence, deciders};
use crate::lang::program::{Counted, Fact, Formula, Number, Predicted, Program, Quantified, Rule, Slot, Term};

/// What is believed of the tokens' topics.
pub trait Topics {
    fn chance(&self, token: usize, topic: usize) -> f64;

    fn chance_among(&self, token: usize, topics: &ValueSet) -> f64 {
        topics.iter().map(|topic| self.chance(token, topic)).sum()
    }

    fn chance_alike(&self, left: usize, right: usize, topic_count: usize) -> f64 {
        (0..topic_count).map(|topic| self.chance(left, topic) * self.chance(right, topic)).sum()
    }
}

/// Each token has one topic.
pub struct Fixed<F>(pub F);

impl<F: Fn(usize) -> usize> Topics for Fixed<F> {
    fn chance(&self, token: usize, topic: usize) -> f64 {
        f64::from(self.0(token) == topic)
    }

    fn chance_among(&self, token: usize, topics: &ValueSet) -> f64 {
        f64::from(topics.contains(self.0(token)))
    }

    fn chance_alike(&self, left: usize, right: usize, _: usize) -> f64 {
        f64::from(self.0(left) == self.0(right))
    }
}

/// One variable of a quantifier, and where its values come from.
#[derive(Clone)]
pub struct Step {
    pub slot: Slot,
    within: Option<Within>,
    /// The values that evidence about this variable alone lets through.
    candidates: Vec<u32>,
    /// Evidence that skips the binding when it has the value beside it.
    skips: Vec<(Formula, bool)>,
}

/// Evidence skips the binding unless the token lies in the group that a term names.
#[derive(Clone)]
struct Within {
    level: Level,
    group: Term,
    /// Whether every token passes, and not none, when the term does not exist.
    is_open_if_missing: bool,
}

#[derive(Clone)]
pub struct Interpreter<'a> {
    program: &'a Program,
    pub corpus: &'a Corpus,
    pub rule: Rule,
    pub topic_count: usize,
    /// By the index of the quantifier.
    pub steps: Vec<Vec<Step>>,
}

/// The level of the group that `term` names, if it is a token's own or a variable's.
pub fn grouping(term: &Term) -> Option<(Level, Slot)> {
    match term {
        Term::Variable(slot) => Some((Level::Token, *slot)),
        Term::Fact(Fact { column: SENTENCE_OF, arguments }) if let [Term::Variable(slot)] = arguments[..] => {
            Some((Level::Sentence, slot))
        }
        Term::Fact(Fact { column: DOCUMENT_OF, arguments }) if let [Term::Variable(slot)] = arguments[..] => {
            Some((Level::Document, slot))
        }
        _ => None,
    }
}

impl Within {
    /// The narrowest group that `skips` confine a token to, given the variables that are bound before it.
    fn find(skips: &[(&Formula, bool)], slot: Slot, bound: &[Slot]) -> Option<Self> {
        let confine = |own: &Term, group: &Term, is_open_if_missing: bool| {
            let (level, token) = grouping(own)?;
            let is_known = group.slots().iter().all(|slot| bound.contains(slot));
            (token == slot && is_known).then(|| Self { level, group: group.clone(), is_open_if_missing })
        };
        let required = skips.iter().filter(|(_, skipping)| !skipping);
        let groups = required.flat_map(|&(formula, _)| {
            let guarded = true_if_unknown(formula);
            let Formula::Equal(left, right) = guarded.unwrap_or(formula) else { return [None, None] };
            [confine(left, right, guarded.is_some()), confine(right, left, guarded.is_some())]
        });
        groups.flatten().min_by_key(|within| within.level)
    }
}

impl<'a> Interpreter<'a> {
    /// `None` if the rule grows too large when it is made two-valued.
    pub fn new(program: &'a Program, corpus: &'a Corpus, rule: &Rule) -> Option<Self> {
        let rule = two_valued(rule)?;
        let mut this = Self {
            program,
            corpus,
            rule: rule.clone(),
            topic_count: program.predicts[0].values.len(),
            steps: Vec::new(),
        };
        this.steps.resize_with(rule.formula.index + 1, Vec::new);
        for (quantified, is_forall, mut bound) in rule.quantifiers() {
            let mut skips: Vec<_> = quantified.restrictions.iter().map(|restriction| (restriction, false)).collect();
            deciders(&quantified.body, is_forall, &mut skips);
            for &slot in &quantified.slots {
                let sort = rule.variables[slot].sort;
                let within = Within::find(&skips, slot, &bound).filter(|_| sort == TOKEN);
                bound.push(slot);
                let skips: Vec<_> = skips
                    .extract_if(.., |(formula, _)| formula.reads().slots.iter().all(|slot| bound.contains(slot)))
                    .map(|(formula, skipping)| (formula.clone(), skipping))
                    .collect();
                let size = program.range(sort, corpus);
                let own: Vec<_> = skips
                    .iter()
                    .filter(|(formula, _)| formula.reads().slots.iter().all(|&other| other == slot))
                    .collect();
                let mut binding = vec![0; rule.variables.len()];
                let candidates = (0..size as u32).filter(|&value| {
                    binding[slot.index()] = value;
                    own.iter().all(|(formula, skipping)| this.evidence(formula, &mut binding) != *skipping)
                });
                let candidates = candidates.collect();
                this.steps[quantified.index].push(Step { slot, within, candidates, skips });
            }
        }
        Some(this)
    }

    /// The values to try for a step, given the earlier variables.
    pub fn options<'s>(&self, step: &'s Step, binding: &[u32]) -> &'s [u32] {
        let Some(within) = &step.within else { return &step.candidates };
        let tokens = match self.term(&within.group, binding) {
            Some(group) => self.corpus.tokens(within.level, group as usize),
            None if within.is_open_if_missing => return &step.candidates,
            None => return &[],
        };
        let [start, end] = [tokens.start, tokens.end].map(|bound| match step.candidates.len() == self.corpus.len() {
            true => bound,
            false => step.candidates.partition_point(|&token| (token as usize) < bound),
        });
        &step.candidates[start..end]
    }

    /// Binds the step's variable, and says whether the binding counts.
    pub fn admits(&self, step: &Step, value: u32, binding: &mut [u32]) -> bool {
        binding[step.slot.index()] = value;
        step.skips.iter().all(|(formula, skipping)| self.evidence(formula, binding) != *skipping)
    }

    pub fn for_each_binding(&self, steps: &[Step], binding: &mut [u32], visit: &mut dyn FnMut(&mut [u32])) {
        let Some((step, rest)) = steps.split_first() else { return visit(binding) };
        for &value in self.options(step, binding) {
            if self.admits(step, value, binding) {
                self.for_each_binding(rest, binding, visit);
            }
        }
    }

    /// For a formula that reads no topic.
    pub fn evidence(&self, formula: &Formula, binding: &mut [u32]) -> bool {
        self.degree(formula, binding, &Fixed(|_| 0)) == 1.0
    }

    pub fn degree(&self, formula: &Formula, binding: &mut [u32], topics: &impl Topics) -> f64 {
        let token = |term: &Predicted, binding: &[u32]| self.term(&term.arguments[0], binding).unwrap_or(0) as usize;
        let each = |quantified: &Quantified, binding: &mut [u32], visit: &mut dyn FnMut(f64)| {
            self.for_each_binding(&self.steps[quantified.index], binding, &mut |binding| {
                visit(self.degree(&quantified.body, binding, topics))
            });
        };
        match formula {
            Formula::Constant(value) => f64::from(*value),
            Formula::Not(inner) => 1.0 - self.degree(inner, binding, topics),
            Formula::And(items) => items
                .iter()
                .fold(1.0, |all, item| if all == 0.0 { all } else { all * self.degree(item, binding, topics) }),
            Formula::Or(items) => {
                1.0 - items.iter().fold(1.0, |none, item| {
                    if none == 0.0 { none } else { none * (1.0 - self.degree(item, binding, topics)) }
                })
            }
            Formula::Implies(sides) => match self.degree(&sides[0], binding, topics) {
                0.0 => 1.0,
                condition => 1.0 - condition * (1.0 - self.degree(&sides[1], binding, topics)),
            },
            Formula::Iff(sides) => {
                let [left, right] = sides.each_ref().map(|side| self.degree(side, binding, topics));
                left * right + (1.0 - left) * (1.0 - right)
            }
            Formula::Forall(inner) | Formula::Exists(inner) => {
                let flipped = |degree: f64| if matches!(formula, Formula::Forall(_)) { degree } else { 1.0 - degree };
                let mut all = 1.0;
                each(inner, binding, &mut |degree| all *= flipped(degree));
                flipped(all)
            }
            Formula::Count(counted, comparison, bound) => {
                // The chance of each number of true items, beyond those that are certain.
                let (mut certain, mut chances) = (0.0, smallvec::SmallVec::<[f64; 8]>::from_elem(1.0, 1));
                let mut add = |degree: f64| {
                    certain += degree.floor();
                    if degree.fract() > 0.0 {
                        chances.push(0.0);
                        (0..chances.len()).rev().for_each(|at| {
                            chances[at] = chances[at] * (1.0 - degree)
                                + at.checked_sub(1).map_or(0.0, |fewer| chances[fewer] * degree)
                        });
                    }
                };
                match counted {
                    Counted::Bindings(inner) => each(inner, binding, &mut add),
                    Counted::Listed(items) => items.iter().for_each(|item| add(self.degree(item, binding, topics))),
                }
                let bound = self.number(bound, binding);
                let fits = |more: usize| comparison.holds(certain + more as f64, bound);
                if (0..chances.len()).all(fits) {
                    1.0
                } else {
                    (0..chances.len()).filter(|&more| fits(more)).map(|more| chances[more]).sum()
                }
            }
            Formula::Compare(comparison, sides) => {
                f64::from(comparison.holds(self.number(&sides[0], binding), self.number(&sides[1], binding)))
            }
            Formula::Member(term, values) => {
                f64::from(self.any_value(term, binding, |value| values.contains(value as usize)))
            }
            Formula::Equal(left, right) => f64::from(self.are_equal(left, right, binding)),
            Formula::Fact(fact) => self.under(binding).fact(fact),
            Formula::Missing(_) => unreachable!("only tables have cells"),
            Formula::Takes(term, values) => topics.chance_among(token(term, binding), values),
            Formula::TakesTerm(term, value) => {
                self.term(value, binding).map_or(0.0, |topic| topics.chance(token(term, binding), topic as usize))
            }
            Formula::Same(left, right) => match (token(left, binding), token(right, binding)) {
                (left, right) if left == right => 1.0,
                (left, right) => topics.chance_alike(left, right, self.topic_count),
            },
        }
    }

    fn are_equal(&self, left: &Term, right: &Term, binding: &[u32]) -> bool {
        match (self.word_of(left, binding), self.word_of(right, binding)) {
            (Some(left), Some(right)) => self.corpus.words[left] == self.corpus.words[right],
            _ => self.any_value(left, binding, |left| self.any_value(right, binding, |right| left == right)),
        }
    }

    /// The token of `word(token)`.
    fn word_of(&self, term: &Term, binding: &[u32]) -> Option<usize> {
        let Term::Fact(Fact { column: WORD_OF, arguments }) = term else { return None };
        Some(self.term(&arguments[0], binding)? as usize)
    }

    /// `word(i)` has several values where phrases cover the token.
    fn any_value(&self, term: &Term, binding: &[u32], test: impl Fn(u32) -> bool) -> bool {
        self.word_of(term, binding)
            .map_or_else(|| self.term(term, binding).is_some_and(&test), |token| self.corpus.names(token).any(&test))
    }

    #[inline]
    pub fn term(&self, term: &Term, binding: &[u32]) -> Option<u32> {
        self.under(binding).term(term)
    }

    pub fn number(&self, number: &Number, binding: &[u32]) -> f64 {
        self.under(binding).number(number)
    }

    #[inline]
    fn under<'s>(&'s self, binding: &'s [u32]) -> Evidence<'s, Corpus> {
        Evidence { program: self.program, example: self.corpus, variables: &self.rule.variables, binding }
    }
}
