//! The most probable world of p(y | x, rules).

use super::catalog::{Catalog, CompiledPart, Placement};
use super::encode::Encoding;
use super::posterior::Query;
use crate::circuit::MaxSum;
use crate::compile::improve;
use crate::ground::Part;

/// For the local search of one part: a few seconds.
const SEARCH_EFFORT: u64 = 500_000_000;

/// The value of each variable of an example.
pub type World = Vec<u32>;

/// Fails with a placement for which no world that keeps the hard rules could be found.
pub fn best_world<'a>(catalog: &Catalog, Query { entry, beliefs }: Query<'a>) -> Result<World, &'a Placement> {
    let mut world = beliefs.likeliest(&entry.layout);
    for placement in &entry.placements {
        let part = catalog.part(placement.part);
        // A group is as good as its best value.
        let mut champions: Vec<Option<usize>> = vec![None; part.sizes.iter().sum()];
        catalog.for_each_value(&entry.layout, placement, |value, input| {
            if champions[input].is_none_or(|champion| beliefs.logs[value] > beliefs.logs[champion]) {
                champions[input] = Some(value);
            }
        });
        let champions: Vec<usize> = champions.into_iter().flatten().collect();
        let logs: Vec<_> = champions.iter().map(|&value| beliefs.logs[value]).collect();
        let chosen = match catalog.compiled(placement.part) {
            Ok(compiled) => compiled.best(&logs),
            Err(_) => search(part, &logs),
        };
        for (&(variable, _), input) in placement.variables.iter().zip(chosen.ok_or(placement)?) {
            world[variable.index()] = (champions[input] - entry.layout.values(variable).start) as u32;
        }
    }
    Ok(world)
}

impl CompiledPart {
    /// Given the log weight of each value group, the input chosen for each variable in the best world.
    pub fn best(&self, logs: &[f64]) -> Option<Vec<usize>> {
        let mut values: Vec<_> =
            logs.iter().copied().chain(self.penalties.iter().map(|weight| -weight)).map(MaxSum).collect();
        if self.arithmetic.evaluate(&mut values).0 == f64::NEG_INFINITY {
            return None;
        }
        let heaviest = |terms: &[u32]| {
            terms.iter().copied().max_by(|&a, &b| values[a as usize].0.total_cmp(&values[b as usize].0))
        };
        let mut chosen = self.arithmetic.trace(|_, terms| heaviest(terms).expect("a sum that is not zero has terms"));
        chosen.retain(|&input| input < logs.len());
        chosen.sort_unstable();
        Some(chosen)
    }
}

fn search(part: &Part, logs: &[f64]) -> Option<Vec<usize>> {
    let Encoding { cnf, inputs, penalties } = Encoding::new(part).ok()?;
    let mut weights = vec![0.0; 2 * cnf.variable_count()];
    let mut first = 0;
    for &size in &part.sizes {
        // Shifted so that only a variable's best group gains by being chosen, and the search starts there.
        let mut sorted = logs[first..first + size].to_vec();
        sorted.sort_by(|left, right| right.total_cmp(left));
        let shift = (sorted[0] + sorted[1.min(size - 1)]) / 2.0;
        (first..first + size).for_each(|input| weights[inputs[input].index()] = logs[input] - shift);
        first += size;
    }
    inputs[first..].iter().zip(penalties).for_each(|(lit, weight)| weights[(!*lit).index()] = weight);
    let model = improve(&cnf, &weights, SEARCH_EFFORT).ok()??;
    Some((0..first).filter(|&input| inputs[input].holds(&model)).collect())
}
