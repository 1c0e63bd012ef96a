//! The direct route on the device, from the resident operands. A dense S is factored there. The
//! blocks of a sparse one come down, and the host factors them.

use super::reduced::PivotRule;
use super::{Factors, Failure, Reduced, Verdict, ln_product, step};
use crate::attempt::Step;
use crate::damping::Shifts;
use crate::launch::{DIRECT, teams};
use crate::packed::{Gradients, Packed};
use crate::pcg::State;
use crate::pcg::gpu::{Operator, download};
use crate::resident::Resident;
use crate::{Error, Executor, Result, Ridges, schur};
use gramlin_device_runtime::internal::{Call, DeviceBuffer, DeviceSlice};
use gramlin_linalg_gpu::Penalty;
use gramlin_linalg_gpu::internal::{factor_on_device, stage_factor};

pub(crate) type DeviceFactors = Factors<DeviceBuffer<f64>>;

/// The direct route within one call.
pub(crate) struct Direct<'a> {
    executor: &'a Executor,
    packed: &'a Packed,
    shifts: &'a Shifts,
    operator: Operator<'a>,
}

impl<'a> Direct<'a> {
    pub fn new(
        executor: &'a Executor,
        call: &'a Call<'a>,
        packed: &'a Packed,
        resident: &'a Resident,
        shifts: &'a Shifts,
    ) -> Result<Self> {
        let operator = Operator::new(call, &packed.pattern, resident, shifts)?;
        Ok(Self { executor, packed, shifts, operator })
    }

    pub fn solve(&mut self, ridges: Ridges) -> Result<Verdict<Step>> {
        let gradients = self.operator.resident.gradients();
        match self.factor(ridges)? {
            Ok((reduced, log_det)) => self.substitute(&reduced, log_det, gradients).map(Ok),
            Err(failure) => Ok(Err(failure)),
        }
    }

    pub fn keep(mut self, ridges: Ridges) -> Result<Verdict<DeviceFactors>> {
        let (reduced, log_det) = match self.factor(ridges)? {
            Ok(factored) => factored,
            Err(failure) => return Ok(Err(failure)),
        };
        let Operator { call, row_factors, .. } = &self.operator;
        let mut rows = call.alloc(row_factors.slice().len())?;
        call.copy(rows.slice_mut(), row_factors.slice())?;
        Ok(Ok(Factors { rows, reduced, log_det }))
    }

    pub fn solve_again(mut self, factors: &DeviceFactors, gradients: &Gradients) -> Result<Step> {
        let call = self.operator.call;
        call.fill_zero(self.operator.status.slice_mut())?;
        call.copy(self.operator.row_factors.slice_mut(), factors.rows.slice())?;
        let (rows, beta) =
            (call.scratch_from(&gradients.rows)?, call.scratch_from(&gradients.beta)?);
        self.substitute(&factors.reduced, factors.log_det, [rows.slice(), beta.slice()])
    }

    /// The factor of S, and the log determinant of the whole matrix.
    fn factor(&mut self, ridges: Ridges) -> Result<Verdict<(Reduced, f64)>> {
        let (call, packed) = (self.operator.call, self.packed);
        self.operator.factor(ridges)?;
        if let State::RowFailed(row) = self.operator.look()?.state {
            return Ok(Err(Failure::Row(row)));
        }
        let analysis = packed.analysis()?;
        let mut values = call.scratch(analysis.layout.len)?;
        let mut inverse_pivots = call.scratch(packed.pattern.private_dim)?;
        schur::gpu::form(&self.operator, analysis, values.slice_mut(), inverse_pivots.slice_mut())?;
        let rows_log_det = -ln_product(download(call, inverse_pivots.slice())?.into_iter());
        let rule = PivotRule::new(packed, &self.shifts.beta, ridges.beta)?;
        let on_host =
            || Reduced::on_host(call.threads(), packed, download(call, values.slice())?, &rule);
        let verdict = match analysis.sparse {
            None if analysis.layout.len > 0 => match self.factor_dense(values.slice(), &rule) {
                // Sums that overflow are larger than C. The host finds the pivot that they reach.
                Err(Error::NonFinite { .. }) => on_host(),
                verdict => verdict,
            },
            _ => on_host(),
        };
        Ok(verdict?.map(|(reduced, log_det)| (reduced, rows_log_det + log_det)))
    }

    fn factor_dense(
        &self,
        square: &DeviceSlice<f64>,
        rule: &PivotRule,
    ) -> Result<Verdict<(Reduced, f64)>> {
        let (call, k) = (self.operator.call, self.packed.pattern.beta_dim);
        let factor = match factor_on_device(self.executor, call, square, k, &Penalty::None) {
            Err(Error::NotPositiveDefinite { pivot, .. }) => return Ok(Err(Failure::Pivot(pivot))),
            factor => factor?,
        };
        let mut roots = call.mapped_output::<f64>(k)?;
        let lower = stage_factor(&factor, call)?;
        let arguments = (lower.slice(), k as u32, roots.slice_mut());
        // SAFETY: the arguments match the kernel's, and the staged factor is a square of order k.
        unsafe { call.launch(&DIRECT, "direct_diagonal", teams(k, 1), arguments) }?;
        let verdict = rule.judge(0..k, roots.read()?);
        drop(lower);
        Ok(verdict.map(|log_det| (Reduced::Device(factor), log_det)))
    }

    fn substitute(
        &mut self,
        reduced: &Reduced,
        log_det: f64,
        gradients: [&DeviceSlice<f64>; 2],
    ) -> Result<Step> {
        let call = self.operator.call;
        let mut vector = call.scratch(self.packed.pattern.beta_dim)?;
        self.operator.right_hand_side(gradients, vector.slice_mut())?;
        let beta = reduced.solve(self.packed, Some(call), &download(call, vector.slice())?)?;
        call.upload(vector.slice_mut(), &beta)?;
        Ok(step(self.operator.back_substitute(gradients[0], vector.slice())?, beta, log_det))
    }
}
