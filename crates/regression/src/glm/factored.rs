//! The factor and the inverse of the Newton system A, and whether they can be trusted.

use super::basis::Basis;
use super::pass::{Hessian, Sequel, Totals, Trial};
use super::penalty::check_semidefinite;
use super::system::{Evaluation, Evaluator, packed, unpacked};
use crate::{CholeskyFactor, DesignMatrix, Error, Penalty, Result, penalty};
use faer::Mat;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_linalg_gpu::internal::zeros;

/// Past this variance inflation a Gram's rounding cannot be told from exact dependence.
const MAX_INFLATION: f64 = 1e12;
/// A matrix penalty that would cost more digits than this has is given a [`Basis`].
const HEAVY: f64 = 1e6;

/// A and what comes of it, in the coordinates of the design's columns.
pub(super) struct Factored {
    pub(super) factor: CholeskyFactor,
    pub(super) log_det: f64,
    /// trace(A⁻¹S).
    pub(super) shrinkage: f64,
    pub(super) inverse: Mat<f64>,
    pub(super) inflation: Vec<f64>,
    /// [`Evaluator::centre`].
    pub(super) centre: Vec<f64>,
}

/// Why A has no factor that can be trusted.
#[derive(Clone, Copy)]
pub(super) enum Defect {
    Overflow,
    Dependent { column: usize },
}

impl<D: DesignMatrix> Evaluator<'_, D> {
    /// Takes up a basis if the penalty drowns the Gram of the `first` evaluation.
    pub(super) fn choose_basis(&mut self, first: &mut Evaluation) -> Result<()> {
        if !std::mem::take(&mut self.may_need_basis) {
            return Ok(());
        }
        let gram = match std::mem::replace(&mut first.hessian, Hessian::Unformed) {
            Hessian::Gram(gram) => gram,
            _ => self.local_gram()?,
        };
        let (given, p) = (&self.problem.penalty, gram.nrows());
        let information = self.design.sum((0..p).map(|j| gram[(j, j)]).collect())?;
        if (0..p).any(|j| penalty::entry(given, j, j) > HEAVY * information[j]) {
            // That alone may be a column with no data, which does no harm.
            let mut copy = zeros(p, p)?;
            copy.copy_from(&gram);
            let plain = self.factor_from(&first.totals, Hessian::Gram(copy))?;
            if !plain.is_ok_and(|plain| plain.inflation.iter().all(|&factor| factor <= HEAVY)) {
                check_semidefinite(self.executor(), given)?;
                self.basis = Some(Basis::new(given, &information)?);
            }
        }
        first.hessian = Hessian::Gram(gram);
        Ok(())
    }

    /// Factors and inverts A at `trial`, whose evaluation is the latest.
    pub(super) fn factor(
        &mut self,
        trial: Trial,
        Evaluation { totals, hessian }: Evaluation,
    ) -> Result<Result<Factored, Defect>> {
        let outcome = self.factor_from(&totals, hessian);
        if !self.design.is_whole() {
            return outcome;
        }
        self.problem.design.executor().or_on_cpu(outcome, || {
            let (_, hessian) = self.passes.run(trial, Sequel::DownloadGramAndWeights)?;
            self.factor_from(&totals, hessian)
        })
    }

    fn factor_from(
        &mut self,
        totals: &Totals,
        hessian: Hessian,
    ) -> Result<Result<Factored, Defect>> {
        const SOUND: f64 = -1.0;
        const OVERFLOWED: f64 = -2.0;
        let Some(system) = self.system(totals, hessian)? else { return Ok(Err(Defect::Overflow)) };
        let (p, penalty, mut kept) = (system.order(), self.penalty(), None);
        let mut centre = self.centre(totals);
        // A verdict or a dependent column, then two scalars, the inflations and the inverse.
        let found = self.design.broadcast(|| {
            let inverted = system.factor(&Penalty::None).and_then(|a| Ok((a.inverse()?, a)));
            let (mut inverse, factor) = match inverted {
                Err(Error::NotPositiveDefinite { pivot, .. }) => return Ok(vec![pivot as f64]),
                Err(Error::NonFinite { .. }) => return Ok(vec![OVERFLOWED]),
                outcome => outcome?,
            };
            let reduced = system.to_mat()?;
            let inflation = |j: usize| {
                let size = reduced[(j, j)] + totals.border()[j] * centre[j];
                self.uncancelled.get(j).map_or(size, |other| other.max(size)) * inverse[(j, j)]
            };
            if let Some(column) = (0..p).rfind(|&j| inflation(j) > MAX_INFLATION) {
                return Ok(vec![column as f64]);
            }
            let entries = (0..p).flat_map(|j| (0..p).map(move |i| (i, j)));
            let shrinkage = entries.map(|(i, j)| inverse[(i, j)] * penalty::entry(&penalty, i, j));
            let head = [SOUND, factor.log_det(), shrinkage.sum()];
            let head = head.into_iter().chain((0..p).map(inflation)).collect();
            kept = Some(factor);
            if let Some(basis) = &self.basis {
                inverse = basis.inverse_out(inverse.as_ref())?;
            }
            packed(head, inverse.as_ref())
        })?;
        match found[0] {
            SOUND => {}
            OVERFLOWED => return Ok(Err(Defect::Overflow)),
            column => return Ok(Err(Defect::Dependent { column: column as usize })),
        }
        let mut factor = kept.map_or_else(|| system.factor(&Penalty::None), Ok)?;
        if let Some(basis) = &self.basis {
            (factor, centre) =
                (basis.factor_out(self.executor(), &factor)?, basis.row_out(&centre));
        }
        let (inflation, inverse) = (found[3..][..p].to_vec(), unpacked(&found[3 + p..], p)?);
        Ok(Ok(Factored {
            factor,
            log_det: found[1],
            shrinkage: found[2],
            inverse,
            inflation,
            centre,
        }))
    }
}
