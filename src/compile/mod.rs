//! Compiles CNF to decision-DNNF by top-down search with component caching.
//!
//! The search enters only branches that a SAT solver has shown to be satisfiable. A learnt clause
//! is then implied by each component that it mentions, given the branch, so every cached circuit
//! is exact; and it propagates only inside the component at hand, so circuits stay decomposable.

pub mod circuit;
pub mod cnf;
mod components;
pub mod elimination;
mod folds;
mod improve;
mod order;
mod satisfy;
mod search;
mod share;
mod simplify;
mod solver;
mod sweep;
mod trials;

use std::time::Instant;

pub use improve::improve;
pub use satisfy::satisfy;
pub use trials::{Trial, try_each};

use crate::compile::circuit::{Circuit, Node};
use crate::compile::cnf::Cnf;

/// What one compilation may spend. Effort counts steps rather than seconds, so that whether a
/// formula fits does not depend on the machine or its load.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    /// Literals and clauses visited.
    pub effort: u64,
    pub bytes: usize,
    /// For jobs that need not repeat exactly.
    pub deadline: Option<Instant>,
}

impl Budget {
    pub const UNLIMITED: Self = Self { effort: u64::MAX, bytes: usize::MAX, deadline: None };

    /// About as much effort as a typical core spends in `seconds`.
    pub fn of(seconds: f64, megabytes: usize) -> Self {
        Self { effort: (seconds * 2e8) as u64, bytes: megabytes << 20, deadline: None }
    }
}

/// The part of a [`Budget`] that ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exhausted {
    Effort,
    Memory,
}

pub fn compile(cnf: &Cnf, budget: Budget) -> Result<Circuit, Exhausted> {
    let Some(solver) = simplify::simplify(cnf, budget)? else {
        let mut circuit = Circuit::new(cnf.variable_count());
        circuit.push(Node::False);
        return Ok(circuit);
    };
    Ok(share::share(&search::run(solver, budget)?))
}
