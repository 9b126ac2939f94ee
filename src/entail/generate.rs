//! Synthetic formulas of any size.

use std::ops::RangeInclusive;

use rand::RngExt;

use crate::base::random::{Rng, Stream};

#[derive(Clone, Debug)]
pub enum Family {
    /// Trees of `And`, `Or` and `Not`, at most this deep.
    Nested(usize),
    /// Random 3-CNF with this many clauses.
    Clauses(RangeInclusive<usize>),
}

/// An endless list of formulas over `variables` names, which must be at least one.
pub fn generate(family: Family, variables: usize, seed: u64) -> impl Iterator<Item = String> {
    let mut rng = Stream::Formulas.rng(seed);
    std::iter::repeat_with(move || match &family {
        Family::Nested(depth) => nested(*depth, variables, &mut rng),
        Family::Clauses(counts) => {
            let clauses: Vec<_> = (0..rng.random_range(counts.clone())).map(|_| clause(variables, &mut rng)).collect();
            format!("And({})", clauses.join(","))
        }
    })
}

fn nested(depth: usize, variables: usize, rng: &mut Rng) -> String {
    let positive = if depth == 0 {
        format!("x{}", rng.random_range(0..variables))
    } else {
        let operator = if rng.random() { "And" } else { "Or" };
        format!(
            "{operator}({},{})",
            nested(depth - 1, variables, rng),
            nested(rng.random_range(0..depth), variables, rng)
        )
    };
    if rng.random_bool(0.3) { format!("Not({positive})") } else { positive }
}

fn clause(variables: usize, rng: &mut Rng) -> String {
    let chosen = rand::seq::index::sample(rng, variables, variables.min(3));
    let literals: Vec<_> =
        chosen.iter().map(|at| if rng.random() { format!("x{at}") } else { format!("Not(x{at})") }).collect();
    format!("Or({})", literals.join(","))
}
