//! The MLP's training step, written out for the CPU. It answers to the same step in burn.
//!
//! Each thread takes some examples through the forward pass, the loss and the backward pass, and
//! then some rows of the weights through their gradient and update. No sum depends on that sharing.
//! The same rows go to the same thread at each step, since moving them between caches costs more than updating them.

mod categories;
mod classes;

use std::ops::Range;
use std::sync::Arc;

use classes::{Classes, End};

use super::dropout::{Dropout, Masks};
use super::{CATEGORY_WIDTH, Mlp};
use crate::base::lanes::{self, vectorised};
use crate::engine::Beliefs;
use crate::engine::losses::ExampleLoss;
use crate::nn::batch::{Batch, end_to_end};
use crate::nn::fused::{Matrix, Parameter, activate, descend, mask_idle};
use crate::nn::host_loss::BatchLoss;
use crate::nn::layers::numbers;
use crate::nn::learner::{Learner, Step};
use crate::nn::{TargetModel, spinning};

/// Fewer rows than this are not worth a thread.
const FEWEST_ROWS: usize = 12;

pub struct Fused {
    /// The network as it started, for its shape.
    template: Mlp,
    dropout: Arc<Dropout>,
    layers: Vec<Parameter>,
    transposes: Vec<Matrix>,
    classes: Option<Classes>,
    categories: Option<Parameter>,
    prior: Option<Vec<f32>>,
    shards: Vec<Shard>,
    total_loss: f64,
}

/// Some examples of a batch, with each layer's inputs and the gradient by its outputs.
/// Aligned so that no two threads write to one cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard {
    examples: Range<usize>,
    first_row: usize,
    inputs: Vec<Matrix>,
    slopes: Vec<Matrix>,
    losses: Vec<f64>,
    beliefs: Vec<Beliefs>,
}

impl Fused {
    pub fn new(mlp: Mlp, dropout: Dropout) -> Self {
        Self {
            layers: mlp.network.layers.iter().map(Parameter::of_layer).collect(),
            transposes: vec![Matrix::default(); mlp.network.layers.len()],
            classes: mlp.network.classes.as_ref().map(Classes::new),
            categories: mlp.network.categories.as_ref().map(|it| Parameter::new(&numbers(it.val()), CATEGORY_WIDTH)),
            prior: mlp.network.prior.clone().map(numbers),
            template: mlp,
            dropout: dropout.into(),
            shards: Vec::new(),
            total_loss: 0.0,
        }
    }

    fn matrices(&mut self) -> impl Iterator<Item = &mut Matrix> {
        let classes = self.classes.iter_mut().flat_map(Classes::parameters);
        self.layers.iter_mut().chain(classes).chain(&mut self.categories).flat_map(Parameter::matrices)
    }

    /// Gives each shard about as many rows.
    fn share_out(&mut self, batch: &Batch) {
        let rows = batch.rows();
        let mut next = 0;
        let mut row = 0;
        let count = rayon::current_num_threads().min(rows.div_ceil(FEWEST_ROWS));
        self.shards.resize_with(count, Shard::default);
        for (index, shard) in (1..).zip(&mut self.shards) {
            let first = next;
            let end = rows * index / count;
            shard.first_row = row;
            while let Some(sample) =
                batch.samples.get(next).filter(|it| index == count || row + it.inputs.rows / 2 < end)
            {
                next += 1;
                row += sample.inputs.rows;
            }
            shard.examples = first..next;
        }
    }

    /// Returns the logits.
    fn forward(&self, shard: &mut Shard, batch: &Batch, masks: &Masks) -> Matrix {
        let samples = &batch.samples[shard.examples.clone()];
        let width = self.template.architecture.features;
        shard.inputs.resize_with(self.layers.len(), Matrix::default);
        let mut units = std::mem::take(&mut shard.inputs[0]);
        units.reshape(samples.iter().map(|sample| sample.inputs.rows).sum(), self.layers[0].value.rows - 1);
        let features = samples.iter().flat_map(|sample| sample.inputs.features.chunks(width));
        units.rows_mut().zip(features).for_each(|(row, features)| row[..width].copy_from_slice(features));
        if let Some(vectors) = &self.categories {
            for (row, sample) in samples.iter().enumerate() {
                categories::look_up(vectors, sample, &mut units.row_mut(row)[width..]);
            }
        }
        for (index, layer) in self.layers.iter().enumerate() {
            let width = units.columns;
            for (row, units) in (shard.first_row..).zip(units.rows_mut()) {
                if let (1, Some(classes)) = (index, &self.classes) {
                    classes.add_to(units, row);
                }
                activate(&mut units[..width], index > 0, masks.layers[index].as_ref().map(|mask| mask.row(row)));
                units[width] = 1.0;
            }
            let mut outputs = shard.inputs.get_mut(index + 1).map(std::mem::take).unwrap_or_default();
            outputs.reshape(units.rows, layer.value.columns);
            outputs.product(units.as_left(), &layer.value, false);
            shard.inputs[index] = std::mem::replace(&mut units, outputs);
        }
        for (row, logits) in (shard.first_row..).zip(units.rows_mut()) {
            self.classes.iter().filter(|_| self.layers.len() == 1).for_each(|classes| classes.add_to(logits, row));
            self.prior.iter().for_each(|prior| add(logits, prior));
        }
        units
    }

    /// Replaces the logits by the loss's gradient by them.
    fn assess(&self, shard: &mut Shard, logits: &mut Matrix, batch: &Batch, loss: &BatchLoss) {
        let samples = &batch.samples[shard.examples.clone()];
        let rows = end_to_end(0, samples.iter().map(|sample| sample.inputs.rows));
        let heads = end_to_end(0, self.template.architecture.heads.iter().copied());
        let rows_of = |at: usize, head: usize| {
            let own = samples[at].inputs.rows_of(head);
            rows[at].start + own.start..rows[at].start + own.end
        };
        let believe = |at: usize| {
            let head = |(head, columns): (usize, &Range<usize>)| {
                rows_of(at, head).map(|row| &logits.row(row)[columns.clone()]).collect::<Vec<_>>().concat()
            };
            let by_head: Vec<_> = heads.iter().enumerate().map(head).collect();
            Beliefs::new(&samples[at].entry.layout, by_head.iter().map(Vec::as_slice))
        };
        shard.beliefs = (0..samples.len()).map(believe).collect();
        // A row has no gradient by the heads that do not read it.
        logits.all_mut().fill(0.0);
        shard.losses.clear();
        let mut gradient = Vec::new();
        for (at, ExampleLoss { value, slopes, .. }) in
            loss.example_losses(samples, &shard.beliefs).into_iter().enumerate()
        {
            shard.losses.push(value);
            for (head, (block, columns)) in samples[at].entry.layout.blocks().iter().zip(&heads).enumerate() {
                gradient.clear();
                shard.beliefs[at].by_logits(block, &slopes, &mut gradient, |slope| slope as f32);
                for (row, own) in rows_of(at, head).zip(gradient.chunks(columns.len())) {
                    logits.row_mut(row)[columns.clone()].copy_from_slice(own);
                }
            }
        }
    }

    fn backward(&self, shard: &mut Shard, by_logits: Matrix, masks: &Masks) {
        shard.slopes.resize_with(self.layers.len(), Matrix::default);
        shard.slopes[self.layers.len() - 1] = by_logits;
        for index in (1..self.layers.len()).rev() {
            let [earlier, later] = shard.slopes.get_disjoint_mut([index - 1, index]).expect("both exist");
            let inputs = &shard.inputs[index];
            earlier.reshape(inputs.rows, inputs.columns);
            earlier.product(later.as_left(), &self.transposes[index], false);
            mask_idle(earlier, inputs, masks.layers[index].as_ref().map_or(1.0, |mask| mask.gain()));
        }
    }
}

impl Learner for Fused {
    fn step(&mut self, Step { number, batch, loss, update, wants_beliefs }: Step) -> Vec<Beliefs> {
        let dropout = self.dropout.clone();
        let masks = &dropout.masks(number, batch);
        self.classes.iter_mut().for_each(|classes| classes.project(batch, &masks.classes));

        for (own, layer) in self.transposes.iter_mut().zip(&self.layers).skip(1) {
            own.transpose_on_threads(&layer.value, layer.value.rows - 1);
        }
        self.share_out(batch);
        let mut shards = std::mem::take(&mut self.shards);
        spinning::for_each(&mut shards, &|shard| {
            let mut logits = self.forward(shard, batch, masks);
            self.assess(shard, &mut logits, batch, loss);
            self.backward(shard, logits, masks);
            shard.beliefs.retain(|_| wants_beliefs);
        });
        self.classes.iter_mut().for_each(|classes| classes.backward(&masks.classes, &shards, update));
        if let Some(vectors) = &mut self.categories {
            categories::descend(vectors, &self.layers[0], (batch, &shards), masks.layers[0].as_ref(), update);
        }

        let factors = |index: usize| shards.iter().map(|shard| (&shard.inputs[index], &shard.slopes[index])).collect();
        let layers = self.layers.iter_mut().enumerate().map(|(index, layer)| (layer, factors(index)));
        // The layers lie between the ends, so that it is their rows that change hands as the work shifts.
        let mut ends = self.classes.iter_mut().flat_map(|classes| &mut classes.ends).map(End::lesson);
        let mut lessons: Vec<_> = ends.next().into_iter().chain(layers).chain(ends).collect();
        let blocks = lessons.iter_mut().flat_map(|(parameter, factors)| parameter.blocks(factors));
        descend(blocks, rayon::current_num_threads(), update);
        self.total_loss += shards.iter().flat_map(|shard| &shard.losses).sum::<f64>();
        self.shards = shards;
        self.shards.iter_mut().flat_map(|shard| shard.beliefs.drain(..)).collect()
    }

    fn take_loss(&mut self) -> f64 {
        std::mem::take(&mut self.total_loss)
    }

    fn model(&self) -> Box<dyn TargetModel> {
        let mut network = self.template.network.clone();
        let device = &self.template.device.recording();
        network.layers = self.layers.iter().map(|layer| layer.to_layer(device)).collect();
        network.categories = self.categories.as_ref().map(|vectors| vectors.to_weights(device));
        self.classes.iter().zip(&mut network.classes).for_each(|(classes, input)| classes.copy_to(input, device));
        self.template.with_network(network)
    }

    fn save(&mut self) -> Vec<f32> {
        self.matrices().map(|matrix| matrix.all()).collect::<Vec<_>>().concat()
    }

    fn restore(&mut self, mut numbers: &[f32]) -> Option<()> {
        for matrix in self.matrices() {
            let own = numbers.split_off(..matrix.all().len())?;
            matrix.all_mut().copy_from_slice(own);
        }
        numbers.is_empty().then_some(())
    }
}

fn add(sums: &mut [f32], terms: &[f32]) {
    vectorised(
        #[inline(always)]
        || lanes::add(sums, terms),
    );
}

fn multiply(units: &mut [f32], factors: &[f32]) {
    activate(units, false, Some(factors));
}
