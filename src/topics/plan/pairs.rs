//! Rules over one token or two, as a cost for each token plus bilinear forms in group counts.
//!
//! The cost of two tokens depends on their classes, their topics and how near they are. By
//! inclusion and exclusion, each level of nearness adds a term over the counts of its groups.

use super::lifted::LiftedRule;
use crate::topics::corpus::{Corpus, Level};

const LEVELS: [Level; 3] = [Level::Sentence, Level::Document, Level::Corpus];

/// Past this many table entries, the rule is grounded instead.
const MOST_ENTRIES: usize = 50_000_000;

pub struct Pairs {
    /// For each class and block, the instances broken by a token alone or paired with itself.
    pub own: Vec<Vec<f64>>,
    pub terms: Vec<Bilinear>,
    /// The instances that evidence leaves open.
    pub instances: f64,
    /// Whether evidence alone makes some instance false.
    pub is_refuted: bool,
}

pub struct Bilinear {
    pub level: Level,
    /// For each class: a block of its own, the cell of another token in its group, and the
    /// instances that the two then break, in either order, beyond the baseline.
    pub entries: Vec<Vec<(usize, usize, f64)>>,
    /// What the pairs break whatever their topics.
    pub baseline: f64,
}

/// For two classes at one nearness: the broken instances for each two blocks, and the open instances.
struct Table {
    broken: Vec<f64>,
    open: f64,
    is_refuted: bool,
}

fn tabulate(rule: &LiftedRule, classes: [usize; 2], nearness: Level) -> Table {
    let topics = &rule.representatives;
    let is_one_token = nearness == Level::Token;
    let cells = topics.iter().flat_map(|&first| {
        topics
            .iter()
            .filter(move |&&second| !is_one_token || first == second)
            .map(move |&second| [(classes[0], first), (classes[1], second)])
    });
    let mut table = Table { broken: vec![0.0; cells.clone().count()], open: 0.0, is_refuted: false };
    for body in rule.bodies.iter().filter(|body| rule.decided(body, classes, nearness) != Some(true)) {
        let broken: Vec<_> = cells.clone().map(|cells| !rule.holds(body, cells, nearness, &[])).collect();
        table.is_refuted |= !broken.contains(&false);
        if broken.contains(&true) && broken.contains(&false) {
            table.open += 1.0;
            table.broken.iter_mut().zip(broken).for_each(|(total, is_broken)| *total += f64::from(is_broken));
        }
    }
    table
}

impl Pairs {
    pub fn new(rule: &LiftedRule, corpus: &Corpus) -> Option<Self> {
        let classes = rule.answers.len();
        let blocks = rule.representatives.len();
        (rule.arity == 1 || (classes * blocks).pow(2) <= MOST_ENTRIES).then_some(())?;
        let mut sizes = vec![0.0; classes];
        rule.classes.iter().for_each(|&class| sizes[class as usize] += 1.0);
        let mut pairs = Self { own: Vec::new(), terms: Vec::new(), instances: 0.0, is_refuted: false };
        for (class, size) in sizes.iter().enumerate() {
            let table = tabulate(rule, [class; 2], Level::Token);
            pairs.note(&table, *size);
            pairs.own.push(table.broken);
        }
        if rule.arity == 1 {
            return Some(pairs);
        }
        let within = LEVELS.map(|level| pair_counts(rule, corpus, level));
        pairs.terms = LEVELS.map(|level| Bilinear { level, entries: vec![Vec::new(); classes], baseline: 0.0 }).into();
        for (first, second) in (0..classes).flat_map(|first| (0..classes).map(move |second| (first, second))) {
            let count = |at: usize| within[at][first * classes + second];
            let tables = LEVELS.map(|level| tabulate(rule, [first, second], level));
            for (at, table) in tables.iter().enumerate() {
                pairs.note(table, count(at) - at.checked_sub(1).map_or(0.0, count));
                let farther = |cell: usize| tables.get(at + 1).map_or(0.0, |table| table.broken[cell]);
                let extra: Vec<_> =
                    table.broken.iter().enumerate().map(|(cell, broken)| broken - farther(cell)).collect();
                // Measuring from the median keeps "must be alike" as sparse as "must differ".
                let baseline = *extra.clone().select_nth_unstable_by(extra.len() / 2, f64::total_cmp).1;
                let term = &mut pairs.terms[at];
                term.baseline += baseline * count(at);
                for (cell, extra) in extra
                    .iter()
                    .map(|extra| extra - baseline)
                    .enumerate()
                    .filter(|&(_, extra)| extra != 0.0 && count(at) > 0.0)
                {
                    term.entries[first].push((cell / blocks, second * blocks + cell % blocks, extra));
                    term.entries[second].push((cell % blocks, first * blocks + cell / blocks, extra));
                }
            }
        }
        for entries in pairs.terms.iter_mut().flat_map(|term| &mut term.entries) {
            entries.sort_by_key(|&(block, cell, _)| (block, cell));
            entries.dedup_by(|next, kept| ((next.0, next.1) == (kept.0, kept.1)).then(|| kept.2 += next.2).is_some());
        }
        pairs.terms.retain(|term| term.baseline != 0.0 || term.entries.iter().any(|entries| !entries.is_empty()));
        Some(pairs)
    }

    fn note(&mut self, table: &Table, occurrences: f64) {
        self.instances += table.open * occurrences;
        self.is_refuted |= table.is_refuted && occurrences > 0.0;
    }
}

/// For each two classes, the ordered pairs of different tokens that share a group.
fn pair_counts(rule: &LiftedRule, corpus: &Corpus, level: Level) -> Vec<f64> {
    let classes = rule.answers.len();
    let (mut pairs, mut sizes) = (vec![0.0; classes * classes], vec![0.0; classes]);
    for group in 0..corpus.group_count(level) {
        sizes.fill(0.0);
        rule.classes[corpus.tokens(level, group)].iter().for_each(|&class| sizes[class as usize] += 1.0);
        for first in (0..classes).filter(|&first| sizes[first] > 0.0) {
            (0..classes).for_each(|second| {
                pairs[first * classes + second] += sizes[first] * (sizes[second] - f64::from(first == second))
            });
        }
    }
    pairs
}
