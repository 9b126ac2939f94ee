//! Asks of many rules at once whether each can be broken while the others hold.
//!
//! Half of them are assumed while the other half are tried, so n trials take n log n assumptions of one solver.

use super::solver::Solver;
use super::{Budget, Exhausted};
use crate::compile::cnf::{Cnf, Lit};

#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// These must all hold in every other trial.
    pub guards: Vec<Lit>,
    pub goals: Vec<Lit>,
}

/// For each trial, whether some model has one of its goals and the guards of all the others.
/// Those that the budget does not reach are given the benefit of the doubt.
pub fn try_each(cnf: &Cnf, trials: &[Trial], budget: Budget) -> Vec<bool> {
    let mut verdicts = Vec::new();
    let outcome = Solver::solved(cnf, None, budget)
        .and_then(|solver| solver.map_or(Ok(()), |mut solver| hear(&mut solver, trials, &mut verdicts)));
    verdicts.resize(trials.len(), outcome.is_err());
    verdicts
}

fn hear(solver: &mut Solver, trials: &[Trial], verdicts: &mut Vec<bool>) -> Result<(), Exhausted> {
    if let [only] = trials {
        let mut outcomes = only.goals.iter().map(|&goal| assume(solver, goal));
        verdicts.push(outcomes.find(|outcome| *outcome != Ok(false)).unwrap_or(Ok(false))?);
        return Ok(());
    }
    let level = solver.level();
    let (first, second) = trials.split_at(trials.len() / 2);
    for (heard, others) in [(first, second), (second, first)].into_iter().filter(|(heard, _)| !heard.is_empty()) {
        let mut outcomes = others.iter().flat_map(|other| &other.guards).map(|&guard| assume(solver, guard));
        if outcomes.find(|outcome| *outcome != Ok(true)).unwrap_or(Ok(true))? {
            hear(solver, heard, verdicts)?;
        } else {
            verdicts.extend(heard.iter().map(|_| false));
        }
        solver.backtrack(level);
    }
    Ok(())
}

fn assume(solver: &mut Solver, lit: Lit) -> Result<bool, Exhausted> {
    solver.check_effort()?;
    match solver.value(lit) {
        0 => solver.assume(lit, solver.variables()),
        value => Ok(value > 0),
    }
}
