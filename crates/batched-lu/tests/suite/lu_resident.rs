//! Strides and masks as the LU kernels see them: a batch on the host is repacked on its way.

use crate::lu_entry_points::{solver, stale};
use crate::lu_matrices::{Entries, Float};
use crate::lu_oracle::{Case, conventions, failures};
use gramlin_batched_lu::{DeviceVector, Executor, Strided};
use gramlin_core::Element;
use gramlin_testkit::executors;

/// The strides between systems and between elements, for that many of each.
type Strides = fn(usize, usize) -> (usize, usize);

const ARRANGEMENTS: [Strides; 4] = [
    |_, elements| (elements, 1),
    |systems, _| (1, systems),
    |_, elements| (2 * elements + 1, 2),
    |systems, _| (3, 3 * systems + 1),
];

/// An operand that lives with the executor, with a marker in every gap and just past its end.
struct Resident<E: Element> {
    vector: DeviceVector<E>,
    systems: usize,
    strides: (usize, usize),
    places: Vec<usize>,
    gap: E,
}

impl<E: Element> Resident<E> {
    fn new(exec: &Executor, packed: &[E], systems: usize, arrangement: usize, gap: E) -> Self {
        let size = packed.len() / systems;
        let strides = ARRANGEMENTS[arrangement % 4](systems, size);
        let place = |at| at / size * strides.0 + at % size * strides.1;
        let places: Vec<_> = (0..packed.len()).map(place).collect();
        let mut values = vec![gap; places[packed.len() - 1] + 5];
        places.iter().zip(packed).for_each(|(&place, &value)| values[place] = value);
        Self {
            vector: DeviceVector::from_slice(exec, &values).unwrap(),
            systems,
            strides,
            places,
            gap,
        }
    }

    fn batch(&mut self) -> Strided<&mut DeviceVector<E>> {
        Strided::new(&mut self.vector, self.systems, self.strides.0, self.strides.1)
    }

    fn packed(&self) -> Vec<E> {
        let mut values = self.vector.to_vec().unwrap();
        let take = |&place: &usize| std::mem::replace(&mut values[place], self.gap);
        let packed = self.places.iter().map(take).collect();
        assert!(values.iter().all(|&value| value == self.gap), "a gap was written");
        packed
    }
}

/// Checks that each skipped system is still as `before`, and gives it what the oracle expects.
fn unmask<E: Element>(mut found: Vec<E>, before: &[E], expected: &[E], active: &[u8]) -> Vec<E> {
    let size = found.len() / active.len();
    for system in (0..active.len()).filter(|&system| active[system] == 0) {
        let range = system * size..(system + 1) * size;
        assert_eq!(found[range.clone()], before[range.clone()], "skipped system {system}");
        found[range.clone()].copy_from_slice(&expected[range]);
    }
    found
}

/// Operand k has arrangement `first + k · step`.
fn check<T: Float>(exec: &Executor, case: &Case<T>, first: usize, step: usize) {
    let (oracle, systems, gap) = (case.oracle(), case.systems, T::nearest(-123.0));
    let what = format!("arrangements from {first} by {step} on {exec:?}");
    let active: Vec<u8> = (0..systems).map(|system| [1, 1, 0, 255, 2][system % 5]).collect();
    let mask = DeviceVector::from_slice(exec, &active).unwrap();
    let lu = solver(exec, case).only(&mask);
    let operand =
        |values: &[T], k: usize| Resident::new(exec, values, systems, first + k * step, gap);
    let (unset, stale) = (vec![-1; oracle.pivots.len()], stale(case.b.len()));
    let assert_solutions = |x: Resident<T>, before: &[T], status| {
        let mut failed = failures(status);
        failed.extend(oracle.failures.iter().filter(|&&(system, _)| active[system] == 0));
        failed.sort_by_key(|&(system, _)| system);
        oracle.assert_solutions(&unmask(x.packed(), before, &oracle.x, &active), failed, &what);
    };

    let (mut a, mut b, mut x) = (operand(&case.a, 0), operand(&case.b, 1), operand(&stale, 2));
    let status = lu.solve_once(&a.batch(), &b.batch(), &mut x.batch()).unwrap();
    assert_solutions(x, &stale, status);
    assert_eq!((a.packed(), b.packed()), (case.a.clone(), case.b.clone()), "{what}");

    let mut pivots = Resident::new(exec, &unset, systems, first + 3 * step, -123);
    let mut x = operand(&case.b, 2);
    let status = lu.solve_inplace(&mut a.batch(), &mut pivots.batch(), &mut x.batch()).unwrap();
    assert_solutions(x, &case.b, status);
    oracle.assert_factors(
        &unmask(a.packed(), &case.a, &oracle.factors, &active),
        &unmask(pivots.packed(), &unset, &oracle.pivots, &active),
        &what,
    );

    let mut x = operand(&stale, 2);
    let status = lu.substitute(&a.batch(), &pivots.batch(), &b.batch(), &mut x.batch()).unwrap();
    assert_solutions(x, &stale, status);
}

fn check_arrangements<T: Float>(orders: &[usize]) {
    let executors = executors();
    for &n in orders {
        for (first, step) in [(0, 0), (1, 0), (2, 1), (3, 3)] {
            let systems = if n < 10 { 70 } else { 4 };
            let plain = conventions::<T>(n)[(first + n) % 4];
            let mut case =
                Case::random(plain, systems, 1 + first / 2, &[Entries::Uniform, Entries::Ties]);
            // Both are singular, but the mask hides the first.
            for system in [2, 3] {
                case.matrix_mut(system).fill(T::nearest(0.0));
            }
            executors.iter().for_each(|exec| check(exec, &case, first, step));
        }
    }
}

#[test]
fn strides_and_masks_change_no_bit_and_touch_nothing_else() {
    check_arrangements::<f64>(&[1, 3, 4, 7, 12, 19, 33, 50]);
    check_arrangements::<f32>(&[2, 5, 8, 17]);
}
