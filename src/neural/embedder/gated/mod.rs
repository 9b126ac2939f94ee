//! The default embedder: a graph network in which AND multiplies its children and OR adds them.
//!
//! A leaf's input is a learned positive vector for its variable and value group. Messages flow
//! up the circuit, held as logarithms, and the global node reads them out as q(part). A prediction
//! is the AND, over variables, of the probability-weighted OR of their leaves. The distance is the
//! inner product of the two vectors, and is trained to equal a world's cost. Being linear in each
//! variable's probabilities, it is then the expected cost of any prediction: near zero for all
//! that keep the rules, with no pull toward an average satisfying world.

mod course;
mod distance;
mod examine;
mod frozen;
mod fused;
mod gates;
mod layered;
mod network;
mod quiz;
mod readout;

use burn::module::Module;
use course::Course;
use distance::Vectors;
pub use examine::world_count;
pub use frozen::Frozen;
use fused::Fused;
pub use layered::Layered;
use network::Network;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::Lesson;
use crate::neural::awake::Awake;
use crate::neural::layers::{integers, numbers};
use crate::neural::optimiser::Optimiser;
use crate::random::{Rng, Stream};
use crate::reason::PartId;

/// A step is this many quizzes, which the CPU's threads take side by side.
const QUIZZES_A_STEP: usize = 2;
const QUIZZES_EXAMINED: usize = 32;
const PARTS_AT_ONCE: usize = 256;

/// Trains on the parts `ids`, and serves those that it then gets right. Also returns, for some new triplets, how much
/// farther the costlier world is.
pub fn train(lesson: Lesson, ids: &[PartId], hard_cost: f64, rng: &mut Rng) -> (Frozen, Vec<f32>) {
    let (settings, device) = (&lesson.program.settings.embedder, &lesson.device.for_small_jobs());
    let course = &Course::new(lesson, ids, hard_cost, rng);
    let programs = &integers(course.programs.clone(), &device.burn);
    let mut network = Network::new(course, settings.channels, rng, &device.recording());
    let mut optimiser = Optimiser::new(settings.rate, 0.0, settings.steps, device);
    let mut rngs: [_; QUIZZES_A_STEP] = std::array::from_fn(|_| Rng::from_rng(rng));
    let steps = (0..settings.steps).inspect(|_| lesson.progress.advance(1));
    if device.is_fused {
        let (mut fused, awake) = (Fused::new(&network, &rngs), Awake::default());
        for step in steps {
            awake.prod();
            fused.step(course, optimiser.schedule.update(step));
        }
        network = fused.network(&device.recording());
    } else {
        for step in steps {
            let quiz = course.quiz(&mut rngs);
            let loss = quiz.loss(network.embed(course, programs, &quiz.parts), network.table.val());
            network = optimiser.descend(step, network, &(loss / quiz.costs.len() as f32));
        }
    }

    let network = network.valid();
    let examine = |rng: Rng| {
        let quiz = course.quiz(&mut [rng]);
        let distances = numbers(quiz.distances(network.embed(course, programs, &quiz.parts), network.table.val()));
        quiz.triplets().map(|(cheap, dear)| distances[dear] - distances[cheap]).collect::<Vec<_>>()
    };
    let gaps = device.map((0..QUIZZES_EXAMINED).map(|_| Rng::from_rng(rng)).collect(), examine).concat();
    let all: Vec<_> = (0..course.parts.len()).collect();
    let parts = device.map(all.chunks(PARTS_AT_ONCE).collect(), |some| numbers(network.embed(course, programs, some)));
    let (slots, leaves) = (course.slots.clone(), numbers(network.table.val().exp()));
    let mut vectors = Vectors { slots, channels: settings.channels, leaves, parts: parts.concat(), served: Vec::new() };
    let seed = rng.random();
    let is_served = |&row: &usize| {
        !settings.examine
            || examine::is_served(&vectors, row, &course.parts[row], &mut Stream::Embedder.rng_of(seed, row))
    };
    let served: Vec<_> = all.into_par_iter().filter(is_served).collect();
    vectors.served.resize(lesson.catalog.part_ids().len(), None);
    served.into_iter().for_each(|row| vectors.served[ids[row].index()] = Some(row));
    (Frozen::new(vectors, &lesson.device.burn), gaps)
}
