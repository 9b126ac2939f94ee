//! The answers that the rules changed in one example, and which rules are responsible.

use std::collections::BTreeMap;

use crate::ground::{Grounding, Label, WorldVar};
use crate::lang::program::RuleId;

/// For each variable that `ruled` has otherwise than `bare`: the rules that taking back that one answer would break.
pub fn causes(grounding: &Grounding, bare: &[u32], ruled: &[u32]) -> BTreeMap<WorldVar, Vec<RuleId>> {
    let changed = (0..bare.len()).filter(|&variable| bare[variable] != ruled[variable]);
    let mut causes: BTreeMap<_, _> = changed.map(|variable| (WorldVar::new(variable), Vec::new())).collect();
    if causes.is_empty() {
        return causes;
    }
    for instance in grounding.instances.iter().filter(|it| it.prop.holds(&|at| ruled[at.index()] as usize)) {
        let variables = instance.prop.scope();
        for variable in variables {
            let taken_back = |at: WorldVar| if at == variable { bare } else { ruled }[at.index()] as usize;
            if let Some(rules) = causes.get_mut(&variable)
                && rules.last() != Some(&instance.rule)
                && !instance.prop.holds(&taken_back)
            {
                rules.push(instance.rule);
            }
        }
    }
    causes
}

/// How many labelled answers were turned right, and how many wrong.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Repairs {
    pub mended: usize,
    pub spoiled: usize,
}

impl Repairs {
    /// Of one variable. Any of its labels counts as right.
    pub fn of(variable: WorldVar, labels: &[Label], bare: &[u32], ruled: &[u32]) -> Self {
        let [was_right, is_right] = [bare, ruled].map(|world| labels.contains(&(variable, world[variable.index()])));
        Self { mended: usize::from(is_right && !was_right), spoiled: usize::from(was_right && !is_right) }
    }

    pub fn add(&mut self, other: Self) {
        self.mended += other.mended;
        self.spoiled += other.spoiled;
    }
}
