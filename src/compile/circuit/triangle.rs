//! The sum over all x, y and z of A[x, y] · B[y, z] · C[z, x], which is the trace of a product of three matrices.
//!
//! Variables that all interact in pairs can be dealt into three groups, so that x, y and z each number the worlds of
//! one group and every pair lies within one matrix. For N worlds in all, the matrices have N^⅔ entries and the
//! N steps are a dense loop. As gates, each step would cost three edges and tens of times as long.

use super::arithmetic::{Arithmetic, Gate};
use super::semiring::{Semiring, Shares};
use crate::base::lanes::vectorised;

/// How many sums are worked on together, in vector registers.
const WIDTH: usize = 32;

#[derive(Clone, Debug)]
pub struct Triangle {
    /// How many values x, y and z have.
    pub sizes: [usize; 3],
    /// A, B and C by rows, as positions of a circuit's values.
    pub sides: [Vec<u32>; 3],
}

impl Triangle {
    /// The sum of the terms that hold each entry of A, and last the whole sum.
    pub(super) fn evaluate<S: Semiring>(&self, values: &[S]) -> Vec<S> {
        let mut sums = self.sums_through(0, values);
        let mut total = S::zero();
        sums.iter().for_each(|sum| total.add(sum));
        sums.push(total);
        sums
    }

    /// Adds each entry's share of the sum to its flow. `values` ends with those of [`evaluate`](Self::evaluate).
    pub(super) fn add_flows<S: Shares>(&self, values: &[S], flows: &mut [S]) {
        let total = values[values.len() - 1];
        let mut add = |side: usize, sums: &[S]| {
            self.sides[side].iter().zip(sums).for_each(|(&entry, sum)| flows[entry as usize].add(&sum.over(total)))
        };
        add(0, self.first_sums(values));
        add(1, &self.sums_through(1, values));
        add(2, &self.sums_through(2, values));
    }

    /// The three factors of the term that `choose` arrives at.
    pub(super) fn trace<S: Semiring>(&self, values: &[S], mut choose: impl FnMut(&[S]) -> usize) -> [u32; 3] {
        let entry = choose(self.first_sums(values));
        let weigh = |[left, right]: [u32; 2]| product(&values[left as usize], &values[right as usize]);
        let ways: Vec<_> = self.ways_through(entry).collect();
        let [left, right] = ways[choose(&ways.iter().copied().map(weigh).collect::<Vec<_>>())];
        [self.sides[0][entry], left, right]
    }

    /// Appends the same sum as ordinary gates.
    pub(super) fn write_out(&self, circuit: &mut Arithmetic) {
        let term = |(entry, &first)| {
            let ways: Vec<_> = self.ways_through(entry).map(|way| circuit.push(Gate::Product, &way)).collect();
            let rest = circuit.push(Gate::Sum, &ways);
            circuit.push(Gate::Product, &[first, rest])
        };
        let terms: Vec<_> = self.sides[0].iter().enumerate().map(term).collect();
        circuit.push(Gate::Sum, &terms);
    }

    /// For each z, the entries of B and C that go with an entry of A.
    fn ways_through(&self, entry: usize) -> impl Iterator<Item = [u32; 2]> {
        let [xs, ys, zs] = self.sizes;
        (0..zs).map(move |z| [self.sides[1][entry % ys * zs + z], self.sides[2][z * xs + entry / ys]])
    }

    fn first_sums<'a, S>(&self, values: &'a [S]) -> &'a [S] {
        &values[values.len() - 1 - self.sides[0].len()..values.len() - 1]
    }

    /// For each entry of a side, the sum of the terms that hold it.
    fn sums_through<S: Semiring>(&self, side: usize, values: &[S]) -> Vec<S> {
        let [rows, columns, inner] = [0, 1, 2].map(|turn| self.sizes[(side + turn) % 3]);
        let value = |turn: usize, entry: usize| values[self.sides[(side + turn) % 3][entry] as usize].clone();
        let left: Vec<_> = (0..columns * inner).map(|entry| value(1, entry)).collect();
        let mut sums = vec![S::zero(); rows * columns];
        for first in (0..rows).step_by(WIDTH) {
            let right = |at, row| if row < rows { value(2, at * rows + row) } else { S::zero() };
            let strip: Vec<_> = (0..inner).map(|at| std::array::from_fn(|lane| right(at, first + lane))).collect();
            for (column, scales) in left.chunks(inner).enumerate() {
                let rest = vectorised(
                    #[inline(always)]
                    || weighted_sums(scales, &strip),
                );
                for (entry, rest) in (first..rows).map(|row| row * columns + column).zip(&rest) {
                    sums[entry] = product(&value(0, entry), rest);
                }
            }
        }
        sums
    }
}

#[inline(always)]
fn weighted_sums<S: Semiring>(scales: &[S], rows: &[[S; WIDTH]]) -> [S; WIDTH] {
    let mut sums = std::array::from_fn(|_| S::zero());
    for (scale, row) in scales.iter().zip(rows) {
        for lane in 0..WIDTH {
            S::add(&mut sums[lane], &product(scale, &row[lane]));
        }
    }
    sums
}

#[inline(always)]
fn product<S: Semiring>(left: &S, right: &S) -> S {
    let mut product = left.clone();
    product.multiply(right);
    product
}
