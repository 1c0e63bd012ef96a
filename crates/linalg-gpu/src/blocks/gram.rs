//! Weighted products of blocks: either side sums over the rows, and the host puts the sums in place.

use super::cpu::{self, Also};
use super::{Blocks, gpu};
use crate::cholesky::check_order;
use crate::design::OnHost;
use crate::gram::{FIRST, GRAM, SECOND, WEIGHTS, host_cross, host_gram};
use crate::matrix::{check_finite, check_finite_vector, zeros};
use crate::operations::compensated_sum;
use crate::symmetric::mirror_lower;
use crate::{Design, Result};
use faer::Mat;
use gramlin_core::internal::{checked_size, non_finite, zeroed_vec};
use gramlin_device_runtime::internal::Operand;

/// A line for each slot, with the sums of its entries times the scores, times the weights, and times
/// the weights and each dense column.
pub(super) struct Moments {
    pub(super) sums: Vec<f64>,
    pub(super) pitch: usize,
}

impl Moments {
    pub(super) const SCORE: usize = 0;
    pub(super) const WEIGHT: usize = 1;
    pub(super) const DENSE: usize = 2;

    /// Whole vectors, on either side.
    pub(super) fn pitch(dense_columns: usize) -> usize {
        (Self::DENSE + dense_columns).next_multiple_of(4)
    }

    pub(super) fn zeros(slots: usize, dense_columns: usize) -> Result<Self> {
        let pitch = Self::pitch(dense_columns);
        Ok(Self { sums: zeroed_vec(checked_size("the levels' sums", slots, pitch)?)?, pitch })
    }

    #[inline]
    pub(super) fn of(&self, slot: usize) -> &[f64] {
        &self.sums[slot * self.pitch..][..self.pitch]
    }
}

pub(super) struct Sums {
    pub(super) moments: Moments,
    /// As [`super::pairs::Pairs`] lays them out, or none.
    pub(super) cells: Vec<f64>,
}

impl Blocks<'_> {
    pub(crate) fn gram(&self, weights: &Operand<f64>) -> Result<Mat<f64>> {
        check_order("the order of the Gram matrix", self.ncols())?;
        let gram = self.unchecked_gram(weights)?;
        if gram.is_all_finite() { Ok(gram) } else { Err(self.blame(GRAM)) }
    }

    fn unchecked_gram(&self, weights: &Operand<f64>) -> Result<Mat<f64>> {
        let Some(correction) = self.correction() else {
            let (dense, sums) = self.weighted_sums(weights)?;
            return self.assemble(&dense, &sums);
        };
        let on_host = weights.to_host()?;
        if let Some(suited) = self.suited_to(&on_host)? {
            return suited.unchecked_gram(weights);
        }
        let (dense, sums) = self.weighted_sums(weights)?;
        let (mut gram, total) =
            (self.assemble(&dense, &sums)?, compensated_sum(on_host.iter().copied()));
        let of_dense = self.dense_transpose_mul(&on_host)?;
        let border = self.collect(|slot| sums.moments.of(slot)[Moments::WEIGHT], |j| of_dense[j]);
        for j in 0..border.len() {
            let (shift, shifted) = (correction[j], border[j] - total * correction[j]);
            let below = gram.col_as_slice_mut(j).iter_mut().zip(&border).zip(&correction).skip(j);
            below.for_each(|((entry, border), other)| *entry -= border * shift + other * shifted);
        }
        mirror_lower(gram.as_mut());
        Ok(gram)
    }

    /// The Gram of the dense columns, and every other sum.
    pub(super) fn weighted_sums(&self, weights: &Operand<f64>) -> Result<(Mat<f64>, Sums)> {
        let on_host = |x: OnHost| {
            let (weights, mut gram) = (weights.to_host()?, zeros(x.x.ncols(), x.x.ncols())?);
            host_gram(self.threads(), x.x, x.shift, &weights, gram.as_mut())?;
            Ok((gram, cpu::sums(self.threads(), &self.indexed, x, (None, &weights), Also::Pairs)?))
        };
        let sums = self
            .run("gram", on_host, |call, x, index| gpu::weighted_sums(call, x, index, weights))?;
        // Only a dense column is sure to meet every row.
        if sums.0.ncols() == 0 || !sums.0.is_all_finite() {
            check_finite_vector(WEIGHTS, &weights.to_host()?)?;
        }
        Ok(sums)
    }

    /// The Gram, with no correction.
    pub(super) fn assemble(
        &self,
        dense: &Mat<f64>,
        Sums { moments, cells }: &Sums,
    ) -> Result<Mat<f64>> {
        let (slots, mut gram) = (self.indexed.slots(), zeros(self.ncols(), self.ncols())?);
        let mut put = |[a, b]: [usize; 2], sum: f64| {
            if let Some((a, b)) = self.columns.place(a).zip(self.columns.place(b)) {
                gram[(a.min(b), a.max(b))] = sum;
            }
        };
        for slot in self
            .indexed
            .factors
            .iter()
            .filter(|factor| factor.values.is_none())
            .flat_map(|factor| factor.slots.clone())
        {
            put([slot; 2], moments.of(slot)[Moments::WEIGHT]);
        }
        let is_shown = |factors: [Option<usize>; 2]| {
            self.set_aside.as_ref().is_none_or(|aside| !factors.contains(&Some(aside.factor)))
        };
        self.indexed.pairs()?.for_each_sum(&self.indexed, cells, is_shown, &mut put);
        for slot in (0..slots).filter(|&slot| self.columns.place(slot).is_some()) {
            (0..dense.ncols())
                .for_each(|j| put([slot, slots + j], moments.of(slot)[Moments::DENSE + j]));
        }
        for j in 0..dense.ncols() {
            (0..=j).for_each(|i| put([slots + i, slots + j], dense[(i, j)]));
        }
        mirror_lower(gram.as_mut().transpose_mut());
        Ok(gram)
    }

    /// Xᵀ diag(w) Y for a dense Y, on the host. It may not be finite.
    fn cross_with_dense(&self, weights: &[f64], y: OnHost) -> Result<Mat<f64>> {
        if let Some(suited) = self.suited_to(weights)? {
            return suited.cross_with_dense(weights, y);
        }
        let (threads, slots, q) = (self.threads(), self.indexed.slots(), y.x.ncols());
        let moments = cpu::sums(threads, &self.indexed, y, (None, weights), Also::Nothing)?.moments;
        let (mut dense, mut product) = (zeros(self.dense.ncols(), q)?, zeros(self.ncols(), q)?);
        self.dense.lend_on_host(|x| host_cross(threads, x, weights, y, dense.as_mut()))?;
        for (mut row, &source) in product.row_iter_mut().zip(&self.columns.sources) {
            match (source as usize).checked_sub(slots) {
                Some(j) => row.copy_from(dense.row(j)),
                None => row
                    .iter_mut()
                    .zip(&moments.of(source as usize)[Moments::DENSE..])
                    .for_each(|(to, sum)| *to = *sum),
            }
        }
        if let Some(correction) = self.correction() {
            let mut sums = zeroed_vec(q)?;
            crate::matvec::cpu::transpose_mul(threads, y.x, y.shift, weights, &mut sums)?;
            for (column, sum) in product.col_iter_mut().zip(sums) {
                column.iter_mut().zip(&correction).for_each(|(entry, shift)| *entry -= shift * sum);
            }
        }
        Ok(product)
    }

    /// Xᵀ diag(w) Y on the host, where either design has indexed columns. Errors call the weights `what`.
    pub(crate) fn cross(
        x: &Design,
        (what, weights): (&'static str, &Operand<f64>),
        y: &Design,
    ) -> Result<Mat<f64>> {
        let on_host = weights.to_host()?;
        check_finite_vector(what, &on_host)?;
        let product = match (x.blocks(), y.blocks()) {
            (Some(x), Some(y)) => {
                check_order(
                    "the number of columns in two designs of blocks",
                    x.ncols() + y.ncols(),
                )?;
                let gram = Self::joined([x, y])?.unchecked_gram(weights)?;
                crate::internal::copy_of(gram.get(..x.ncols(), x.ncols()..))?
            }
            (Some(x), None) => y.lend_on_host(|y| x.cross_with_dense(&on_host, y))?,
            (None, Some(y)) => crate::internal::copy_of(
                x.lend_on_host(|x| y.cross_with_dense(&on_host, x))?.transpose(),
            )?,
            (None, None) => unreachable!("two dense designs have twins of their own"),
        };
        if product.is_all_finite() {
            return Ok(product);
        }
        for (what, design) in [(FIRST, x), (SECOND, y)] {
            match design.blocks() {
                Some(blocks) => blocks.check_finite(what)?,
                None => design.lend_on_host(|design| check_finite(what, design.x))?,
            }
        }
        Err(non_finite("the weighted product", None))
    }
}
