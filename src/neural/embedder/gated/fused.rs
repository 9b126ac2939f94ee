//! The gated embedder's training step, written out for the CPU. It answers to the same step in burn.
//!
//! Each thread takes one quiz forward and backward, and then some rows of the weights through their update.

use burn::tensor::Device;

use super::course::{Circuit, Course};
use super::gates::host::Gates;
use super::network::Network;
use crate::lanes::{self, vectorised};
use crate::neural::awake;
use crate::neural::fused::{Matrix, Parameter, activate, descend, mask_idle};
use crate::neural::layers::{numbers, weights};
use crate::neural::optimiser::Update;
use crate::random::Rng;

pub struct Fused {
    pupils: Vec<Pupil>,
    channels: usize,
    /// With Adam's two running means.
    table: [Vec<f32>; 3],
    /// The hidden, output and direct layers.
    layers: [Parameter; 3],
}

/// Aligned so that no two threads write to one cache line.
#[repr(align(128))]
struct Pupil {
    rng: Rng,
    desk: Desk,
}

/// What one quiz works with.
#[derive(Default)]
struct Desk {
    /// The input of each layer.
    inputs: [Matrix; 3],
    /// The gradient by the hidden layer's outputs, and by q(part).
    slopes: [Matrix; 2],
    by_table: Vec<f32>,
    /// The gradients by each layer's inputs, and by q(part), with a column for each part.
    transposed: [Matrix; 4],
    vectors: Matrix,
    states: Vec<f32>,
    flows: Vec<f32>,
    scratch: Vec<f32>,
}

impl Fused {
    /// A step has a quiz from each of `rngs`.
    pub fn new(network: &Network, rngs: &[Rng]) -> Self {
        let pupils = rngs.iter().map(|rng| Pupil { rng: rng.clone(), desk: Desk::default() }).collect();
        let (channels, table) = (network.table.val().dims()[1], numbers(network.table.val()));
        let zeros = vec![0.0; table.len()];
        let layers = [&network.hidden, &network.output, &network.direct].map(Parameter::of_layer);
        Self { pupils, channels, table: [table, zeros.clone(), zeros], layers }
    }

    pub fn network(&self, device: &Device) -> Network {
        let [hidden, output, direct] = self.layers.each_ref().map(|layer| layer.to_layer(device));
        Network { table: weights(self.table[0].clone(), self.channels, device), hidden, output, direct }
    }

    pub fn step(&mut self, course: &Course, update: Update) {
        let (quizzes, mut pupils) = (self.pupils.len(), std::mem::take(&mut self.pupils));
        awake::for_each(&mut pupils, &|Pupil { rng, desk }| {
            let quiz = course.quiz(std::slice::from_mut(rng));
            let circuits: Vec<_> = quiz.parts.iter().map(|&part| &course.circuits[part]).collect();
            self.forward(course, &circuits, desk);
            desk.slopes[1].reset(circuits.len(), self.channels);
            desk.by_table.clear();
            desk.by_table.resize(self.table[0].len(), 0.0);
            let share = ((quizzes * quiz.costs.len()) as f32).recip();
            vectorised(
                #[inline(always)]
                || {
                    let gradients = (&mut desk.slopes[1], &mut desk.by_table[..]);
                    quiz.add_gradients((&desk.vectors, &self.table[0]), gradients, share, &mut desk.scratch)
                },
            );
            self.backward(course, &circuits, desk);
        });
        self.pupils = pupils;
        let (desks, [values, means, squares]) = (self.pupils.iter().map(|pupil| &pupil.desk), &mut self.table);
        let factors: [Vec<_>; 3] =
            std::array::from_fn(|at| desks.clone().map(|desk| (&desk.inputs[at], &desk.slopes[at.min(1)])).collect());
        let blocks = self.layers.iter_mut().zip(&factors).flat_map(|(layer, factors)| layer.blocks(factors));
        descend(blocks, rayon::current_num_threads(), update);
        let mut gradient = vec![0.0; values.len()];
        desks.for_each(|desk| lanes::add(&mut gradient, &desk.by_table));
        update.apply(values, means, squares, &gradient);
    }

    fn forward(&self, course: &Course, circuits: &[&Circuit], desk: &mut Desk) {
        let (channels, [seen, hidden, roots]) = (self.channels, &mut desk.inputs);
        seen.reshape(circuits.len(), 2 * channels);
        roots.reshape(circuits.len(), channels);
        let size = circuits.iter().map(|circuit| (circuit.root + 2) * channels).sum();
        desk.states.resize(desk.states.len().max(size), 0.0);
        let mut states = &mut desk.states[..];
        for ((circuit, seen), root) in circuits.iter().zip(seen.rows_mut()).zip(roots.rows_mut()) {
            let state = states.split_off_mut(..(circuit.root + 2) * channels).expect("they were counted");
            vectorised(
                #[inline(always)]
                || {
                    for (own, &(row, coefficient)) in state.chunks_exact_mut(channels).zip(&circuit.inputs) {
                        let row = &self.table[0][row * channels..][..channels];
                        own.iter_mut().zip(row).for_each(|(own, number)| *own = coefficient * number);
                    }
                },
            );
            self.gates(course, circuit).forward(state, &mut desk.scratch);
            seen[..2 * channels].copy_from_slice(&state[circuit.root * channels..]);
            centre(&mut seen[..channels]);
            root[..channels].copy_from_slice(&seen[..channels]);
            (seen[2 * channels], root[channels]) = (1.0, 1.0);
        }
        let units = self.layers[0].value.columns;
        hidden.reshape(circuits.len(), units);
        hidden.product(seen.as_left(), &self.layers[0].value, false);
        for row in hidden.rows_mut() {
            activate(&mut row[..units], true, None);
            row[units] = 1.0;
        }
        desk.vectors.reshape(circuits.len(), channels);
        desk.vectors.product(hidden.as_left(), &self.layers[1].value, false);
        desk.vectors.product(roots.as_left(), &self.layers[2].value, true);
    }

    /// A quiz has few parts, so transposing their gradients is cheaper than transposing the weights.
    fn backward(&self, course: &Course, circuits: &[&Circuit], desk: &mut Desk) {
        let (channels, [by_seen, by_hidden, by_roots, by_vectors]) = (self.channels, &mut desk.transposed);
        let pass = |by_inputs: &mut Matrix, layer: &Parameter, by_outputs: &Matrix| {
            by_inputs.reshape(layer.value.rows - 1, circuits.len());
            by_inputs.product(layer.value.as_left(), by_outputs, false);
        };
        by_vectors.transpose(&desk.slopes[1], circuits.len());
        pass(by_roots, &self.layers[2], by_vectors);
        pass(by_hidden, &self.layers[1], by_vectors);
        let slopes = &mut desk.slopes[0];
        slopes.transpose(by_hidden, by_hidden.rows);
        mask_idle(slopes, &desk.inputs[1], 1.0);
        by_hidden.transpose(slopes, circuits.len());
        pass(by_seen, &self.layers[0], by_hidden);
        lanes::add(by_seen.all_mut(), by_roots.all());
        desk.vectors.transpose(by_seen, by_seen.rows);

        let mut states = &desk.states[..];
        for (part, circuit) in circuits.iter().enumerate() {
            let state = states.split_off(..(circuit.root + 2) * channels).expect("they were counted");
            desk.flows.clear();
            desk.flows.resize(circuit.root * channels, 0.0);
            desk.flows.extend_from_slice(desk.vectors.row(part));
            centre(&mut desk.flows[circuit.root * channels..][..channels]);
            self.gates(course, circuit).backward(state, &mut desk.flows, &mut desk.scratch);
            vectorised(
                #[inline(always)]
                || {
                    for (flows, &(row, coefficient)) in desk.flows.chunks_exact(channels).zip(&circuit.inputs) {
                        let sums = &mut desk.by_table[row * channels..][..channels];
                        sums.iter_mut().zip(flows).for_each(|(sum, flow)| *sum += coefficient * flow);
                    }
                },
            );
        }
    }

    fn gates<'a>(&self, course: &'a Course, circuit: &Circuit) -> Gates<'a> {
        Gates { program: &course.programs[circuit.program..], channels: self.channels }
    }
}

/// Subtracts the mean, which is also what that does to a gradient.
fn centre(numbers: &mut [f32]) {
    let mean = lanes::sum(numbers) / numbers.len() as f32;
    numbers.iter_mut().for_each(|number| *number -= mean);
}
