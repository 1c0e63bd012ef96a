//! A change of units by powers of two changes no verdict, and no bit of an answer but its exponent.

use crate::cholesky_oracle::{plain_failures, routes};
use crate::lu_entry_points::solver;
use crate::lu_matrices::{Entries, Family, Float, at_the_noise_limit, of_lower_rank, rounded};
use crate::lu_oracle::{Case, assert_bits, conventions, failures};
use gramlin_batched_lu::{BatchedCholesky, Layout};
use gramlin_testkit::{Rng, executors, for_all};
use proptest::sample::select;

const ORDERS: &[usize] = &[2, 3, 5, 8, 12, 17, 33, 50];

fn units(rng: &mut Rng, len: usize, largest_exponent: f64) -> Vec<f64> {
    (0..len).map(|_| 2_f64.powi((largest_exponent * rng.signed()).round() as i32)).collect()
}

fn scaled<T: Float>(values: &[T], unit: impl Fn(usize) -> f64) -> Vec<T> {
    rounded(values.iter().enumerate().map(|(at, &value)| value.into() * unit(at)))
}

fn check_lu<T: Float>() {
    let executors = executors();
    for_all(16, (select(ORDERS), 0..4_usize, 0..u64::MAX), |(n, convention, seed)| {
        let (plain, rng) = (conventions::<T>(n)[convention], &mut Rng::new(seed));
        let mut case = Case::random(plain, 5, 1, &[Entries::Uniform]);
        case.matrix_mut(0).copy_from_slice(&at_the_noise_limit(n, n - 1, 1.0, 0));
        case.matrix_mut(1).copy_from_slice(&at_the_noise_limit(n, n - 1, 1.0, 1));
        case.matrix_mut(2).copy_from_slice(&of_lower_rank(rng, n, n - 1));
        case.matrix_mut(3).copy_from_slice(&Family::NearlySingular.matrix(rng, n));
        // The stored columns belong to the unknowns, or in the row-major layout to the equations.
        let (units, by_rows) = (units(rng, case.b.len(), 40.0), plain.layout == Layout::RowMajor);
        let a = scaled(&case.a, |at| units[at / n]);
        let b = scaled(&case.b, |at| if by_rows { units[at] } else { 1.0 });
        let oracle = case.oracle();
        for exec in &executors {
            let mut x = b.clone();
            let status = solver(exec, &case).solve_once(&a, &b, &mut x).unwrap();
            let x = scaled(&x, |at| if by_rows { 1.0 } else { units[at] });
            oracle.assert_solutions(&x, failures(status), &format!("{exec:?}"));
        }
    });
}

#[test]
fn lu_is_the_same_in_any_units_of_the_stored_columns() {
    check_lu::<f64>();
    check_lu::<f32>();
}

fn check_cholesky<T: Float>() {
    let routes = routes();
    for_all(12, (select(ORDERS), 0..u64::MAX), |(n, seed)| {
        // Gram matrices of integers: one of full rank, and two that are singular.
        let rng = &mut Rng::new(seed);
        let mut gram = |rank: usize| {
            let x: Vec<_> = (0..n * rank).map(|_| (9.0 * rng.signed()).round()).collect();
            rounded::<T>((0..n * n).map(|at| x.chunks(n).map(|r| r[at % n] * r[at / n]).sum()))
        };
        let a = [4 * n, n - 1, n / 2].map(&mut gram).concat();
        let (b, units) = (rounded::<T>(rng.vector(3 * n)), units(rng, 3 * n, 40.0));
        let scaled_a = scaled(&a, |at| units[at / n] * units[at / (n * n) * n + at % n]);
        let scaled_b = scaled(&b, |at| units[at]);
        for exec in &routes {
            let cholesky = BatchedCholesky::new(exec, n, Layout::ColMajor);
            let (mut x, mut y) = (b.clone(), b.clone());
            let status = cholesky.solve_once(&a, &b, &mut x).unwrap();
            assert_eq!(status.failure(0), None);
            let rescaled = cholesky.solve_once(&scaled_a, &scaled_b, &mut y).unwrap();
            assert_eq!(plain_failures(&rescaled), plain_failures(&status));
            assert_bits(&scaled(&y, |at| units[at]), &x, format_args!("{exec:?}"));
        }
    });
}

#[test]
fn cholesky_is_the_same_in_any_units_of_the_unknowns() {
    check_cholesky::<f64>();
    check_cholesky::<f32>();
}
