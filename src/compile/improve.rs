//! Local search for a heavy model of a formula that is too large to compile.
//!
//! A move makes one literal true and lets the solver mend what that breaks, so every step is a
//! model, and a move can cross a constraint that no single flip could.

use super::solver::Solver;
use super::{Budget, Exhausted};
use crate::compile::cnf::{Cnf, Var};

const MOST_SWEEPS: usize = 20;

/// A model that locally maximises the sum of its literals' `weights`, or `None` if there is no
/// model. Effort runs out with an error only while no model has been found.
pub fn improve(cnf: &Cnf, weights: &[f64], effort: u64) -> Result<Option<Vec<bool>>, Exhausted> {
    let variables: Vec<_> = (0..cnf.variable_count()).map(Var::new).collect();
    let gain = |index: usize| weights[index] - weights[index ^ 1];
    let preferred = variables.iter().map(|var| gain(var.lit(true).index()) > 0.0).collect();
    let Some(mut solver) = Solver::solved(cnf, Some(preferred), Budget { effort, ..Budget::UNLIMITED })? else {
        return Ok(None);
    };
    solver.appeal = (0..weights.len()).map(gain).collect();

    // Of several literals that exclude each other none gains alone, so all that weigh anything are tried.
    let literals = variables.iter().flat_map(|var| [var.lit(true), var.lit(false)]);
    let mut moves: Vec<_> = literals.filter(|lit| gain(lit.index()) > 0.0 || weights[lit.index()] != 0.0).collect();
    moves.sort_by(|left, right| weights[right.index()].total_cmp(&weights[left.index()]));
    let mut best = solver.model.clone();
    for _ in 0..MOST_SWEEPS {
        let mut has_improved = false;
        for &lit in &moves {
            if lit.holds(&best) || !solver.is_open(lit.var()) {
                continue;
            }
            match solver.check_effort().and_then(|()| solver.assume(lit, solver.variables())) {
                Err(_) => return Ok(Some(best)),
                Ok(false) => continue,
                Ok(true) => {}
            }
            solver.retract();
            let changed = solver.mended.iter().filter(|changed| !changed.holds(&best));
            if changed.map(|changed| gain(changed.index())).sum::<f64>() > 1e-9 {
                has_improved = true;
                solver.mended.iter().for_each(|changed| best[changed.var().index()] = changed.is_positive());
            } else {
                solver
                    .mended
                    .iter()
                    .for_each(|changed| solver.model[changed.var().index()] = best[changed.var().index()]);
            }
        }
        if !has_improved {
            break;
        }
    }
    Ok(Some(best))
}
