//! Preprocessing that keeps exactly the same models, so the circuit means what the formula did.
//!
//! Literals that hold in every model are fixed, and clauses are shortened or dropped where
//! propagation shows them redundant. A sparser formula falls into components sooner.

use super::solver::Solver;
use super::{Budget, Exhausted};
use crate::compile::cnf::{Cnf, Lit};

/// The effort that each of the three steps may take: about a tenth of a second.
const ALLOWANCE: u64 = 20_000_000;

/// Shortening a clause takes time quadratic in its length.
const LONGEST_SHORTENED: usize = 32;

/// `None` if the formula has no model.
pub fn simplify(cnf: &Cnf, budget: Budget) -> Result<Option<Solver>, Exhausted> {
    let Some(mut solver) = Solver::solved(cnf, None, budget)? else { return Ok(None) };
    fix_backbone(&mut solver)?;
    let mut clauses: Vec<Vec<Lit>> = Vec::new();
    let limit = solver.effort + ALLOWANCE;
    for clause in cnf.clauses().filter(|clause| clause.iter().all(|&lit| solver.value(lit) <= 0)).collect::<Vec<_>>() {
        let mut open: Vec<_> = clause.iter().copied().filter(|&lit| solver.value(lit) == 0).collect();
        let mut at = 0;
        while at < open.len() && (3..=LONGEST_SHORTENED).contains(&open.len()) && solver.effort < limit {
            let lit = open.remove(at);
            if !solver.refutes(open.iter().map(|&other| !other).chain([lit])) {
                open.insert(at, lit);
                at += 1;
            }
        }
        clauses.push(open);
    }
    // A long clause is kept only if the shorter ones before it do not already imply it.
    clauses.sort_by_key(Vec::len);
    let mut units = Cnf::new(cnf.variable_count());
    solver.latest().iter().for_each(|&lit| units.add([lit]));
    let mut lean =
        Solver::solved(&units, Some(solver.model.clone()), budget)?.expect("the model satisfies its own literals");
    lean.effort = solver.effort;
    let limit = lean.effort + ALLOWANCE;
    for clause in clauses {
        if lean.effort > limit || clause.len() < 3 || !lean.refutes(clause.iter().map(|&lit| !lit)) {
            lean.add(&clause);
        }
    }
    lean.adopt_learning(solver);
    Ok(Some(lean))
}

/// Tries the opposite of each value in the model. Any model found on the way clears more variables.
fn fix_backbone(solver: &mut Solver) -> Result<(), Exhausted> {
    let (mut has_varied, limit) = (vec![false; solver.model.len()], solver.effort + ALLOWANCE);
    for var in solver.variables() {
        if has_varied[var.index()] || !solver.is_open(var) || solver.effort > limit {
            continue;
        }
        let lit = var.lit(solver.model[var.index()]);
        if solver.assume(!lit, solver.variables())? {
            solver.retract();
            solver.mended.iter().for_each(|changed| has_varied[changed.var().index()] = true);
        } else {
            solver.add(&[lit]);
        }
    }
    Ok(())
}
