//! The SIMD loops of a product with S.

use crate::packed::MAX_TILE_BASIS;
use crate::shaped::{LINE, load};
use gramlin_linalg_gpu::internal::prefetch;
use pulp::{Scalar, Simd};

#[inline(always)]
pub(super) fn dot<S: Simd>(simd: S, x: &[f64], y: &[f64]) -> f64 {
    let ((x, x_rest), (y, y_rest)) = (S::as_simd_f64s(x), S::as_simd_f64s(&y[..x.len()]));
    let ((x_fours, x), (y_fours, y)) = (x.as_chunks::<4>(), y.as_chunks::<4>());
    let mut sums = [simd.splat_f64s(0.0); 4];
    for (x, y) in x_fours.iter().zip(y_fours) {
        for lane in 0..4 {
            sums[lane] = simd.mul_add_e_f64s(x[lane], y[lane], sums[lane]);
        }
    }
    for (&x, &y) in x.iter().zip(y) {
        sums[0] = simd.mul_add_e_f64s(x, y, sums[0]);
    }
    let sum = simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
    x_rest.iter().zip(y_rest).fold(simd.reduce_sum_f64s(sum), |sum, (x, y)| sum + x * y)
}

/// y += `factor` · x, over the length of y.
#[inline(always)]
pub(super) fn add_multiple<S: Simd>(simd: S, y: &mut [f64], factor: f64, x: &[f64]) {
    let ((x, x_rest), (y, y_rest)) = (S::as_simd_f64s(&x[..y.len()]), S::as_mut_simd_f64s(y));
    for (y, &x) in y.iter_mut().zip(x) {
        *y = simd.mul_add_e_f64s(simd.splat_f64s(factor), x, *y);
    }
    y_rest.iter_mut().zip(x_rest).for_each(|(y, x)| *y += factor * x);
}

#[inline(always)]
pub(super) fn prefetch_all<T>(values: &[T]) {
    values
        .chunks(size_of::<[f64; LINE]>() / size_of::<T>())
        .for_each(|line| prefetch(line.as_ptr()));
}

/// Sets `output` to Σ wᵀX over `parts` (w, X), where X has a row like `output` for each weight.
/// Meanwhile it fetches from `ahead` on, an entry for every eight multiply-adds.
#[inline(always)]
pub(super) fn combine<'a, S: Simd>(
    simd: S,
    output: &mut [f64],
    parts: impl Iterator<Item = (&'a [f64], &'a [f64])> + Clone,
    mut ahead: *const f64,
) {
    let done = combine_strips::<S, 8>(simd, output, 0, parts.clone(), &mut ahead);
    let done = combine_strips::<S, 4>(simd, output, done, parts.clone(), &mut ahead);
    let done = combine_strips::<S, 1>(simd, output, done, parts.clone(), &mut ahead);
    combine_strips::<_, 1>(Scalar::new(), output, done, parts, &mut ahead);
}

/// Takes whole strips of `VECTORS` vectors from `column` on, and gives the column that it reached.
#[inline(always)]
fn combine_strips<'a, S: Simd, const VECTORS: usize>(
    simd: S,
    output: &mut [f64],
    mut column: usize,
    parts: impl Iterator<Item = (&'a [f64], &'a [f64])> + Clone,
    ahead: &mut *const f64,
) -> usize {
    let (columns, width) = (output.len(), VECTORS * S::F64_LANES);
    while column + width <= columns {
        let mut sums = [simd.splat_f64s(0.0); VECTORS];
        for (weights, matrix) in parts.clone() {
            let mut row = matrix[..weights.len() * columns].as_ptr().wrapping_add(column);
            for &weight in weights {
                prefetch(*ahead);
                *ahead = ahead.wrapping_add(LINE.min(width / 8));
                for (index, sum) in sums.iter_mut().enumerate() {
                    // SAFETY: the matrix has this row, and the strip lies within its columns.
                    let x = unsafe { load::<S>(row.add(index * S::F64_LANES)) };
                    *sum = simd.mul_add_e_f64s(simd.splat_f64s(weight), x, *sum);
                }
                row = row.wrapping_add(columns);
            }
        }
        for (to, sum) in S::as_mut_simd_f64s(&mut output[column..][..width]).0.iter_mut().zip(sums)
        {
            *to = sum;
        }
        column += width;
    }
    column
}

/// Few enough vectors to stay in the first cache while every part of the output takes them.
const BATCH: usize = 32;

/// Adds outer products w vᵀ to a matrix, a batch at a time. Each entry gains them in their order.
pub(super) struct OuterProducts<'a, S> {
    simd: S,
    output: &'a mut [f64],
    columns: usize,
    len: usize,
    weights: [[f64; MAX_TILE_BASIS]; BATCH],
    /// Each has `columns` entries, and is borrowed for `'a`.
    vectors: [*const f64; BATCH],
    ahead: [*const f64; BATCH],
}

impl<'a, S: Simd> OuterProducts<'a, S> {
    /// How many products later a vector given as `ahead` should come.
    pub const AHEAD: usize = BATCH;

    #[inline(always)]
    pub fn new(simd: S, columns: usize) -> Self {
        let (weights, none) = ([[0.0; MAX_TILE_BASIS]; BATCH], [std::ptr::null(); BATCH]);
        Self { simd, output: &mut [], columns, len: 0, weights, vectors: none, ahead: none }
    }

    /// Turns to another matrix, of at most [`MAX_TILE_BASIS`] rows, after a flush.
    #[inline(always)]
    pub fn begin(&mut self, output: &'a mut [f64]) {
        debug_assert_eq!(self.len, 0);
        self.output = output;
    }

    /// Adds a product whose weights `fill` writes, and has the vector at `ahead` fetched.
    #[inline(always)]
    pub fn push(
        &mut self,
        vector: &'a [f64],
        ahead: *const f64,
        fill: impl FnOnce(&mut [f64; MAX_TILE_BASIS]),
    ) {
        fill(&mut self.weights[self.len]);
        (self.vectors[self.len], self.ahead[self.len]) = (vector[..self.columns].as_ptr(), ahead);
        self.len += 1;
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len == BATCH
    }

    #[inline(always)]
    pub fn flush(&mut self) {
        let (rows, mut row) = (self.output.len() / self.columns, 0);
        while row < rows && self.len > 0 {
            row += match rows - row {
                4.. => self.add_rows::<4>(row),
                2.. => self.add_rows::<2>(row),
                _ => self.add_rows::<1>(row),
            };
        }
        self.len = 0;
    }

    #[inline(always)]
    fn add_rows<const ROWS: usize>(&mut self, row: usize) -> usize {
        let has_room = S::REGISTER_COUNT >= 32 || ROWS < 4;
        let done = match has_room {
            true => self.add_strips::<S, ROWS, 4>(self.simd, row, 0),
            false => self.add_strips::<S, ROWS, 2>(self.simd, row, 0),
        };
        let done = self.add_strips::<S, ROWS, 1>(self.simd, row, done);
        self.add_strips::<_, ROWS, 1>(Scalar::new(), row, done);
        ROWS
    }

    /// Takes whole strips of `VECTORS` vectors from `column` on, and gives the column that it reached.
    #[inline(always)]
    fn add_strips<T: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: T,
        row: usize,
        mut column: usize,
    ) -> usize {
        let (columns, width) = (self.columns, VECTORS * T::F64_LANES);
        assert!(row + ROWS <= MAX_TILE_BASIS);
        let output = &mut self.output[row * columns..][..ROWS * columns];
        while column + width <= columns {
            let mut sums = [[simd.splat_f64s(0.0); VECTORS]; ROWS];
            for (i, sums) in sums.iter_mut().enumerate() {
                bytemuck::cast_slice_mut(sums)
                    .copy_from_slice(&output[i * columns + column..][..width]);
            }
            for item in 0..self.len.min(BATCH) {
                if row == 0 {
                    for line in 0..width.div_ceil(LINE) {
                        prefetch(self.ahead[item].wrapping_add(column + line * LINE));
                    }
                }
                let mut vector = [simd.splat_f64s(0.0); VECTORS];
                for (j, part) in vector.iter_mut().enumerate() {
                    // SAFETY: `push` checked the vector's length, and the strip lies within it.
                    *part = unsafe { load::<T>(self.vectors[item].add(column + j * T::F64_LANES)) };
                }
                for (i, sums) in sums.iter_mut().enumerate() {
                    let weight = simd.splat_f64s(self.weights[item][row + i]);
                    for (sum, &part) in sums.iter_mut().zip(&vector) {
                        *sum = simd.mul_add_e_f64s(weight, part, *sum);
                    }
                }
            }
            for (i, sums) in sums.iter().enumerate() {
                output[i * columns + column..][..width].copy_from_slice(bytemuck::cast_slice(sums));
            }
            column += width;
        }
        column
    }
}

#[cfg(test)]
mod tests;
