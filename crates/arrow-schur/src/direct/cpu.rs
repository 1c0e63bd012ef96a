//! The direct route on the CPU.

use super::reduced::PivotRule;
use super::{Factors, Failure, Reduced, Verdict, ln_product, step};
use crate::attempt::Step;
use crate::damping::Shifts;
use crate::packed::{Gradients, Packed};
use crate::pcg::cpu::Operator;
use crate::small::triangle;
use crate::{Result, Ridges, schur};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;

/// The rows' factors are each at the place of its D.
pub(crate) type HostFactors = Factors<Vec<f64>>;

/// The factors, and b.
pub(crate) fn factor(
    threads: &Threads,
    packed: &Packed,
    shifts: &Shifts,
    ridges: Ridges,
) -> Result<Verdict<(HostFactors, Vec<f64>)>> {
    let mut operator = Operator::new(threads, packed, shifts);
    if let Some(row) = operator.factor(ridges)? {
        return Ok(Err(Failure::Row(row)));
    }
    let [values, rhs] = schur::cpu::form(threads, operator.operands(), &packed.analysis()?.layout)?;
    let rule = PivotRule::new(packed, &shifts.beta, ridges.beta)?;
    let rows = operator.factors.into_owned();
    let inverse_roots = packed.pattern.rows.iter().flat_map(|row| {
        let factor = &rows[row.block_range()];
        (1..=row.order as usize).map(|count| factor[triangle(count) - 1])
    });
    let rows_log_det = -2.0 * ln_product(inverse_roots);
    Ok(Reduced::on_host(threads, packed, values, &rule)?.map(|(reduced, log_det)| {
        (Factors { rows, reduced, log_det: rows_log_det + log_det }, rhs)
    }))
}

pub(crate) fn solve(
    threads: &Threads,
    packed: &Packed,
    shifts: &Shifts,
    ridges: Ridges,
) -> Result<Verdict<Step>> {
    match factor(threads, packed, shifts, ridges)? {
        Ok((factors, rhs)) => factors.solve(threads, packed, &packed.gradients, Some(rhs)).map(Ok),
        Err(failure) => Ok(Err(failure)),
    }
}

impl HostFactors {
    /// The step for these gradients, and their b if that is known.
    pub fn solve(
        &self,
        threads: &Threads,
        packed: &Packed,
        gradients: &Gradients,
        rhs: Option<Vec<f64>>,
    ) -> Result<Step> {
        // The rows' factors hold all the damping that these passes meet.
        let shifts = Shifts::default();
        let mut operator = Operator::new(threads, packed, &shifts);
        operator.factors = self.rows[..].into();
        let rhs = match rhs {
            Some(rhs) => rhs,
            None => {
                let mut rhs = zeroed_vec(packed.pattern.beta_dim)?;
                operator.right_hand_side(gradients, &mut rhs).map(|()| rhs)?
            }
        };
        let beta = self.reduced.solve(packed, None, &rhs)?;
        Ok(step(operator.back_substitute(gradients, &beta)?, beta, self.log_det))
    }
}
