//! The global node's layers on the CPU, cut in two by hidden units.
//!
//! Each half stays with one thread. Passing a step's few rows between the threads is far cheaper than passing the weights.

use burn::tensor::Device;

use super::network::{GLOBAL_UNITS, Network};
use crate::base::lanes;
use crate::nn::fused::{Matrix, Parameter, activate, descend, mask_idle};
use crate::nn::layers::Dense;
use crate::nn::optimiser::Update;

/// The second half has the fewer, since it also has the direct layer.
const FIRST_UNITS: usize = 144;

#[repr(align(128))]
pub struct Half {
    hidden: Parameter,
    /// Its bias counts only beside the direct layer.
    output: Parameter,
    direct: Option<Parameter>,
    /// A row for each part: its share of q(part), and later of the gradient by the root and the mean.
    pub results: Matrix,
    /// The input of each layer.
    inputs: [Matrix; 3],
    /// The gradients by the hidden units and by q(part).
    slopes: [Matrix; 2],
    /// Those two, and the gradient by the inputs, with a column for each part.
    transposed: [Matrix; 3],
}

pub fn halves(network: &Network) -> [Half; 2] {
    let hidden = Parameter::of_layer(&network.hidden).value;
    let output = Parameter::of_layer(&network.output).value;
    [(0..FIRST_UNITS, None), (FIRST_UNITS..GLOBAL_UNITS, Some(&network.direct))].map(|(units, direct)| {
        let columns: Vec<_> = (0..hidden.rows).map(|row| &hidden.row(row)[units.clone()]).collect();
        Half {
            hidden: Parameter::new(&columns.concat(), units.len()),
            output: Parameter::new(&output.numbers(units.start..units.end + 1), output.columns),
            direct: direct.map(Parameter::of_layer),
            results: Matrix::default(),
            inputs: Default::default(),
            slopes: Default::default(),
            transposed: Default::default(),
        }
    })
}

/// The hidden, output and direct layers.
pub fn joined([first, second]: &[Half; 2], device: &Device) -> [Dense; 3] {
    let rows = (0..first.hidden.value.rows).flat_map(|row| [first, second].map(|half| half.hidden.value.row(row)));
    let hidden = Parameter::new(&rows.collect::<Vec<_>>().concat(), GLOBAL_UNITS);
    let output = [first.output.value.numbers(0..FIRST_UNITS), second.output.value.numbers(0..second.output.value.rows)];
    let output = Parameter::new(&output.concat(), first.output.value.columns);
    [&hidden, &output, second.direct.as_ref().expect("the second half has it")].map(|layer| layer.to_layer(device))
}

impl Half {
    /// `seen` holds the root and the mean of each part.
    pub fn forward(&mut self, seen: &[&Matrix]) {
        let [inputs, hidden, roots] = &mut self.inputs;
        let channels = self.output.value.columns;
        inputs.stack(seen, 2 * channels);
        inputs.rows_mut().for_each(|row| row[2 * channels] = 1.0);
        let units = self.hidden.value.columns;
        hidden.reshape(inputs.rows, units);
        hidden.product(inputs.as_left(), &self.hidden.value, false);
        for row in hidden.rows_mut() {
            activate(&mut row[..units], true, None);
            row[units] = f32::from(self.direct.is_some());
        }
        self.results.reshape(inputs.rows, channels);
        self.results.product(hidden.as_left(), &self.output.value, false);
        if let Some(direct) = &self.direct {
            roots.stack(&[inputs], channels);
            roots.rows_mut().for_each(|row| row[channels] = 1.0);
            self.results.product(roots.as_left(), &direct.value, true);
        }
    }

    /// A step has few parts, so transposing their gradients is cheaper than transposing the weights.
    pub fn backward(&mut self, by_vectors: &[&Matrix], update: Update) {
        let parts = self.inputs[0].rows;
        let channels = self.output.value.columns;
        let [by_hidden, by_outputs] = &mut self.slopes;
        let [hidden, outputs, inputs] = &mut self.transposed;
        by_outputs.stack(by_vectors, channels);
        outputs.transpose(by_outputs, parts);
        hidden.reshape(self.hidden.value.columns, parts);
        hidden.product(self.output.value.as_left(), outputs, false);
        by_hidden.transpose(hidden, hidden.rows);
        mask_idle(by_hidden, &self.inputs[1], 1.0);
        hidden.transpose(by_hidden, parts);
        inputs.reshape(2 * channels, parts);
        inputs.product(self.hidden.value.as_left(), hidden, false);
        if let Some(direct) = &self.direct {
            hidden.reshape(channels, parts);
            hidden.product(direct.value.as_left(), outputs, false);
            lanes::add(inputs.all_mut(), hidden.all());
        }
        self.results.transpose(inputs, inputs.rows);

        let factors: [_; 3] = std::array::from_fn(|layer| [(&self.inputs[layer], &self.slopes[layer.min(1)])]);
        let layers = [&mut self.hidden, &mut self.output].into_iter().chain(&mut self.direct);
        descend(layers.zip(&factors).flat_map(|(layer, factors)| layer.blocks(factors)), 1, update);
    }
}
