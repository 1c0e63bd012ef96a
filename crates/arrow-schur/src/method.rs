//! What a solve is asked to do.

use crate::Result;
use crate::checks::check_vector;
use gramlin_core::internal::invalid_argument;

/// What is added to the diagonal: ρ_t in the row blocks, and ρ_β in the border. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ridges {
    pub(crate) t: f64,
    pub(crate) beta: f64,
}

impl Ridges {
    /// ρ_t and ρ_β. A solve refuses either if it is negative or not finite.
    pub const fn new(t: f64, beta: f64) -> Self {
        Self { t, beta }
    }

    /// ρ_t.
    pub const fn t(self) -> f64 {
        self.t
    }

    /// ρ_β.
    pub const fn beta(self) -> f64 {
        self.beta
    }

    pub(crate) fn check(self) -> Result<()> {
        check_not_negative("ridge of the rows", self.t)?;
        check_not_negative("ridge of β", self.beta)
    }
}

pub(crate) fn check_not_negative(what: &'static str, value: f64) -> Result<()> {
    match value.is_finite() && value >= 0.0 {
        true => Ok(()),
        false => Err(invalid_argument(what, format!("{value}; it must be finite and at least 0"))),
    }
}

/// How to solve with the Schur complement S.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Method {
    /// Forms S and factors it, which also gives the log determinant. S is formed from the pairs of
    /// atoms that rows share, and its pattern decides between a dense and a sparse factorization.
    /// The sparse one is faer's, and runs on one thread of the host even when a GPU has formed the blocks. A card
    /// needs room for S and a second copy of B. Pivots are measured against the diagonal of the damped C, since S
    /// is a difference and carries the rounding of C.
    Direct,
    /// Preconditioned conjugate gradients. On the CPU they form S when it is much smaller than B.
    Pcg(Pcg),
}

/// The approximation of S that conjugate gradients solve with at each iteration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preconditioner {
    /// The diagonal of S.
    ScalarJacobi,
    /// Diagonal blocks of S, by atom. An atom of up to 32 unknowns is one block. In a larger one a
    /// block joins up to 16 basis functions: for one channel in the sparse lane, and for as many as
    /// keep its order within 32 in the framed lane.
    #[default]
    BlockJacobi,
}

/// The options of conjugate gradients.
///
/// When the recurrence claims both tests of the [tolerance](Self::tolerance), one more product checks them, and
/// the iteration restarts if it was wrong. On the CPU it forms S when that has at most half the entries of B and
/// is cheap to form. Otherwise each iteration reads the operands.
///
/// ```
/// use gramlin_arrow_schur::{Method, Pcg, Preconditioner};
///
/// let pcg = Pcg::new().tolerance(1e-10).preconditioner(Preconditioner::ScalarJacobi);
/// let method = Method::Pcg(pcg.warm_start(vec![0.5, -1.0]));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Pcg {
    pub(crate) tolerance: f64,
    pub(crate) max_iterations: usize,
    pub(crate) preconditioner: Preconditioner,
    pub(crate) start: Option<Vec<f64>>,
}

impl Default for Pcg {
    fn default() -> Self {
        Self::new()
    }
}

impl Pcg {
    /// Block Jacobi from β = 0, with a tolerance of 10⁻⁴ and at most 200 iterations.
    pub const fn new() -> Self {
        let preconditioner = Preconditioner::BlockJacobi;
        Self { tolerance: 1e-4, max_iterations: 200, preconditioner, start: None }
    }

    /// Stops when ‖b − Sβ‖ ≤ `tolerance` · ‖b‖, both in the Euclidean norm and in √(vᵀM⁻¹v), where M
    /// is the preconditioner. The second does not depend on the units of the unknowns.
    ///
    /// It must be finite and at least 0. One above 0.999 counts as that, so that β = 0 is no answer.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Gives up after this many iterations.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// Chooses the preconditioner.
    pub fn preconditioner(self, preconditioner: Preconditioner) -> Self {
        Self { preconditioner, ..self }
    }

    /// Starts from `beta` if it is a better guess than 0, which is when 0 < βᵀSβ < 2 bᵀβ. It must be
    /// finite and have length k.
    pub fn warm_start(self, beta: impl Into<Vec<f64>>) -> Self {
        Self { start: Some(beta.into()), ..self }
    }

    pub(crate) fn check(&self, beta_dim: usize) -> Result<()> {
        check_not_negative("tolerance", self.tolerance)?;
        let names = ["the warm start", "the length of the warm start"];
        self.start.as_ref().map_or(Ok(()), |start| check_vector(names, beta_dim, start))
    }
}
