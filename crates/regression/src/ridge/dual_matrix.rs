//! K = √W·X·Xᵀ·√W over the rows of positive weight, and the way from its vectors back to X.

use super::free_space::FreeSpace;
use super::large_columns::{LargeColumns, beyond};
use super::matrix_of;
use super::sample::Sample;
use super::system::is_sound;
use crate::Result;
use faer::{ColRef, Mat, MatRef};
use gramlin_linalg_gpu::gemm;
use gramlin_linalg_gpu::internal::{Entries, Sharded, Slabs};

/// The coordinates that K is formed in.
pub(super) struct DualSpace<'a> {
    sample: &'a Sample<'a>,
    pub(super) roots: Vec<f64>,
    free: FreeSpace,
    /// What each column is multiplied by: its scale if the fit scales, or 0 if it is large.
    factors: Option<Vec<f64>>,
    pub(super) large: Option<LargeColumns>,
}

impl<'a> DualSpace<'a> {
    /// The space, and K in it. `lambda` is the least that the fit is wanted at.
    pub(super) fn new(
        design: Sharded,
        sample: &'a Sample<'a>,
        lambda: f64,
    ) -> Result<(Self, Mat<f64>)> {
        let weights: Vec<f64> = sample.rows.iter().map(|&row| sample.weights.values[row]).collect();
        let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let free = FreeSpace::new(&roots, sample.settings.has_intercept);
        let mut space = Self { sample, roots, free, factors: None, large: None };
        let squares = sample.x.transpose_mul_rows(
            space.slabs(),
            Entries::Squared,
            ColRef::from_slice(&weights).as_mat(),
        )?;
        if sample.settings.scales {
            space.factors = Some(sample.scales(design, squares.col(0))?);
            return space.matrix_without(Vec::new()).map(|matrix| (space, matrix));
        }

        let squares = squares.col_as_slice(0);
        let mut sizes: Vec<f64> = squares.iter().copied().filter(|&square| square > 0.0).collect();
        sizes.sort_by(|a, b| b.total_cmp(a));
        let least = sizes.last().copied().unwrap_or(0.0);
        // So many columns of one size reach every direction, unless they are dependent.
        let filling = sizes.get(sample.free_rows().saturating_sub(1)).copied().unwrap_or(least);
        let (few, all) = (beyond(squares, filling + lambda), beyond(squares, least + lambda));
        let may_be_dependent = all.len() > few.len();
        let mut matrix = space.matrix_without(few)?;
        if may_be_dependent && !is_sound(sample.x.executor(), matrix.as_ref(), lambda)? {
            matrix = space.matrix_without(all)?;
        }
        Ok((space, matrix))
    }

    /// K, with the `large` columns kept apart from the others.
    fn matrix_without(&mut self, large: Vec<usize>) -> Result<Mat<f64>> {
        let (x, rows) = (&self.sample.x, &self.sample.rows);
        if !large.is_empty() {
            let mut factors = vec![1.0; x.ncols()];
            large.iter().for_each(|&j| factors[j] = 0.0);
            let mut columns = x.mul_rows(
                rows,
                matrix_of(x.ncols(), large.len(), |i, j| f64::from(i == large[j]))?.as_ref(),
            )?;
            scale_rows(&mut columns, &self.roots);
            (self.factors, self.large) =
                (Some(factors), Some(LargeColumns::new(large, self.free.project(columns)?)?));
        }
        let others = self.free.project_both_sides(x.outer_product(self.slabs())?, &self.roots)?;
        match &self.large {
            Some(large) => large.rotated(x.executor(), others),
            None => Ok(others),
        }
    }

    fn slabs(&self) -> Slabs<'_> {
        Slabs {
            rows: &self.sample.rows,
            columns: self.sample.x.ncols(),
            scale: self.factors.as_deref(),
        }
    }

    /// The weighted response in this space.
    pub(super) fn response(&self) -> Result<Mat<f64>> {
        let Sample { rows, y, x, .. } = self.sample;
        let projected = self
            .free
            .project(matrix_of(rows.len(), y.ncols(), |i, j| y[(rows[i], j)] * self.roots[i])?)?;
        match &self.large {
            Some(large) => gemm(x.executor(), large.q.transpose(), projected),
            None => Ok(projected),
        }
    }

    /// `vectors` of this space, with an entry for each row.
    pub(super) fn lift(&self, vectors: MatRef<f64>) -> Result<Mat<f64>> {
        match &self.large {
            Some(large) => {
                self.free.lift(gemm(self.sample.x.executor(), &large.q, vectors)?.as_ref())
            }
            None => self.free.lift(vectors),
        }
    }

    /// The coefficients of the scaled columns that `vectors` stand for.
    pub(super) fn reach(&self, vectors: MatRef<f64>) -> Result<Mat<f64>> {
        let (x, mut lifted) = (&self.sample.x, self.lift(vectors)?);
        scale_rows(&mut lifted, &self.roots);
        let mut coefficients =
            x.transpose_mul_rows(self.slabs(), Entries::Plain, lifted.as_ref())?;
        if let Some(LargeColumns { columns, r, .. }) = &self.large {
            let of_large = gemm(x.executor(), r.transpose(), vectors.get(..r.nrows(), ..))?;
            columns
                .iter()
                .zip(of_large.row_iter())
                .for_each(|(&j, row)| coefficients.row_mut(j).copy_from(row));
        }
        Ok(coefficients)
    }

    /// The same in the columns' own units.
    pub(super) fn coefficients(&self, vectors: MatRef<f64>) -> Result<Mat<f64>> {
        let mut coefficients = self.reach(vectors)?;
        if let Some(scales) = self.factors.as_ref().filter(|_| self.sample.settings.scales) {
            scale_rows(&mut coefficients, scales);
        }
        Ok(coefficients)
    }
}

fn scale_rows(matrix: &mut Mat<f64>, scales: &[f64]) {
    for j in 0..matrix.ncols() {
        matrix
            .col_as_slice_mut(j)
            .iter_mut()
            .zip(scales)
            .for_each(|(entry, scale)| *entry *= scale);
    }
}
