//! The work thresholds.

use crate::decision::Rule;
use crate::{Decision, DispatchOp};

/// The least work that is sent to a GPU. Every threshold is inclusive.
#[derive(Clone, Debug, PartialEq)]
pub struct GpuDispatchPolicy {
    gemm_min_flops: u128,
    potrf_min_order: usize,
    small_potrf_max_order: usize,
    small_potrf_min_batch: usize,
    min_flops_per_byte: u32,
}

impl Default for GpuDispatchPolicy {
    fn default() -> Self {
        Self {
            gemm_min_flops: 100_000_000,
            potrf_min_order: 512,
            small_potrf_max_order: 32,
            small_potrf_min_batch: 8,
            min_flops_per_byte: 4,
        }
    }
}

impl GpuDispatchPolicy {
    /// Sets the threshold for products, Grams, triangular solves, batched LU, batches of large
    /// Cholesky factorizations and all streamed work. The default is 10⁸.
    #[must_use]
    pub fn gemm_min_flops(self, flops: u128) -> Self {
        Self { gemm_min_flops: flops, ..self }
    }

    /// Sets the order from which one Cholesky factorization is enough. The default is 512.
    #[must_use]
    pub fn potrf_min_order(self, order: usize) -> Self {
        Self { potrf_min_order: order, ..self }
    }

    /// Sets the largest order of a small batched factorization. The default is 32.
    #[must_use]
    pub fn small_potrf_max_order(self, order: usize) -> Self {
        Self { small_potrf_max_order: order, ..self }
    }

    /// Sets the smallest batch of small factorizations. The default is 8.
    #[must_use]
    pub fn small_potrf_min_batch(self, batch: usize) -> Self {
        Self { small_potrf_min_batch: batch, ..self }
    }

    /// Sets the least work for each byte that crosses the bus, in [`Self::decide_streamed`]. The
    /// default is 4: with less, a few CPU cores finish before the data could have crossed.
    #[must_use]
    pub fn min_flops_per_byte(self, flops: u32) -> Self {
        Self { min_flops_per_byte: flops, ..self }
    }

    /// Whether `op` is worth a GPU when `bytes`, counted both ways, must cross the bus for it
    /// alone, as for a batch on the host. It needs enough flops in all, and enough for each byte.
    pub fn decide_streamed(&self, op: DispatchOp, bytes: u128) -> Decision {
        Decision(match op.flops() {
            0 => Rule::Empty,
            flops if flops < self.gemm_min_flops => {
                Rule::Flops { flops, minimum: self.gemm_min_flops }
            }
            flops => Rule::Intensity { flops, bytes, minimum: self.min_flops_per_byte },
        })
    }

    /// Whether `op` is enough work for a GPU, and why. An empty operation never is.
    pub fn decide(&self, op: DispatchOp) -> Decision {
        use DispatchOp::{Potrf, SmallDenseBatchedPotrf};
        Decision(match op {
            Potrf { p, batch } | SmallDenseBatchedPotrf { p, batch } if p == 0 || batch == 0 => {
                Rule::Empty
            }
            // What admits one factorization admits several.
            Potrf { p, batch } if batch == 1 || p >= self.potrf_min_order => {
                Rule::Order { order: p, minimum: self.potrf_min_order }
            }
            SmallDenseBatchedPotrf { p, batch } => Rule::SmallBatch {
                order: p,
                max_order: self.small_potrf_max_order,
                batch,
                min_batch: self.small_potrf_min_batch,
            },
            _ => match op.flops() {
                0 => Rule::Empty,
                flops => Rule::Flops { flops, minimum: self.gemm_min_flops },
            },
        })
    }
}
