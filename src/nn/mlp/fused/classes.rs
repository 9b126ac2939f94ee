//! The share of the first layer that reads class vectors. Each class in a batch is projected once.

use burn::tensor::Device;

use super::{Shard, add, multiply};
use crate::nn::batch::Batch;
use crate::nn::fused::{Matrix, Parameter};
use crate::nn::layers::numbers;
use crate::nn::mlp::classes::{ClassInput, PresentClasses};
use crate::nn::mlp::dropout::Masking;
use crate::nn::optimiser::Update;
use crate::nn::spinning;

pub struct Classes {
    known: Matrix,
    /// The vectors that are learned, and the row of each class that has one.
    learned: Option<Parameter>,
    rows: Vec<Option<usize>>,
    pub ends: [End; 2],
}

/// The subject or the object.
#[repr(align(128))]
pub struct End {
    weights: Parameter,
    present: PresentClasses,
    vectors: Matrix,
    projected: Matrix,
    slopes: Matrix,
    /// The gradient by `vectors`, transposed.
    by_vectors: Matrix,
}

impl End {
    /// The weights, and the two factors of their gradient.
    pub fn lesson(&mut self) -> (&mut Parameter, Vec<(&Matrix, &Matrix)>) {
        (&mut self.weights, vec![(&self.vectors, &self.slopes)])
    }
}

impl Classes {
    pub fn new(ClassInput { vectors, subject, object }: &ClassInput) -> Self {
        let [dimension, width] = subject.val().dims();
        let end = |weights: Vec<f32>| {
            let [vectors, projected, slopes, by_vectors] = Default::default();
            End {
                weights: Parameter::new(&weights, width),
                present: PresentClasses::default(),
                vectors,
                projected,
                slopes,
                by_vectors,
            }
        };
        Self {
            known: Matrix::from_rows(&numbers(vectors.known.clone()), dimension),
            learned: vectors.learned.as_ref().map(|learned| Parameter::new(&numbers(learned.val()), dimension)),
            rows: vectors.rows.clone(),
            ends: [subject, object].map(|weights| end(numbers(weights.val()))),
        }
    }

    /// In the order of a checkpoint.
    pub fn parameters(&mut self) -> impl Iterator<Item = &mut Parameter> {
        self.ends.iter_mut().map(|end| &mut end.weights).chain(&mut self.learned)
    }

    pub fn copy_to(&self, input: &mut ClassInput, device: &Device) {
        [input.subject, input.object] = self.ends.each_ref().map(|end| end.weights.to_weights(device));
        input.vectors.learned = self.learned.as_ref().map(|learned| learned.to_weights(device));
    }

    pub fn project(&mut self, batch: &Batch, masks: &[Option<Masking>; 2]) {
        let Self { known, learned, rows, ends } = self;
        let mut jobs: Vec<_> = ends.iter_mut().zip(masks).enumerate().collect();
        spinning::for_each(&mut jobs, &|(index, (end, mask))| {
            end.present = PresentClasses::new(batch, *index);
            let present = &end.present;
            end.vectors.reshape(present.classes.len(), known.columns);
            for (place, &class) in present.classes.iter().enumerate() {
                let own = learned.as_ref().zip(rows[class]).map(|(learned, row)| learned.value.row(row));
                end.vectors.row_mut(place).copy_from_slice(own.unwrap_or(known.row(class)));
                mask.iter().for_each(|mask| multiply(end.vectors.row_mut(place), mask.row(place)));
            }
            end.projected.reshape(present.classes.len(), end.weights.value.columns);
            end.projected.product(end.vectors.as_left(), &end.weights.value, false);
        });
    }

    /// Adds the projections of the two classes of a row of the batch.
    pub fn add_to(&self, units: &mut [f32], row: usize) {
        self.ends.iter().for_each(|end| add(units, end.projected.row(end.present.places[row])));
    }

    /// Gathers each class's gradient, and updates the learned vectors. The ends' weights are left to the caller.
    pub fn backward(&mut self, masks: &[Option<Masking>; 2], shards: &[Shard], update: Update) {
        let is_learned = self.learned.is_some();
        spinning::for_each(&mut self.ends, &|end| {
            let present = &end.present;
            end.slopes.reset(present.classes.len(), end.projected.columns);
            let rows = shards.iter().flat_map(|shard| (0..shard.slopes[0].rows).map(|row| shard.slopes[0].row(row)));
            rows.zip(&present.places).for_each(|(row, &place)| add(end.slopes.row_mut(place), row));
            if is_learned {
                let mut transposed = Matrix::default();
                transposed.transpose(&end.slopes, end.slopes.rows);
                end.by_vectors.reshape(end.vectors.columns, end.vectors.rows);
                end.by_vectors.product(end.weights.value.as_left(), &transposed, false);
            }
        });
        let Some(learned) = &mut self.learned else { return };
        let mut gradient = Matrix::zeros(learned.value.rows, learned.value.columns);
        for (end, mask) in self.ends.iter().zip(masks) {
            for (place, row) in
                end.present.classes.iter().enumerate().filter_map(|(place, &class)| Some((place, self.rows[class]?)))
            {
                for (at, slope) in gradient.row_mut(row).iter_mut().enumerate() {
                    *slope += end.by_vectors.row(at)[place] * mask.as_ref().map_or(1.0, |mask| mask.row(place)[at]);
                }
            }
        }
        learned.descend_along(&gradient, update);
    }
}
