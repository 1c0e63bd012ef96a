//! A system's options, and its placement.

use super::residuals::Residuals;
use super::{ArrowSystem, Side, Source};
use crate::normal::Plan;
use crate::packed::Packed;
use crate::problem::Structure;
use crate::resident::Resident;
use crate::{ArrowProblem, Executor, Placement, ResidualProblem, Result, SaePcgOperandReport};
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
        self.finish(Source::Operands(Structure::of(problem)?), packed, problem.report())
    }

    /// Makes the system of a least-squares problem.
    ///
    /// # Errors
    /// Those of [`ArrowSystem::from_residuals`].
    pub fn build_from_residuals(self, problem: &ResidualProblem) -> Result<ArrowSystem> {
        let (values, structure) = (problem.values()?, problem.structure.clone());
        let (plan, packed) = Plan::new(&structure)?;
        let Packed { pattern, values: formed, .. } = &packed;
        let report = SaePcgOperandReport {
            framed: true,
            beta_dim: pattern.numbering.beta_dim(),
            row_htbeta_bytes: size_of_val(&*formed.terms),
            row_htbeta_rows: pattern
                .term_starts
                .windows(2)
                .filter(|ends| ends[0] < ends[1])
                .count(),
            frame_blocks_bytes: size_of_val(&*formed.couplings) + size_of_val(&*formed.frames),
            ..Default::default()
        };
        let source = Source::Residuals(Residuals { structure, plan, unformed: None });
        let mut system = self.finish(source, packed, report.completed())?;
        system.form(values).map(|()| system)
    }

    fn finish(
        self,
        source: Source,
        packed: Packed,
        report: SaePcgOperandReport,
    ) -> Result<ArrowSystem> {
        let (side, placement) = self.place(&packed, matches!(source, Source::Operands(_)))?;
        Ok(ArrowSystem {
            options: self,
            source,
            packed,
            report,
            side,
            placement,
            bytes_of_earlier_copies: 0,
        })
    }

    pub(super) fn place(&self, packed: &Packed, has_values: bool) -> Result<(Side, Placement)> {
        if packed.pattern.beta_dim + packed.pattern.private_dim == 0 {
            return Ok((Side::Host, self.executor.placement_of_empty()));
        }
        let upload = |call: &Call| Resident::upload(call, packed, has_values).map(Box::new);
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
