//! Yes-or-no questions about hard rules, answered by SAT once for each distinct part.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::RwLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::encode::Encoding;
use crate::compile::cnf::Cnf;
use crate::compile::{Budget, Trial, satisfy, try_each};
use crate::ground::{
    Constraint, Cost, Grounding, Part, Prop, constraints, independent, occurrence, occurrence_for_learning,
};
use crate::lang::program::{Program, RuleId};

/// The solver's steps for one question about one part. A large formula gets more, to read it many times over.
const EFFORT: u64 = 200_000_000;
const EFFORT_A_LITERAL: u64 = 200;

/// The parts whose answers are kept have at most this many atoms in all, which is some tens of megabytes.
const MOST_REMEMBERED_ATOMS: usize = 250_000;

/// Remembers its latest verdicts, and may be shared between threads. Whatever the solver cannot decide
/// within its steps is taken to be satisfiable, so a verdict against the rules is always proven.
pub struct Consistency<'p> {
    program: &'p Program,
    /// `None` where the solver could not decide.
    verdicts: RwLock<Answers<Option<bool>>>,
    undecided: RwLock<BTreeSet<BTreeSet<RuleId>>>,
    breaches: RwLock<Answers<Vec<RuleId>>>,
}

impl<'p> Consistency<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self { program, verdicts: RwLock::default(), undecided: RwLock::default(), breaches: RwLock::default() }
    }

    /// The sets of hard rules that [`contradiction`](Self::contradiction) has taken to be satisfiable without proof.
    pub fn undecided(&self) -> BTreeSet<BTreeSet<RuleId>> {
        self.undecided.read().expect("no thread panics").clone()
    }

    /// Hard rules that no world of the example keeps, though it could without any one of them.
    pub fn contradiction(&self, grounding: &Grounding) -> Option<Vec<RuleId>> {
        let variable_count = grounding.layout.variable_count();
        // Every variable's first value, or its last, usually keeps the rules, and is far quicker to try.
        let is_easy = |all: &[Constraint]| {
            all.iter().all(|it| it.prop.holds(&|_| 0))
                || all.iter().all(|it| it.prop.holds(&|variable| grounding.layout.values(variable).len() - 1))
        };
        let conflict = |hard: Vec<_>| {
            let groups = (!is_easy(&hard)).then(|| independent(hard, variable_count))?;
            groups.into_iter().find(|group| !is_easy(group) && !self.is_satisfiable(group))
        };
        let mut core = conflict(self.hard_constraints(grounding))?;
        let mut rules: Vec<_> = core.iter().map(|constraint| constraint.rule).collect();
        rules.dedup();
        // Dropping a rule must also not leave a conflict elsewhere in the example.
        let mut suspects = self.hard_constraints(grounding);
        suspects.retain(|constraint| rules.contains(&constraint.rule));
        for rule in rules {
            let others: Vec<_> = suspects.iter().copied().filter(|constraint| constraint.rule != rule).collect();
            if let Some(smaller) = conflict(others.clone()) {
                suspects = others;
                core = smaller;
            }
        }
        let mut rules: Vec<_> = core.iter().map(|constraint| constraint.rule).collect();
        rules.dedup();
        Some(rules)
    }

    /// The rules among `suspects` for which a world that keeps every other hard rule can break one of their formulas.
    pub fn breakable<'a>(
        &self,
        suspects: impl Iterator<Item = (RuleId, &'a Prop)>,
        grounding: &Grounding,
    ) -> FxHashSet<RuleId> {
        // A weight gives a constraint a literal that says it is broken.
        const TRIED: Cost = Cost::new(1.0);
        let mut all = Vec::new();
        let mut suspected = FxHashSet::default();
        let mut found = FxHashSet::default();
        for (rule, prop) in suspects {
            suspected.insert(rule);
            all.push(Constraint { rule: Role::Goal.tag(rule), prop, cost: TRIED });
        }
        if all.is_empty() {
            return found;
        }
        all.extend(self.hard_constraints(grounding).into_iter().map(|Constraint { rule, prop, cost }| Constraint {
            rule: Role::Guard.tag(rule),
            prop,
            cost: if suspected.contains(&rule) { TRIED } else { cost },
        }));
        for group in independent(all, grounding.layout.variable_count()) {
            let mut roles = group.iter().map(|constraint| Role::of(constraint.rule));
            if roles.any(|(role, rule)| role == Role::Goal && !found.contains(&rule)) {
                found.extend(remembered(&self.breaches, occurrence_for_learning(&group).part, breaches));
            }
        }
        found
    }

    fn hard_constraints<'a>(&self, grounding: &'a Grounding) -> Vec<Constraint<'a>> {
        constraints(
            self.program,
            grounding.instances.iter().filter(|instance| self.program.rules[instance.rule].is_hard()),
        )
    }

    fn is_satisfiable(&self, group: &[Constraint]) -> bool {
        let verdict = remembered(&self.verdicts, occurrence(group).part, decide);
        if verdict.is_none() {
            let rules = group.iter().map(|constraint| constraint.rule).collect();
            self.undecided.write().expect("no thread panics").insert(rules);
        }
        verdict.unwrap_or(true)
    }
}

/// Whether the part is satisfiable, if the solver can tell.
fn decide(part: &Part) -> Option<bool> {
    // Groups are numbered from the cheapest, so a solver is often not needed.
    if part.constraints.iter().all(|(prop, _)| prop.holds(&|_| 0)) {
        return Some(true);
    }
    let cnf = Encoding::new(part).ok()?.cnf;
    Some(satisfy(&cnf, &[], effort(&cnf)).ok()?.is_some())
}

fn effort(cnf: &Cnf) -> u64 {
    EFFORT + EFFORT_A_LITERAL * cnf.literal_count() as u64
}

/// A rule is there once to be broken, and once more to be kept while others are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Goal,
    Guard,
}

impl Role {
    fn tag(self, rule: RuleId) -> RuleId {
        RuleId::new(2 * rule.index() + self as usize)
    }

    fn of(tag: RuleId) -> (Self, RuleId) {
        ([Self::Goal, Self::Guard][tag.index() % 2], RuleId::new(tag.index() / 2))
    }
}

/// The rules whose goals can be broken, in a part whose weighted constraints are tagged with their [`Role`].
fn breaches(part: &Part) -> Vec<RuleId> {
    let roles = part.learned.iter().map(|&tag| Role::of(tag));
    let Ok(Encoding { cnf, inputs, .. }) = Encoding::new(part) else {
        return roles.filter(|&(role, _)| role == Role::Goal).map(|(_, rule)| rule).collect();
    };
    let mut trials = BTreeMap::<RuleId, Trial>::new();
    for ((role, rule), &breach) in roles.zip(&inputs[inputs.len() - part.learned.len()..]) {
        let trial = trials.entry(rule).or_default();
        if role == Role::Goal { trial.goals.push(breach) } else { trial.guards.push(!breach) }
    }
    let (rules, trials): (Vec<_>, Vec<_>) = trials.into_iter().unzip();
    let verdicts = try_each(&cnf, &trials, Budget { effort: effort(&cnf), ..Budget::UNLIMITED });
    let has_goal = trials.iter().map(|trial| !trial.goals.is_empty());
    let broken = rules.into_iter().zip(verdicts.into_iter().zip(has_goal)).filter(|&(_, both)| both == (true, true));
    broken.map(|(rule, _)| rule).collect()
}

#[derive(Default)]
struct Answers<T> {
    by_part: FxHashMap<Part, T>,
    atoms: usize,
}

/// When full it forgets everything. A part that recurs is then answered once more, which costs little beside the
/// many new ones that filled it.
fn remembered<T: Clone + Default>(memory: &RwLock<Answers<T>>, part: Part, work: impl FnOnce(&Part) -> T) -> T {
    if let Some(known) = memory.read().expect("no thread panics").by_part.get(&part) {
        return known.clone();
    }
    let answer = work(&part);
    let mut atoms = 0;
    part.constraints.iter().for_each(|(prop, _)| prop.for_each_atom(&mut |_, _| atoms += 1));
    let mut memory = memory.write().expect("no thread panics");
    if memory.atoms + atoms > MOST_REMEMBERED_ATOMS {
        *memory = Answers::default();
    }
    memory.atoms += atoms;
    memory.by_part.insert(part, answer.clone());
    answer
}
