//! The gated embedder's training step, written out for the CPU. It answers to the same step in burn.
//!
//! A thread takes one minibatch through the gates and the loss, and between those one half of the readout through all minibatches.

use burn::tensor::Device;

use super::gates::host::Gates;
use super::minibatch::Minibatch;
use super::network::Network;
use super::readout::{self, Half};
use super::training_set::{Circuit, TrainingSet};
use crate::base::lanes::{self, vectorised};
use crate::base::random::Rng;
use crate::nn::fused::Matrix;
use crate::nn::layers::{numbers, weights};
use crate::nn::optimiser::Update;
use crate::nn::spinning;

pub struct Fused {
    channels: usize,
    /// With Adam's two running means.
    table: [Vec<f32>; 3],
    halves: [Half; 2],
    workspaces: Vec<Workspace>,
}

/// What one minibatch works with. It is aligned so that no two threads write to one cache line.
#[repr(align(128))]
struct Workspace {
    rng: Rng,
    minibatch: Minibatch,
    /// The place of its first part among those of all minibatches.
    first: usize,
    /// For each part: the root and the mean, q(part), and the gradient by q(part).
    seen: Matrix,
    vectors: Matrix,
    by_vectors: Matrix,
    by_table: Vec<f32>,
    states: Vec<f32>,
    flows: Vec<f32>,
    scratch: Vec<f32>,
}

impl Fused {
    /// A step has a minibatch from each of `rngs`.
    pub fn new(network: &Network, rngs: &[Rng]) -> Self {
        let workspace = |rng: &Rng| {
            let ([seen, vectors, by_vectors], [by_table, states, flows, scratch], minibatch) = Default::default();
            Workspace {
                rng: rng.clone(),
                minibatch,
                first: 0,
                seen,
                vectors,
                by_vectors,
                by_table,
                states,
                flows,
                scratch,
            }
        };
        let channels = network.table.val().dims()[1];
        let table = numbers(network.table.val());
        let (zeros, workspaces) = (vec![0.0; table.len()], rngs.iter().map(workspace).collect());
        Self { channels, table: [table, zeros.clone(), zeros], halves: readout::halves(network), workspaces }
    }

    pub fn network(&self, device: &Device) -> Network {
        let [hidden, output, direct] = readout::joined(&self.halves, device);
        Network { table: weights(self.table[0].clone(), self.channels, device), hidden, output, direct }
    }

    pub fn step(&mut self, training_set: &TrainingSet, update: Update) {
        let Self { channels, table: [table, means, squares], halves, workspaces } = self;
        let channels = *channels;
        let minibatches = workspaces.len();
        let mut parts = 0;
        spinning::for_each(workspaces, &|workspace| workspace.forward(training_set, table, channels));
        workspaces
            .iter_mut()
            .for_each(|workspace| (workspace.first, parts) = (parts, parts + workspace.minibatch.parts.len()));
        let seen: Vec<_> = workspaces.iter().map(|workspace| &workspace.seen).collect();
        spinning::for_each(halves, &|half| half.forward(&seen));
        spinning::for_each(workspaces, &|workspace| workspace.assess(halves, table, minibatches));
        let by_vectors: Vec<_> = workspaces.iter().map(|workspace| &workspace.by_vectors).collect();
        spinning::for_each(halves, &|half| half.backward(&by_vectors, update));
        spinning::for_each(workspaces, &|workspace| workspace.backward(training_set, halves, channels));
        let (first, others) = workspaces.split_first_mut().expect("a step has a minibatch");
        others.iter().for_each(|other| lanes::add(&mut first.by_table, &other.by_table));
        update.apply(table, means, squares, &first.by_table);
    }
}

impl Workspace {
    fn forward(&mut self, training_set: &TrainingSet, table: &[f32], channels: usize) {
        self.minibatch = training_set.minibatch(std::slice::from_mut(&mut self.rng));
        let circuits = self.minibatch.parts.iter().map(|&part| &training_set.circuits[part]);
        let size = circuits.clone().map(|circuit| (circuit.root + 2) * channels).sum();
        self.states.resize(self.states.len().max(size), 0.0);
        self.seen.reshape(self.minibatch.parts.len(), 2 * channels);
        let mut states = &mut self.states[..];
        for (circuit, seen) in circuits.zip(self.seen.rows_mut()) {
            let state = states.split_off_mut(..(circuit.root + 2) * channels).expect("they were counted");
            vectorised(
                #[inline(always)]
                || {
                    for (own, &(row, coefficient)) in state.chunks_exact_mut(channels).zip(&circuit.inputs) {
                        own.iter_mut().zip(&table[row * channels..]).for_each(|(own, it)| *own = coefficient * it);
                    }
                },
            );
            gates(training_set, circuit, channels).forward(state, &mut self.scratch);
            seen[..2 * channels].copy_from_slice(&state[circuit.root * channels..]);
            centre(&mut seen[..channels]);
        }
    }

    fn assess(&mut self, halves: &[Half; 2], table: &[f32], minibatches: usize) {
        self.collect(halves);
        self.by_vectors.reset(self.vectors.rows, self.vectors.columns);
        self.by_table.clear();
        self.by_table.resize(table.len(), 0.0);
        let share = ((minibatches * self.minibatch.costs.len()) as f32).recip();
        let gradients = (&mut self.by_vectors, &mut self.by_table[..]);
        vectorised(
            #[inline(always)]
            || self.minibatch.add_gradients((&self.vectors, table), gradients, share, &mut self.scratch),
        );
    }

    fn backward(&mut self, training_set: &TrainingSet, halves: &[Half; 2], channels: usize) {
        self.collect(halves);
        let mut states = &self.states[..];
        for (part, circuit) in self.minibatch.parts.iter().map(|&part| &training_set.circuits[part]).enumerate() {
            let state = states.split_off(..(circuit.root + 2) * channels).expect("they were counted");
            self.flows.clear();
            self.flows.resize(circuit.root * channels, 0.0);
            self.flows.extend_from_slice(self.vectors.row(part));
            centre(&mut self.flows[circuit.root * channels..][..channels]);
            gates(training_set, circuit, channels).backward(state, &mut self.flows, &mut self.scratch);
            vectorised(
                #[inline(always)]
                || {
                    for (flows, &(row, coefficient)) in self.flows.chunks_exact(channels).zip(&circuit.inputs) {
                        let sums = &mut self.by_table[row * channels..];
                        sums.iter_mut().zip(flows).for_each(|(sum, flow)| *sum += coefficient * flow);
                    }
                },
            );
        }
    }

    /// Adds up, in `vectors`, what the halves have for its parts.
    fn collect(&mut self, halves: &[Half; 2]) {
        self.vectors.reset(self.minibatch.parts.len(), halves[0].results.columns);
        let rows = halves.each_ref().map(|half| &half.results.all()[self.first * half.results.stride..]);
        vectorised(
            #[inline(always)]
            || rows.into_iter().for_each(|rows| lanes::add(self.vectors.all_mut(), rows)),
        );
    }
}

fn gates<'a>(training_set: &'a TrainingSet, circuit: &Circuit, channels: usize) -> Gates<'a> {
    Gates { program: &training_set.programs[circuit.program..], channels }
}

/// Subtracts the mean, which is also what that does to a gradient.
fn centre(numbers: &mut [f32]) {
    let mean = lanes::sum(numbers) / numbers.len() as f32;
    numbers.iter_mut().for_each(|number| *number -= mean);
}
