//! A system that stays where it was put.

mod builder;
mod factor;
mod residuals;
mod solve;
mod update;

pub use builder::ArrowSystemBuilder;
pub use factor::{ArrowFactor, Unknown};

use crate::packed::Packed;
use crate::problem::Structure;
use crate::resident::Resident;
use crate::{ArrowProblem, Error, Executor, Placement, Result, SaePcgOperandReport};
use gramlin_device_runtime::internal::ExecutorInternals;
use residuals::Residuals;
use std::fmt;

/// An arrow system whose operands are packed and placed once, and solved for any damping.
///
/// On a GPU a solve sends no operand: at most two vectors of β's length and any given damping go up,
/// and the step comes down. The host keeps a copy, to fall back on and to see what a replacement
/// changes. Any number of threads may solve at once.
///
/// [`Executor::auto`](crate::Executor::auto) places it as if each solve took 20 products with S. All operands must fit on the
/// card. On the CPU, the bits do not depend on the number of threads.
///
/// # Example
/// ```
/// use gramlin_arrow_schur::{ArrowProblem, ArrowSystem, Executor, Method, Pcg, Ridges};
///
/// // [2 1; 1 3] (t, β) = −(3, 4)
/// let mut problem = ArrowProblem::plain(&[1])?;
/// problem.push_dense_row(&[2.0], &[3.0], &[1.0])?;
/// problem.add_dense_border(&[3.0])?;
/// problem.set_beta_gradient(&[4.0])?;
///
/// let mut system = ArrowSystem::new(&Executor::auto()?, &problem)?;
/// let method = Method::Pcg(Pcg::new());
/// let step = system.solve(Ridges::default(), &method)?.into_solution()?;
/// assert!((step.t()[0] + 1.0).abs() < 1e-12 && (step.beta()[0] + 1.0).abs() < 1e-12);
///
/// system.set_gradients(&[3.0], &[1.0])?;
/// let damped = system.solve(Ridges::new(1.0, 1.0), &method)?.into_solution()?;
/// assert!(damped.beta()[0].abs() < 1e-12);
/// # Ok::<(), gramlin_arrow_schur::Error>(())
/// ```
pub struct ArrowSystem {
    options: ArrowSystemBuilder,
    source: Source,
    packed: Packed,
    report: SaePcgOperandReport,
    side: Side,
    placement: Placement,
    bytes_of_earlier_copies: usize,
}

/// What the system was made from.
enum Source {
    Operands(Structure),
    Residuals(Residuals),
}

enum Side {
    Host,
    Device(Box<Resident>),
    /// An update failed halfway, on an executor that does not fall back.
    Lost(Error),
}

impl ArrowSystem {
    /// Checks that the blocks of `problem` add up to a symmetric C, packs it, and uploads it if it
    /// belongs on the GPU. A system with no unknowns stays on the host on every executor.
    ///
    /// Mirrored entries may differ by 10⁻⁸ of their size, or of the geometric mean of their diagonal entries.
    ///
    /// # Errors
    /// [`Error::InvalidEntry`] naming a block whose mirror image is missing or different,
    /// [`Error::NonFinite`] if overlapping blocks overflow, and [`Error::OutOfMemory`]. On
    /// [`Executor::gpu`], also the device's errors.
    pub fn new(executor: &Executor, problem: &ArrowProblem) -> Result<Self> {
        Self::builder(executor).build(problem)
    }

    /// For a system with options: its expected uses.
    pub fn builder(executor: &Executor) -> ArrowSystemBuilder {
        ArrowSystemBuilder::new(executor)
    }

    /// The number of rows.
    pub fn nrows(&self) -> usize {
        self.packed.pattern.rows.len()
    }

    /// k, the length of β.
    pub fn beta_dim(&self) -> usize {
        self.packed.pattern.numbering.beta_dim()
    }

    /// Σ qᵢ, the length of all the rows' private unknowns.
    pub fn private_dim(&self) -> usize {
        self.packed.pattern.numbering.private_dim()
    }

    /// Where the system was put, and why. Later fallbacks show in [`Executor::stats`].
    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    /// The executor that it was made with.
    pub fn executor(&self) -> &Executor {
        &self.options.executor
    }

    /// The size of the operands as they were given, or as residual blocks form them.
    pub fn report(&self) -> SaePcgOperandReport {
        self.report.clone()
    }

    /// The bytes of operands, indices and gradients that it has sent to the GPU, when it was made and
    /// in every update since. Solves add nothing to it, and on the CPU it is 0.
    pub fn bytes_uploaded(&self) -> usize {
        match &self.side {
            Side::Device(resident) => self.bytes_of_earlier_copies + resident.bytes_uploaded(),
            Side::Host | Side::Lost(_) => self.bytes_of_earlier_copies,
        }
    }

    pub(crate) fn packed(&self) -> &Packed {
        &self.packed
    }

    /// Runs `work` on a whole copy on the host.
    fn on_host<R>(&self, work: impl FnOnce(&Packed) -> Result<R>) -> Result<R> {
        work(self.formed_on_host()?.as_ref().unwrap_or(&self.packed))
    }

    /// Runs the twin for the side that holds the system, and the CPU's if the executor falls back.
    fn run<R>(
        &self,
        cpu: impl FnOnce(&Packed) -> Result<R>,
        gpu: impl FnOnce(&Resident) -> Result<R>,
    ) -> Result<R> {
        let _span = tracing::debug_span!("arrow", n = self.nrows(), k = self.beta_dim()).entered();
        match &self.side {
            Side::Host => self.on_host(cpu),
            Side::Device(resident) => {
                self.executor().or_on_cpu(gpu(resident), || self.on_host(cpu))
            }
            Side::Lost(error) => Err(error.clone()),
        }
    }
}

impl fmt::Debug for ArrowSystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrowSystem")
            .field("nrows", &self.nrows())
            .field("report", &format_args!("{}", self.report))
            .field("placement", &format_args!("{}", self.placement))
            .finish_non_exhaustive()
    }
}
