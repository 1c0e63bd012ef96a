//! The Levenberg-Marquardt ridge ladder.

use crate::damping::Shifts;
use crate::packed::Packed;
use crate::{LadderOutcome, Outcome, Result, Ridges, small};
use gramlin_core::internal::zeroed_vec;
use gramlin_linalg_gpu::internal::pivot_tolerance;

const RUNGS: [f64; 23] = [
    0.0, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7,
    1e8, 1e9, 1e10, 1e11, 1e12, 1e13,
];
const TOP: usize = RUNGS.len() - 1;

/// Tries rungs until one holds.
pub(crate) fn climb(
    packed: &Packed,
    shifts: &Shifts,
    base: Ridges,
    mut solve: impl FnMut(Ridges) -> Result<Outcome>,
) -> Result<LadderOutcome> {
    let (mut rung, mut attempts) = (0, 0);
    loop {
        let ridges = Ridges::new(base.t + RUNGS[rung], base.beta + RUNGS[rung]);
        let outcome = solve(ridges)?;
        attempts += 1;
        tracing::debug!(rung, ?ridges, "ridge ladder");
        rung = match outcome {
            Outcome::Solved(_) | Outcome::Unconverged(_) => {
                return Ok(LadderOutcome::Held { rung, ridges, attempts, outcome });
            }
            _ if rung == TOP => return Ok(LadderOutcome::Spent { attempts, outcome }),
            Outcome::SchurNotPositiveDefinite => rung + 1,
            Outcome::RowNotPositiveDefinite { row, mending_ridge } => {
                let sure = RUNGS.partition_point(|step| base.t + step < mending_ridge);
                let (block, order) = packed.row_block(row, &shifts.rows)?;
                // The bound is loose, so the host tries this one block on the rungs below it.
                let doubtful = &RUNGS[rung + 1..sure.clamp(rung + 1, TOP)];
                let mut factor = zeroed_vec(block.len())?;
                let fails =
                    |step: &f64| !small::factor_row(&block, order, &[], base.t + step, &mut factor);
                rung + 1 + doubtful.partition_point(fails)
            }
        };
    }
}

/// A ridge at which a symmetric `block` is diagonally dominant, and so by Gershgorin's theorem
/// positive definite, with a margin for the pivot rule.
pub(crate) fn mending_ridge(block: &[f64], order: usize) -> f64 {
    let (mut deficit, mut norm) = (0.0_f64, 0.0_f64);
    for (index, row) in block.chunks(order.max(1)).enumerate() {
        let sum: f64 = row.iter().map(|entry| entry.abs()).sum();
        deficit = deficit.max(sum - row[index].abs() - row[index]);
        norm = norm.max(sum);
    }
    let margin = 8.0 * pivot_tolerance(order) * norm;
    deficit + margin.max(f64::MIN_POSITIVE)
}
