//! How one part is answered: exactly by a circuit, by a relaxed circuit, or by search.

use super::encode::Encoding;
use super::fuzzy;
use super::route::exact_circuit;
use crate::compile::circuit::{Arithmetic, MaxSum};
use crate::compile::{Budget, Exhausted, improve};
use crate::ground::Part;

/// For the local search of one part: a few seconds.
const SEARCH_EFFORT: u64 = 500_000_000;

/// Stands for the logarithm of zero in a search, whose sums must stay finite.
const MASKED: f64 = -1e12;

#[derive(Debug)]
pub enum Solver {
    Exact(CompiledPart),
    /// Product logic, which needs no compiling. It gives a loss, but no prediction.
    Relaxed(CompiledPart),
    /// The part is too large to compile. Local search finds a good world, and there are no marginals.
    Search(Exhausted),
}

impl Solver {
    pub fn exact(part: &Part, budget: Budget) -> Self {
        CompiledPart::new(part, budget).map_or_else(Self::Search, Self::Exact)
    }

    pub fn relaxed(part: &Part) -> Self {
        Self::Relaxed(CompiledPart { arithmetic: fuzzy::relax(part), penalties: part.penalties() })
    }

    pub fn circuit(&self) -> Option<&CompiledPart> {
        match self {
            Self::Exact(compiled) | Self::Relaxed(compiled) => Some(compiled),
            Self::Search(_) => None,
        }
    }

    /// The input chosen for each variable in the best world found, given the log weight of each value group and the
    /// weight of each penalty.
    pub fn best(&self, part: &Part, logs: &[f64], penalties: &[f64]) -> Option<Vec<usize>> {
        match self {
            Self::Exact(compiled) => compiled.best_under(logs, penalties),
            Self::Relaxed(_) | Self::Search(_) => search(part, logs, penalties),
        }
    }
}

/// Its inputs are the value groups of each variable in turn, then the penalties.
#[derive(Clone, Debug)]
pub struct CompiledPart {
    pub arithmetic: Arithmetic,
    pub penalties: Vec<f64>,
}

impl CompiledPart {
    pub fn new(part: &Part, budget: Budget) -> Result<Self, Exhausted> {
        let (_, arithmetic) = exact_circuit(part, budget)?;
        Ok(Self { arithmetic, penalties: part.penalties() })
    }

    /// [`Solver::best`] under the written weights.
    pub fn best(&self, logs: &[f64]) -> Option<Vec<usize>> {
        self.best_under(logs, &self.penalties)
    }

    fn best_under(&self, logs: &[f64], penalties: &[f64]) -> Option<Vec<usize>> {
        let mut values = Vec::with_capacity(self.arithmetic.value_count());
        values.extend(logs.iter().copied().chain(penalties.iter().map(|weight| -weight)).map(MaxSum));
        if self.arithmetic.evaluate(&mut values).0 == f64::NEG_INFINITY {
            return None;
        }
        let heaviest = |terms: &[MaxSum]| (0..terms.len()).max_by(|&a, &b| terms[a].0.total_cmp(&terms[b].0));
        let mut chosen =
            self.arithmetic.trace(&values, |terms| heaviest(terms).expect("a sum that is not zero has terms"));
        chosen.retain(|&input| input < logs.len());
        chosen.sort_unstable();
        Some(chosen)
    }
}

fn search(part: &Part, logs: &[f64], penalties: &[f64]) -> Option<Vec<usize>> {
    let Encoding { mut cnf, inputs, .. } = Encoding::new(part).ok()?;
    logs.iter().zip(&inputs).filter(|(log, _)| **log == f64::NEG_INFINITY).for_each(|(_, &lit)| cnf.add([!lit]));
    let mut weights = vec![0.0; 2 * cnf.variable_count()];
    for (first, &size) in part.first_inputs().zip(&part.sizes) {
        let own: Vec<_> = logs[first..first + size].iter().map(|log| log.max(MASKED)).collect();
        // Shifted so that only a variable's best group gains by being chosen, and the search starts there.
        let mut sorted = own.clone();
        sorted.sort_by(|left, right| right.total_cmp(left));
        let shift = (sorted[0] + sorted[1.min(size - 1)]) / 2.0;
        inputs[first..].iter().zip(own).for_each(|(lit, log)| weights[lit.index()] = log - shift);
    }
    inputs[logs.len()..].iter().zip(penalties).for_each(|(lit, &weight)| weights[(!*lit).index()] = weight);
    let model = improve(&cnf, &weights, SEARCH_EFFORT).ok()??;
    Some((0..logs.len()).filter(|&input| inputs[input].holds(&model)).collect())
}
