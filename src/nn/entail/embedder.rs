//! Trains one of the paper's embedders on plain formulas.

use burn::module::Module;
use burn::tensor::Tensor;
use rand::seq::IndexedRandom;

use crate::base::progress::Progress;
use crate::base::random::{Rng, Stream};
use crate::entail::Problem;
use crate::lang::settings::PaperSettings;
use crate::nn::Device;
use crate::nn::embedder::{Encoder, Graph, Triplets};
use crate::nn::layers::{matrix, numbers, uniform};
use crate::nn::optimiser::Optimiser;

const FORMULAS_A_STEP: usize = 16;
const WORD_DIMENSION: usize = 50;
const PEAK_RATE: f64 = 0.005;

pub struct FormulaEmbedder {
    encoder: Encoder,
    /// A fixed random vector for each variable's name.
    words: Tensor<2>,
    settings: PaperSettings,
    rng: Rng,
}

impl FormulaEmbedder {
    pub fn new(settings: PaperSettings, names: usize, channels: usize, seed: u64, device: &Device) -> Self {
        let mut rng = Stream::Embedder.rng(seed);
        let device = &device.recording();
        let words = matrix(uniform(names * WORD_DIMENSION, 1.0, &mut rng), WORD_DIMENSION, device);
        Self { encoder: Encoder::new(&settings, WORD_DIMENSION, channels, &mut rng, device), words, settings, rng }
    }

    /// Returns the frozen embedder, and the loss at each step. Every problem must have a pair.
    pub fn train(
        mut self,
        problems: &[Problem],
        steps: usize,
        device: &Device,
        progress: &dyn Progress,
    ) -> (Self, Vec<f32>) {
        let mut optimiser = Optimiser::new(PEAK_RATE, 0.0, steps, device);
        let mut losses = Vec::new();
        progress.begin("training the embedder", steps);
        for step in 0..steps {
            let mut triplets = Triplets::default();
            for problem in problems.sample(&mut self.rng, FORMULAS_A_STEP) {
                let [satisfying, violating] = problem.pairs.choose(&mut self.rng).expect("each problem has a pair");
                add_formula(&mut triplets.formulas, problem);
                add_assignment(&mut triplets.satisfying, problem, satisfying);
                add_assignment(&mut triplets.violating, problem, violating);
            }
            let (_, loss) = self.encoder.compare(&triplets, &self.words, self.settings.regulariser);
            self.encoder = optimiser.descend(step, self.encoder, &loss);
            losses.push(loss.inner().reshape([1, 1]));
            progress.advance(1);
        }
        // Read only now, so that no step waits for the device.
        let losses = losses.into_iter().flat_map(numbers).collect();
        (Self { encoder: self.encoder.valid(), words: self.words.inner(), ..self }, losses)
    }

    /// q(formula), then q of each assignment.
    pub fn embed(&self, problem: &Problem, assignments: &[&[bool]]) -> Vec<Vec<f32>> {
        let mut graph = Graph::default();
        add_formula(&mut graph, problem);
        assignments.iter().for_each(|values| add_assignment(&mut graph, problem, values));
        let all = numbers(self.encoder.embed(&graph, &self.words));
        all.chunks(all.len() / (1 + assignments.len())).map(<[_]>::to_vec).collect()
    }
}

/// A negative literal is its variable's vector, negated.
fn literal(problem: &Problem, variable: usize, is_true: bool) -> [(usize, f32); 1] {
    [(problem.formula.variables[variable], if is_true { 1.0 } else { -1.0 })]
}

fn add_formula(graph: &mut Graph, problem: &Problem) {
    graph.circuit(&problem.graph, |graph, input| graph.leaf(literal(problem, input / 2, input % 2 == 1)));
    graph.close();
}

fn add_assignment(graph: &mut Graph, problem: &Problem, values: &[bool]) {
    let leaves =
        values.iter().enumerate().map(|(variable, &value)| graph.leaf(literal(problem, variable, value))).collect();
    graph.close_assignment(leaves);
}
