//! A matrix of weights, whose gradient is computed and applied a few rows at a time, while in the cache.

use burn::tensor::Device;
use rayon::prelude::*;

use super::matrix::{Matrix, TILE_ROWS};
use crate::neural::layers::{Dense, Weights, numbers, weights};
use crate::neural::optimiser::Update;

const BLOCK_ROWS: usize = 8 * TILE_ROWS;

pub struct Parameter {
    pub value: Matrix,
    /// Adam's running means of the gradient and of its square.
    moments: [Matrix; 2],
}

impl Parameter {
    pub fn new(numbers: &[f32], columns: usize) -> Self {
        let value = Matrix::from_rows(numbers, columns);
        Self { moments: [0, 1].map(|_| Matrix::zeros(value.rows, columns)), value }
    }

    /// The last row is the bias, which meets a column of ones.
    pub fn of_layer(Dense { weight, bias }: &Dense) -> Self {
        Self::new(&[numbers(weight.val()), numbers(bias.val())].concat(), bias.val().dims()[1])
    }

    pub fn to_layer(&self, device: &Device) -> Dense {
        let last = self.value.rows - 1;
        let [weight, bias] =
            [0..last, last..last + 1].map(|it| weights(self.value.numbers(it), self.value.columns, device));
        Dense { weight, bias }
    }

    pub fn to_weights(&self, device: &Device) -> Weights {
        weights(self.value.numbers(0..self.value.rows), self.value.columns, device)
    }

    pub fn matrices(&mut self) -> impl Iterator<Item = &mut Matrix> {
        std::iter::once(&mut self.value).chain(&mut self.moments)
    }

    /// The gradient is the sum, over `factors`, of the inputs transposed times the outputs' gradient.
    pub fn descend(&mut self, factors: &[(&Matrix, &Matrix)], update: Update) {
        let (columns, stride, [means, squares]) = (self.value.columns, self.value.stride, &mut self.moments);
        let [values, means, squares] =
            [&mut self.value, means, squares].map(|it| it.all_mut().par_chunks_mut(BLOCK_ROWS * stride));
        (values, means, squares).into_par_iter().enumerate().for_each(|(block, (values, means, squares))| {
            GRADIENT.with_borrow_mut(|gradient| {
                gradient.reshape(values.len() / stride, columns);
                for (at, (inputs, slopes)) in factors.iter().enumerate() {
                    gradient.product(inputs.as_transposed(block * BLOCK_ROWS), slopes, at > 0);
                }
                // The buffer last served a matrix of another width, so its padding is stale.
                gradient.rows_mut().for_each(|row| row[columns..].fill(0.0));
                update.apply(values, means, squares, gradient.all());
            });
        });
    }

    pub fn descend_along(&mut self, gradient: &Matrix, update: Update) {
        let [means, squares] = &mut self.moments;
        update.apply(self.value.all_mut(), means.all_mut(), squares.all_mut(), gradient.all());
    }
}

thread_local! {
    static GRADIENT: std::cell::RefCell<Matrix> = Default::default();
}
