//! Work that takes the rows of blocks one by one, on the host.

use super::Blocks;
use crate::Result;
use crate::design::OnHost;
use crate::doubled::{self, Doubled};
use crate::gradient::{self, Model, Observed};
use crate::matrix::zeros;
use crate::simd::{dispatch, pieces, task_count};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use gramlin_core::internal::zeroed_vec;
use std::ops::Range;

/// The multiply-adds that an entry in doubled precision is worth.
const DOUBLED_COST: usize = 128;
/// The entries of a product that one task holds at a time.
const BLOCK_ENTRIES: usize = 1 << 15;

impl Blocks<'_> {
    /// Calls `visit` with the column and the value of each stored entry of a `row`.
    #[inline(always)]
    pub(super) fn for_each_in_row(
        &self,
        dense: MatRef<f64>,
        row: usize,
        mut visit: impl FnMut(usize, f64),
    ) {
        let slots = self.indexed.slots();
        self.indexed.for_each_entry(
            row..row + 1,
            #[inline(always)]
            |_, slot, value| {
                if let Some(column) = self.columns.place(slot) {
                    visit(column, value);
                }
            },
        );
        for (j, &value) in dense.row(row).iter().enumerate() {
            if let Some(column) = self.columns.place(slots + j) {
                visit(column, value);
            }
        }
    }

    /// Overwrites `to` with the stored entries of these `rows`, in the columns from `first`.
    pub(crate) fn expand(
        &self,
        dense: MatRef<f64>,
        rows: impl Iterator<Item = usize>,
        first: usize,
        mut to: MatMut<f64>,
    ) {
        to.fill(0.0);
        let columns = first..first + to.ncols();
        for (i, row) in rows.enumerate() {
            self.for_each_in_row(dense, row, |column, value| {
                if columns.contains(&column) {
                    to[(i, column - first)] = value;
                }
            });
        }
    }

    /// As [`crate::operations::Operations::mul_exactly`].
    pub(crate) fn mul_exactly(&self, factor: MatRef<f64>) -> Result<Mat<f64>> {
        let (p, slots) = (self.ncols(), self.indexed.slots());
        let (mut table, mut constants) =
            (zeros(self.columns.places.len(), factor.ncols())?, Vec::new());
        for (k, column) in factor.col_iter().enumerate() {
            let (table, tail) = (table.col_as_slice_mut(k), column.get(p..));
            self.columns
                .sources
                .iter()
                .zip(column.iter())
                .for_each(|(&source, &entry)| table[source as usize] = entry);
            let levels = self.slots_set_aside();
            table[levels.clone()].iter_mut().zip(tail.iter()).for_each(|(to, from)| *to = *from);
            let constant = if tail.nrows() > 0 { tail[levels.len()] } else { 0.0 };
            constants.push(
                Doubled::from(constant)
                    - Doubled::dot(self.shift().unwrap_or_default(), column.iter()),
            );
        }
        let start = |row: usize, k: usize| {
            let (mut sum, table) = (constants[k], table.col_as_slice(k));
            self.indexed.for_each_entry(row..row + 1, |_, slot, value| {
                sum += if value == 1.0 {
                    table[slot].into()
                } else {
                    Doubled::product(value, table[slot])
                };
            });
            sum
        };
        let mut product = zeros(self.indexed.rows, factor.ncols())?;
        self.dense.lend_on_host(|dense| {
            doubled::multiply_onto(
                self.threads(),
                &start,
                dense.x,
                table.get(slots.., ..),
                product.as_mut(),
            );
            Ok(())
        })?;
        Ok(product)
    }

    /// As [`crate::operations::Operations::gradient`].
    pub(crate) fn gradient(
        &self,
        Observed { y, weights, .. }: Observed,
        model: Model,
    ) -> Result<Vec<Doubled>> {
        let (n, p) = (self.indexed.rows, self.ncols());
        let entries = self.indexed.entries() + n * self.dense.ncols();
        let tasks = task_count(entries, DOUBLED_COST).min(entries / (4 * (p + 2))).max(1);
        let tasks = pieces(0..n, n.div_ceil(tasks).max(1));
        let mut parts = zeroed_vec::<Doubled>(tasks.len() * (p + 2))?;
        self.dense.lend_on_host(|dense| {
            self.threads().for_each(tasks.zip(parts.chunks_mut(p + 2)), |(rows, part)| {
                dispatch(
                    #[inline(always)]
                    || {
                        for row in rows {
                            if weights[row] > 0.0 {
                                self.add_gradient(
                                    dense.x,
                                    (row, y[row], weights[row]),
                                    model,
                                    part,
                                );
                            }
                        }
                    },
                );
            });
            Ok(())
        })?;
        Ok(gradient::total(&parts, p + 2))
    }

    #[inline(always)]
    fn add_gradient(
        &self,
        dense: MatRef<f64>,
        (row, y, weight): (usize, f64, f64),
        model: Model,
        sums: &mut [Doubled],
    ) {
        let (mut fitted, p) = (model.intercept, self.ncols());
        self.for_each_in_row(
            dense,
            row,
            #[inline(always)]
            |column, value| fitted += Doubled::product(value, model.coefficients[column]),
        );
        let residual = (Doubled::from(y) - fitted).normalised();
        let term = residual * weight;
        self.for_each_in_row(
            dense,
            row,
            #[inline(always)]
            |column, value| sums[column] += term * value,
        );
        sums[p] += term;
        sums[p + 1] += term * residual.high;
    }

    /// Overwrites `out` with the squared length of L⁻¹x for each row x.
    pub(crate) fn leverages(&self, lower: MatRef<f64>, out: &mut [f64]) -> Result<()> {
        let mut inverse = zeros(lower.nrows(), lower.nrows())?;
        inverse.diagonal_mut().fill(1.0);
        solve_lower_triangular_in_place(lower, inverse.as_mut(), Par::Seq);
        self.squared_lengths(inverse.transpose(), out)
    }

    /// Overwrites `out` with the squared length of each row of X·`factor`.
    fn squared_lengths(&self, factor: MatRef<f64>, out: &mut [f64]) -> Result<()> {
        let (multiplier, width) = (Multiplier::new(self, factor)?, factor.ncols());
        let height = (BLOCK_ENTRIES / width.max(1)).max(8);
        self.dense.lend_on_host(|dense| {
            self.threads().try_for_each(out.chunks_mut(height).enumerate(), |(task, out)| {
                let rows: Vec<usize> = (task * height..).take(out.len()).collect();
                let product = multiplier.by_rows(dense, &rows)?;
                let lines = out.iter_mut().zip(product.col_iter());
                lines.for_each(|(out, line)| *out = line.squared_norm_l2());
                Ok(())
            })
        })
    }

    pub(super) fn slots_set_aside(&self) -> Range<usize> {
        self.set_aside
            .as_ref()
            .map_or(0..0, |aside| self.indexed.factors[aside.factor].slots.clone())
    }
}

/// A matrix with a row for each column of some blocks, laid out to be multiplied by their rows.
pub(crate) struct Multiplier<'b> {
    blocks: &'b Blocks<'b>,
    /// Its rows as columns, by source, and then the correction for the shift.
    lines: Mat<f64>,
}

impl<'b> Multiplier<'b> {
    pub(crate) fn new(blocks: &'b Blocks<'b>, factor: MatRef<f64>) -> Result<Self> {
        let sources = blocks.columns.places.len();
        let mut lines = zeros(factor.ncols(), sources + 1)?;
        for (&source, row) in blocks.columns.sources.iter().zip(factor.row_iter()) {
            lines.col_mut(source as usize).copy_from(row.transpose());
        }
        if let Some(correction) = blocks.correction() {
            let correction = MatRef::from_column_major_slice(&correction, correction.len(), 1);
            matmul(
                lines.get_mut(.., sources..),
                Accum::Replace,
                factor.transpose(),
                correction,
                -1.0,
                Par::Seq,
            );
        }
        Ok(Self { blocks, lines })
    }

    /// The product for each of these `rows`, as a column.
    pub(crate) fn by_rows(&self, OnHost { x, shift }: OnHost, rows: &[usize]) -> Result<Mat<f64>> {
        let Self { blocks, lines } = self;
        let (slots, k) = (blocks.indexed.slots(), x.ncols());
        let (mut product, mut dense) = (zeros(lines.nrows(), rows.len())?, zeros(k, rows.len())?);
        for (at, &row) in rows.iter().enumerate() {
            let entries = dense.col_as_slice_mut(at).iter_mut().zip(x.row(row).iter()).enumerate();
            entries.for_each(|(j, (to, from))| *to = from - shift.map_or(0.0, |shift| shift[j]));
        }
        dispatch(
            #[inline(always)]
            || {
                for (at, &row) in rows.iter().enumerate() {
                    let sums = product.col_as_slice_mut(at);
                    sums.copy_from_slice(lines.col_as_slice(slots + k));
                    blocks.indexed.for_each_entry(
                        row..row + 1,
                        #[inline(always)]
                        |_, slot, value| {
                            for (sum, entry) in sums.iter_mut().zip(lines.col_as_slice(slot)) {
                                *sum += value * entry;
                            }
                        },
                    );
                }
            },
        );
        matmul(product.as_mut(), Accum::Add, lines.get(.., slots..slots + k), dense, 1.0, Par::Seq);
        Ok(product)
    }
}
