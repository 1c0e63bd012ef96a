//! A design's options.

use crate::design::{Design, Host, OwnedMatrix, Progress, Reporter};
use crate::{Executor, IntoMatRef, Result};
use gramlin_policy::internal::DEFAULT_DESIGN_USES;

/// The options of a [`Design`], from [`Design::builder`].
///
/// ```
/// use gramlin_linalg_gpu::{Design, Executor, faer::Mat};
///
/// let x = Mat::<f64>::ones(1000, 3);
/// let design = Design::builder(&Executor::auto()?)
///     .expected_uses(5)
///     .progress(|at| eprintln!("{} of {} rows", at.rows_done, at.total_rows))
///     .build(&x)?;
/// println!("{} of {} rows are on a GPU", design.resident_rows(), design.nrows());
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
///
/// # A design larger than the card
/// It keeps as many of its first rows resident as the card's free memory and the executor's limit allow. Every
/// operation streams the others in panels of up to 32 MiB, or 4,096 rows if that is more. Three panels are
/// under way at once, so packing, the bus and the kernels overlap. [`Executor::auto`](crate::Executor::auto) counts
/// those bytes, so a narrow design that would mostly stream stays on the CPU.
///
/// The panels' height follows from the columns and the card's size or the limit. So the bits do not depend on
/// how many rows are resident, unless memory is so short that the panels must shrink, to 32 rows at the least.
/// They differ in rounding from those of a design with room to spare, whose panels are taller.
///
/// | Room that stays free for | Size |
/// |---|---|
/// | CUDA's modules and libraries | a sixteenth of the card, up to 1 GiB; not part of the limit |
/// | a call | three p × p matrices, the Gram's partial sums, three panels' worth of weights |
/// | its stream | five panels, and three more in pinned host memory |
/// | three more threads that stream at once, and four vectors of n entries | up to a quarter of what was free |
///
/// Later designs leave that room alone. Make larger device vectors and matrices before the design, or set a
/// memory limit. If the room is taken all the same, a call gives `OutOfMemory`, or under `auto` the CPU's answer.
///
/// A view of a [`PinnedVector`](crate::PinnedVector) streams with no copy on the host if it has packed rows, rows of
/// 64 columns or more with gaps between them, or columns with or without gaps. Other strides are packed.
#[derive(Clone, Debug)]
#[must_use]
pub struct DesignBuilder {
    pub(crate) executor: Executor,
    pub(crate) uses: usize,
    pub(crate) progress: Reporter,
}

impl DesignBuilder {
    pub(crate) fn new(executor: &Executor) -> Self {
        let (uses, progress) = (DEFAULT_DESIGN_USES, Reporter::default());
        Self { executor: executor.clone(), uses, progress }
    }

    /// About how many Grams the design will serve: 50 by default, and 0 counts as 1.
    /// [`Executor::auto`] spreads the start of CUDA and the upload over them.
    pub fn expected_uses(self, uses: usize) -> Self {
        Self { uses, ..self }
    }

    /// Hears of the upload, and of each operation's pass over the streamed rows, about every
    /// 32 MiB. It runs on the calling thread, and never for work on the CPU.
    pub fn progress(self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Reporter::new(callback), ..self }
    }

    /// [`Design::new`] with these options.
    ///
    /// # Errors
    /// As [`Design::new`].
    pub fn build<'a>(self, x: impl IntoMatRef<'a>) -> Result<Design<'a>> {
        self.place(Host::Borrowed(x.into_mat_ref()))
    }

    /// [`Design::from_owned`] with these options.
    ///
    /// # Errors
    /// As [`Design::new`].
    pub fn build_owned(self, x: impl OwnedMatrix) -> Result<Design<'static>> {
        self.place(Host::Owned(Box::new(x)))
    }
}
