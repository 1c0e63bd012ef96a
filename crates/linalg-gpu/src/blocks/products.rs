//! Products of blocks with a vector.

use super::{Blocks, cpu, gpu};
use crate::Result;
use crate::design::OnHost;
use crate::doubled::Doubled;
use crate::matrix::check_finite_vector;
use crate::matvec::{self, BETA, PRODUCT, V};
use crate::operations::compensated_sum;
use crate::simd::{READ_COST, pieces, task_count};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::{Operand, Storage};
use std::cell::RefCell;

/// So many entries of a product stay in the cache from one factor to the next.
const BLOCK_ROWS: usize = 2048;

impl Blocks<'_> {
    pub(crate) fn mul_to(&self, beta: &Operand<f64>, out: Storage<f64>) -> Result<()> {
        let beta = &*beta.to_host()?;
        check_finite_vector(BETA, beta)?;
        let (of_slots, of_dense) = self.spread(beta)?;
        let constant = self.correction().map_or(0.0, |shift| -Doubled::dot(&shift, beta).rounded());
        // Either twin may write it, and the CPU's runs after the GPU's has failed.
        let out = RefCell::new(out);
        let on_host = |x: OnHost| {
            let mut is_finite = true;
            out.borrow_mut().write_on_host(|product| {
                matvec::cpu::mul(self.threads(), x.x, x.shift, &of_dense, product)?;
                self.add_products(&of_slots, constant, product);
                is_finite = product.iter().fold(true, |finite, entry| finite & entry.is_finite());
                Ok(())
            })?;
            Ok(is_finite)
        };
        let is_finite = self.run("mul", on_host, |call, x, index| {
            gpu::mul(call, x, index, (&of_slots, &of_dense, constant), &mut out.borrow_mut())
        })?;
        if is_finite { Ok(()) } else { Err(self.blame(PRODUCT)) }
    }

    fn add_products(&self, of_slots: &[f64], constant: f64, product: &mut [f64]) {
        let height = product.len().div_ceil(task_count(self.indexed.entries(), READ_COST)).max(1);
        self.threads().for_each(product.chunks_mut(height).enumerate(), |(task, product)| {
            let first = task * height;
            for rows in pieces(first..first + product.len(), BLOCK_ROWS) {
                product[rows.start - first..rows.end - first]
                    .iter_mut()
                    .for_each(|sum| *sum += constant);
                self.indexed.for_each_entry(rows, |row, slot, value| {
                    product[row - first] += value * of_slots[slot]
                });
            }
        });
    }

    pub(crate) fn transpose_mul(&self, v: &Operand<f64>) -> Result<Vec<f64>> {
        let on_host = |_: OnHost| {
            let v = v.to_host()?;
            Ok((
                cpu::transpose_mul(self.threads(), &self.indexed, &v)?,
                self.dense_transpose_mul(&v)?,
            ))
        };
        let (of_slots, of_dense) = self.run("transpose_mul", on_host, |call, x, index| {
            gpu::transpose_mul(call, x, index, v)
        })?;
        let mut product = self.collect(|slot| of_slots[slot], |j| of_dense[j]);
        if let Some(correction) = self.correction() {
            let total = compensated_sum(v.to_host()?.iter().copied());
            product.iter_mut().zip(correction).for_each(|(entry, shift)| *entry -= shift * total);
        }
        // Only a dense column is sure to meet every row.
        if of_dense.is_empty() || !of_dense.iter().all(|sum| sum.is_finite()) {
            check_finite_vector(V, &v.to_host()?)?;
        }
        if product.iter().all(|entry| entry.is_finite()) {
            Ok(product)
        } else {
            Err(self.blame(PRODUCT))
        }
    }

    /// On the host. It may not be finite.
    pub(super) fn dense_transpose_mul(&self, v: &[f64]) -> Result<Vec<f64>> {
        let mut product = zeroed_vec(self.dense.ncols())?;
        self.dense.lend_on_host(|x| {
            matvec::cpu::transpose_mul(self.threads(), x.x, x.shift, v, &mut product)
        })?;
        Ok(product)
    }
}
