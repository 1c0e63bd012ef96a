//! The work thresholds, and the rates that a user gives.

use crate::decision::Rule;
use crate::{Decision, DispatchOp, Rate, Rates};

/// The least work that is considered for a GPU, and the rates by which time is predicted for work
/// above these thresholds. Each is inclusive.
///
/// They count conventional flops, so a Gram is 2np². With few CPU threads a warm GPU can win below them: set
/// them to 0 to leave every call to the prediction. A positive definite solve reaches its threshold by its order
/// or by the flops of its triangular solves. A batch of large Cholesky factorizations goes by its order alone,
/// and only [`Self::decide`] uses the thresholds for small ones.
#[derive(Clone, Debug, PartialEq)]
pub struct GpuDispatchPolicy {
    gemm_min_flops: u128,
    potrf_min_order: usize,
    dual_solve_min_order: usize,
    small_potrf_max_order: usize,
    small_potrf_min_batch: usize,
    pub(crate) rates: Rates,
}

impl Default for GpuDispatchPolicy {
    fn default() -> Self {
        Self {
            gemm_min_flops: 100_000_000,
            potrf_min_order: 512,
            dual_solve_min_order: 256,
            small_potrf_max_order: 32,
            small_potrf_min_batch: 8,
            rates: Rates::default(),
        }
    }
}

impl GpuDispatchPolicy {
    /// Sets the threshold for products, Grams, triangular solves and batches of factorizations.
    /// The default is 10⁸.
    #[must_use]
    pub fn gemm_min_flops(self, flops: u128) -> Self {
        Self { gemm_min_flops: flops, ..self }
    }

    /// Sets the order from which one Cholesky factorization is enough. The default is 512.
    #[must_use]
    pub fn potrf_min_order(self, order: usize) -> Self {
        Self { potrf_min_order: order, ..self }
    }

    /// Sets the order from which a solve in a ridge fit's dual form is enough, where that is below
    /// [`Self::potrf_min_order`]. The default is 256.
    #[must_use]
    pub fn dual_solve_min_order(self, order: usize) -> Self {
        Self { dual_solve_min_order: order, ..self }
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

    /// Sets rates for the time model, in place of the defaults and of any calibration.
    #[must_use]
    pub fn rates(self, rates: Rates) -> Self {
        Self { rates, ..self }
    }

    /// Whether `op` reaches its threshold, and why. An empty operation never does.
    #[inline(always)]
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
            _ => self.by_flops(op),
        })
    }

    /// The floor under the time model. A small batch that `decide` admits is over in microseconds.
    #[inline(always)]
    pub(crate) fn floor(&self, op: DispatchOp, is_dual_solve: bool) -> Decision {
        match op {
            DispatchOp::Potrf { p: order @ 1.., batch: 1 } if is_dual_solve => {
                let minimum = self.dual_solve_min_order.min(self.potrf_min_order);
                Decision(Rule::Order { order, minimum })
            }
            DispatchOp::SmallDenseBatchedPotrf { .. } => Decision(self.by_flops(op)),
            _ => self.decide(op),
        }
    }

    #[inline(always)]
    fn by_flops(&self, op: DispatchOp) -> Rule {
        match op.flops() {
            0 => Rule::Empty,
            flops => Rule::Flops { flops, minimum: self.gemm_min_flops },
        }
    }
}

/// A rate that `policy` gives and that no machine can have.
pub fn invalid_rate(policy: &GpuDispatchPolicy) -> Option<(Rate, f64)> {
    policy.rates.first_invalid()
}
