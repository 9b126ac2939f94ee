//! Rules that quantify over the other tokens of a group, such as "some token of this sentence".
//!
//! What a group breaks is then a function of how many of its tokens are in each cell, that is, of
//! each class and block of topics.

use super::lifted::{Lifted, LiftedRule};
use crate::topics::corpus::Level;

/// A group's cost takes time quadratic in its cells, and with many it rarely repeats.
const MOST_CELLS: usize = 24;

pub struct Census {
    pub level: Level,
    /// For each class, the bodies that its evidence leaves open.
    open: Vec<Vec<usize>>,
    pub instances: f64,
    pub is_refuted: bool,
}

impl Census {
    /// `None` unless every count looks within one level, and treats all its other tokens alike.
    pub fn new(rule: &LiftedRule) -> Option<Self> {
        let classes = 0..rule.answers.len();
        (classes.len() * rule.representatives.len() <= MOST_CELLS).then_some(())?;
        let mut counted = Vec::new();
        let mut levels = Vec::new();
        rule.bodies.iter().for_each(|body| {
            body.walk(&mut |formula| match formula {
                Lifted::Count(inner, ..) => counted.push(inner),
                Lifted::Near(level) if *level != Level::Token => levels.push(*level),
                _ => {}
            });
        });
        let level = levels.first().copied().unwrap_or(Level::Corpus);
        let mut pairs = classes.clone().flat_map(|first| classes.clone().map(move |second| [first, second]));
        let ignores_outsiders = level == Level::Corpus
            || pairs.all(|pair| counted.iter().all(|inner| rule.decided(inner, pair, Level::Corpus) == Some(false)));
        (ignores_outsiders && levels.iter().all(|&other| other == level)).then_some(())?;

        let verdicts = |class: usize| rule.bodies.iter().map(move |body| rule.decided(body, [class; 2], level));
        let open: Vec<Vec<_>> = classes
            .clone()
            .map(|class| {
                verdicts(class).enumerate().filter(|(_, verdict)| verdict.is_none()).map(|(body, _)| body).collect()
            })
            .collect();
        let instances = if rule.arity == 0 {
            open.first().map_or(0, Vec::len)
        } else {
            rule.classes.iter().map(|&class| open[class as usize].len()).sum()
        };
        Some(Self {
            level,
            open,
            instances: instances as f64,
            is_refuted: classes.flat_map(verdicts).any(|verdict| verdict == Some(false)),
        })
    }

    /// The instances broken in a group with these counts.
    pub fn broken(&self, rule: &LiftedRule, counts: &[u32]) -> f64 {
        let blocks = rule.representatives.len();
        let cells = counts.iter().enumerate().filter(|(_, count)| **count > 0);
        let mut cells: Vec<_> = cells
            .map(|(cell, &count)| ((cell / blocks, rule.representatives[cell % blocks]), f64::from(count)))
            .collect();
        let broken = |first: (usize, usize), others: &[_]| {
            self.open
                .get(first.0)
                .into_iter()
                .flatten()
                .filter(|&&body| !rule.holds(&rule.bodies[body], [first; 2], self.level, others))
                .count() as f64
        };
        if rule.arity == 0 {
            return broken((0, 0), &cells);
        }
        let mut total = 0.0;
        for at in 0..cells.len() {
            let (first, count) = cells[at];
            cells[at].1 -= 1.0;
            total += count * broken(first, &cells);
            cells[at].1 = count;
        }
        total
    }
}
