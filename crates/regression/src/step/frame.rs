//! The coordinates that a fit is solved in: η = b + (X − shift)·Tγ.
//!
//! A column of (X − shift)·T that is a small difference of large terms is made once, in doubled
//! precision, and stands beside X as a column of its own. Vectors of parameters are γ and then b,
//! which is 0 without an intercept.

use super::basis::Basis;
use crate::{Penalty, Result};
use faer::Mat;
use gramlin_linalg_gpu::internal::{
    Doubled, Extended, Hessian, Operations, RowMap, Sharded, Sweep, SweepRoom, Swept, Totals, Wants,
};

/// A column whose mean makes up this share of its squares has lost two digits to it.
const OFF_CENTRE: f64 = 0.99;

pub(super) struct Frame<'a> {
    pub(super) design: Sharded<'a>,
    pub(super) has_intercept: bool,
    pub(super) basis: Option<Basis>,
    given_penalty: Penalty<'a>,
    centred: Box<dyn Operations + 'a>,
    /// The local rows of the basis' exact columns.
    exact: Mat<f64>,
}

/// A sweep's results in the frame's coordinates.
pub(super) struct Evaluation {
    pub(super) totals: Totals,
    pub(super) hessian: Hessian,
    /// The means of X − shift under the sweep's weights. Zeros without an intercept.
    pub(super) drift: Vec<f64>,
    /// These two are known only if the Gram came to the host.
    pub(super) is_off_centre: bool,
    /// [`Basis::uncancelled`], or empty.
    pub(super) uncancelled: Vec<f64>,
}

impl<'a> Frame<'a> {
    /// The columns of `design`, with the shift that it has.
    pub(super) fn new(
        design: Sharded<'a>,
        has_intercept: bool,
        given_penalty: Penalty<'a>,
    ) -> Result<Self> {
        let centred = design.local().with_shift(design.local().shift())?;
        Ok(Self { design, has_intercept, basis: None, given_penalty, centred, exact: Mat::new() })
    }

    /// The penalty on γ.
    pub(super) fn penalty(&self) -> Penalty<'_> {
        self.basis.as_ref().map_or(self.given_penalty, Basis::penalty)
    }

    pub(super) fn shift(&self) -> Vec<f64> {
        self.centred.shift().map_or_else(|| vec![0.0; self.centred.ncols()], <[f64]>::to_vec)
    }

    /// β from `parameters`.
    pub(super) fn coefficients(&self, parameters: &[f64]) -> Vec<f64> {
        let gamma = &parameters[..parameters.len() - 1];
        self.basis.as_ref().map_or_else(|| gamma.to_vec(), |basis| basis.coefficients(gamma))
    }

    /// Lends `work` the columns of X − shift, and after them the exact ones.
    pub(super) fn with_columns<R>(&self, work: impl FnOnce(Sharded) -> R) -> R {
        match self.exact.ncols() {
            0 => work(self.design.over(&*self.centred)),
            _ => work(self.design.over(&Extended::new(&*self.centred, self.exact.as_ref()))),
        }
    }

    /// The coefficients of those columns.
    pub(super) fn of_columns(&self, parameters: &[f64]) -> Vec<f64> {
        let gamma = &parameters[..parameters.len() - 1];
        self.basis.as_ref().map_or_else(|| gamma.to_vec(), |basis| basis.of_columns(gamma))
    }

    /// η for the local rows, with no offset.
    pub(super) fn predictors(&self, parameters: &[f64]) -> Result<Vec<f64>> {
        let mut products =
            self.with_columns(|columns| columns.local().mul(&self.of_columns(parameters)))?;
        products.iter_mut().for_each(|product| *product += parameters[parameters.len() - 1]);
        Ok(products)
    }

    /// The local rows of the exact column j.
    pub(super) fn exact_column(&self, j: usize) -> Option<&[f64]> {
        self.basis.as_ref()?.place_among_exact(j).map(|place| self.exact.col_as_slice(place))
    }

    /// A step is solved where the design lies only in the columns' own coordinates.
    pub(super) fn evaluate(
        &self,
        map: &dyn RowMap,
        [parameters, step]: [&[f64]; 2],
        wants: Wants,
        room: &mut SweepRoom,
    ) -> Result<Evaluation> {
        let wants = if matches!(wants, Wants::Step(_)) && self.basis.is_some() {
            Wants::Gram
        } else {
            wants
        };
        let (coefficients, step) = (&self.of_columns(parameters), &self.of_columns(step));
        let sweep = Sweep { map, coefficients, step, wants };
        let Swept { mut totals, mut hessian } =
            self.with_columns(|columns| columns.sweep(sweep, room))?;

        let (mut drift, mut is_off_centre, mut uncancelled) =
            (totals.centre(self.has_intercept), false, Vec::new());
        if let Hessian::Gram(gram) = &mut hessian {
            is_off_centre =
                (0..drift.len()).any(|j| totals.border()[j] * drift[j] > OFF_CENTRE * gram[(j, j)]);
            if let Some(basis) = &self.basis {
                uncancelled = basis.uncancelled(gram.as_ref());
                *gram = basis.gram_in(gram.as_ref())?;
            }
        }
        if let Some(basis) = &self.basis {
            totals = Totals::new(
                totals.scalars(),
                &basis.row_in(totals.gradient()),
                &basis.row_in(totals.border()),
            );
        }
        drift.truncate(self.centred.ncols());
        Ok(Evaluation { totals, hessian, drift, is_off_centre, uncancelled })
    }

    /// Adds `drift` to the shift. The `carried` parameters keep their η.
    pub(super) fn recentre(&mut self, drift: &[f64], carried: &mut [&mut Vec<f64>]) -> Result<()> {
        let old = self.shift();
        let new: Vec<f64> = old.iter().zip(drift).map(|(old, drift)| old + drift).collect();
        let moved = self.difference_in(&new, &old);
        for parameters in carried {
            parameters[old.len()] += Doubled::dot(&moved, parameters.iter()).rounded();
        }
        self.centred = self.design.local().with_shift(Some(&new))?;
        self.make_exact_columns()
    }

    /// (a − b)·T for two rows of X.
    pub(super) fn difference_in(&self, a: &[f64], b: &[f64]) -> Vec<f64> {
        let entry = |j: usize| match self.basis.as_ref().map(|basis| basis.vector(j)) {
            Some(vector) => (Doubled::dot(a, vector) - Doubled::dot(b, vector)).rounded(),
            None => a[j] - b[j],
        };
        (0..a.len()).map(entry).collect()
    }

    /// Replaces each listed column by its combination with earlier ones that are not listed. The
    /// `carried` parameters keep their η.
    pub(super) fn replace(
        &mut self,
        combinations: &[Vec<f64>],
        carried: &mut [&mut Vec<f64>],
    ) -> Result<()> {
        let basis = match &mut self.basis {
            Some(basis) => basis,
            none => none.insert(Basis::identity(&self.given_penalty, self.centred.ncols())?),
        };
        for combination in combinations {
            basis.replace(combination);
            let j = combination.len() - 1;
            for parameters in carried.iter_mut() {
                (0..j).for_each(|i| parameters[i] -= combination[i] * parameters[j]);
            }
        }
        self.make_exact_columns()
    }

    fn make_exact_columns(&mut self) -> Result<()> {
        let Some(basis) = self.basis.as_ref().filter(|basis| !basis.exact().is_empty()) else {
            return Ok(());
        };
        self.exact = Mat::new();
        self.exact = self.centred.mul_exactly(basis.exact_vectors()?.as_ref())?;
        Ok(())
    }
}
