//! H⁻¹ of a fit that eliminated a factor, without forming it.
//!
//! H⁻¹ = Σ zzᵀ + D⁻¹. The sum is over the *directions* z, one for each other column and one for the
//! intercept, and D holds the levels' pivots. So each result takes a product or two for each direction.

use super::absorbed::{Absorbed, Setting};
use super::chart::Chart;
use super::frame::{Frame, Penalties, pull_in};
use crate::data::penalty::{OwnedPenalty, dot};
use crate::inference::triangle::{gram_of_rows, solve_normal};
use crate::{Executor, Penalty, Result};
use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{ColRef, Mat, MatMut, Par};
use gramlin_core::internal::{invalid_argument, non_finite, zeroed_vec};
use gramlin_linalg_gpu::internal::{Implicit, Operations, Sharded, check_order, zeros};
use std::sync::OnceLock;

pub(crate) struct Eliminated {
    pub(super) executor: Executor,
    pub(super) chart: Chart,
    pub(super) absorbed: Absorbed,
    /// R, for the other columns with the levels and any intercept eliminated.
    pub(super) upper: Mat<f64>,
    pub(super) penalty: OwnedPenalty,
    pub(super) level_penalties: Vec<f64>,
    /// The diagonal of H with only the intercept eliminated, in the caller's order.
    pub(super) diagonal: Vec<f64>,
    pub(super) shrinkage: OnceLock<f64>,
}

impl Eliminated {
    fn setting(&self) -> Setting<'_> {
        Setting { basis: self.chart.basis.as_ref(), team: None }
    }

    fn direction_count(&self) -> usize {
        self.upper.nrows() + usize::from(self.chart.has_intercept)
    }

    /// The frame's parameters from γ, and from the intercept's and the levels' own moves.
    fn completed(&self, mut gamma: Vec<f64>, own: f64, mut moves: Vec<f64>) -> Result<Vec<f64>> {
        let Absorbed { border, weight, .. } = &self.absorbed;
        let intercept =
            if self.chart.has_intercept { own - dot(border, &gamma) / weight } else { 0.0 };
        self.absorbed.answer(self.setting(), (&gamma, intercept), &mut moves)?;
        gamma.extend(moves.into_iter().chain([intercept]));
        Ok(gamma)
    }

    /// The sum of the directions times these `multiples`, in the frame's parameters.
    pub(super) fn combination(&self, multiples: &[f64]) -> Result<Vec<f64>> {
        let (q, mut gamma) = (self.upper.nrows(), multiples[..self.upper.nrows()].to_vec());
        solve_upper_triangular_in_place(
            self.upper.as_ref(),
            MatMut::from_column_major_slice_mut(&mut gamma, q, 1),
            Par::Seq,
        );
        let own = multiples.get(q).map_or(0.0, |multiple| multiple / self.absorbed.weight.sqrt());
        self.completed(gamma, own, zeroed_vec(self.chart.order.count)?)
    }

    pub(super) fn directions(&self) -> impl Iterator<Item = Result<Vec<f64>>> {
        let count = self.direction_count();
        (0..count).map(move |at| {
            self.combination(&Vec::from_iter((0..count).map(|each| f64::from(each == at))))
        })
    }

    /// Each level's column with its 1/d, and its shift, through which it reaches the intercept.
    fn pivots(&self) -> impl Iterator<Item = (usize, f64, f64)> {
        let (order, inverses) = (&self.chart.order, self.absorbed.inverses.iter().enumerate());
        inverses.filter_map(|(level, &inverse)| {
            order
                .column(order.others + level)
                .map(|column| (column, inverse, self.chart.given_shift[column]))
        })
    }

    /// The diagonal of H⁻¹, with any intercept's entry last.
    fn variances(&self) -> Result<Vec<f64>> {
        let p = self.diagonal.len();
        let mut variances = zeroed_vec(p + 1)?;
        for direction in self.directions() {
            let entries = variances.iter_mut().zip(self.chart.outward(&direction?, 0.0));
            entries.for_each(|(sum, entry)| *sum += entry * entry);
        }
        for (column, inverse, shift) in self.pivots() {
            variances[column] += inverse;
            variances[p] += shift * shift * inverse;
        }
        variances.truncate(p + usize::from(self.chart.has_intercept));
        Ok(variances)
    }

    pub(super) fn standard_errors(&self, dispersion: f64) -> Result<Vec<f64>> {
        let errors: Vec<f64> = self
            .variances()?
            .into_iter()
            .map(|variance| variance.sqrt() * dispersion.sqrt())
            .collect();
        if errors.iter().all(|error| error.is_finite()) {
            Ok(errors)
        } else {
            Err(non_finite("the covariance", None))
        }
    }

    pub(super) fn inflation(&self) -> Result<Vec<f64>> {
        Ok(self
            .variances()?
            .iter()
            .zip(&self.diagonal)
            .map(|(variance, entry)| variance * entry)
            .collect())
    }

    pub(super) fn covariance(&self, dispersion: f64) -> Result<Mat<f64>> {
        let (p, has_intercept) = (self.diagonal.len(), self.chart.has_intercept);
        check_order("the order of the covariance", p)?;
        let mut root = zeros(p + usize::from(has_intercept), self.direction_count())?;
        for (mut column, direction) in root.col_iter_mut().zip(self.directions()) {
            let len = column.nrows();
            column.copy_from(ColRef::from_slice(&self.chart.outward(&direction?, 0.0)[..len]));
        }
        let mut covariance = gram_of_rows(&self.executor, root.as_ref())?;
        for (column, inverse, shift) in self.pivots() {
            covariance[(column, column)] += inverse;
            if has_intercept {
                covariance[(p, p)] += shift * shift * inverse;
                covariance[(column, p)] += shift * inverse;
                covariance[(p, column)] += shift * inverse;
            }
        }
        covariance *= dispersion;
        if covariance.is_all_finite() {
            Ok(covariance)
        } else {
            Err(non_finite("the covariance", None))
        }
    }

    /// trace(H⁻¹S). It is NaN if memory runs out.
    pub(super) fn shrinkage(&self) -> f64 {
        let penalties =
            Penalties { columns: self.penalty.borrowed(), levels: (&*self.level_penalties).into() };
        let of_direction = |direction: Result<Vec<f64>>| {
            direction
                .map_or(f64::NAN, |z| dot(&pull_in(self.chart.basis.as_ref(), &penalties, &z), &z))
        };
        let of_levels = self.level_penalties.iter().zip(&self.absorbed.inverses);
        *self.shrinkage.get_or_init(|| match penalties.are_zero(self.upper.nrows()) {
            true => 0.0,
            false => self
                .directions()
                .map(of_direction)
                .chain(of_levels.map(|(&s, &inverse)| super::absorbed::pull(s, inverse)))
                .sum(),
        })
    }

    /// Lends `work` the fit's frame on the rows of `design`.
    pub(super) fn with_frame<R>(
        &self,
        design: Sharded,
        work: impl FnOnce(&Frame) -> Result<R>,
    ) -> Result<R> {
        let shift =
            design.local().shift().map_or_else(|| vec![0.0; self.diagonal.len()], <[f64]>::to_vec);
        let others = design.local().without_largest_factor()?;
        let is_alike = |others: &crate::Design| {
            super::Order::of(others) == self.chart.order && shift == self.chart.given_shift
        };
        let Some(others) = others.filter(is_alike) else {
            return Err(invalid_argument(
                "design",
                "it must have the blocks and the shift of the one that was fitted",
            ));
        };
        let centred = others.with_shift(Some(&self.chart.shift))?;
        let penalties =
            Penalties { columns: Penalty::None, levels: (&*self.level_penalties).into() };
        work(
            &Frame::new(design.over(&*centred), self.chart.has_intercept, penalties)?
                .with_basis(self.chart.basis.clone())?,
        )
    }

    /// xᵀH⁻¹x for each row x of `design`, with a 1 for any intercept.
    pub(super) fn spreads(&self, design: &dyn Operations) -> Result<Vec<f64>> {
        self.with_frame(Sharded::alone(design), |frame| {
            let mut spreads = zeroed_vec(design.nrows())?;
            frame
                .design
                .local()
                .levels()
                .inspect(|levels| levels.add_effects(&self.absorbed.inverses, &mut spreads));
            for direction in self.directions() {
                let moves = spreads.iter_mut().zip(frame.predictors(&direction?)?);
                moves.for_each(|(sum, moved)| *sum += moved * moved);
            }
            Ok(spreads)
        })
    }
}

/// The coefficients' block of H⁻¹.
impl Implicit for Eliminated {
    fn solve(&self, rhs: &[f64]) -> Result<Vec<f64>> {
        let (q, mut gradient) = (self.upper.nrows(), self.chart.order.inward(rhs));
        if let Some(basis) = &self.chart.basis {
            basis.pull_back(&mut gradient);
        }
        let score = -gradient[q..].iter().sum::<f64>();
        let reduced = self.absorbed.reduce(self.setting(), (&gradient, score), &[])?;
        let (centre, scalars) = (reduced.centre(self.chart.has_intercept), reduced.scalars());
        let mut gamma: Vec<f64> = reduced
            .gradient()
            .iter()
            .zip(centre)
            .map(|(own, centre)| own - scalars.score * centre)
            .collect();
        solve_normal(self.upper.as_ref(), MatMut::from_column_major_slice_mut(&mut gamma, q, 1));
        let parameters = self.completed(
            gamma,
            scalars.score / scalars.weight,
            self.absorbed.moves(&gradient[q..], &[]),
        )?;
        let mut solution = self.chart.outward(&parameters, 0.0);
        solution.pop();
        Ok(solution)
    }
}
