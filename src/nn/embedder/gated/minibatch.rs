//! What the gated embedder is trained on: worlds of some parts, whose distances should equal their costs.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use crate::base::lanes::{self, exp_single};
use crate::nn::fused::Matrix;
use crate::nn::layers::matrix;
use crate::nn::sparse::Rows;

pub const WORLDS_A_PART: usize = 16;
/// Rounds off the absolute error near zero.
const SMOOTHING: f32 = 0.01;

#[derive(Default)]
pub struct Minibatch {
    /// The distinct parts, by their place in the training set.
    pub parts: Vec<usize>,
    /// For each run of [`WORLDS_A_PART`] worlds, the place of its part among those.
    pub owners: Vec<usize>,
    /// For each world.
    pub leaves: Rows,
    pub costs: Vec<f32>,
}

impl Minibatch {
    /// Each world and the next of the same part, the cheaper first, where their costs differ.
    pub fn triplets(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.costs.len()).step_by(WORLDS_A_PART).flat_map(|first| self.triplets_from(first))
    }

    fn triplets_from(&self, first: usize) -> impl Iterator<Item = (usize, usize)> {
        let neighbours = (0..WORLDS_A_PART).map(move |at| (first + at, first + (at + 1) % WORLDS_A_PART));
        neighbours
            .filter(|&(a, b)| self.costs[a] != self.costs[b])
            .map(|(a, b)| if self.costs[a] < self.costs[b] { (a, b) } else { (b, a) })
    }

    /// Given q of each part, and the logarithm of each leaf's vector.
    pub fn distances(&self, parts: Tensor<2>, leaves: Tensor<2>) -> Tensor<2> {
        let owners = Rows::gather(self.owners.iter().flat_map(|&owner| [owner; WORLDS_A_PART]));
        (owners.times(parts) * self.leaves.times(leaves).exp()).sum_dim(1)
    }

    /// The triplet loss, with the difference in cost as its margin, orders the worlds of a part. The
    /// second term pins each distance to its cost, so that all the cheapest worlds are at zero.
    pub fn loss(&self, parts: Tensor<2>, leaves: Tensor<2>) -> Tensor<1> {
        let costs = matrix(self.costs.clone(), 1, &parts.device());
        let errors = self.distances(parts, leaves) - costs;
        let mut shortfalls = Rows::default();
        self.triplets().for_each(|(cheap, dear)| shortfalls.push([(cheap, 1.0), (dear, -1.0)]));
        shortfalls.push([]);
        relu(shortfalls.times(errors.clone())).sum() + (errors.square() + SMOOTHING).sqrt().sum()
    }

    /// Adds `share` of that loss's gradient, on the host. `scratch` may hold anything.
    #[inline(always)]
    pub fn add_gradients(
        &self,
        (parts, leaves): (&Matrix, &[f32]),
        (by_parts, by_leaves): (&mut Matrix, &mut [f32]),
        share: f32,
        scratch: &mut Vec<f32>,
    ) {
        let channels = parts.columns;
        scratch.resize(scratch.len().max(WORLDS_A_PART * channels), 0.0);
        let worlds = &mut scratch[..WORLDS_A_PART * channels];
        for (first, &owner) in (0..).step_by(WORLDS_A_PART).zip(&self.owners) {
            let (part, mut errors) = (parts.row(owner), [0.0; WORLDS_A_PART]);
            worlds.fill(0.0);
            for (at, world) in worlds.chunks_exact_mut(channels).enumerate() {
                for &(leaf, _) in self.leaves.row(first + at) {
                    lanes::add(world, &leaves[leaf as usize * channels..]);
                }
            }
            for number in &mut *worlds {
                *number = exp_single(*number);
            }
            for (at, world) in worlds.chunks_exact(channels).enumerate() {
                errors[at] = lanes::dot(world, part) - self.costs[first + at];
            }
            let mut slopes = errors.map(|error| error / (error * error + SMOOTHING).sqrt());
            for (cheap, dear) in self.triplets_from(first).map(|(cheap, dear)| (cheap - first, dear - first)) {
                let is_short = f32::from(errors[cheap] > errors[dear]);
                slopes[cheap] += is_short;
                slopes[dear] -= is_short;
            }
            for (at, world) in worlds.chunks_exact_mut(channels).enumerate() {
                let slope = share * slopes[at];
                for ((world, by_part), part) in world.iter_mut().zip(by_parts.row_mut(owner)).zip(part) {
                    *by_part += slope * *world;
                    *world *= slope * part;
                }
                for &(leaf, _) in self.leaves.row(first + at) {
                    lanes::add(&mut by_leaves[leaf as usize * channels..], world);
                }
            }
        }
    }
}
