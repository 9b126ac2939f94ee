//! The topics of all tokens, and the counts that lifted rules keep of them.
//!
//! The cells are atomic only so that threads can share the lists. Each thread works on its own
//! documents, so no cell is ever touched by two at once.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU32};

use rustc_hash::FxHashMap;

use super::lifted::LiftedRule;
use super::{Knowledge, Plan};
use crate::topics::Topic;
use crate::topics::corpus::Level;
use crate::topics::interpret::Fixed;

const MOST_REMEMBERED: usize = 1 << 16;

/// What a census rule has charged for each block, by the rule, a group's counts and the token's class.
#[derive(Default)]
pub struct Memo {
    known: FxHashMap<Box<[u32]>, Box<[f64]>>,
    key: Vec<u32>,
    by_block: Vec<f64>,
}

pub struct State<'a> {
    pub knowledge: &'a Knowledge<'a>,
    topics: Vec<AtomicU16>,
    /// For each rule, each of its tables of counts by group and cell.
    tallies: Vec<Vec<(Level, Vec<AtomicU32>)>>,
    /// Grounded rules apply only once every token has a topic.
    pub is_complete: bool,
}

fn cell_count(lifted: &LiftedRule) -> usize {
    lifted.answers.len() * lifted.representatives.len()
}

impl<'a> State<'a> {
    /// No token is counted yet.
    pub fn empty(knowledge: &'a Knowledge<'a>) -> Self {
        let table = |lifted, level| {
            (level, (0..knowledge.corpus.group_count(level) * cell_count(lifted)).map(|_| AtomicU32::new(0)).collect())
        };
        let tables = |plan: &'a Plan| match plan {
            Plan::Pairs(lifted, pairs) => pairs.terms.iter().map(|term| table(lifted, term.level)).collect(),
            Plan::Census(lifted, census) => vec![table(lifted, census.level)],
            Plan::Grounded(_) => Vec::new(),
        };
        let topics = (0..knowledge.corpus.len()).map(|_| AtomicU16::new(0)).collect();
        Self { knowledge, topics, tallies: knowledge.plans.iter().map(tables).collect(), is_complete: false }
    }

    pub fn of(knowledge: &'a Knowledge<'a>, topics: &[Topic]) -> Self {
        let state = Self { is_complete: true, ..Self::empty(knowledge) };
        topics.iter().enumerate().for_each(|(token, &topic)| state.insert(token, topic.into()));
        state
    }

    #[inline(always)]
    pub fn topic(&self, token: usize) -> usize {
        self.topics[token].load(Relaxed).into()
    }

    pub fn topics(&self) -> Vec<Topic> {
        self.topics.iter().map(|topic| topic.load(Relaxed)).collect()
    }

    /// For a token that is not coupled, and so is in no count.
    #[inline(always)]
    pub fn set(&self, token: usize, topic: usize) {
        self.topics[token].store(topic as Topic, Relaxed);
    }

    pub fn insert(&self, token: usize, topic: usize) {
        self.set(token, topic);
        self.count(token, 1);
    }

    /// Takes the token out of the counts.
    pub fn remove(&self, token: usize) {
        self.count(token, -1);
    }

    fn count(&self, token: usize, change: i32) {
        for &rule in &self.knowledge.kind(token).couplings {
            let (Plan::Pairs(lifted, _) | Plan::Census(lifted, _)) = &self.knowledge.plans[rule] else { continue };
            let cell = lifted.classes[token] as usize * lifted.representatives.len() + lifted.blocks[self.topic(token)];
            // A count for the whole corpus is shared by all threads, so only tokens that need it are in it.
            for (at, _) in self.tallies[rule].iter().enumerate().filter(|&(at, _)| self.is_in_table(rule, at, token)) {
                let count = &self.group(rule, at, lifted, token)[cell];
                count.store(count.load(Relaxed).wrapping_add_signed(change), Relaxed);
            }
        }
    }

    fn is_in_table(&self, rule: usize, table: usize, token: usize) -> bool {
        match &self.knowledge.plans[rule] {
            Plan::Pairs(lifted, pairs) => !pairs.terms[table].entries[lifted.classes[token] as usize].is_empty(),
            _ => true,
        }
    }

    #[inline]
    fn group(&self, rule: usize, table: usize, lifted: &LiftedRule, token: usize) -> &[AtomicU32] {
        let (level, counts) = &self.tallies[rule][table];
        &counts[self.knowledge.corpus.group(*level, token) * cell_count(lifted)..][..cell_count(lifted)]
    }

    /// Sets `costs` to the weight that each topic of a removed token would break, up to a constant.
    pub fn costs(&self, token: usize, memo: &mut Memo, costs: &mut [f64]) {
        let kind = self.knowledge.kind(token);
        costs.copy_from_slice(&kind.costs);
        for &rule in &kind.couplings {
            let Memo { known, key, by_block } = memo;
            let (lifted, broken): (_, &[f64]) = match &self.knowledge.plans[rule] {
                Plan::Pairs(lifted, pairs) => {
                    by_block.clear();
                    by_block.resize(lifted.representatives.len(), 0.0);
                    for (at, term) in pairs.terms.iter().enumerate() {
                        let counts = self.group(rule, at, lifted, token);
                        term.entries[lifted.classes[token] as usize].iter().for_each(|&(block, cell, extra)| {
                            by_block[block] += extra * f64::from(counts[cell].load(Relaxed))
                        });
                    }
                    (Some(lifted), by_block)
                }
                Plan::Census(lifted, census) => {
                    key.clear();
                    key.extend(
                        self.group(rule, 0, lifted, token)
                            .iter()
                            .map(|count| count.load(Relaxed))
                            .chain([rule as u32, lifted.classes[token].into()]),
                    );
                    if let Some(broken) = known.get(key.as_slice()) {
                        self.charge(rule, Some(lifted), broken, costs);
                        continue;
                    }
                    if known.len() >= MOST_REMEMBERED {
                        known.clear();
                    }
                    let blocks = lifted.representatives.len();
                    let with_token = |block: usize| {
                        let mut counts = key[..cell_count(lifted)].to_vec();
                        counts[lifted.classes[token] as usize * blocks + block] += 1;
                        census.broken(lifted, &counts)
                    };
                    (Some(lifted), known.entry(key.as_slice().into()).or_insert((0..blocks).map(with_token).collect()))
                }
                Plan::Grounded(grounded) => {
                    by_block.clear();
                    by_block.extend((0..costs.len()).map(|topic| {
                        let supposed = Fixed(|other| if other == token { topic } else { self.topic(other) });
                        let instances = grounded.readers(token).filter(|_| self.is_complete);
                        instances
                            .map(|instance| {
                                f64::from(grounded.multiplicities[instance]) * grounded.breach(instance, &supposed)
                            })
                            .sum::<f64>()
                    }));
                    (None, by_block)
                }
            };
            self.charge(rule, lifted, broken, costs);
        }
    }

    /// Measured from the least, so that a hard rule that all topics break alike does not drown the rest in rounding.
    #[inline]
    fn charge(&self, rule: usize, lifted: Option<&LiftedRule>, broken: &[f64], costs: &mut [f64]) {
        let weight = self.knowledge.weight(rule);
        let least = broken.iter().fold(f64::INFINITY, |least, &each| if each < least { each } else { least });
        match lifted {
            Some(lifted) => costs
                .iter_mut()
                .zip(&lifted.blocks)
                .for_each(|(cost, &block)| *cost += weight * (broken[block] - least)),
            None => costs.iter_mut().zip(broken).for_each(|(cost, broken)| *cost += weight * (broken - least)),
        }
    }

    /// How many instances of each rule are broken.
    pub fn violations(&self) -> Vec<f64> {
        let corpus = self.knowledge.corpus;
        let load = |counts: &[AtomicU32]| counts.iter().map(|count| count.load(Relaxed)).collect::<Vec<_>>();
        let broken = |(rule, plan): (usize, &Plan)| match plan {
            Plan::Pairs(lifted, pairs) => {
                let of_token = |token: usize| {
                    let class = lifted.classes[token] as usize;
                    let own = lifted.blocks[self.topic(token)];
                    let own_cell = class * lifted.representatives.len() + own;
                    // Each pair is met from both of its tokens.
                    let shared = pairs.terms.iter().enumerate().flat_map(|(at, term)| {
                        let counts = self.group(rule, at, lifted, token);
                        let entries = &term.entries[class];
                        let entries = entries[entries.partition_point(|entry| entry.0 < own)..]
                            .iter()
                            .take_while(move |entry| entry.0 == own);
                        entries.map(move |&(_, cell, extra)| {
                            extra * (f64::from(counts[cell].load(Relaxed)) - f64::from(cell == own_cell))
                        })
                    });
                    pairs.own[class][own] + shared.sum::<f64>() / 2.0
                };
                (0..corpus.len()).map(of_token).sum::<f64>() + pairs.terms.iter().map(|term| term.baseline).sum::<f64>()
            }
            Plan::Census(lifted, census) => self.tallies[rule][0]
                .1
                .chunks(cell_count(lifted).max(1))
                .map(|counts| census.broken(lifted, &load(counts)))
                .sum(),
            Plan::Grounded(grounded) => {
                let topics = Fixed(|token| self.topic(token));
                grounded
                    .multiplicities
                    .iter()
                    .enumerate()
                    .map(|(instance, &each)| f64::from(each) * grounded.breach(instance, &topics))
                    .sum()
            }
        };
        // Adding zero turns the -0 of an empty sum into 0.
        self.knowledge.plans.iter().enumerate().map(broken).map(|count| count + 0.0).collect()
    }

    /// The weight of all broken instances.
    pub fn penalty(&self) -> f64 {
        self.violations().iter().enumerate().map(|(rule, broken)| self.knowledge.weight(rule) * broken).sum()
    }

    /// The same without the hard rules, whose weight is only a stand-in for infinity.
    pub fn soft_penalty(&self) -> f64 {
        let rules = self.knowledge.rules.iter().zip(self.violations());
        rules.filter(|(rule, _)| !rule.is_hard()).map(|(rule, broken)| rule.weight * broken).sum()
    }
}
