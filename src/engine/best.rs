//! Single worlds of p(y | x, rules): the most probable, and random ones.

use std::sync::Arc;

use rand::{Rng, RngExt};

use super::beliefs::Beliefs;
use super::catalog::{Catalog, CompiledPart, Entry, Placement};
use super::encode::Encoding;
use super::posterior::Query;
use crate::compile::circuit::{Arithmetic, LogSum, MaxSum};
use crate::compile::improve;
use crate::ground::Label;
use crate::ground::Part;

/// For the local search of one part: a few seconds.
const SEARCH_EFFORT: u64 = 500_000_000;

/// The value of each variable of an example.
pub type World = Vec<u32>;

/// Fails with a placement for which no world that keeps the hard rules could be found.
pub fn best_world<'a>(catalog: &Catalog, Query { entry, beliefs, .. }: Query<'a>) -> Result<World, &'a Placement> {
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

/// Labels that break a hard rule have no likelihood under the rules. Their part is left out, so
/// its labels train by plain cross-entropy, and the example's other parts are unaffected.
pub fn drop_impossible(catalog: &Catalog, entry: &mut Arc<Entry>, labels: &[Label]) {
    let given = Beliefs::from_logs(vec![0.0; entry.layout.value_count()]).given(&entry.layout, labels);
    let is_kept: Vec<_> =
        entry.placements.iter().map(|placement| is_possible(catalog, Query::new(entry, &given), placement)).collect();
    if is_kept.contains(&false) {
        let mut is_kept = is_kept.into_iter();
        Arc::make_mut(entry).placements.retain(|_| is_kept.next() == Some(true));
    }
}

/// Whether some world that the beliefs allow keeps the placement's hard rules.
fn is_possible(catalog: &Catalog, query: Query, placement: &Placement) -> bool {
    catalog
        .compiled(placement.part)
        .ok()
        .is_none_or(|part| part.arithmetic.evaluate(&mut query.log_inputs(catalog, placement)).0 > f64::NEG_INFINITY)
}

/// Draws a world exactly. Fails with a placement that is not compiled.
pub fn sample_world<'a>(catalog: &Catalog, query: Query<'a>, rng: &mut impl Rng) -> Result<World, &'a Placement> {
    let Query { entry, beliefs, .. } = query;
    let mut draws =
        Beliefs { logs: beliefs.logs.iter().map(|&log| noisy(log, rng)).collect(), probabilities: Vec::new() };
    for placement in &entry.placements {
        let circuit = &catalog.compiled(placement.part).map_err(|_| placement)?.arithmetic;
        let sampler = Sampler::new(circuit, query.log_inputs(catalog, placement)).ok_or(placement)?;
        let mut is_drawn = vec![false; circuit.input_count()];
        sampler.draw(rng).into_iter().for_each(|input| is_drawn[input] = true);
        catalog.for_each_value(&entry.layout, placement, |value, input| {
            if !is_drawn[input] {
                draws.logs[value] = f64::NEG_INFINITY;
            }
        });
    }
    Ok(draws.likeliest(&entry.layout))
}

/// Adding Gumbel noise to log weights and taking the largest draws in proportion to the weights.
fn noisy(log: f64, rng: &mut impl Rng) -> f64 {
    log - (-rng.random::<f64>().ln()).ln()
}

/// A circuit with the weight below each of its gates.
pub struct Sampler<'a> {
    circuit: &'a Arithmetic,
    values: Vec<LogSum>,
}

impl<'a> Sampler<'a> {
    /// `None` if no world has any weight.
    pub fn new(circuit: &'a Arithmetic, mut values: Vec<LogSum>) -> Option<Self> {
        (circuit.evaluate(&mut values).0 > f64::NEG_INFINITY).then_some(Self { circuit, values })
    }

    /// The inputs of a world, in order, drawn in proportion to its weight.
    pub fn draw(&self, rng: &mut impl Rng) -> Vec<usize> {
        let mut drawn = self.circuit.trace(|terms| {
            let terms = terms.iter().map(|&term| (noisy(self.values[term as usize].0, rng), term));
            terms.max_by(|left, right| left.0.total_cmp(&right.0)).expect("a sum that is not zero has terms").1
        });
        drawn.sort_unstable();
        drawn
    }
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
        let mut chosen = self.arithmetic.trace(|terms| heaviest(terms).expect("a sum that is not zero has terms"));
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
