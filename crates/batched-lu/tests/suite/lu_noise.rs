//! LU pivots that are only rounding noise.

use crate::lu_entry_points::{check_each_task, check_on, check_solve_inplace, solver};
use crate::lu_matrices::{Entries, Float, at_the_noise_limit, of_lower_rank, rounded};
use crate::lu_oracle::{Case, conventions, failures};
use gramlin_batched_lu::{CooperativeLUpp, Executor, Layout};
use gramlin_cpu_reference::LuFailure::Singular;
use gramlin_cpu_reference::PlainLu;
use gramlin_testkit::{Rng, executors};

/// An order for each route of each side, and the rows for each thread that lead to the rest.
const ROUTES: [(usize, Option<usize>); 13] = [
    (2, None),
    (3, None),
    (4, None),
    (9, None),
    (11, None),
    (16, None),
    (19, None),
    (32, None),
    (35, None),
    (48, None),
    (50, None),
    (7, Some(2)),
    (35, Some(1)),
];

#[test]
fn a_row_that_is_the_sum_of_two_others_is_singular_and_has_no_determinant() {
    let (a, b) = ([2.0, 5.0, 1.0, 1.0, 1.0, 2.0, 3.0, 6.0, 3.0], [1.0, 0.0, 0.0]);
    let executors = executors();
    let case = Case::<f64>::copies(PlainLu::new(3, Layout::RowMajor), 1, &a, &b);
    assert_eq!(case.oracle().failures, [(0, Singular(2))]);
    check_on(&executors, &case);
    for exec in &executors {
        assert_eq!(check_solve_inplace(exec, &case.oracle()).0[8], 0.0);
        let factors = CooperativeLUpp::new(exec, 3, Layout::RowMajor).factors(&a).unwrap();
        assert_eq!(failures(factors.solve(&b, &mut [0.0; 3]).unwrap()), [(0, Singular(2))]);
        assert!(factors.determinants().unwrap()[0].value().is_nan());
    }
}

fn check_the_limit<T: Float>() {
    let executors = executors();
    for (index, (n, rows_per_thread)) in ROUTES.into_iter().enumerate() {
        // With a low threshold, the large multipliers must not hide the noise from a screen.
        for (threshold, multiplier) in [(1.0, 1.0), (0.0001, 4096.0)] {
            let relative_pivot_threshold = T::nearest(threshold);
            let plain = PlainLu { relative_pivot_threshold, ..conventions(n)[index % 4] };
            let mut case = Case::random(plain, 3, 1, &[Entries::Uniform]);
            case.rows_per_thread = rows_per_thread;
            let k = if index % 2 == 0 { n - 1 } else { n / 2 };
            case.matrix_mut(0).copy_from_slice(&at_the_noise_limit(n, k, multiplier, 0));
            case.matrix_mut(2).copy_from_slice(&at_the_noise_limit(n, k, multiplier, 1));
            let oracle = case.oracle();
            assert_eq!(oracle.failures, [(0, Singular(k))], "{case:?}");
            executors.iter().for_each(|exec| check_each_task(exec, &oracle));

            case.plain.refuse_noise_pivots = false;
            let oracle = case.oracle();
            assert_eq!(oracle.failures, [], "{case:?}");
            executors.iter().for_each(|exec| _ = check_solve_inplace(exec, &oracle));
        }
    }
}

#[test]
fn the_limit_is_exact_and_inclusive_on_every_route_unless_turned_off() {
    check_the_limit::<f64>();
    check_the_limit::<f32>();
}

fn check_exactly_singular<T: Float>() {
    let (executors, mut rng) = (executors(), Rng::new(2));
    for (index, (n, rows_per_thread)) in ROUTES.into_iter().enumerate() {
        let mut case = Case::random(conventions::<T>(n)[index % 4], 3, 1, &[Entries::Uniform]);
        case.rows_per_thread = rows_per_thread;
        case.matrix_mut(0).copy_from_slice(&of_lower_rank(&mut rng, n, n - 1));
        case.matrix_mut(2).copy_from_slice(&of_lower_rank(&mut rng, n, n / 2));
        let oracle = case.oracle();
        executors.iter().for_each(|exec| check_each_task(exec, &oracle));
    }
    for n in [3, 8, 32] {
        let mut case = Case::random(conventions::<T>(n)[0], 400, 1, &[Entries::Uniform]);
        case.a = (0..case.systems).flat_map(|_| of_lower_rank(&mut rng, n, n - 1)).collect();
        let status = solver(&Executor::cpu(), &case).factors(&case.a).unwrap().status().clone();
        let caught = failures(status).iter().filter(|(_, why)| matches!(why, Singular(_))).count();
        assert!(caught >= 380, "only {caught} of {case:?}");
    }
}

#[test]
fn exactly_singular_integer_matrices_are_caught_alike_everywhere() {
    check_exactly_singular::<f64>();
    check_exactly_singular::<f32>();
}

#[test]
fn a_sum_of_terms_that_overflows_makes_no_pivot_noise() {
    // The last pivot is 1e308, after terms of 1e308 and −1e308.
    let a = [1.0, 0.0, 1.0, 0.0, 1.0, -1.0, 1e308, 1e308, 1e308];
    let case = Case::<f64>::copies(PlainLu::new(3, Layout::ColMajor), 1, &a, &[1.0; 3]);
    assert_eq!(case.oracle().failures, []);
    check_on(&executors(), &case);
}

/// Its condition number is 1.5e10. The inverse has integer entries, and the first column is known.
#[test]
fn the_hilbert_matrix_of_order_8_is_solved_in_f64_and_refused_in_f32() {
    const MULTIPLE: f64 = 360_360.0;
    let a: Vec<_> = (0..64).map(|at| MULTIPLE / f64::from(at % 8 + at / 8 + 1)).collect();
    let b: Vec<_> = (0..8).map(|row| MULTIPLE * f64::from(row == 0)).collect();
    let exact = [64.0, -2016.0, 20160.0, -92400.0, 221760.0, -288288.0, 192192.0, -51480.0];
    for exec in executors() {
        let (mut x, mut narrow) = ([0.0; 8], [0.0; 8]);
        let status = CooperativeLUpp::new(&exec, 8, Layout::ColMajor).solve_once(&a, &b, &mut x);
        assert!(status.unwrap().is_ok());
        let bound = 8.0 * 1.5e10 * f64::EPSILON * 288288.0;
        assert!(x.iter().zip(exact).all(|(x, exact)| (x - exact).abs() <= bound), "{x:?}");

        let [a, b] = [&a, &b].map(|values| rounded::<f32>(values.clone()));
        let lu = CooperativeLUpp::new(&exec, 8, Layout::ColMajor);
        let status = lu.solve_once(&a, &b, &mut narrow).unwrap();
        assert!(matches!(failures(status)[..], [(0, Singular(_))]));
    }
}

#[test]
fn inverse_iteration_finds_an_eigenvector_with_the_test_off() {
    // The second difference of order 3, less its eigenvalue 2 − √2, whose vector is (1, √2, 1).
    let root = 2_f64.sqrt();
    let a = [root, -1.0, 0.0, -1.0, root, -1.0, 0.0, -1.0, root];
    for exec in executors() {
        let (lu, mut x) = (CooperativeLUpp::new(&exec, 3, Layout::ColMajor), [0.0; 3]);
        assert_eq!(failures(lu.solve_once(&a, &[1.0; 3], &mut x).unwrap()), [(0, Singular(2))]);
        assert!(lu.refuse_noise_pivots(false).solve_once(&a, &[1.0; 3], &mut x).unwrap().is_ok());
        let errors = [x[1] / x[0] - root, x[2] / x[0] - 1.0];
        assert!(errors.iter().all(|error| error.abs() <= 12.0 * f64::EPSILON), "{x:?}");
    }
}
