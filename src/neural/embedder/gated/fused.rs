//! The gated embedder's training step, written out for the CPU. It answers to the same step in burn.
//!
//! A thread takes one quiz through the gates and the loss, and between those one half of the readout through all quizzes.

use burn::tensor::Device;

use super::course::{Circuit, Course};
use super::gates::host::Gates;
use super::network::Network;
use super::quiz::Quiz;
use super::readout::{self, Half};
use crate::lanes::{self, vectorised};
use crate::neural::awake;
use crate::neural::fused::Matrix;
use crate::neural::layers::{numbers, weights};
use crate::neural::optimiser::Update;
use crate::random::Rng;

pub struct Fused {
    channels: usize,
    /// With Adam's two running means.
    table: [Vec<f32>; 3],
    halves: [Half; 2],
    pupils: Vec<Pupil>,
}

/// What one quiz works with. It is aligned so that no two threads write to one cache line.
#[repr(align(128))]
struct Pupil {
    rng: Rng,
    quiz: Quiz,
    /// The place of its first part among those of all quizzes.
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
    /// A step has a quiz from each of `rngs`.
    pub fn new(network: &Network, rngs: &[Rng]) -> Self {
        let pupil = |rng: &Rng| {
            let ([seen, vectors, by_vectors], [by_table, states, flows, scratch], quiz) = Default::default();
            Pupil { rng: rng.clone(), quiz, first: 0, seen, vectors, by_vectors, by_table, states, flows, scratch }
        };
        let (channels, table) = (network.table.val().dims()[1], numbers(network.table.val()));
        let (zeros, pupils) = (vec![0.0; table.len()], rngs.iter().map(pupil).collect());
        Self { channels, table: [table, zeros.clone(), zeros], halves: readout::halves(network), pupils }
    }

    pub fn network(&self, device: &Device) -> Network {
        let [hidden, output, direct] = readout::joined(&self.halves, device);
        Network { table: weights(self.table[0].clone(), self.channels, device), hidden, output, direct }
    }

    pub fn step(&mut self, course: &Course, update: Update) {
        let Self { channels, table: [table, means, squares], halves, pupils } = self;
        let (channels, quizzes, mut parts) = (*channels, pupils.len(), 0);
        awake::for_each(pupils, &|pupil| pupil.forward(course, table, channels));
        pupils.iter_mut().for_each(|pupil| (pupil.first, parts) = (parts, parts + pupil.quiz.parts.len()));
        let seen: Vec<_> = pupils.iter().map(|pupil| &pupil.seen).collect();
        awake::for_each(halves, &|half| half.forward(&seen));
        awake::for_each(pupils, &|pupil| pupil.assess(halves, table, quizzes));
        let by_vectors: Vec<_> = pupils.iter().map(|pupil| &pupil.by_vectors).collect();
        awake::for_each(halves, &|half| half.backward(&by_vectors, update));
        awake::for_each(pupils, &|pupil| pupil.backward(course, halves, channels));
        let (first, others) = pupils.split_first_mut().expect("a step has a quiz");
        others.iter().for_each(|other| lanes::add(&mut first.by_table, &other.by_table));
        update.apply(table, means, squares, &first.by_table);
    }
}

impl Pupil {
    fn forward(&mut self, course: &Course, table: &[f32], channels: usize) {
        self.quiz = course.quiz(std::slice::from_mut(&mut self.rng));
        let circuits = self.quiz.parts.iter().map(|&part| &course.circuits[part]);
        let size = circuits.clone().map(|circuit| (circuit.root + 2) * channels).sum();
        self.states.resize(self.states.len().max(size), 0.0);
        self.seen.reshape(self.quiz.parts.len(), 2 * channels);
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
            gates(course, circuit, channels).forward(state, &mut self.scratch);
            seen[..2 * channels].copy_from_slice(&state[circuit.root * channels..]);
            centre(&mut seen[..channels]);
        }
    }

    fn assess(&mut self, halves: &[Half; 2], table: &[f32], quizzes: usize) {
        self.collect(halves);
        self.by_vectors.reset(self.vectors.rows, self.vectors.columns);
        self.by_table.clear();
        self.by_table.resize(table.len(), 0.0);
        let (share, gradients) =
            (((quizzes * self.quiz.costs.len()) as f32).recip(), (&mut self.by_vectors, &mut self.by_table[..]));
        vectorised(
            #[inline(always)]
            || self.quiz.add_gradients((&self.vectors, table), gradients, share, &mut self.scratch),
        );
    }

    fn backward(&mut self, course: &Course, halves: &[Half; 2], channels: usize) {
        self.collect(halves);
        let mut states = &self.states[..];
        for (part, circuit) in self.quiz.parts.iter().map(|&part| &course.circuits[part]).enumerate() {
            let state = states.split_off(..(circuit.root + 2) * channels).expect("they were counted");
            self.flows.clear();
            self.flows.resize(circuit.root * channels, 0.0);
            self.flows.extend_from_slice(self.vectors.row(part));
            centre(&mut self.flows[circuit.root * channels..][..channels]);
            gates(course, circuit, channels).backward(state, &mut self.flows, &mut self.scratch);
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
        self.vectors.reset(self.quiz.parts.len(), halves[0].results.columns);
        let rows = halves.each_ref().map(|half| &half.results.all()[self.first * half.results.stride..]);
        vectorised(
            #[inline(always)]
            || rows.into_iter().for_each(|rows| lanes::add(self.vectors.all_mut(), rows)),
        );
    }
}

fn gates<'a>(course: &'a Course, circuit: &Circuit, channels: usize) -> Gates<'a> {
    Gates { program: &course.programs[circuit.program..], channels }
}

/// Subtracts the mean, which is also what that does to a gradient.
fn centre(numbers: &mut [f32]) {
    let mean = lanes::sum(numbers) / numbers.len() as f32;
    numbers.iter_mut().for_each(|number| *number -= mean);
}
