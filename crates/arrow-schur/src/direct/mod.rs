//! The direct route: S is formed and factored.
//!
//! With A = RRᵀ, each row gives the lines R⁻¹[B g] of a tall matrix Y. Taking Y's Gram from C leaves
//! S − ρ_β I in the first k columns, and −Σ BᵀA⁻¹g in the last. The verdict on the row blocks and the
//! back-substitution are those of the matrix-free route, whose cost is nothing beside the Gram's.

pub(crate) mod cpu;
pub(crate) mod gpu;
mod plan;

use crate::attempt::Attempt;
use crate::outcome::Summary;
use crate::packed::Packed;
use crate::pcg::{Settings, State, Steps};
use crate::{Error, Preconditioner, Result, Ridges};
use gramlin_core::internal::{non_finite, too_large};
use gramlin_linalg_gpu::CholeskyFactor;
use gramlin_linalg_gpu::internal::pivot_tolerance;
use plan::{Plan, Run};

/// The largest k. Up to three matrices of that order are held at once, which is 1.5 GiB.
pub(crate) const MAX_BETA_DIM: usize = 8192;

/// For steps that will not iterate.
const SETTINGS: Settings =
    Settings { preconditioner: Preconditioner::ScalarJacobi, tolerance: 0.0, start: None };

/// The dense work, which the CPU and the device each implement. The sums start as C.
trait Sums {
    /// Takes the Gram of the run's part of Y from the sums.
    fn eliminate(&mut self, run: &Run, row_ridge: f64) -> Result<()>;

    /// Each ln det A, which is NaN if there is no factor, and the first k sums of the last column.
    fn read(&mut self) -> Result<(Vec<f64>, Vec<f64>)>;

    /// The factor of S, and its diagonal.
    fn factor(&mut self, beta_ridge: f64) -> Result<(CholeskyFactor, Vec<f64>)>;

    fn solve(&mut self, factor: &CholeskyFactor, rhs: &[f64]) -> Result<Vec<f64>>;
}

fn plan(packed: &Packed) -> Result<Plan> {
    match packed.pattern.beta_dim {
        beta_dim @ ..=MAX_BETA_DIM => Plan::new(&packed.pattern.rows, beta_dim),
        _ => Err(too_large("the length of β in a direct solve", MAX_BETA_DIM)),
    }
}

fn solve<S: Sums>(
    packed: &Packed,
    plan: &Plan,
    ridges: Ridges,
    mut steps: impl Steps,
    start_sums: impl FnOnce() -> Result<S>,
) -> Result<Attempt> {
    steps.factor(ridges)?;
    if let State::RowFailed(row) = steps.look()?.state {
        return Ok(Attempt::RowFailed(row));
    }
    let mut sums = start_sums()?;
    plan.runs.iter().try_for_each(|run| sums.eliminate(run, ridges.t))?;
    let (log_dets, mut rhs) = sums.read()?;
    let failed = packed.pattern.rows.iter().zip(&log_dets).filter(|(_, log_det)| log_det.is_nan());
    if let Some(row) = failed.map(|(row, _)| row.original).min() {
        return Ok(Attempt::RowFailed(row as usize));
    }
    let (mut beta, mut log_det) = (Vec::new(), log_dets.iter().fold(0.0, |sum, term| sum + term));
    if packed.pattern.beta_dim > 0 {
        let factor = match sums.factor(ridges.beta) {
            Ok((factor, roots)) if has_sound_pivots(packed, ridges.beta, &roots)? => factor,
            // A Gram that overflows is larger than C.
            Ok(_) | Err(Error::NotPositiveDefinite { .. } | Error::NonFinite { .. }) => {
                return Ok(Attempt::SchurFailed);
            }
            Err(error) => return Err(error),
        };
        rhs.iter_mut().zip(&packed.gradients.beta).for_each(|(sum, g)| *sum = -g - *sum);
        if !rhs.iter().all(|entry| entry.is_finite()) {
            return Err(non_finite("the solution", None));
        }
        (beta, log_det) = (sums.solve(&factor, &rhs)?, log_det + factor.log_det());
    }
    steps.set_beta(&beta)?;
    let (t, beta) = steps.finish()?;
    Ok(Attempt::Finished { t, beta, summary: Summary::Direct { log_det } })
}

/// S is a difference, so its rounding is that of C. A pivot below that is noise, even where S's own
/// diagonal is as small.
fn has_sound_pivots(packed: &Packed, ridge: f64, roots: &[f64]) -> Result<bool> {
    let (tolerance, diagonal) = (pivot_tolerance(roots.len()), packed.border_diagonal()?);
    Ok(roots.iter().zip(diagonal).all(|(root, entry)| root * root > tolerance * (entry + ridge)))
}
