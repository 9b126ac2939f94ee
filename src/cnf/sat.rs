//! Satisfiability, by splr.

use splr::{Certificate, Config, SolveIF, Solver, SolverError};

use super::Cnf;

const TIME_LIMIT_SECONDS: f64 = 10.0;

/// The solver ran out of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undecided;

/// A satisfying assignment, if there is one.
pub fn solve(cnf: &Cnf) -> Result<Option<Vec<bool>>, Undecided> {
    let mut assignment = vec![false; cnf.variable_count()];
    if cnf.holds(&assignment) {
        return Ok(Some(assignment));
    }
    if cnf.clauses().any(<[_]>::is_empty) {
        return Ok(None);
    }
    let clauses: Vec<Vec<i32>> =
        cnf.clauses().map(|clause| clause.iter().map(|lit| lit.to_dimacs()).collect()).collect();
    let config = Config { c_timeout: TIME_LIMIT_SECONDS, ..Config::default() };
    match Solver::try_from((config, clauses.as_slice())).map_or_else(|early| early, |mut solver| solver.solve()) {
        Ok(Certificate::SAT(model)) => {
            model.into_iter().filter(|&number| number > 0).for_each(|number| assignment[number as usize - 1] = true);
            Ok(Some(assignment))
        }
        Ok(Certificate::UNSAT) | Err(SolverError::EmptyClause | SolverError::RootLevelConflict(_)) => Ok(None),
        Err(_) => Err(Undecided),
    }
}
