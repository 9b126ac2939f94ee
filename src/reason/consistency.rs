//! Yes-or-no questions about hard rules, answered by SAT once for each distinct part.

use std::sync::RwLock;

use rustc_hash::FxHashMap;

use super::encode::Encoding;
use crate::check::program::{Program, RuleId};
use crate::cnf;
use crate::ground::{Constraint, Cost, Grounding, Part, Prop, constraints, independent, occurrence};

/// Remembers its verdicts, and may be shared between threads. Whatever the solver cannot decide
/// in time is taken to be satisfiable, so a verdict against the rules is always proven.
pub struct Judge<'p> {
    program: &'p Program,
    verdicts: RwLock<FxHashMap<Part, bool>>,
}

impl<'p> Judge<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self { program, verdicts: RwLock::default() }
    }

    /// Hard rules that no world of the example keeps, though it could without any one of them.
    pub fn contradiction(&self, grounding: &Grounding) -> Option<Vec<RuleId>> {
        let variable_count = grounding.layout.variable_count();
        let conflict = |hard| independent(hard, variable_count).into_iter().find(|group| !self.is_satisfiable(group));
        let mut core = conflict(self.hard_constraints(grounding))?;
        let mut rules: Vec<_> = core.iter().map(|constraint| constraint.rule).collect();
        rules.dedup();
        // Dropping a rule must also not leave a conflict elsewhere in the example.
        let mut suspects = self.hard_constraints(grounding);
        suspects.retain(|constraint| rules.contains(&constraint.rule));
        for rule in rules {
            let others: Vec<_> = suspects.iter().copied().filter(|constraint| constraint.rule != rule).collect();
            if let Some(smaller) = conflict(others.clone()) {
                (suspects, core) = (others, smaller);
            }
        }
        let mut rules: Vec<_> = core.iter().map(|constraint| constraint.rule).collect();
        rules.dedup();
        Some(rules)
    }

    /// Whether a world that keeps every hard rule but `rule` can break one of `props`.
    pub fn can_break<'a>(&self, rule: RuleId, props: impl Iterator<Item = &'a Prop>, grounding: &Grounding) -> bool {
        let mut all: Vec<_> = props.map(|prop| Constraint { rule, prop, cost: Cost::HARD }).collect();
        if all.is_empty() {
            return false;
        }
        all.extend(self.hard_constraints(grounding).into_iter().filter(|constraint| constraint.rule != rule));
        independent(all, grounding.layout.variable_count()).into_iter().any(|group| {
            let (own, others): (Vec<_>, Vec<_>) = group.into_iter().partition(|constraint| constraint.rule == rule);
            let breach = Prop::any(own.iter().map(|constraint| constraint.prop.clone().negated()).collect());
            breach.value().unwrap_or_else(|| {
                self.is_satisfiable(&[&others[..], &[Constraint { prop: &breach, ..own[0] }]].concat())
            })
        })
    }

    fn hard_constraints<'a>(&self, grounding: &'a Grounding) -> Vec<Constraint<'a>> {
        constraints(
            self.program,
            grounding.instances.iter().filter(|instance| self.program.rules[instance.rule].is_hard()),
        )
    }

    fn is_satisfiable(&self, group: &[Constraint]) -> bool {
        let part = occurrence(group).part;
        if let Some(&verdict) = self.verdicts.read().expect("no thread panics").get(&part) {
            return verdict;
        }
        // Groups are numbered from the cheapest, so a solver is often not needed.
        let verdict = part.constraints.iter().all(|(prop, _)| prop.holds(&|_| 0))
            || Encoding::new(&part).map_or(true, |encoding| cnf::solve(&encoding.cnf) != Ok(None));
        self.verdicts.write().expect("no thread panics").insert(part, verdict);
        verdict
    }
}
