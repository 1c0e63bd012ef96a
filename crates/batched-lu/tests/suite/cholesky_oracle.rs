//! Runs Cholesky batches through the entry points, and compares every bit with the plain version.

use gramlin_batched_lu::{
    BatchStatus, BatchedCholesky, DeviceVector, Executor, Failure, Layout, Scalar, Strided,
};
use gramlin_cpu_reference::{CholeskyFailure, PlainCholesky, Real};
use gramlin_testkit::{Rng, device_generations};

pub trait Number: Scalar + Real {}

impl Number for f32 {}
impl Number for f64 {}

/// What lies between and after the elements of an operand, and in outputs beforehand.
const FILLER: f64 = -77.0;

/// The CPU, a card with the register kernels, and one without.
pub fn routes() -> [Executor; 3] {
    let mut cards = device_generations();
    [Executor::cpu(), cards.remove(0), cards.pop().unwrap()]
}

#[derive(Clone, Copy, Debug)]
pub enum Spread {
    Packed,
    Interleaved,
    /// With gaps between elements and between systems.
    Gapped,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    Factorize,
    Solve,
    SolveInplace,
    SolveOnce,
    Substitute,
    SubstituteInplace,
    Forward,
    ForwardInplace,
    Back,
    BackInplace,
}

impl Entry {
    pub const ALL: [Self; 10] = [
        Self::Factorize,
        Self::Solve,
        Self::SolveInplace,
        Self::SolveOnce,
        Self::Substitute,
        Self::SubstituteInplace,
        Self::Forward,
        Self::ForwardInplace,
        Self::Back,
        Self::BackInplace,
    ];
}

/// Each system's matrix and right-hand sides are column-major here, however they are handed over.
#[derive(Clone)]
pub struct Batch<T> {
    pub order: usize,
    pub columns: usize,
    pub matrices: Vec<Vec<T>>,
    pub rhs: Vec<Vec<T>>,
    pub active: Vec<bool>,
    pub refuse_noise_pivots: bool,
    /// Of the matrices, then of the right-hand sides and solutions.
    pub layouts: [Layout; 2],
    /// Of the matrices, of `b`, then of `x`.
    pub spreads: [Spread; 3],
}

impl<T: Number> Batch<T> {
    /// Positive definite matrices with NaN above the diagonal.
    pub fn random(order: usize, systems: usize, columns: usize) -> Self {
        let mut rng = Rng::new((order * 1000 + systems) as u64);
        let mut entry = |at: usize| match (at % order).cmp(&(at / order)) {
            std::cmp::Ordering::Less => f64::NAN,
            std::cmp::Ordering::Equal => order as f64 + rng.unit(),
            std::cmp::Ordering::Greater => rng.signed(),
        };
        let matrix = |_| (0..order * order).map(|at| T::nearest(entry(at))).collect();
        let matrices = (0..systems).map(matrix).collect();
        let rhs = |_| rng.vector(order * columns).into_iter().map(T::nearest).collect();
        Self {
            order,
            columns,
            matrices,
            rhs: (0..systems).map(rhs).collect(),
            active: vec![true; systems],
            refuse_noise_pivots: true,
            layouts: [Layout::ColMajor; 2],
            spreads: [Spread::Packed; 3],
        }
    }

    pub fn plain(&self, a: &[T]) -> Result<PlainCholesky<T>, CholeskyFailure> {
        match self.refuse_noise_pivots {
            true => PlainCholesky::new(self.order, a),
            false => PlainCholesky::with_tolerance(self.order, a, T::nearest(0.0)),
        }
    }

    /// Asserts every element of every operand, and every status, after each of `entries`.
    pub fn check(&self, exec: &Executor, entries: &[Entry]) {
        let plain: Vec<_> = self.matrices.iter().map(|a| self.plain(a)).collect();
        entries.iter().for_each(|&entry| self.check_entry(exec, entry, &plain));
    }

    fn check_entry(
        &self,
        exec: &Executor,
        entry: Entry,
        plain: &[Result<PlainCholesky<T>, CholeskyFailure>],
    ) {
        use Entry::*;
        let Self { order, columns, layouts, spreads, .. } = *self;
        let systems = self.matrices.len();
        let what = format!("{entry:?}, {systems} of {order}x{columns}, {layouts:?} {spreads:?}");
        let places = |spread, layout, columns| Places { systems, order, columns, layout, spread };
        let of_a = places(spreads[0], layouts[0], order);
        let [of_b, of_x] = [1, 2].map(|operand| places(spreads[operand], layouts[1], columns));
        let blank = vec![vec![T::nearest(FILLER); order * columns]; systems];
        let (mut a, mut b) = (of_a.lay(exec, &self.matrices), of_b.lay(exec, &self.rhs));
        let mut x = of_x.lay(exec, &blank);

        let solver = BatchedCholesky::<T>::new(exec, order, layouts[0]);
        let solver = solver.right_hand_sides(columns).right_hand_side_layout(layouts[1]);
        let solver = solver.refuse_noise_pivots(self.refuse_noise_pivots);
        let mask: Vec<u8> = self.active.iter().map(|&active| active.into()).collect();
        let mask = DeviceVector::from_slice(exec, &mask).unwrap();
        let solver = solver.only(&mask);
        if !matches!(entry, Factorize | Solve | SolveInplace | SolveOnce) {
            let _ = solver.factorize(&mut a).unwrap();
        }
        let status = match entry {
            Factorize => solver.factorize(&mut a),
            Solve => solver.solve(&mut a, &b, &mut x),
            SolveInplace => solver.solve_inplace(&mut a, &mut b),
            SolveOnce => solver.solve_once(&a, &b, &mut x),
            Substitute => solver.substitute(&a, &b, &mut x),
            SubstituteInplace => solver.substitute_inplace(&a, &mut b),
            Forward => solver.forward_substitute(&a, &b, &mut x),
            ForwardInplace => solver.forward_substitute_inplace(&a, &mut b),
            Back => solver.back_substitute(&a, &b, &mut x),
            BackInplace => solver.back_substitute_inplace(&a, &mut b),
        };
        let status = status.unwrap_or_else(|error| panic!("{what}: {error}"));

        let (a, b, x) = (of_a.take(a), of_b.take(b), of_x.take(x));
        let mut failures = Vec::new();
        for (system, plain) in plain.iter().enumerate() {
            let (rhs, blank) = (&self.rhs[system], &blank[system]);
            let solved = plain.as_ref().map_err(|&why| why).and_then(|plain| match entry {
                Factorize => Ok(Vec::new()),
                Forward | ForwardInplace => plain.solve_lower(rhs),
                Back | BackInplace => plain.solve_upper(rhs),
                _ => plain.solve(rhs),
            });
            let is_active = self.active[system];
            failures.extend(solved.as_ref().err().filter(|_| is_active).map(|&why| (system, why)));
            let solved = solved.unwrap_or_else(|_| vec![T::nearest(f64::NAN); rhs.len()]);
            let expected = match entry {
                _ if entry == Factorize || !is_active => [rhs, blank],
                SolveInplace | SubstituteInplace | ForwardInplace | BackInplace => [&solved, blank],
                _ => [rhs, &solved],
            };
            assert_eq!(bits(&b[system]), bits(expected[0]), "b of system {system}: {what}");
            assert_eq!(bits(&x[system]), bits(expected[1]), "x of system {system}: {what}");
            let expected = match plain {
                _ if entry == SolveOnce || !is_active => &self.matrices[system],
                Ok(plain) => plain.factor(),
                Err(_) => continue,
            };
            assert_eq!(bits(&a[system]), bits(expected), "a of system {system}: {what}");
        }
        assert_eq!(plain_failures(&status), failures, "{what}");
    }
}

pub fn plain_failures(status: &BatchStatus) -> Vec<(usize, CholeskyFailure)> {
    let plain = |failure| match failure {
        Failure::NotPositiveDefinite { column, .. } => CholeskyFailure::NotPositiveDefinite(column),
        Failure::NonFiniteMatrix { column, .. } => CholeskyFailure::NonFiniteMatrix(column),
        Failure::NonFiniteSolution => CholeskyFailure::NonFiniteSolution,
        other => panic!("no Cholesky system fails with {other:?}"),
    };
    status.failures().map(|(system, failure)| (system, plain(failure))).collect()
}

/// With `None` for any NaN.
pub fn bits<T: Number>(values: &[T]) -> Vec<Option<u64>> {
    let wide = values.iter().map(|&value| -> f64 { value.into() });
    wide.map(|value| (!value.is_nan()).then_some(value.to_bits())).collect()
}

/// Where one operand's entries lie in its vector.
struct Places {
    systems: usize,
    order: usize,
    columns: usize,
    layout: Layout,
    spread: Spread,
}

impl Places {
    fn strides(&self) -> (usize, usize) {
        match self.spread {
            Spread::Packed => (self.order * self.columns, 1),
            Spread::Interleaved => (1, self.systems),
            Spread::Gapped => (2 * self.order * self.columns + 3, 2),
        }
    }

    fn of(&self, system: usize) -> impl Iterator<Item = usize> {
        let (Self { order, columns, layout, .. }, strides) = (self, self.strides());
        (0..order * columns).map(move |at| {
            let by_rows = at % order * columns + at / order;
            system * strides.0 + strides.1 * if *layout == Layout::RowMajor { by_rows } else { at }
        })
    }

    fn lay<T: Number>(&self, exec: &Executor, blocks: &[Vec<T>]) -> Strided<DeviceVector<T>> {
        let end = self.of(self.systems - 1).last().unwrap_or(0) + 1;
        let mut vector = vec![T::nearest(FILLER); end + 2];
        for (system, block) in blocks.iter().enumerate() {
            self.of(system).zip(block).for_each(|(place, &value)| vector[place] = value);
        }
        let vector = DeviceVector::from_slice(exec, &vector).unwrap();
        Strided::new(vector, self.systems, self.strides().0, self.strides().1)
    }

    /// Each system's entries. Nothing around them may have changed.
    fn take<T: Number>(&self, operand: Strided<DeviceVector<T>>) -> Vec<Vec<T>> {
        let (mut vector, filler) = (operand.into_inner().to_vec().unwrap(), T::nearest(FILLER));
        let block =
            |system| self.of(system).map(|at| std::mem::replace(&mut vector[at], filler)).collect();
        let blocks = (0..self.systems).map(block).collect();
        assert!(vector.iter().all(|&value| value == filler), "a gap was written");
        blocks
    }
}
