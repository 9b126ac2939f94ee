//! Finds topics that keep the hard rules, near some that break them.
//!
//! A sampler changes one token at a time, so it is stuck wherever mending one instance breaks
//! another. Here the broken instances are handed to a SAT solver, then those that its answer breaks
//! as well, and so on. Instances are only ever added, so this ends with all of them kept or with a
//! proof that some cannot be, unless its steps run out first.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;

use super::clauses::Clauses;
use crate::check::program::RuleId;
use crate::compile::satisfy;
use crate::data::text::{DOCUMENT, SENTENCE, TOKEN};
use crate::topics::Topic;
use crate::topics::corpus::Level;
use crate::topics::interpret::{Fixed, Interpreter, Step};
use crate::topics::plan::{Knowledge, State};

/// A step is a binding tried, a topic read or a literal written.
const FEWEST_STEPS: u64 = 300_000_000;
const STEPS_A_TOKEN: u64 = 2000;

/// For one set of instances that share tokens.
const SOLVER_EFFORT: u64 = 500_000_000;

/// Why no topics were found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Instances of these rules, which read tokens of these documents, cannot all hold.
    Contradiction {
        rules: BTreeSet<RuleId>,
        documents: BTreeSet<usize>,
    },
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
        for group in self.groups().into_iter().filter(|group| group.iter().any(|&instance| instance >= first_new)) {
            for (token, topic) in self.solve(&group)? {
                self.topics[token] = topic;
                changed.insert(self.document(token));
            }
        }
        Ok(changed)
    }

    /// At most one for each value of the first variable, since a rule on pairs may have billions.
    fn broken_bindings(
        &self,
        interpreter: &Interpreter,
        documents: Option<&BTreeSet<usize>>,
    ) -> Result<Vec<Vec<u32>>, Obstacle> {
        let mut binding = vec![0; interpreter.rule.variables.len()];
        let Some((first, rest)) = interpreter.steps[interpreter.rule.formula.index].split_first() else {
            let is_broken = self.find_broken(interpreter, &[], &mut binding, 0)?;
            return Ok(Vec::from_iter(is_broken.then_some(binding)));
        };
        let document = |value: usize| match interpreter.rule.variables[first.slot].sort {
            TOKEN => Some(self.document(value)),
            SENTENCE => Some(self.document(self.knowledge.corpus.tokens(Level::Sentence, value).start)),
            DOCUMENT => Some(value),
            _ => None,
        };
        let mut found = Vec::new();
        let options = interpreter.options(first, &binding);
        self.spend(options.len() / 8);
        for (rank, &value) in options.iter().enumerate() {
            let is_wanted =
                documents.is_none_or(|wanted| document(value as usize).is_none_or(|it| wanted.contains(&it)));
            if is_wanted
                && interpreter.admits(first, value, &mut binding)
                && self.find_broken(interpreter, rest, &mut binding, rank)?
            {
                found.push(binding.clone());
            }
        }
        Ok(found)
    }

    /// Completes `binding` to a broken instance if it can. Each step starts at `offset`, so that
    /// different tokens meet different partners and fewer rounds are needed.
    fn find_broken(
        &self,
        interpreter: &Interpreter,
        steps: &[Step],
        binding: &mut [u32],
        offset: usize,
    ) -> Result<bool, Obstacle> {
        self.require_steps()?;
        let Some((step, rest)) = steps.split_first() else {
            let topics = Fixed(|token: usize| {
                self.spend(1);
                usize::from(self.topics[token])
            });
            return Ok(interpreter.degree(&interpreter.rule.formula.body, binding, &topics) == 0.0);
        };
        let options = interpreter.options(step, binding);
        let (earlier, later) = options.split_at(offset % options.len().max(1));
        for &value in later.iter().chain(earlier) {
            self.spend(1);
            if interpreter.admits(step, value, binding) && self.find_broken(interpreter, rest, binding, offset)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The instances by their index, in groups that share no token.
    fn groups(&self) -> Vec<Vec<usize>> {
        let mut linked = UnionFind::new(self.instances.len());
        let mut first_readers = rustc_hash::FxHashMap::default();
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

    /// The changes that keep a group of instances. No token changes that could keep its topic.
    fn solve(&self, group: &[usize]) -> Result<Vec<(usize, Topic)>, Obstacle> {
        let instances = group.iter().map(|&index| &self.instances[index]);
        let mut clauses = self.clauses(instances.clone())?;
        let tokens = clauses.tokens();
        let unchanged: Vec<_> = tokens.iter().map(|&token| clauses.takes(token, self.topics[token].into())).collect();
        let Some(model) = satisfy(clauses.cnf(), &unchanged, SOLVER_EFFORT).map_err(|_| Obstacle::OutOfSteps)? else {
            return Err(Obstacle::Contradiction {
                rules: instances.map(|instance| instance.rule).collect(),
                documents: tokens.iter().map(|&token| self.document(token)).collect(),
            });
        };
        let topics = tokens.into_iter().map(|token| (token, clauses.topic_in(&model, token) as Topic));
        Ok(topics.filter(|&(token, topic)| self.topics[token] != topic).collect())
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

    fn spend(&self, steps: usize) {
        self.steps_left.update(|left| left.saturating_sub(steps as u64));
    }

    fn require_steps(&self) -> Result<(), Obstacle> {
        if self.steps_left.get() == 0 { Err(Obstacle::OutOfSteps) } else { Ok(()) }
    }
}
