//! The Newton system with a factor's levels eliminated.
//!
//! A level has the weight t, the penalty s, the pivot d = t + s, and a row b of the coupling with the
//! other columns. Eliminating it takes bbᵀ/d off their Gram. Of its part in the intercept's row it leaves
//! the share s/d, so that row is found with no subtraction. The reference counts as a level whose s is
//! infinite.

use super::basis::Basis;
use crate::Result;
use crate::data::penalty::dot;
use faer::Mat;
use gramlin_linalg_gpu::internal::{
    Coupling, Scalars, Sharded, Totals, mirror_lower, pack_lower, unpack_lower, zeros,
};

pub(crate) struct Absorbed {
    /// With the columns of X and the exact ones, and with what the penalty adds through their lifts.
    coupling: Coupling,
    weights: Vec<f64>,
    /// 1/d, or 0 where that is not positive.
    pub(super) inverses: Vec<f64>,
    /// s/d likewise.
    shares: Vec<f64>,
    /// The levels that have no positive pivot.
    pub(super) free: Vec<usize>,
    /// The intercept's row that is left.
    pub(super) border: Vec<f64>,
    pub(super) weight: f64,
    /// What was taken off the diagonal of the Gram.
    pub(super) removed: Vec<f64>,
}

/// A frame's coordinates, and the processes that must all get the same bits.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub(super) basis: Option<&'a Basis>,
    pub(super) team: Option<Sharded<'a>>,
}

impl Setting<'_> {
    fn shared(self, work: impl FnOnce() -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        match self.team {
            Some(team) => team.broadcast(work),
            None => work(),
        }
    }

    fn row_in(self, row: Vec<f64>) -> Vec<f64> {
        self.basis.map_or_else(|| row.clone(), |basis| basis.row_in(&row))
    }
}

impl Absorbed {
    /// Eliminates the levels from `gram`, which is in the frame's coordinates.
    pub(super) fn new(
        setting: Setting,
        mut coupling: Coupling,
        [weights, penalties]: [&[f64]; 2],
        gram: &mut Mat<f64>,
    ) -> Result<Self> {
        let (mut inverses, mut shares, mut free) =
            (vec![0.0; weights.len()], vec![0.0; weights.len()], Vec::new());
        for (level, (weight, &penalty)) in weights.iter().zip(penalties).enumerate() {
            match weight + penalty {
                f64::INFINITY => shares[level] = 1.0,
                pivot if pivot >= f64::MIN_POSITIVE => {
                    (inverses[level], shares[level]) = (pivot.recip(), penalty / pivot)
                }
                _ => free.push(level),
            }
        }
        let mut border =
            setting.row_in(setting.shared(|| coupling.lend(|sums| sums.transpose_mul(&shares)))?);
        let lifts = setting.basis.map_or_else(Vec::new, |basis| basis.lifts().collect());
        for (place, &(j, lift)) in lifts.iter().enumerate() {
            let pulls: Vec<f64> =
                lift.iter().zip(penalties).map(|(&lift, &penalty)| pull(penalty, lift)).collect();
            border[j] -= shares
                .iter()
                .zip(weights)
                .zip(lift)
                .map(|((share, weight), lift)| share * weight * lift)
                .sum::<f64>();
            coupling
                .more
                .col_as_slice_mut(place)
                .iter_mut()
                .zip(&pulls)
                .for_each(|(sum, pull)| *sum += pull);
            lifts.iter().for_each(|&(i, other)| gram[(i, j)] += dot(&pulls, other));
        }

        let order = coupling.lend(|sums| sums.ncols());
        let mut taken = zeros(order, order)?;
        unpack_lower(
            &setting.shared(|| pack_lower(coupling.lend(|sums| sums.gram(&inverses))?.as_ref()))?,
            &mut taken,
        );
        mirror_lower(taken.as_mut());
        if let Some(basis) = setting.basis {
            taken = basis.gram_in(taken.as_ref())?;
        }
        *gram -= &taken;
        let (removed, weight) =
            (taken.diagonal().column_vector().iter().copied().collect(), dot(&shares, weights));
        Ok(Self {
            coupling,
            weights: weights.to_vec(),
            inverses,
            shares,
            free,
            border,
            weight,
            removed,
        })
    }

    /// The totals of the other columns and the intercept that are left, for a right-hand side of
    /// `gradient` less `pulls` on the levels. `score` is the intercept's entry less all the levels'.
    pub(super) fn reduce(
        &self,
        setting: Setting,
        (gradient, score): (&[f64], f64),
        pulls: &[f64],
    ) -> Result<Totals> {
        let (others, of_levels) = gradient.split_at(self.border.len());
        let moves = self.moves(of_levels, pulls);
        let taken = setting
            .row_in(setting.shared(|| self.coupling.lend(|sums| sums.transpose_mul(&moves)))?);
        let gradient: Vec<f64> = others.iter().zip(taken).map(|(own, taken)| own - taken).collect();
        let held: f64 = pulls
            .iter()
            .zip(&self.weights)
            .zip(&self.inverses)
            .map(|((pull, weight), inverse)| pull * weight * inverse)
            .sum();
        let scalars = Scalars {
            score: score + dot(&self.shares, of_levels) + held,
            weight: self.weight,
            ..Scalars::default()
        };
        Ok(Totals::new(scalars, &gradient, &self.border))
    }

    /// How the levels would move if nothing else did.
    pub(super) fn moves(&self, gradient: &[f64], pulls: &[f64]) -> Vec<f64> {
        let pulls = pulls.iter().chain(std::iter::repeat(&0.0));
        gradient
            .iter()
            .zip(pulls)
            .zip(&self.inverses)
            .map(|((score, pull), inverse)| (score - pull) * inverse)
            .collect()
    }

    /// Adds to the levels' `moves` their answer to the moves `gamma` and `intercept`.
    pub(super) fn answer(
        &self,
        setting: Setting,
        (gamma, intercept): (&[f64], f64),
        moves: &mut [f64],
    ) -> Result<()> {
        let of_columns =
            setting.basis.map_or_else(|| gamma.to_vec(), |basis| basis.of_columns(gamma));
        let products = setting.shared(|| self.coupling.lend(|sums| sums.mul(&of_columns)))?;
        for (((to, product), weight), inverse) in
            moves.iter_mut().zip(products).zip(&self.weights).zip(&self.inverses)
        {
            *to -= (product + weight * intercept) * inverse;
        }
        Ok(())
    }

    /// Σ ln d.
    pub(super) fn log_det(&self) -> f64 {
        -self
            .inverses
            .iter()
            .filter(|&&inverse| inverse > 0.0)
            .map(|inverse| inverse.ln())
            .sum::<f64>()
    }
}

/// A level's penalty times its coefficient, which is 0 where the penalty is infinite.
#[inline]
pub(super) fn pull(penalty: f64, coefficient: f64) -> f64 {
    if penalty.is_finite() { penalty * coefficient } else { 0.0 }
}
