//! Dropout. Masks are drawn once and picked at random, which is far cheaper than a random number
//! for each unit, and the same on every device.

use std::sync::OnceLock;

use burn::tensor::{Int, Tensor};
use rand::RngExt;

use super::Architecture;
use crate::base::random::Stream;
use crate::nn::batch::Batch;

/// How many masks there are to pick from: few enough to stay in the cache.
const MASKS: usize = 256;

/// The share of each kind of unit to drop in training.
#[derive(Clone, Copy, Default)]
pub struct DropoutShares {
    pub inputs: f64,
    pub hidden: f64,
    pub classes: f64,
}

struct Table {
    numbers: Vec<f32>,
    width: usize,
    gain: f32,
    on_device: OnceLock<Tensor<1>>,
}

pub struct Dropout {
    layers: Vec<Option<Table>>,
    classes: Option<Table>,
    seed: u64,
}

/// The masks of one step: for the input of each layer, and for the class vectors at each end of a pair.
pub struct Masks<'a> {
    pub layers: Vec<Option<Masking<'a>>>,
    pub classes: [Option<Masking<'a>>; 2],
}

pub struct Masking<'a> {
    table: &'a Table,
    /// For each row, where its mask starts. Any offset will do, which multiplies their number by the width.
    starts: Vec<usize>,
}

impl Dropout {
    pub fn new(shares: DropoutShares, architecture: &Architecture, seed: u64) -> Self {
        let mut rng = Stream::Dropout.rng(seed);
        let mut table = |(width, share): (usize, f64)| {
            let gain = (1.0 - share).recip() as f32;
            let numbers = (0..MASKS * width).map(|_| if rng.random_bool(share) { 0.0 } else { gain });
            (share > 0.0).then(|| Table { numbers: numbers.collect(), width, gain, on_device: OnceLock::new() })
        };
        let hidden = architecture.hidden.iter().map(|&width| (width, shares.hidden));
        let layers = [(architecture.widths()[0], shares.inputs)].into_iter().chain(hidden).map(&mut table).collect();
        Self { layers, classes: architecture.classes.and_then(|(_, width)| table((width, shares.classes))), seed }
    }

    /// They depend on nothing but the step, so a resumed run gets the same.
    pub fn masks<'a>(&'a self, step: usize, batch: &Batch) -> Masks<'a> {
        let mut rng = Stream::Dropout.rng_of(self.seed, step);
        let rows = batch.rows();
        let mut pick = |table: &'a Option<Table>| {
            table.as_ref().map(|table| Masking {
                table,
                starts: (0..rows).map(|_| rng.random_range(0..=(MASKS - 1) * table.width)).collect(),
            })
        };
        Masks { layers: self.layers.iter().map(&mut pick).collect(), classes: [&self.classes; 2].map(pick) }
    }
}

impl Masking<'_> {
    pub fn row(&self, row: usize) -> &[f32] {
        &self.table.numbers[self.starts[row]..][..self.table.width]
    }

    /// What a unit that is kept is multiplied by.
    pub fn gain(&self) -> f32 {
        self.table.gain
    }

    pub fn apply(&self, units: Tensor<2>) -> Tensor<2> {
        let Table { numbers, on_device, .. } = self.table;
        let [rows, width] = units.dims();
        let device = units.clone().inner().device();
        let table = on_device.get_or_init(|| Tensor::<1>::from_floats(&numbers[..], &device));
        let starts: Vec<_> = self.starts[..rows].iter().map(|&start| start as i32).collect();
        let places = Tensor::<1, Int>::from_ints(&starts[..], &device).reshape([rows, 1])
            + Tensor::arange(0..width as i64, &device).reshape([1, width]);
        units * Tensor::from_inner(table.clone().select(0, places.reshape([rows * width])).reshape([rows, width]))
    }
}
