//! Products of a sparse matrix and a dense tensor, which batch every graph and gather.
//!
//! Each output row is summed in a fixed order, and the backward pass is a product
//! with the transpose. Unlike a scatter, that needs no atomics and always gives the same bits.

mod autodiff;
mod cpu;
#[cfg(feature = "kernels")]
mod gpu;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, Dispatch, backend_extension};
use burn::tensor::{Device, Int, Tensor};

use super::layers::integers;

/// On a GPU, a longer row of a product is shared among threads.
const LONG_ROW: usize = 64;

/// What a launch must know of a packed matrix.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    rows: usize,
    #[cfg_attr(not(feature = "kernels"), expect(dead_code))]
    long_rows: usize,
}

/// A matrix in compressed sparse rows, built one row at a time.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    ends: Vec<u32>,
    entries: Vec<(u32, f32)>,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn push(&mut self, entries: impl IntoIterator<Item = (usize, f32)>) {
        self.entries.extend(entries.into_iter().map(|(column, value)| (column as u32, value)));
        self.ends.push(self.entries.len() as u32);
    }

    /// Adds a row that sums `columns`.
    pub fn push_sum(&mut self, columns: impl IntoIterator<Item = usize>) {
        self.push(columns.into_iter().map(|column| (column, 1.0)));
    }

    pub fn row(&self, row: usize) -> &[(u32, f32)] {
        &self.entries[row.checked_sub(1).map_or(0, |above| self.ends[above]) as usize..self.ends[row] as usize]
    }

    /// The matrix whose product picks the given rows of a tensor.
    pub fn gather(rows: impl IntoIterator<Item = usize>) -> Self {
        let mut matrix = Self::default();
        rows.into_iter().for_each(|row| matrix.push_sum([row]));
        matrix
    }

    /// From (row, column, value) entries in any order.
    pub fn from_entries(row_count: usize, entries: impl Iterator<Item = (usize, usize, f32)> + Clone) -> Self {
        let mut ends = vec![0; row_count];
        entries.clone().for_each(|(row, ..)| ends[row] += 1);
        let mut total = 0;
        ends.iter_mut().for_each(|end| (*end, total) = (total, total + *end));
        let mut sorted = vec![(0, 0.0); total as usize];
        for (row, column, value) in entries {
            sorted[ends[row] as usize] = (column as u32, value);
            ends[row] += 1;
        }
        Self { ends, entries: sorted }
    }

    /// Row i of the result is Σ_j self[i, j] · dense[j].
    pub fn times(&self, dense: Tensor<2>) -> Tensor<2> {
        let device = dense.device();
        let (forward, size) = self.packed(&device);
        // The transpose is needed only for a gradient.
        let (backward, backward_size) = match device.is_autodiff() {
            true => self.transposed(dense.dims()[0]).packed(&device),
            false => (forward.clone(), size),
        };
        let [forward, backward] = [forward, backward].map(Tensor::into_dispatch);
        Tensor::from_dispatch(Dispatch::sparse_product(dense.into_dispatch(), forward, backward, [size, backward_size]))
    }

    fn transposed(&self, columns: usize) -> Self {
        let entries = |row| self.row(row).iter().map(move |&(column, value)| (column as usize, row, value));
        Self::from_entries(columns, (0..self.len()).flat_map(entries))
    }

    /// One transfer holds it all: for n rows, n + 1 offsets into this same list, then each entry as
    /// its column and the bits of its value, and last the numbers of the long rows.
    fn packed(&self, device: &Device) -> (Tensor<1, Int>, Size) {
        let header = self.len() as u32 + 1;
        let end = self.len() + 1 + 2 * self.entries.len();
        let mut numbers = Vec::with_capacity(end + self.entries.len() / LONG_ROW);
        numbers.extend(std::iter::once(&0).chain(&self.ends).map(|end| (header + 2 * end) as i32));
        numbers.extend(self.entries.iter().flat_map(|&(column, value)| [column as i32, value.to_bits() as i32]));
        numbers.extend((0..self.len()).filter(|&row| self.row(row).len() > LONG_ROW).map(|row| row as i32));
        let size = Size { rows: self.len(), long_rows: numbers.len() - end };
        (integers(numbers, device), size)
    }
}

/// `sizes` are those of the matrix and of its transpose.
#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "kernels"))]
pub trait SparseOps: Backend {
    fn sparse_product(
        dense: FloatTensor<Self>,
        matrix: IntTensor<Self>,
        transpose: IntTensor<Self>,
        sizes: [Size; 2],
    ) -> FloatTensor<Self>;
}
