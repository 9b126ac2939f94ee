//! Satisfiability within a number of steps, so that the verdict is the same on every machine.

use super::solver::Solver;
use super::{Budget, Exhausted};
use crate::compile::cnf::{Cnf, Lit};

/// A model, or `None` if there is none. It keeps each of the `preferred` literals that can hold
/// together with those kept before it, for as long as the effort lasts.
pub fn satisfy(cnf: &Cnf, preferred: &[Lit], effort: u64) -> Result<Option<Vec<bool>>, Exhausted> {
    let Some(mut solver) = Solver::solved(cnf, None, Budget { effort, ..Budget::UNLIMITED })? else {
        return Ok(None);
    };
    for &lit in preferred {
        if solver.is_open(lit.var()) && solver.assume(lit, solver.variables()).is_err() {
            break;
        }
    }
    Ok(Some(solver.model))
}
