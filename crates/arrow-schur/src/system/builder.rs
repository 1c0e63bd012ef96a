//! A system's options, and its placement.

use super::{ArrowSystem, Side};
use crate::packed::Packed;
use crate::problem::Structure;
use crate::resident::Resident;
use crate::{ArrowProblem, Executor, Placement, Result};
use gramlin_device_runtime::internal::{Call, ExecutorInternals};
use gramlin_policy::DispatchOp;
use gramlin_policy::internal::{DEFAULT_DESIGN_USES, Demand};

/// The products with S that a solve is expected to take.
const PRODUCTS_A_SOLVE: usize = 20;

/// The options of an [`ArrowSystem`], from [`ArrowSystem::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ArrowSystemBuilder {
    pub(super) executor: Executor,
    uses: usize,
}

impl ArrowSystemBuilder {
    pub(super) fn new(executor: &Executor) -> Self {
        Self { executor: executor.clone(), uses: DEFAULT_DESIGN_USES }
    }

    /// How many solves will share the GPU's start-up and the upload: 50 unless set.
    /// [`Executor::auto`] places the system by it, and nothing else depends on it.
    pub fn expected_uses(self, uses: usize) -> Self {
        Self { uses, ..self }
    }

    /// Makes the system.
    ///
    /// # Errors
    /// Those of [`ArrowSystem::new`].
    pub fn build(self, problem: &ArrowProblem) -> Result<ArrowSystem> {
        let packed = Packed::new(problem, self.executor.threads())?;
        let (side, placement) = self.place(&packed)?;
        let report = problem.report();
        Ok(ArrowSystem {
            options: self,
            structure: Structure::of(problem)?,
            packed,
            report,
            side,
            placement,
            bytes_of_earlier_copies: 0,
        })
    }

    pub(super) fn place(&self, packed: &Packed) -> Result<(Side, Placement)> {
        if packed.pattern.beta_dim + packed.pattern.private_dim == 0 {
            return Ok((Side::Host, self.executor.placement_of_empty()));
        }
        let upload = |call: &Call| Resident::upload(call, packed).map(Box::new);
        let (resident, placement) = self.executor.place(self.demand(packed), upload)?;
        Ok((resident.map_or(Side::Host, Side::Device), placement))
    }

    /// Like a matrix-vector product, each product with S reads its operands once.
    fn demand(&self, packed: &Packed) -> Demand {
        let (bytes, pattern) = (packed.bytes(), &packed.pattern);
        let op = DispatchOp::Gemv { m: bytes / size_of::<f64>(), k: PRODUCTS_A_SOLVE };
        let step = size_of::<f64>() * (pattern.beta_dim + pattern.private_dim);
        Demand::new(op).download(step).one_off_upload(bytes).expected_uses(self.uses)
    }
}
