//! A batch, and what the plain LU says of it bit for bit.

use crate::lu_matrices::{Entries, Float, rounded};
use gramlin_batched_lu::{BatchStatus, Failure, Layout};
use gramlin_cpu_reference::{LuFailure, PlainLu};
use gramlin_testkit::Rng;
use std::fmt;
use std::ops::Range;

pub type Failures = Vec<(usize, LuFailure)>;

/// Every combination of layout and interchange, with the default threshold and floor.
pub fn conventions<T: Float>(order: usize) -> [PlainLu<T>; 4] {
    let (column, row) = (Layout::ColMajor, Layout::RowMajor);
    [(column, false), (row, true), (column, true), (row, false)]
        .map(|(layout, logical)| PlainLu { logical, ..PlainLu::new(order, layout) })
}

pub fn failures(status: BatchStatus) -> Failures {
    status.failures().map(|(system, failure)| (system, plain_failure(failure))).collect()
}

pub fn plain_failure(failure: Failure) -> LuFailure {
    match failure {
        Failure::Singular { column, .. } => LuFailure::Singular(column),
        Failure::NonFiniteMatrix { column, .. } => LuFailure::NonFiniteMatrix(column),
        Failure::NonFiniteSolution => LuFailure::NonFiniteSolution,
        Failure::InvalidPivots => LuFailure::InvalidPivots,
        other => panic!("an LU cannot fail so: {other}"),
    }
}

/// One NaN is as good as another.
#[track_caller]
pub fn assert_bits<T: Float>(found: &[T], expected: &[T], what: impl fmt::Display) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (at, (&a, &b)) in found.iter().zip(expected).enumerate() {
        let (a, b): (f64, f64) = (a.into(), b.into());
        let same = a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        assert!(same, "{what}: element {at} is {a:e}, not {b:e}");
    }
}

/// Packed systems and their knobs.
#[derive(Clone)]
pub struct Case<T> {
    pub plain: PlainLu<T>,
    pub rows_per_thread: Option<usize>,
    pub systems: usize,
    pub rhs_count: usize,
    pub a: Vec<T>,
    pub b: Vec<T>,
}

impl<T: Float> Case<T> {
    /// Each system draws its entries from the next of `kinds`.
    pub fn random(plain: PlainLu<T>, systems: usize, rhs_count: usize, kinds: &[Entries]) -> Self {
        let n = plain.order;
        let mut rng = Rng::new((1000 * n + systems) as u64);
        let kinds = || kinds.iter().cycle().take(systems);
        let a = kinds().flat_map(|kind| kind.matrix(&mut rng, n)).collect();
        let b = kinds().flat_map(|kind| kind.vector(&mut rng, n * rhs_count)).collect();
        Self { plain, rows_per_thread: None, systems, rhs_count, a, b }
    }

    /// `systems` copies of one system.
    pub fn copies(plain: PlainLu<T>, systems: usize, a: &[f64], b: &[f64]) -> Self {
        let rhs_count = b.len() / plain.order;
        let (a, b) = (rounded(a.repeat(systems)), rounded(b.repeat(systems)));
        Self { plain, rows_per_thread: None, systems, rhs_count, a, b }
    }

    /// The same matrices, with these columns of the identity on the right.
    pub fn with_canonical(&self, columns: Range<usize>) -> Self {
        let unit = |column| (0..self.plain.order).map(move |row| f64::from(row == column));
        let b = rounded::<T>(columns.clone().flat_map(unit)).repeat(self.systems);
        Self { rhs_count: columns.len(), b, ..self.clone() }
    }

    pub fn matrix_mut(&mut self, system: usize) -> &mut [T] {
        let size = self.plain.order.pow(2);
        &mut self.a[system * size..][..size]
    }

    /// One system's share of a packed array.
    pub fn part<'a, U>(&self, packed: &'a [U], system: usize) -> &'a [U] {
        let size = packed.len() / self.systems;
        &packed[system * size..][..size]
    }

    pub fn oracle(&self) -> Oracle<'_, T> {
        let mut oracle = Oracle {
            case: self,
            factors: Vec::new(),
            pivots: Vec::new(),
            x: Vec::new(),
            failures: Vec::new(),
        };
        for system in 0..self.systems {
            let (factors, pivots) = self.plain.factor(self.part(&self.a, system));
            let b = self.part(&self.b, system);
            oracle.x.extend(self.plain.substitute(&factors, &pivots, b).unwrap_or_else(
                |failure| {
                    oracle.failures.push((system, failure));
                    vec![T::nearest(f64::NAN); b.len()]
                },
            ));
            oracle.factors.extend(factors);
            oracle.pivots.extend(pivots);
        }
        oracle
    }
}

impl<T: Float> fmt::Debug for Case<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { plain, rows_per_thread: rows, systems, rhs_count, .. } = self;
        let scalar = std::any::type_name::<T>();
        write!(
            f,
            "{systems} systems in {scalar}, {rhs_count} rhs, {rows:?} rows a thread, {plain:?}"
        )
    }
}

pub struct Oracle<'a, T> {
    pub case: &'a Case<T>,
    pub factors: Vec<T>,
    pub pivots: Vec<i32>,
    pub x: Vec<T>,
    pub failures: Failures,
}

impl<T: Float> Oracle<'_, T> {
    /// The failures that a factorization alone has.
    pub fn factor_failures(&self) -> Failures {
        let of_factors = |&(_, why): &_| why != LuFailure::NonFiniteSolution;
        self.failures.iter().copied().filter(of_factors).collect()
    }

    /// Of a failed system's factors, only this is promised: they fail alike when used again.
    #[track_caller]
    pub fn assert_factors(&self, factors: &[T], pivots: &[i32], what: &str) {
        let case = self.case;
        for system in 0..case.systems {
            let [found, expected] = [(factors, pivots), (&self.factors, &self.pivots)]
                .map(|(factors, pivots)| (case.part(factors, system), case.part(pivots, system)));
            let what = format_args!("{what}, factors of system {system} of {case:?}");
            let status = case.plain.status(expected.0, expected.1);
            if status.is_ok() {
                assert_eq!(found.1, expected.1, "{what}");
                assert_bits(found.0, expected.0, what);
            }
            assert_eq!(case.plain.status(found.0, found.1), status, "{what}");
        }
    }

    #[track_caller]
    pub fn assert_solutions(&self, x: &[T], failures: Failures, what: &str) {
        assert_eq!(failures, self.failures, "{what}, {:?}", self.case);
        assert_bits(x, &self.x, format_args!("{what}, solutions of {:?}", self.case));
    }
}

/// Element e of system s moves to `e · systems + s`. With the size of a system, it moves back.
pub fn interleaved<U: Copy>(packed: &[U], systems: usize) -> Vec<U> {
    let size = packed.len() / systems;
    (0..packed.len()).map(|at| packed[at % systems * size + at / systems]).collect()
}
