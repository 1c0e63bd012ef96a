//! The Cholesky factor of S.

use super::{Failure, Verdict, dense, ln_product};
use crate::Result;
use crate::damping::damped;
use crate::memory::{collect, copy_of, reserve};
use crate::packed::Packed;
use crate::schur::analysis::Sparse;
use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt::factor::LltError;
use faer::linalg::cholesky::llt::solve::solve_in_place;
use faer::sparse::SparseColMatRef;
use faer::sparse::linalg::cholesky::supernodal::{
    SupernodalLltRef, factorize_supernodal_numeric_llt, factorize_supernodal_numeric_llt_scratch,
};
use faer::{Conj, MatMut, MatRef, Par};
use gramlin_core::internal::{SplitMix, non_finite, zeroed_vec};
use gramlin_device_runtime::internal::{Call, Threads};
use gramlin_linalg_gpu::CholeskyFactor;
use gramlin_linalg_gpu::internal::{pivot_tolerance, solve_within, with_stack};

pub(crate) enum Reduced {
    /// The values of L: a square, or supernodes if the analysis is sparse.
    Host(Vec<f64>),
    Device(CholeskyFactor),
}

/// The diagonal of the damped C. S is a difference, so its rounding is that of C. A pivot below
/// that is noise, even where S's own diagonal is as small.
pub(crate) struct PivotRule(Vec<f64>);

impl PivotRule {
    pub fn new(packed: &Packed, shifts: &[f64], ridge: f64) -> Result<Self> {
        let mut diagonal = packed.border_diagonal()?;
        for (index, entry) in diagonal.iter_mut().enumerate() {
            *entry = damped(*entry, shifts, index, ridge);
        }
        Ok(Self(diagonal))
    }

    /// ln det S, from the diagonal of L. It stops short if the next pivot was not positive.
    pub fn judge(&self, unknowns: impl Iterator<Item = usize>, roots: &[f64]) -> Verdict<f64> {
        let tolerance = pivot_tolerance(self.0.len());
        let is_sound = |&(column, unknown): &(usize, usize)| {
            let pivot = roots.get(column).map_or(f64::NAN, |root| root * root);
            pivot.is_finite() && pivot > tolerance * self.0[unknown]
        };
        match unknowns.enumerate().find(|pair| !is_sound(pair)) {
            Some((_, unknown)) => Err(Failure::Pivot(unknown)),
            None => Ok(2.0 * ln_product(roots.iter().copied())),
        }
    }

    /// Fails if S⁻¹ would be mostly the rounding of C. The pivot of a free gauge is rounding too, but it can
    /// be large enough to pass. Two steps of the power method find such a direction.
    pub fn judge_inverse(&self, packed: &Packed, reduced: &Reduced) -> Result<Verdict<()>> {
        const MOST_AMPLIFICATION: f64 = 1e12;
        let (roots, mut generator) =
            (collect(self.0.iter().map(|entry| entry.sqrt()))?, SplitMix::new(1));
        let mut vector =
            collect(roots.iter().map(|_| generator.bits() as i64 as f64 / i64::MAX as f64))?;
        for _ in 0..if roots.is_empty() { 0 } else { 2 } {
            vector.iter_mut().zip(&roots).for_each(|(entry, root)| *entry *= root);
            vector = reduced.solve_many(packed, &vector, 1)?;
            vector.iter_mut().zip(&roots).for_each(|(entry, root)| *entry *= root);
            let unknown = (0..vector.len())
                .max_by(|&a, &b| vector[a].abs().total_cmp(&vector[b].abs()))
                .unwrap_or(0);
            let largest = vector[unknown].abs();
            if largest > MOST_AMPLIFICATION {
                return Ok(Err(Failure::Pivot(unknown)));
            }
            vector.iter_mut().for_each(|entry| *entry /= largest);
        }
        Ok(Ok(()))
    }
}

impl Reduced {
    /// Factors the values of the analysis' layout, and gives ln det S too.
    pub(super) fn on_host(
        threads: &Threads,
        packed: &Packed,
        mut values: Vec<f64>,
        rule: &PivotRule,
    ) -> Result<Verdict<(Self, f64)>> {
        let (analysis, k) = (packed.analysis()?, packed.pattern.beta_dim);
        let (factor, roots) = match &analysis.sparse {
            Some(sparse) => factor_sparse(sparse, &values)?,
            None => {
                let sound = dense::factor(threads, &mut values, k)?.unwrap_or(k);
                let roots = collect((0..sound).map(|column| values[column * (k + 1)]))?;
                (values, roots)
            }
        };
        let verdict = rule.judge(analysis.layout.unknowns(&packed.pattern), &roots);
        Ok(verdict.map(|log_det| (Self::Host(factor), log_det)))
    }

    /// S⁻¹b. `call` is the one that the thread is in, if any.
    pub(super) fn solve(
        &self,
        packed: &Packed,
        call: Option<&Call>,
        b: &[f64],
    ) -> Result<Vec<f64>> {
        if !b.iter().all(|entry| entry.is_finite()) {
            return Err(non_finite("the solution", None));
        }
        match (self, call) {
            (Self::Device(factor), Some(call)) => solve_within(factor, call, b),
            _ => self.solve_many(packed, b, 1),
        }
    }

    /// The same for `count` right-hand sides, one after another.
    pub(super) fn solve_many(&self, packed: &Packed, b: &[f64], count: usize) -> Result<Vec<f64>> {
        let (analysis, k) = (packed.analysis()?, packed.pattern.beta_dim);
        let mut x = copy_of(b)?;
        let mut columns = MatMut::from_column_major_slice_mut(&mut x, k, count);
        match (self, &analysis.sparse) {
            (Self::Device(factor), _) => {
                factor.solve_many_into(MatRef::from_column_major_slice(b, k, count), columns)?;
            }
            (Self::Host(square), None) => {
                let lower = MatRef::from_column_major_slice(square, k, k);
                solve_in_place(lower, columns, Par::Seq, MemStack::new(&mut []));
            }
            (Self::Host(values), Some(sparse)) => {
                let mut ordered = zeroed_vec(b.len())?;
                let mut ordered = MatMut::from_column_major_slice_mut(&mut ordered, k, count);
                let places = || analysis.layout.unknowns(&packed.pattern).enumerate();
                for j in 0..count {
                    places().for_each(|(at, unknown)| ordered[(at, j)] = columns[(unknown, j)]);
                }
                let factor = SupernodalLltRef::new(sparse.factor(), values);
                with_stack(
                    sparse.factor().solve_in_place_scratch::<f64>(count, Par::Seq),
                    |stack| {
                        factor.solve_in_place_with_conj(
                            Conj::No,
                            ordered.as_mut(),
                            Par::Seq,
                            stack,
                        );
                    },
                )?;
                for j in 0..count {
                    places().for_each(|(at, unknown)| columns[(unknown, j)] = ordered[(at, j)]);
                }
            }
        }
        Ok(x)
    }
}

/// The supernodes, and the diagonal of L up to the first pivot that is not positive. It takes one
/// thread, since faer does not promise the same bits on more.
fn factor_sparse(sparse: &Sparse, values: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
    let (symbolic, lower) = (sparse.factor(), SparseColMatRef::new(sparse.stored(), values));
    let mut factor = zeroed_vec(symbolic.len_val())?;
    let (regularization, params) = Default::default();
    let needs = factorize_supernodal_numeric_llt_scratch::<usize, f64>(symbolic, Par::Seq, params);
    let ending = with_stack(needs, |stack| {
        let (to, par) = (&mut factor, Par::Seq);
        factorize_supernodal_numeric_llt(to, lower, regularization, symbolic, par, stack, params)
    })?;
    let (supernodes, mut roots) = (SupernodalLltRef::new(symbolic, &factor), Vec::new());
    reserve(&mut roots, symbolic.nrows())?;
    for index in 0..symbolic.n_supernodes() {
        let columns = supernodes.supernode(index).val();
        roots.extend((0..columns.ncols()).map(|column| columns[(column, column)]));
    }
    if let Err(LltError::NonPositivePivot { index }) = ending {
        roots.truncate(index);
    }
    Ok((factor, roots))
}
