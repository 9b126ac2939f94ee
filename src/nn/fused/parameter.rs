//! A matrix of weights, whose gradient is computed and applied a few rows at a time, while in the cache.

use std::ops::Range;

use burn::tensor::Device;

use super::matrix::{Matrix, TILE_ROWS};
use crate::nn::layers::{Dense, Weights, numbers, weights};
use crate::nn::optimiser::Update;
use crate::nn::spinning;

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
    pub fn blocks<'a>(&'a mut self, factors: &'a [(&'a Matrix, &'a Matrix)]) -> impl Iterator<Item = Block<'a>> {
        let columns = self.value.columns;
        let stride = self.value.stride;
        let [means, squares] = &mut self.moments;
        let [values, means, squares] =
            [&mut self.value, means, squares].map(|it| it.all_mut().chunks_mut(BLOCK_ROWS * stride));
        (0..).step_by(BLOCK_ROWS).zip(values.zip(means).zip(squares)).map(move |(first, ((values, means), squares))| {
            Block { rows: first..first + values.len() / stride, columns, state: [values, means, squares], factors }
        })
    }

    pub fn descend_row(&mut self, row: usize, gradient: &[f32], update: Update) {
        let [means, squares] = &mut self.moments;
        update.apply(self.value.row_mut(row), means.row_mut(row), squares.row_mut(row), gradient);
    }

    pub fn descend_along(&mut self, gradient: &Matrix, update: Update) {
        let [means, squares] = &mut self.moments;
        update.apply(self.value.all_mut(), means.all_mut(), squares.all_mut(), gradient.all());
    }
}

/// Some rows of a parameter, with what their gradient is made of.
pub struct Block<'a> {
    rows: Range<usize>,
    columns: usize,
    state: [&'a mut [f32]; 3],
    factors: &'a [(&'a Matrix, &'a Matrix)],
}

impl Block<'_> {
    fn work(&self) -> usize {
        /// Adam costs a weight about as much as this many multiply-adds.
        const UPDATE_COST: usize = 40;
        self.state[0].len() * (UPDATE_COST + self.factors.iter().map(|(inputs, _)| inputs.rows).sum::<usize>())
    }

    fn descend(&mut self, update: Update) {
        GRADIENT.with_borrow_mut(|gradient| {
            gradient.reshape(self.rows.len(), self.columns);
            for (at, (inputs, slopes)) in self.factors.iter().enumerate() {
                gradient.product(inputs.as_transposed(self.rows.start), slopes, at > 0);
            }
            // The buffer last served a matrix of another width, so its padding is stale.
            gradient.rows_mut().for_each(|row| row[self.columns..].fill(0.0));
            let [values, means, squares] = &mut self.state;
            update.apply(values, means, squares, gradient.all());
        });
    }
}

/// Gives each of `threads` threads a run of blocks with about as much work.
pub fn descend<'a>(blocks: impl Iterator<Item = Block<'a>>, threads: usize, update: Update) {
    let blocks: Vec<_> = blocks.collect();
    let total = blocks.iter().map(Block::work).sum::<usize>();
    let mut done = 0;
    let mut runs: Vec<Vec<_>> = (0..threads).map(|_| Vec::new()).collect();
    for block in blocks {
        let work = block.work();
        runs[(done + work / 2) * threads / total].push(block);
        done += work;
    }
    spinning::for_each(&mut runs, &|run| run.iter_mut().for_each(|block| block.descend(update)));
}

thread_local! {
    static GRADIENT: std::cell::RefCell<Matrix> = Default::default();
}
