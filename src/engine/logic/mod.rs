//! Checks of what rules mean on the data: contradictions, and rules that can do nothing.

mod messages;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexMap;
pub(crate) use messages::contradiction;
use messages::{idle_rule, undecided};
use rayon::prelude::*;

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::parallel::first_error;
use crate::base::values::ValueSet;
use crate::data::Example;
use crate::engine::Consistency;
use crate::ground::{Grounder, Grounding};
use crate::lang::program::{Formula, Predicted, Program, Rule, RuleId};

/// A rule with no more bindings than this is far inside the limits of grounding.
const SURELY_SMALL: f64 = 10_000.0;

/// What the examples have shown about one rule so far.
#[derive(Default)]
struct Signs {
    /// A world that keeps the other hard rules can break it.
    can_break: AtomicBool,
    has_instances: AtomicBool,
    is_refuted: AtomicBool,
}

pub fn check(program: &Program, examples: &[&dyn Example]) -> Vec<Diagnostic> {
    if examples.is_empty() {
        return Vec::new();
    }
    let grounder = Grounder::new(program);
    let consistency = Consistency::new(program);
    let signs: Vec<_> = program.rules.iter().map(|_| Signs::default()).collect();
    let examine = |example: &&dyn Example| -> Result<Vec<Vec<RuleId>>> {
        // A weighted rule that is known to do something can only still turn out too large.
        let is_open = |id: RuleId| {
            let rule = &program.rules[id];
            rule.is_hard()
                || !signs[id.index()].can_break.load(Relaxed)
                || grounder.combinations(rule, *example) > SURELY_SMALL
        };
        let grounding = grounder.ground_only(*example, is_open)?;
        grounding
            .refutations
            .iter()
            .for_each(|refutation| signs[refutation.rule.index()].is_refuted.store(true, Relaxed));
        let open = grounding.instances.iter().filter(|it| !signs[it.rule.index()].can_break.load(Relaxed));
        let open = open.inspect(|it| signs[it.rule.index()].has_instances.store(true, Relaxed));
        for rule in consistency.breakable(open.map(|it| (it.rule, &it.prop)), &grounding) {
            signs[rule.index()].can_break.store(true, Relaxed);
        }
        Ok(conflicts(program, &consistency, &grounding))
    };

    // Examples that no rule tells apart are examined once, and counted.
    let mut copies = vec![0; examples.len()];
    grounder.representatives(examples.iter().copied()).into_iter().for_each(|first| copies[first] += 1);
    let (examples, copies): (Vec<_>, Vec<usize>) =
        examples.iter().copied().zip(copies).filter(|&(_, copies)| copies > 0).unzip();
    let (examples, outcomes) = match first_error(&examples, examine) {
        Ok(outcomes) => (examples.as_slice(), outcomes),
        Err(error) => return error.diagnostics,
    };
    // Each set of rules that conflicts, with the first example and the number of examples that show it.
    let mut found: IndexMap<Vec<RuleId>, (&dyn Example, usize)> = IndexMap::new();
    for ((&example, copies), sets) in examples.iter().zip(copies).zip(outcomes) {
        sets.into_iter().for_each(|rules| found.entry(rules).or_insert((example, 0)).1 += copies);
    }
    if !found.is_empty() {
        return found
            .into_iter()
            .map(|(rules, (example, count))| contradiction(&grounder, &rules, example, count - 1))
            .collect();
    }
    let is_idle =
        |&id: &RuleId| !signs[id.index()].can_break.load(Relaxed) && !program.rules[id].span.source.is_standard();
    let idle: Vec<_> = program.rule_ids().rev().filter(is_idle).collect();
    let can_fire = can_fire(&grounder, &consistency, &idle, examples);
    // Rules that imply each other are not all idle. Each is judged without those already named, last
    // first, so that all that are named can be deleted together.
    let (mut is_named, mut warnings) = (vec![false; program.rules.len()], Vec::new());
    let are_needed = |ids: &[RuleId], is_ignored: &[bool]| {
        let rules: Vec<_> = ids.iter().map(|&id| program.rules[id].clone()).collect();
        are_ever_broken(&grounder, &consistency, ids, &rules, is_ignored, examples)
    };
    // Most follow from the rules that are not idle, which one pass shows for all of them.
    let is_suspect = |id: &RuleId| idle.len() > 1 && signs[id.index()].has_instances.load(Relaxed);
    let suspects: Vec<_> = idle.iter().copied().filter(is_suspect).collect();
    let mut may_be_needed = is_named.clone();
    suspects.iter().for_each(|id| may_be_needed[id.index()] = true);
    suspects.iter().zip(are_needed(&suspects, &may_be_needed)).for_each(|(id, is)| may_be_needed[id.index()] = is);
    for (&id, can_fire) in idle.iter().zip(can_fire) {
        let signs = &signs[id.index()];
        let rule = &program.rules[id];
        if !(may_be_needed[id.index()] && !warnings.is_empty() && are_needed(&[id], &is_named)[0]) {
            warnings.push(idle_rule(program, rule, signs, can_fire));
            is_named[id.index()] = true;
        }
    }
    warnings.extend(consistency.undecided().iter().map(|rules| undecided(program, rules)));
    warnings
}

/// For each of `rules`, which take the places `ids`: whether, in some example, a world that keeps
/// the program's other hard rules breaks it.
pub(crate) fn are_ever_broken(
    all: &Grounder,
    consistency: &Consistency,
    ids: &[RuleId],
    rules: &[Rule],
    is_ignored: &[bool],
    examples: &[&dyn Example],
) -> Vec<bool> {
    let grounder = Grounder::of_rules(all.program, rules);
    let verdicts = rules.iter().map(|_| AtomicBool::new(false)).collect::<Vec<_>>();
    let is_in_force = |id: RuleId| all.program.rules[id].is_hard() && is_ignored.get(id.index()) != Some(&true);
    examples.par_iter().filter(|_| !verdicts.iter().all(|verdict| verdict.load(Relaxed))).for_each(|&example| {
        let Ok(own) = grounder.ground_only(example, |rule| !verdicts[rule.index()].load(Relaxed)) else {
            return verdicts.iter().for_each(|verdict| verdict.store(true, Relaxed));
        };
        own.refutations.iter().for_each(|refutation| verdicts[refutation.rule.index()].store(true, Relaxed));
        let suspects = own.instances.iter().map(|instance| (ids[instance.rule.index()], &instance.prop));
        let hard = (!own.instances.is_empty()).then(|| all.ground_only(example, is_in_force));
        let breakable = hard.and_then(Result::ok).map(|hard| consistency.breakable(suspects, &hard));
        for at in own.instances.iter().map(|instance| instance.rule.index()) {
            verdicts[at].fetch_or(breakable.as_ref().is_none_or(|rules| rules.contains(&ids[at])), Relaxed);
        }
    });
    verdicts.into_iter().map(AtomicBool::into_inner).collect()
}

/// Minimal sets of hard rules that no world of the example keeps.
pub(crate) fn conflicts(program: &Program, consistency: &Consistency, grounding: &Grounding) -> Vec<Vec<RuleId>> {
    let refuted = grounding.refutations.iter().filter(|refutation| program.rules[refutation.rule].is_hard());
    refuted.map(|refutation| vec![refutation.rule]).chain(consistency.contradiction(grounding)).collect()
}

/// For each rule, whether some binding meets its condition in a world that keeps the other hard rules.
fn can_fire(grounder: &Grounder, consistency: &Consistency, ids: &[RuleId], examples: &[&dyn Example]) -> Vec<bool> {
    let stand_ins: Vec<_> =
        ids.iter().map(|&id| broken_where_it_fires(grounder.program, &grounder.program.rules[id])).collect();
    are_ever_broken(grounder, consistency, ids, &stand_ins, &[], examples)
}

/// A stand-in that is broken where the rule's condition is met, unless the conclusion reads an unknown term and
/// could still hold.
pub(crate) fn broken_where_it_fires(program: &Program, rule: &Rule) -> Rule {
    let mut rule = rule.clone();
    let mut conclusion = &mut rule.formula.body;
    while let Formula::Implies(sides) = conclusion {
        conclusion = &mut sides[1];
    }
    let is_outermost = |term: &&Predicted| term.last_slot().is_none_or(|slot| rule.formula.slots.contains(&slot));
    // No term takes none of its values, so each of these tests is false unless it is unknown.
    let impossible =
        |term: &Predicted| Formula::Takes(term.clone(), ValueSet::of(program.predicts[term.predict].values.len(), []));
    let tests = conclusion.predicted().into_iter().filter(is_outermost).map(impossible).collect();
    *conclusion = Formula::And(vec![Formula::Or(tests), conclusion.clone()]);
    rule
}
