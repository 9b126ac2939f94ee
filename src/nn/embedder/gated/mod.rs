//! The default embedder: a graph network in which AND multiplies its children and OR adds them.
//!
//! A leaf's input is a learned positive vector for its variable and value group. Messages flow
//! up the circuit, held as logarithms, and the global node reads them out as q(part). A prediction
//! is the AND, over variables, of the probability-weighted OR of their leaves. The distance is the
//! inner product of the two vectors, and is trained to equal a world's cost. Being linear in each
//! variable's probabilities, it is then the expected cost of any prediction: near zero for all
//! that keep the rules, with no pull toward an average satisfying world.

mod distance;
mod examine;
mod frozen;
mod fused;
mod gates;
mod layered;
mod minibatch;
mod network;
mod readout;
mod training_set;

use burn::module::Module;
use distance::Vectors;
pub use examine::world_count;
pub use frozen::Frozen;
use fused::Fused;
pub use layered::Layered;
use network::Network;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use training_set::TrainingSet;

use super::EmbedderJob;
use crate::base::random::{Rng, Stream};
use crate::engine::PartId;
use crate::nn::layers::{integers, numbers};
use crate::nn::optimiser::Optimiser;
use crate::nn::spinning::Spinner;

/// A step is this many minibatches, which the CPU's threads take side by side.
const MINIBATCHES_A_STEP: usize = 2;
const MINIBATCHES_EXAMINED: usize = 32;
const PARTS_AT_ONCE: usize = 256;

/// Trains on the parts `ids`, and serves those that it then gets right. Also returns, for some new triplets, how much
/// farther the costlier world is.
pub fn train(job: EmbedderJob, ids: &[PartId], hard_cost: f64, rng: &mut Rng) -> (Frozen, Vec<f32>) {
    let settings = &job.program.settings.embedder;
    let device = &job.device.for_small_jobs();
    let training_set = &TrainingSet::new(job, ids, hard_cost, rng);
    let programs = &integers(training_set.programs.clone(), &device.burn);
    let mut network = Network::new(training_set, settings.channels, rng, &device.recording());
    let mut optimiser = Optimiser::new(settings.rate, 0.0, settings.steps, device);
    let mut rngs: [_; MINIBATCHES_A_STEP] = std::array::from_fn(|_| Rng::from_rng(rng));
    let steps = (0..settings.steps).inspect(|_| job.progress.advance(1));
    if device.is_fused {
        let mut fused = Fused::new(&network, &rngs);
        let spinner = Spinner::default();
        for step in steps {
            spinner.prod();
            fused.step(training_set, optimiser.schedule.update(step));
        }
        network = fused.network(&device.recording());
    } else {
        for step in steps {
            let minibatch = training_set.minibatch(&mut rngs);
            let loss = minibatch.loss(network.embed(training_set, programs, &minibatch.parts), network.table.val());
            network = optimiser.descend(step, network, &(loss / minibatch.costs.len() as f32));
        }
    }

    let network = network.valid();
    let examine = |rng: Rng| {
        let minibatch = training_set.minibatch(&mut [rng]);
        let distances =
            numbers(minibatch.distances(network.embed(training_set, programs, &minibatch.parts), network.table.val()));
        minibatch.triplets().map(|(cheap, dear)| distances[dear] - distances[cheap]).collect::<Vec<_>>()
    };
    let gaps = device.map((0..MINIBATCHES_EXAMINED).map(|_| Rng::from_rng(rng)).collect(), examine).concat();
    let all: Vec<_> = (0..training_set.parts.len()).collect();
    let parts =
        device.map(all.chunks(PARTS_AT_ONCE).collect(), |some| numbers(network.embed(training_set, programs, some)));
    let slots = training_set.slots.clone();
    let leaves = numbers(network.table.val().exp());
    let mut vectors =
        Vectors { slots, channels: settings.channels, leaves, parts: parts.concat(), served: Default::default() };
    let seed = rng.random();
    let is_served = |&row: &usize| {
        !settings.examine
            || examine::is_served(&vectors, row, &training_set.parts[row], &mut Stream::Embedder.rng_of(seed, row))
    };
    let served: Vec<_> = all.into_par_iter().filter(is_served).collect();
    vectors.served.extend(served.into_iter().map(|row| (job.catalog.shared(ids[row]).clone(), row)));
    (Frozen::new(vectors, &job.device.burn), gaps)
}
