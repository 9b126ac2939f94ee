//! Finds the rules that hold wherever others do, whatever their weights. The check looks at hard rules only.

use rayon::prelude::*;

use super::Note;
use crate::base::diagnostic::{Code, listed};
use crate::data::Example;
use crate::engine::Consistency;
use crate::engine::logic::are_ever_broken;
use crate::ground::Grounder;
use crate::lang::program::{Program, RuleId};

/// A rule that takes more than these to imply is not worth a note.
const MOST_PREMISES: usize = 4;

/// For each rule. Those that are not `is_active` are neither examined nor named.
pub fn notes(program: &Program, examples: &[&dyn Example], is_active: impl Fn(RuleId) -> bool) -> Vec<Option<Note>> {
    let mut notes = vec![None; program.rules.len()];
    if program.rules.iter().all(|rule| rule.is_hard()) {
        return notes;
    }
    let mut hardened = program.clone();
    hardened.rules.iter_mut().for_each(|rule| rule.weight = f64::INFINITY);
    let prover = Prover { grounder: Grounder::new(&hardened), consistency: Consistency::new(&hardened) };
    let firsts = prover.grounder.representatives(examples.iter().copied());
    let examples: Vec<_> = (0..examples.len()).filter(|&at| firsts[at] == at).map(|at| examples[at]).collect();
    let active: Vec<_> = program.rule_ids().filter(|&id| is_active(id)).collect();
    for (&id, _) in active.iter().zip(prover.follow(&active, &active, &examples)).filter(|&(_, follows)| follows) {
        notes[id.index()] = prover.premises(id, &active, &examples).map(|premises| {
            let names = listed(premises.iter().map(|&premise| &program.rules[premise].name), "and");
            Note {
                code: Code::NeverBroken,
                message: format!("is implied: in this data, whatever keeps {names} keeps it too"),
            }
        });
    }
    notes
}

/// Of a program whose rules are all hard.
struct Prover<'p> {
    grounder: Grounder<'p>,
    consistency: Consistency<'p>,
}

impl Prover<'_> {
    /// For each of `ids`, whether it holds in every world that keeps the other `premises`.
    fn follow(&self, ids: &[RuleId], premises: &[RuleId], examples: &[&dyn Example]) -> Vec<bool> {
        let all = &self.grounder.program.rules;
        let (rules, mut is_ignored): (Vec<_>, _) =
            (ids.iter().map(|&id| all[id].clone()).collect(), vec![true; all.len()]);
        premises.iter().for_each(|premise| is_ignored[premise.index()] = false);
        are_ever_broken(&self.grounder, &self.consistency, ids, &rules, &is_ignored, examples)
            .iter()
            .map(|broken| !broken)
            .collect()
    }

    /// A minimal set of the `candidates` that rule `id` follows from, given that it follows from them all.
    fn premises(&self, id: RuleId, mut candidates: &[RuleId], examples: &[&dyn Example]) -> Option<Vec<RuleId>> {
        let own = Grounder::of_rules(self.grounder.program, std::slice::from_ref(&self.grounder.program.rules[id]));
        let has_instances = |example: &&dyn Example| own.ground(*example).is_ok_and(|it| !it.instances.is_empty());
        let examples: Vec<_> = examples.par_iter().copied().filter(has_instances).collect();
        let follows = |premises: &[RuleId]| self.follow(&[id], premises, &examples)[0];
        let mut found = Vec::new();
        while !follows(&found) {
            // The shortest run of candidates that suffices ends in one that is needed.
            let lengths: Vec<_> = (1..candidates.len()).collect();
            let last = lengths.partition_point(|&length| !follows(&[&candidates[..length], &found].concat()));
            found.insert(0, *candidates.get(last).filter(|_| found.len() < MOST_PREMISES)?);
            candidates = &candidates[..last];
        }
        // Weighted rules may contradict each other, and then anything would follow from them.
        let is_consistent = |&example: &&dyn Example| {
            let grounding = self.grounder.ground_only(example, |rule| found.contains(&rule));
            grounding.is_ok_and(|grounding| self.consistency.contradiction(&grounding).is_none())
        };
        (!found.is_empty() && examples.par_iter().all(is_consistent)).then_some(found)
    }
}
