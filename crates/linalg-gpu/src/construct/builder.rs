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
