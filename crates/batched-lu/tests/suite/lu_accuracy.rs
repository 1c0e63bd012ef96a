//! Refinement, the transposed solve, and estimates of the condition.

use crate::lu_matrices::{Family, Float, rounded};
use crate::lu_oracle::{assert_bits, interleaved};
use crate::sample::{Sample, bits, failed};
use gramlin_batched_lu::{CooperativeLUpp, DeviceVector, Executor, Interleaved, Layout};
use gramlin_cpu_reference::PlainLu;
use gramlin_testkit::{Rng, device_builder, executors};

const LAYOUTS: [Layout; 2] = [Layout::ColMajor, Layout::RowMajor];

#[test]
fn refinement_mends_rows_in_different_units() {
    let (a, b) = ([2.0, 2e11, 1.0, 1.0], [0.6 + 1.4e11, 1.0]);
    for exec in executors() {
        let (lu, mut x) = (CooperativeLUpp::<f64>::new(&exec, 2, Layout::RowMajor), [0.0; 2]);
        let by_columns = CooperativeLUpp::<f64>::new(&exec, 2, Layout::ColMajor);
        assert!(by_columns.solve_once(&[2.0, 1.0, 2e11, 1.0], &b, &mut x).unwrap().is_ok());
        assert!((x[0] - 0.3).abs() > 1e-6);
        for (lu, a) in [(lu, a), (by_columns, [2.0, 1.0, 2e11, 1.0])] {
            assert!(lu.refine(true).solve_once(&a, &b, &mut x).unwrap().is_ok());
            // Skeel's condition number is below 4, and b has its own rounding.
            assert!((x[0] - 0.3).abs().max((x[1] - 0.7).abs()) < 4.0 * f64::EPSILON, "{x:?}");
        }
    }
}

/// What the plain LU makes of each right-hand side, with NaN for a failure.
fn refined<T: Float>(plain: PlainLu<T>, n: usize, a: &[T], b: &[T]) -> Vec<T> {
    let count = b.len() * n / a.len();
    let solve = |(at, b): (usize, &[T])| {
        let x = plain.solve_refined(&a[at / count * n * n..][..n * n], b);
        x.unwrap_or(vec![T::nearest(f64::NAN); n])
    };
    b.chunks(n).enumerate().flat_map(solve).collect()
}

fn check_refinement<T: Float>(exec: &Executor, n: usize, layout: Layout) {
    let sample = Sample::new(n, 5, 2, &[1]);
    let (a, b) = (rounded::<T>(sample.a), rounded::<T>(sample.b));
    let plain = PlainLu::new(n, layout);
    let (expected, mut x) = (refined(plain, n, &a, &b), b.clone());
    let lu = CooperativeLUpp::<T>::new(exec, n, layout).right_hand_sides(2).refine(true);
    assert_eq!(failed(&lu.solve_once(&a, &b, &mut x).unwrap()), [1]);
    assert_bits(&x, &expected, "once");
    let (mut factors, mut pivots, mut x) = (a.clone(), vec![0; 5 * n], b.clone());
    assert_eq!(failed(&lu.solve_inplace(&mut factors, &mut pivots, &mut x).unwrap()), [1]);
    assert_bits(&x, &expected, "in place");
    assert_bits(&factors[..n * n], &plain.factor(&a[..n * n]).0, "the factors");
}

#[test]
fn every_refined_route_has_the_bits_of_the_plain_one() {
    for exec in executors() {
        for layout in LAYOUTS {
            check_refinement::<f64>(&exec, 3, layout);
            check_refinement::<f32>(&exec, 11, layout);
        }
    }
    check_refinement::<f64>(&Executor::cpu(), 50, Layout::RowMajor);
}

#[test]
fn refinement_in_pieces_keeps_to_its_mask_and_its_strides() {
    let limited = device_builder().memory_limit(60_000).build().unwrap();
    for (exec, systems) in [(Executor::cpu(), 3000), (limited, 150)] {
        let sample = Sample::new(3, systems, 1, &[2, 140]);
        let active: Vec<bool> = (0..systems).map(|system| system % 4 != 1).collect();
        let a =
            Interleaved(DeviceVector::from_slice(&exec, &interleaved(&sample.a, systems)).unwrap());
        let b = DeviceVector::from_slice(&exec, &sample.b).unwrap();
        let mut x = DeviceVector::from_slice(&exec, &sample.b).unwrap();
        let status =
            sample.solver(&exec).only(&active).refine(true).solve_once(&a, &b, &mut x).unwrap();
        let expected = refined(PlainLu::new(3, Layout::ColMajor), 3, &sample.a, &sample.b);
        assert_eq!(failed(&status), [2, 140]);
        assert_eq!(bits(&x.to_vec().unwrap()), bits(&sample.blend(&active, &expected, &sample.b)));
    }
}

#[test]
fn a_residual_that_overflows_leaves_the_first_solution() {
    let (a, b) = ([1.0, 1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0], [1e308, 1e308, 1e308]);
    for exec in executors() {
        let lu = CooperativeLUpp::<f64>::new(&exec, 3, Layout::RowMajor).refine(true);
        let mut x = [0.0; 3];
        assert!(lu.solve_once(&a, &b, &mut x).unwrap().is_ok());
        assert_eq!(x, [-1e308, 1e308, 1e308]);
    }
}

#[test]
fn kept_factors_solve_with_the_transpose() {
    let sample = Sample::new(5, 9, 1, &[4]);
    for exec in executors() {
        for (layout, other) in [(LAYOUTS[0], LAYOUTS[1]), (LAYOUTS[1], LAYOUTS[0])] {
            let factors = CooperativeLUpp::<f64>::new(&exec, 5, layout).factors(&sample.a).unwrap();
            let (mut x, mut in_place) = (sample.b.clone(), sample.b.clone());
            assert_eq!(failed(&factors.solve_transposed(&sample.b, &mut x).unwrap()), [4]);
            assert_eq!(failed(&factors.solve_transposed_inplace(&mut in_place).unwrap()), [4]);
            assert_eq!(bits(&x), bits(&in_place));
            for system in (0..9).filter(|&system| system != 4) {
                let part = |all: &[f64], len: usize| all[system * len..][..len].to_vec();
                let expected =
                    PlainLu::new(5, other).solve(&part(&sample.a, 25), &part(&sample.b, 5));
                assert_eq!(part(&x, 5), expected.unwrap());
            }
        }
    }
}

fn check_conditions<T: Float>(n: usize, layout: Layout) {
    let mut rng = Rng::new(n as u64);
    let families = [Family::Diagonal, Family::Upper, Family::Random, Family::IllConditioned];
    let families = [&families[..], &[Family::NearUnderflow, Family::NearOverflow]].concat();
    let a: Vec<T> = families.iter().flat_map(|family| family.matrix(&mut rng, n)).collect();
    let [on_cpu, on_gpu] = executors().map(|exec| {
        let factors = CooperativeLUpp::<T>::new(&exec, n, layout).factors(&a).unwrap();
        factors.reciprocal_conditions().unwrap()
    });
    assert_bits(&on_gpu, &on_cpu, "the estimates");
    for (a, estimate) in a.chunks(n * n).zip(on_cpu) {
        let exact = PlainLu::new(n, layout).reciprocal_condition(a).unwrap();
        // The factors are those of a matrix within about n·ε of A.
        let (estimate, rounding): (f64, _) = (estimate.into(), 8.0 * n as f64 * T::UNIT_ROUNDOFF);
        assert!(
            exact - rounding <= estimate && estimate <= 3.0 * exact + rounding,
            "{estimate} {exact}"
        );
    }
}

#[test]
fn the_condition_is_estimated_within_a_factor_of_three() {
    for layout in LAYOUTS {
        [1, 2, 7, 20].into_iter().for_each(|n| check_conditions::<f64>(n, layout));
        check_conditions::<f32>(6, layout);
    }
}

#[test]
fn the_condition_is_in_the_one_norm_and_names_failures() {
    // The first has column sums of 1, 2 and 2, and its inverse too. Their rows have up to 3.
    let rows = [1.0, 1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];
    let a = [rows, [0.0; 9], [f64::NAN; 9]].concat();
    for exec in executors() {
        let estimate = |layout| {
            let factors = CooperativeLUpp::<f64>::new(&exec, 3, layout).factors(&a).unwrap();
            factors.reciprocal_conditions().unwrap()
        };
        assert_eq!(bits(&estimate(Layout::RowMajor)), bits(&[0.25, 0.0, f64::NAN]));
        assert_eq!(estimate(Layout::ColMajor)[0], 1.0 / 3.0 / 3.0);
    }
}
