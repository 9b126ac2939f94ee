//! A compiled formula, with as many assignments that satisfy it as that do not.

use indexmap::IndexSet;
use rand::RngExt;
use serde::Serialize;

use super::Proposition;
use crate::base::random::Rng;
use crate::compile::circuit::{Arithmetic, LogSum};
use crate::compile::{Budget, Exhausted};
use crate::engine::{CompiledPart, Sampler, clausal};
use crate::ground::{Cost, Part};
use crate::lang::settings::Shape;

/// The most assignments of each kind, as in the LENSR paper.
const MOST_OF_A_KIND: usize = 5;
/// Draws that may be spent on each kind.
const TRIES: usize = 200;

/// The value of each of a formula's own variables.
pub type Assignment = Vec<bool>;

/// How violating assignments are drawn. Satisfying ones are always uniform.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Violating {
    /// One flip away from a satisfying one.
    Near,
    Random,
}

pub struct Problem {
    pub formula: Proposition,
    pub compiled: CompiledPart,
    /// The graph that is embedded.
    pub graph: Arithmetic,
    /// A satisfying assignment and a violating one. Empty for a tautology or a contradiction.
    pub pairs: Vec<[Assignment; 2]>,
}

impl Problem {
    pub fn new(formula: Proposition, shape: Shape, violating: Violating, rng: &mut Rng) -> Result<Self, Exhausted> {
        let prop = formula.prop();
        let size = formula.variables.len();
        let part = Part::new(vec![2; size], vec![(prop.clone(), Cost::HARD)]);
        let compiled = CompiledPart::new(&part, Budget::of(10.0, 1024))?;
        let graph = match shape {
            Shape::General => formula.circuit(),
            Shape::Cnf => clausal(&part).ok_or(Exhausted::Memory)?,
            Shape::Ddnnf => compiled.arithmetic.clone(),
        };
        let sampler = Sampler::new(&compiled.arithmetic, vec![LogSum(0.0); 2 * size]);
        let model = |rng: &mut Rng| Some(assignment(sampler.as_ref()?.draw(rng)));
        let satisfying = distinct(|| model(rng));
        let violating = distinct(|| {
            let mut values = model(rng)?;
            match violating {
                Violating::Near => values[rng.random_range(0..size)] ^= true,
                Violating::Random => values.fill_with(|| rng.random()),
            }
            (!prop.holds(&|variable| values[variable.index()].into())).then_some(values)
        });
        let pairs = satisfying.into_iter().zip(violating).map(Into::into).collect();
        Ok(Self { formula, compiled, graph, pairs })
    }

    /// How many variables must change for `values` to satisfy the formula, which must be satisfiable.
    pub fn flips(&self, values: &[bool]) -> usize {
        let logs: Vec<_> = values.iter().flat_map(|&value| [f64::from(!value), f64::from(value)]).collect();
        let nearest = assignment(self.compiled.best(&logs).expect("the formula is satisfiable"));
        nearest.iter().zip(values).filter(|(nearest, value)| nearest != value).count()
    }
}

fn assignment(inputs: Vec<usize>) -> Assignment {
    inputs.into_iter().map(|input| input % 2 == 1).collect()
}

fn distinct(mut draw: impl FnMut() -> Option<Assignment>) -> IndexSet<Assignment> {
    let mut found = IndexSet::new();
    for _ in 0..TRIES {
        if found.len() < MOST_OF_A_KIND {
            found.extend(draw());
        }
    }
    found
}
