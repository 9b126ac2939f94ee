//! The gated embedder's weights, and its forward pass in tensors.

use burn::module::Module;
use burn::tensor::activation::relu;
use burn::tensor::{Device, Int, Tensor};
use rand::RngExt;

use super::gates;
use super::training_set::TrainingSet;
use crate::base::random::Rng;
use crate::nn::embedder::Worlds;
use crate::nn::layers::{Dense, Weights, integers, uniform, weights};
use crate::nn::sparse::Rows;

pub const GLOBAL_UNITS: usize = 256;

/// The logarithm that a channel starts with at the groups that it does not attend to.
const MUTED: f32 = -4.0;

#[derive(Module, Debug)]
pub struct Network {
    /// Laid out by [`Slots`](super::training_set::Slots). A leaf's row is the logarithm of its vector.
    pub table: Weights,
    /// The global node: two layers that read the root and the mean of the ORs, and one that reads the root.
    pub hidden: Dense,
    pub output: Dense,
    pub direct: Dense,
}

impl Network {
    /// Each channel starts out attending to a few leaves, and is neutral elsewhere. A product of
    /// many random factors would be noise.
    pub fn new(training_set: &TrainingSet, channels: usize, rng: &mut Rng, device: &Device) -> Self {
        let slots = &training_set.slots;
        let mut table = uniform(slots.count() * channels, 0.01, rng);
        let mut taken = rustc_hash::FxHashSet::default();
        let mut channel = 1;
        for _ in 0..50 * channels {
            let focus = focus(&training_set.parts[training_set.any_part(rng)], rng);
            if channel < channels && taken.insert(focus.clone()) {
                for (variable, group) in focus {
                    let others =
                        (slots.0[variable]..slots.0[variable + 1]).filter(|&row| row != slots.0[variable] + group);
                    others.for_each(|row| table[row * channels + channel] += MUTED);
                }
                channel += 1;
            }
        }
        table.extend([-0.3, 1.0, 1.0].into_iter().flat_map(|start| std::iter::repeat_n(start, channels)));
        Self {
            table: weights(table, channels, device),
            hidden: Dense::new(2 * channels, GLOBAL_UNITS, rng, device),
            output: Dense::new(GLOBAL_UNITS, channels, rng, device),
            direct: Dense::new(channels, channels, rng, device),
        }
    }

    /// q(part) for each of the given parts. `programs` are the training set's, on the device.
    pub fn embed(&self, training_set: &TrainingSet, programs: &Tensor<1, Int>, parts: &[usize]) -> Tensor<2> {
        let mut inputs = Rows::default();
        let mut jobs = Vec::new();
        let mut roots = Vec::new();
        for circuit in parts.iter().map(|&part| &training_set.circuits[part]) {
            jobs.extend([circuit.program as i32, inputs.len() as i32]);
            roots.push(inputs.len() + circuit.root);
            (0..circuit.root + 2).for_each(|row| inputs.push(circuit.inputs.get(row).copied()));
        }
        let jobs = integers(jobs, &programs.device());
        let state = gates::evaluate(inputs.times(self.table.val()), programs.clone(), jobs);
        let [root, mean] = [0, 1].map(|after| Rows::gather(roots.iter().map(|root| root + after)).times(state.clone()));
        let root = root.clone() - root.mean_dim(1);
        let hidden = relu(self.hidden.forward(Tensor::cat(vec![root.clone(), mean], 1)));
        self.output.forward(hidden) + self.direct.forward(root)
    }
}

/// A group of one variable or of two. No few such factors can describe a wide constraint such as
/// "exactly one of ten", so for those it is often a whole good world.
fn focus(worlds: &Worlds, rng: &mut Rng) -> Vec<(usize, usize)> {
    let sizes = &worlds.part.sizes;
    if sizes.len() > 2 && rng.random_bool((sizes.len() as f64 / 12.0).min(0.9)) {
        return worlds.cheapest(rng).iter().copied().enumerate().collect();
    }
    let mut variables: Vec<_> = (0..rng.random_range(1..=2)).map(|_| rng.random_range(0..sizes.len())).collect();
    variables.sort_unstable();
    variables.dedup();
    variables.into_iter().map(|variable| (variable, rng.random_range(0..sizes[variable]))).collect()
}
