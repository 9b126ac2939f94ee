//! Finds topics that keep the hard rules, near some that break them.
//!
//! A sampler changes one token at a time, so it is stuck wherever mending one instance breaks
//! another. Here the broken instances are handed to a SAT solver, then those that its answer breaks
//! as well, and so on. Instances are only ever added, so this ends with all of them kept or with a
//! proof that some cannot be, unless its steps run out first.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::clauses::Clauses;
use crate::compile::satisfy;
use crate::data::SortId;
use crate::data::text::{DOCUMENT, SENTENCE, TOKEN};
use crate::lang::program::RuleId;
use crate::topics::corpus::Level;
use crate::topics::interpret::{Fixed, Interpreter};
use crate::topics::plan::{Knowledge, State};
use crate::topics::{Contradiction, Topic};

/// A step is a binding tried, a topic read or a literal written.
const FEWEST_STEPS: u64 = 300_000_000;
const STEPS_A_TOKEN: u64 = 2000;

/// For one set of instances that share tokens.
const SOLVER_EFFORT: u64 = 500_000_000;

/// Why no topics were found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// At least one.
    Contradictions(Vec<Contradiction>),
    OutOfSteps,
}

/// Returns `topics` itself if it keeps the hard rules.
pub fn repair(knowledge: &Knowledge, topics: Vec<Topic>) -> Result<Vec<Topic>, Obstacle> {
    let steps = FEWEST_STEPS + STEPS_A_TOKEN * topics.len() as u64;
    let mut search = Search { knowledge, topics, instances: Vec::new(), steps_left: Cell::new(steps) };
    let mut suspects = BTreeSet::new();
    loop {
        // Lifted sums show which rules are broken far sooner than their instances would.
        let broken = search.broken_rules();
        if broken.is_empty() {
            return Ok(search.topics);
        }
        let mut changed = search.mend(&broken, None)?;
        if changed.is_empty() {
            return Err(Obstacle::OutOfSteps);
        }
        suspects.extend(broken);
        // What a change breaks is mostly in its own document, and may run through the whole of it.
        while !changed.is_empty() {
            changed = search.mend(&suspects, Some(&changed))?;
        }
    }
}

struct Instance {
    rule: RuleId,
    binding: Vec<u32>,
    tokens: Vec<usize>,
}

struct Search<'a> {
    knowledge: &'a Knowledge<'a>,
    topics: Vec<Topic>,
    /// All that were ever found broken. Between rounds, `topics` keeps them.
    instances: Vec<Instance>,
    steps_left: Cell<u64>,
}

impl Search<'_> {
    fn broken_rules(&self) -> BTreeSet<RuleId> {
        let hard = self.knowledge.hard_rules.keys().copied();
        if hard.len() == 0 {
            return BTreeSet::new();
        }
        self.spend(self.topics.len());
        let violations = State::of(self.knowledge, &self.topics).violations();
        hard.filter(|rule| violations[rule.index()] > 0.0).collect()
    }

    /// Mends broken instances of `rules` that start in `documents`, or anywhere. Returns the documents that changed.
    fn mend(
        &mut self,
        rules: &BTreeSet<RuleId>,
        documents: Option<&BTreeSet<usize>>,
    ) -> Result<BTreeSet<usize>, Obstacle> {
        let first_new = self.instances.len();
        for &rule in rules {
            for binding in self.broken_bindings(&self.knowledge.hard_rules[&rule], documents)? {
                let mut instance = Instance { rule, binding, tokens: Vec::new() };
                instance.tokens = self.clauses([&instance])?.tokens();
                self.instances.push(instance);
            }
        }
        let mut changed = BTreeSet::new();
        let mut contradictions = Vec::new();
        for group in self.groups().into_iter().filter(|group| group.iter().any(|&instance| instance >= first_new)) {
            let Some(changes) = self.solve(&group)? else {
                contradictions.push(self.contradiction(&group));
                continue;
            };
            for (token, topic) in changes {
                self.topics[token] = topic;
                changed.insert(self.document(token));
            }
        }
        if contradictions.is_empty() { Ok(changed) } else { Err(Obstacle::Contradictions(contradictions)) }
    }

    fn contradiction(&self, group: &[usize]) -> Contradiction {
        let instances = || group.iter().map(|&index| &self.instances[index]);
        Contradiction {
            rules: instances().map(|instance| instance.rule).collect(),
            documents: instances().flat_map(|instance| &instance.tokens).map(|&token| self.document(token)).collect(),
        }
    }

    /// A rule on pairs may have millions of broken instances, so one is taken only if it is the first
    /// to give one of its variables that value.
    fn broken_bindings(
        &self,
        interpreter: &Interpreter,
        documents: Option<&BTreeSet<usize>>,
    ) -> Result<Vec<Vec<u32>>, Obstacle> {
        let rule = &interpreter.rule;
        let topics = Fixed(|token: usize| {
            self.spend(1);
            usize::from(self.topics[token])
        });
        let mut found = Vec::new();
        let mut taken = FxHashSet::default();
        let mut visit = |binding: &mut [u32]| {
            self.spend(1);
            if self.require_steps().is_ok() && interpreter.degree(&rule.formula.body, binding, &topics) == 0.0 {
                let before = taken.len();
                taken.extend(rule.formula.slots.iter().map(|&slot| (slot, binding[slot.index()])));
                if taken.len() > before || found.is_empty() {
                    found.push(binding.to_vec());
                }
            }
        };
        let mut binding = vec![0; rule.variables.len()];
        let Some((first, rest)) = interpreter.steps[rule.formula.index].split_first() else {
            visit(&mut binding);
            return Ok(found);
        };
        let sort = rule.variables[first.slot].sort;
        let is_wanted =
            |value: u32| documents.zip(self.document_of(sort, value)).is_none_or(|(all, own)| all.contains(&own));
        let options = interpreter.options(first, &binding);
        // Passing over a value takes a small part of a step.
        self.spend(options.len() / 8);
        for &value in options.iter().filter(|&&value| is_wanted(value)) {
            if interpreter.admits(first, value, &mut binding) {
                interpreter.for_each_binding(rest, &mut binding, &mut visit);
                self.require_steps()?;
            }
        }
        Ok(found)
    }

    /// The instances by their index, in groups that share no token.
    fn groups(&self) -> Vec<Vec<usize>> {
        let mut linked = UnionFind::new(self.instances.len());
        let mut first_readers = FxHashMap::default();
        for (index, instance) in self.instances.iter().enumerate() {
            self.spend(instance.tokens.len());
            for token in &instance.tokens {
                linked.union(index, *first_readers.entry(token).or_insert(index));
            }
        }
        let mut groups = BTreeMap::<usize, Vec<usize>>::new();
        for (index, group) in linked.into_labeling().into_iter().enumerate() {
            groups.entry(group).or_default().push(index);
        }
        groups.into_values().collect()
    }

    /// The changes that keep a group of instances, if any do. No token changes that could keep its topic.
    fn solve(&self, group: &[usize]) -> Result<Option<Vec<(usize, Topic)>>, Obstacle> {
        let mut clauses = self.clauses(group.iter().map(|&index| &self.instances[index]))?;
        let tokens = clauses.tokens();
        let unchanged: Vec<_> = tokens.iter().map(|&token| clauses.takes(token, self.topics[token].into())).collect();
        let Some(model) = satisfy(clauses.cnf(), &unchanged, SOLVER_EFFORT).map_err(|_| Obstacle::OutOfSteps)? else {
            return Ok(None);
        };
        let topics = tokens.into_iter().map(|token| (token, clauses.topic_in(&model, token) as Topic));
        Ok(Some(topics.filter(|&(token, topic)| self.topics[token] != topic).collect()))
    }

    fn clauses<'i>(&self, instances: impl IntoIterator<Item = &'i Instance>) -> Result<Clauses, Obstacle> {
        let mut clauses = Clauses::new(self.knowledge.topic_count);
        for Instance { rule, binding, .. } in instances {
            let before = clauses.cnf().literal_count();
            clauses.require(&self.knowledge.hard_rules[rule], binding).map_err(|_| Obstacle::OutOfSteps)?;
            self.spend(clauses.cnf().literal_count() - before);
            self.require_steps()?;
        }
        Ok(clauses)
    }

    fn document(&self, token: usize) -> usize {
        self.knowledge.corpus.group(Level::Document, token)
    }

    fn document_of(&self, sort: SortId, value: u32) -> Option<usize> {
        match sort {
            TOKEN => Some(self.document(value as usize)),
            SENTENCE => Some(self.document(self.knowledge.corpus.tokens(Level::Sentence, value as usize).start)),
            DOCUMENT => Some(value as usize),
            _ => None,
        }
    }

    fn spend(&self, steps: usize) {
        self.steps_left.update(|left| left.saturating_sub(steps as u64));
    }

    fn require_steps(&self) -> Result<(), Obstacle> {
        if self.steps_left.get() == 0 { Err(Obstacle::OutOfSteps) } else { Ok(()) }
    }
}
