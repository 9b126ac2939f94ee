//! The classifier that says whether an assignment satisfies a formula.

use burn::module::Module;
use burn::tensor::Tensor;
use burn::tensor::activation::{log_sigmoid, relu};
use rand::seq::IndexedRandom;

use crate::base::progress::Progress;
use crate::base::random::Stream;
use crate::nn::Device;
use crate::nn::layers::{Dense, matrix, numbers};
use crate::nn::optimiser::Optimiser;
use crate::nn::sparse::Rows;

const CASES_A_STEP: usize = 64;
const PEAK_RATE: f64 = 0.005;

/// What the classifier reads: one row of numbers, or a row for each variable in any order.
pub struct Case {
    pub rows: Vec<f32>,
    pub is_satisfied: bool,
}

#[derive(Module, Debug)]
pub struct Verdicts {
    /// Applied to each row. The results are summed over a case's rows.
    by_row: Vec<Dense>,
    hidden: Dense,
    output: Dense,
    width: usize,
}

impl Verdicts {
    /// `widths` are those of a row, of any layers applied to each row, and last of the hidden layer.
    pub fn new(widths: &[usize], seed: u64, device: &Device) -> Self {
        let rng = &mut Stream::Weights.rng(seed);
        let device = &device.recording();
        let mut by_row: Vec<_> = widths.windows(2).map(|pair| Dense::new(pair[0], pair[1], rng, device)).collect();
        let hidden = by_row.pop().expect("there is a hidden layer");
        Self { by_row, hidden, output: Dense::new(widths[widths.len() - 1], 1, rng, device), width: widths[0] }
    }

    /// Also returns the loss at each step.
    pub fn train(
        mut self,
        cases: &[Case],
        steps: usize,
        seed: u64,
        device: &Device,
        progress: &dyn Progress,
    ) -> (Self, Vec<f32>) {
        let mut optimiser = Optimiser::new(PEAK_RATE, 0.01, steps, device);
        let mut losses = Vec::new();
        let rng = &mut Stream::Labelled.rng(seed);
        progress.begin("training the classifier", steps);
        for step in 0..steps {
            let batch: Vec<_> = cases.sample(rng, CASES_A_STEP).collect();
            let logits = self.logits(&batch);
            let signs = batch.iter().map(|case| if case.is_satisfied { 1.0 } else { -1.0 }).collect();
            let loss = -log_sigmoid(matrix(signs, 1, &logits.device()) * logits).mean();
            self = optimiser.descend(step, self, &loss);
            losses.push(loss.into_scalar());
            progress.advance(1);
        }
        (self.valid(), losses)
    }

    pub fn accuracy(&self, cases: &[Case]) -> f64 {
        let logits = cases.chunks(1024).flat_map(|cases| numbers(self.logits(&cases.iter().collect::<Vec<_>>())));
        logits.zip(cases).filter(|(logit, case)| (*logit > 0.0) == case.is_satisfied).count() as f64
            / cases.len() as f64
    }

    fn logits(&self, cases: &[&Case]) -> Tensor<2> {
        let mut rows = Vec::new();
        let mut sums = Rows::default();
        for case in cases {
            let first = rows.len() / self.width;
            let count = case.rows.len() / self.width;
            sums.push((first..first + count).map(|row| (row, (count as f32).sqrt().recip())));
            rows.extend(&case.rows);
        }
        let rows = matrix(rows, self.width, &self.hidden.bias.val().device());
        let rows = self.by_row.iter().fold(rows, |rows, layer| relu(layer.forward(rows)));
        self.output.forward(relu(self.hidden.forward(sums.times(rows))))
    }
}
