//! Triangular solves with many right-hand sides.

mod cpu;
mod gpu;

use super::output::{self, Name, Verdict};
use crate::matrix::{Contents, Matrices, MatricesMut, Part, checked_len, zeros};
use crate::{AsMatrix, AsMatrixMut, Executor, Result};
use faer::Mat;
use gramlin_core::internal::{check_len, checked_i32, non_finite, singular};
use gramlin_device_runtime::internal::Demand;
use gramlin_policy::DispatchOp;

/// The half of a square matrix that holds its entries. The other half is never read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// The diagonal and what is below it.
    Lower,
    /// The diagonal and what is above it.
    Upper,
}

/// Solves A·X = B for a triangular A, with a right-hand side in each column of B.
///
/// `triangle` describes A as it is passed, so Lᵀ·X = B takes `Triangle::Upper` and `l.transpose()`.
///
/// # Errors
/// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch);
/// [`Error::TooLarge`](crate::Error::TooLarge) for a dimension above 2³¹ − 1; then the first of
/// [`Error::NonFinite`](crate::Error::NonFinite) in the triangle,
/// [`Error::Singular`](crate::Error::Singular) for a zero on the diagonal, and `NonFinite` in B or
/// for an overflow; [`Error::OutOfMemory`](crate::Error::OutOfMemory); and the device's errors.
///
/// ```
/// use gramlin_linalg_gpu::{Executor, Triangle, faer::mat, trsm};
///
/// let (exec, l) = (Executor::auto()?, mat![[2.0, 0.0], [1.0, 4.0]]);
/// let y = trsm(&exec, Triangle::Lower, &l, mat![[8.0], [36.0]])?;
/// assert_eq!(trsm(&exec, Triangle::Upper, l.transpose(), &y)?, mat![[1.0], [2.0]]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub fn trsm(
    executor: &Executor,
    triangle: Triangle,
    a: impl AsMatrix,
    b: impl AsMatrix,
) -> Result<Mat<f64>> {
    let (b, (rows, columns)) = (b.matrices(), b.matrices().shape());
    let system = System { b: Some(b), ..System::new(triangle, a.matrices(), (rows, columns))? };
    let mut x = zeros(rows, columns)?;
    system.solve(executor, x.matrices_mut()).map(|()| x)
}

/// [`trsm`], with X written over B. With both matrices on the GPU, no entry crosses the bus.
///
/// To solve X·A = B, pass the transposes of both, and the other triangle.
///
/// # Errors
/// As [`trsm`]. B is unspecified after an error other than a wrong shape or size. If it is on the
/// GPU, a device failure that may have changed it is an error even on [`Executor::auto`].
///
/// # Example
/// ```
/// use gramlin_linalg_gpu::{Executor, Triangle, faer::mat, trsm_inplace};
///
/// let mut b = mat![[2.0], [9.0]];
/// trsm_inplace(&Executor::auto()?, Triangle::Lower, mat![[2.0, 0.0], [1.0, 4.0]], &mut b)?;
/// assert_eq!(b, mat![[1.0], [2.0]]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub fn trsm_inplace(
    executor: &Executor,
    triangle: Triangle,
    a: impl AsMatrix,
    mut b: impl AsMatrixMut,
) -> Result<()> {
    System::new(triangle, a.matrices(), b.matrices().shape())?.solve(executor, b.matrices_mut())
}

/// A·X = B, with shapes that agree and sizes that fit in 32 bits.
struct System<'a> {
    a: Matrices<'a>,
    part: Part,
    /// `None` when B is in the output.
    b: Option<Matrices<'a>>,
    op: DispatchOp,
}

impl<'a> System<'a> {
    fn new(triangle: Triangle, a: Matrices<'a>, (rows, n): (usize, usize)) -> Result<Self> {
        let (m, columns) = a.shape();
        check_len("the number of columns of the matrix", m, columns)?;
        check_len("the number of rows of the right-hand sides", m, rows)?;
        checked_i32("the order of the matrix", m)?;
        checked_i32("the number of right-hand sides", n)?;
        checked_len([1, m, m.max(n)])?;
        let part = match triangle {
            Triangle::Lower => Part::Lower,
            Triangle::Upper => Part::Upper,
        };
        Ok(Self { a, part, b: None, op: DispatchOp::Trsm { m, n } })
    }

    fn solve(&self, executor: &Executor, x: MatricesMut) -> Result<()> {
        if x.as_ref().geometry().is_empty() {
            return Ok(());
        }
        let demand = self.a.add_whole_to(Demand::new(self.op), executor);
        let (demand, contents) = match self.b {
            Some(b) => (b.add_to(demand, executor), Contents::Replaced),
            None => (demand, Contents::Updated),
        };
        let cpu = |x: MatricesMut| cpu::solve(executor, self, x);
        match output::run(executor, demand, x, contents, cpu, |x| gpu::solve(self, x))? {
            Verdict::Sound => Ok(()),
            Verdict::Unsound(in_output) => self.blame(in_output),
        }
    }

    /// Always an error.
    fn blame(&self, in_output: Option<[usize; 3]>) -> Result<()> {
        self.a.check_finite("the matrix", self.part)?;
        let diagonal = self.a.diagonal().to_host()?;
        if let Some(pivot) = diagonal.view().col(0).iter().position(|&entry| entry == 0.0) {
            return Err(singular(pivot));
        }
        let name = Name::Matrix("the right-hand sides");
        self.b.map_or(Ok(()), |b| name.check_finite(b))?;
        Err(in_output.map_or_else(|| non_finite("the solution", None), |at| name.non_finite_at(at)))
    }
}
