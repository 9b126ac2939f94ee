//! Single worlds of p(y | x, rules): the most probable, and random ones.

use rand::{Rng, RngExt};

use super::beliefs::Beliefs;
use super::entry::Placement;
use super::query::Query;
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::parallel::first_error;
use crate::compile::circuit::{Arithmetic, LogSum};
use crate::lang::program::Program;

/// The value of each variable of an example.
pub type World = Vec<u32>;

/// A world, or else the placement for which none was found.
type Found<'a> = std::result::Result<World, &'a Placement>;

/// `describe` names the example of a query, given its place.
pub fn best_worlds(
    program: &Program,
    queries: &[Query],
    describe: impl Fn(usize) -> String + Sync,
) -> Result<Vec<World>> {
    let failure = |number: usize, placement: &Placement| {
        let example = describe(number);
        if placement.part.circuit().is_none() {
            return placement.too_large(program, &example, "no world that keeps the hard rules was found in time");
        }
        let rule = &program.rules[placement.chief_rule];
        let message = format!("in {example}, logits of -inf rule out every answer that the hard rules allow");
        Diagnostic::error(Code::Contradiction, &rule.span, message)
    };
    first_error(&queries.iter().enumerate().collect::<Vec<_>>(), |&(number, &query)| {
        Ok(best_world(query).map_err(|placement| failure(number, placement))?)
    })
}

pub fn best_world(query @ Query { entry, beliefs, .. }: Query<'_>) -> Found<'_> {
    let mut world = beliefs.likeliest(&entry.layout);
    for placement in &entry.placements {
        let part = &*placement.part;
        // A group is as good as its best value.
        let mut champions = vec![usize::MAX; part.form.sizes.iter().sum()];
        placement.for_each_value(&entry.layout, |value, input| {
            if beliefs.logs.get(champions[input]).is_none_or(|&best| beliefs.logs[value] > best) {
                champions[input] = value;
            }
        });
        let logs: Vec<_> = champions.iter().map(|&value| beliefs.logs[value]).collect();
        let chosen = part.solver().best(&part.form, &logs, &query.penalties(part).collect::<Vec<_>>());
        for (&(variable, _), input) in placement.variables.iter().zip(chosen.ok_or(placement)?) {
            world[variable.index()] = (champions[input] - entry.layout.values(variable).start) as u32;
        }
    }
    Ok(world)
}

/// Draws a world exactly. Fails with a placement that is not compiled.
pub fn sample_world<'a>(query @ Query { entry, beliefs, .. }: Query<'a>, rng: &mut impl Rng) -> Found<'a> {
    let mut draws =
        Beliefs { logs: beliefs.logs.iter().map(|&log| noisy(log, rng)).collect(), probabilities: Vec::new() };
    for placement in &entry.placements {
        let circuit = &placement.part.circuit().ok_or(placement)?.arithmetic;
        let sampler = Sampler::new(circuit, query.log_inputs(placement)).ok_or(placement)?;
        let mut is_drawn = vec![false; circuit.input_count()];
        sampler.draw(rng).into_iter().for_each(|input| is_drawn[input] = true);
        placement.for_each_value(&entry.layout, |value, input| {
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
        let mut drawn = self.circuit.trace(&self.values, |terms| {
            let terms = terms.iter().enumerate().map(|(index, term)| (noisy(term.0, rng), index));
            terms.max_by(|left, right| left.0.total_cmp(&right.0)).expect("a sum that is not zero has terms").1
        });
        drawn.sort_unstable();
        drawn
    }
}
