//! Small dense products, where a general library spends as long packing as multiplying.
//!
//! Each number of a result is one chain of multiply-adds in a fixed order, so it does not depend
//! on how rows are shared among threads.

use pulp::{Simd, WithSimd};

use crate::nn::spinning;

/// Rows are padded with zeros to a whole number of the widest vectors.
const LANES: usize = 16;
/// The rows of a result that are held in registers together.
pub const TILE_ROWS: usize = 6;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Line([f32; LANES]);

// SAFETY: it is an array of floats with no padding.
unsafe impl pulp::bytemuck::Zeroable for Line {}
// SAFETY: as above.
unsafe impl pulp::bytemuck::Pod for Line {}

#[derive(Clone, Default)]
pub struct Matrix {
    lines: Vec<Line>,
    pub rows: usize,
    pub columns: usize,
    /// Leaves room for one more column.
    pub stride: usize,
}

/// The left factor of a product, which may be transposed at no cost.
#[derive(Clone, Copy)]
pub struct Left<'a> {
    numbers: &'a [f32],
    row_step: usize,
    depth_step: usize,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let mut matrix = Self::default();
        matrix.reset(rows, columns);
        matrix
    }

    /// Makes it all zeros, reusing its memory.
    pub fn reset(&mut self, rows: usize, columns: usize) {
        self.lines.clear();
        self.reshape(rows, columns);
    }

    /// The same, but any numbers may be left over from a matrix of that many columns.
    pub fn reshape(&mut self, rows: usize, columns: usize) {
        (self.rows, self.columns, self.stride) = (rows, columns, (columns + 1).next_multiple_of(LANES));
        self.lines.resize(rows * self.stride / LANES, Line::default());
    }

    pub fn from_rows(numbers: &[f32], columns: usize) -> Self {
        let mut matrix = Self::zeros(numbers.len() / columns, columns);
        matrix
            .rows_mut()
            .zip(numbers.chunks(columns))
            .for_each(|(row, numbers)| row[..columns].copy_from_slice(numbers));
        matrix
    }

    /// With the padding.
    pub fn all(&self) -> &[f32] {
        pulp::bytemuck::cast_slice(&self.lines)
    }

    pub fn all_mut(&mut self) -> &mut [f32] {
        pulp::bytemuck::cast_slice_mut(&mut self.lines)
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.all()[row * self.stride..][..self.columns]
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let stride = self.stride;
        let columns = self.columns;
        &mut self.all_mut()[row * stride..][..columns]
    }

    /// With the padding.
    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        let stride = self.stride;
        self.all_mut().chunks_exact_mut(stride)
    }

    pub fn numbers(&self, rows: std::ops::Range<usize>) -> Vec<f32> {
        rows.map(|row| self.row(row)).collect::<Vec<_>>().concat()
    }

    /// Becomes the first `columns` columns of the rows of `others`, one after another.
    pub fn stack(&mut self, others: &[&Self], columns: usize) {
        self.reshape(others.iter().map(|other| other.rows).sum(), columns);
        let rows = others.iter().flat_map(|other| (0..other.rows).map(|row| other.row(row)));
        self.rows_mut().zip(rows).for_each(|(own, row)| own[..columns].copy_from_slice(&row[..columns]));
    }

    /// Becomes the transpose of the first `rows` rows of `other`.
    pub fn transpose(&mut self, other: &Self, rows: usize) {
        self.reshape(other.columns, rows);
        let stride = self.stride;
        other.copy_columns(0, rows, self.all_mut().chunks_exact_mut(stride));
    }

    pub fn transpose_on_threads(&mut self, other: &Self, rows: usize) {
        self.reshape(other.columns, rows);
        let stride = self.stride;
        let share = other.columns.div_ceil(rayon::current_num_threads());
        let mut shares: Vec<_> = (0..).step_by(share).zip(self.all_mut().chunks_mut(share * stride)).collect();
        spinning::for_each(&mut shares, &|(first, own)| other.copy_columns(*first, rows, own.chunks_exact_mut(stride)));
    }

    /// Copies the first `rows` numbers of each column from `first` on.
    fn copy_columns<'a>(&self, first: usize, rows: usize, targets: impl Iterator<Item = &'a mut [f32]>) {
        let mut targets: Vec<_> = targets.collect();
        for row in (0..rows).step_by(LANES) {
            for (column, target) in (first..).zip(&mut targets) {
                let numbers = self.all()[row * self.stride + column..].iter().step_by(self.stride);
                target[row..rows.min(row + LANES)].iter_mut().zip(numbers).for_each(|(own, number)| *own = *number);
            }
        }
    }

    pub fn as_left(&self) -> Left<'_> {
        Left { numbers: self.all(), row_step: self.stride, depth_step: 1 }
    }

    /// Its transpose, from column `first` on.
    pub fn as_transposed(&self, first: usize) -> Left<'_> {
        Left { numbers: self.all().get(first..).unwrap_or_default(), row_step: 1, depth_step: self.stride }
    }

    /// Sets it to `left` · `right`, or adds that. `left` must have its rows, and a column for each row of `right`.
    pub fn product(&mut self, left: Left, right: &Self, adds: bool) {
        assert_eq!(self.columns, right.columns);
        pulp::Arch::new().dispatch(Product { result: self, left, right, adds });
    }
}

struct Product<'a> {
    result: &'a mut Matrix,
    left: Left<'a>,
    right: &'a Matrix,
    adds: bool,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let widest = if S::REGISTER_COUNT >= 32 { 4 } else { 2 };
        let vectors = self.right.columns.div_ceil(S::F32_LANES);
        let mut first = 0;
        while first < vectors {
            // A strip one vector wide would wait on its own sums, so the last two are evened out.
            let width = if vectors - first == widest + 1 { widest / 2 + 1 } else { widest.min(vectors - first) };
            for row in (0..self.result.rows).step_by(TILE_ROWS) {
                match width {
                    1 => self.tile::<S, 1>(simd, row, first),
                    2 => self.tile::<S, 2>(simd, row, first),
                    3 => self.tile::<S, 3>(simd, row, first),
                    _ => self.tile::<S, 4>(simd, row, first),
                }
            }
            first += width;
        }
    }
}

impl Product<'_> {
    #[inline(always)]
    fn tile<S: Simd, const WIDTH: usize>(&mut self, simd: S, first_row: usize, first: usize) {
        let stride = self.right.stride / S::F32_LANES;
        let depth = self.right.rows;
        let count = TILE_ROWS.min(self.result.rows - first_row);
        let right = S::as_simd_f32s(self.right.all()).0;
        let result = S::as_mut_simd_f32s(self.result.all_mut()).0;
        // Rows past the end repeat the last one, and are not stored.
        let rows: [usize; TILE_ROWS] = std::array::from_fn(|row| first_row + row.min(count - 1));
        let Left { numbers, row_step, depth_step } = self.left;
        assert!(depth == 0 || rows[TILE_ROWS - 1] * row_step + (depth - 1) * depth_step < numbers.len());
        let mut sums = [[simd.splat_f32s(0.0); WIDTH]; TILE_ROWS];
        if self.adds {
            for (sums, row) in sums.iter_mut().zip(rows) {
                sums.copy_from_slice(&result[row * stride + first..][..WIDTH]);
            }
        }
        for (step, right) in right.chunks_exact(stride).take(depth).enumerate() {
            let right: &[S::f32s; WIDTH] = right[first..].first_chunk().expect("the strip lies within a row");
            for row in 0..TILE_ROWS {
                // SAFETY: the assertion above covers the last row and the last step.
                let factor =
                    simd.splat_f32s(unsafe { *numbers.get_unchecked(rows[row] * row_step + step * depth_step) });
                for column in 0..WIDTH {
                    sums[row][column] = simd.mul_add_e_f32s(factor, right[column], sums[row][column]);
                }
            }
        }
        for (sums, row) in sums.iter().zip(rows) {
            result[row * stride + first..][..WIDTH].copy_from_slice(sums);
        }
    }
}
