//! The share of the first layer that reads class vectors. Each class in a batch is projected once.

use super::matrix::Matrix;
use super::parameter::Parameter;
use super::{Shard, add, multiply};
use crate::nn::batch::PresentClasses;
use crate::nn::dropout::Masking;
use crate::nn::layers::numbers;
use crate::nn::mlp::ClassInput;
use crate::nn::optimiser::Update;
use crate::nn::spinning;

pub struct Classes {
    known: Matrix,
    /// The vectors that are learned, and the row of each class that has one.
    pub learned: Option<Parameter>,
    rows: Vec<Option<usize>>,
    pub ends: [End; 2],
}

/// The subject or the object.
#[repr(align(128))]
pub struct End {
    pub weights: Parameter,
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
            End { weights: Parameter::new(&weights, width), vectors, projected, slopes, by_vectors }
        };
        Self {
            known: Matrix::from_rows(&numbers(vectors.known.clone()), dimension),
            learned: vectors.learned.as_ref().map(|learned| Parameter::new(&numbers(learned.val()), dimension)),
            rows: vectors.rows.clone(),
            ends: [subject, object].map(|weights| end(numbers(weights.val()))),
        }
    }

    pub fn project(&mut self, present: &[PresentClasses; 2], masks: &[Option<Masking>; 2]) {
        let Self { known, learned, rows, ends } = self;
        let mut jobs: Vec<_> = ends.iter_mut().zip(present).zip(masks).collect();
        spinning::for_each(&mut jobs, &|((end, present), mask)| {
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
    pub fn add_to(&self, units: &mut [f32], present: &[PresentClasses; 2], row: usize) {
        self.ends.iter().zip(present).for_each(|(end, present)| add(units, end.projected.row(present.places[row])));
    }

    /// Gathers each class's gradient, and updates the learned vectors. The ends' weights are left to the caller.
    pub fn backward(
        &mut self,
        present: &[PresentClasses; 2],
        masks: &[Option<Masking>; 2],
        shards: &[Shard],
        update: Update,
    ) {
        let is_learned = self.learned.is_some();
        spinning::for_each(&mut self.ends.iter_mut().zip(present).collect::<Vec<_>>(), &|(end, present)| {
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
        for ((end, present), mask) in self.ends.iter().zip(present).zip(masks) {
            for (place, row) in
                present.classes.iter().enumerate().filter_map(|(place, &class)| Some((place, self.rows[class]?)))
            {
                for (at, slope) in gradient.row_mut(row).iter_mut().enumerate() {
                    *slope += end.by_vectors.row(at)[place] * mask.as_ref().map_or(1.0, |mask| mask.row(place)[at]);
                }
            }
        }
        learned.descend_along(&gradient, update);
    }
}
