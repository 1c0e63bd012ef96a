use super::*;
use crate::RATIO_LIMIT;

fn plain(order: usize) -> PlainLu<f64> {
    PlainLu::new(order, Layout::ColMajor)
}

fn from_rows<const N: usize>(rows: [[f64; N]; N]) -> Vec<f64> {
    (0..N * N).map(|at| rows[at % N][at / N]).collect()
}

#[test]
fn known_solutions() {
    assert_eq!(plain(2).solve(&from_rows([[0., 2.], [3., 0.]]), &[4., 9.]), Ok(vec![3., 2.]));
    let by_rows = PlainLu::new(2, Layout::RowMajor);
    assert_eq!(by_rows.solve(&[0., 2., 3., 0.], &[4., 9.]), Ok(vec![3., 2.]));
    let x = plain(2).solve(&[2., 1., 1., 2.], &[6., 9., 9., 12., 12., 15.]);
    assert_eq!(x, Ok(vec![1., 4., 2., 5., 3., 6.]));
    assert_eq!(plain(0).solve(&[], &[]), Ok(vec![]));
}

#[test]
fn failures_are_named() {
    let solve = |rows, b| plain(2).solve(&from_rows::<2>(rows), &[b, 1.]);
    assert_eq!(solve([[1., 2.], [2., 4.]], 1.), Err(LuFailure::Singular(1)));
    assert_eq!(solve([[0., 3.], [0., 5.]], 1.), Err(LuFailure::Singular(0)));
    assert_eq!(solve([[1., f64::INFINITY], [0., 1.]], 1.), Err(LuFailure::NonFiniteMatrix(1)));
    assert_eq!(solve([[1., 0.], [0., 1.]], f64::NAN), Err(LuFailure::NonFiniteSolution));
    let lenient = PlainLu { relative_pivot_threshold: 0.1, ..plain(2) };
    for matrix in [[f64::NAN, 1., 1., 1.], [1., f64::NAN, 1., 1.]] {
        assert_eq!(lenient.solve(&matrix, &[1., 1.]), Err(LuFailure::NonFiniteMatrix(0)));
    }
    for pivots in [[0, 0], [-1, 1], [0, 2]] {
        assert_eq!(plain(2).status(&[1.; 4], &pivots), Err(LuFailure::InvalidPivots));
    }
}

#[test]
fn a_tie_goes_to_the_lowest_position() {
    let matrix = from_rows([[0., 1., 0.], [0., 1., 1.], [1., 0., 0.]]);
    assert_eq!(plain(3).factor(&matrix).1, [2, 1, 0]);
}

#[test]
fn the_two_forms_of_pivots_are_inverses() {
    let matrix = from_rows([[0., 2., 0.], [0., 0., 3.], [1., 0., 0.]]);
    let diagonal = from_rows([[1., 0., 0.], [0., 2., 0.], [0., 0., 3.]]);
    assert_eq!(plain(3).factor(&matrix), (diagonal, vec![2, 0, 1]));
    assert_eq!(PlainLu { logical: true, ..plain(3) }.factor(&matrix), (matrix, vec![1, 2, 0]));
}

#[test]
fn the_row_in_place_needs_the_threshold_and_the_floor() {
    let first_pivot = |relative_pivot_threshold, singular_floor| {
        let lu = PlainLu { relative_pivot_threshold, singular_floor, ..plain(2) };
        lu.factor(&[1., 4., 0., 1.]).1[0]
    };
    assert_eq!([first_pivot(0.25, 1.), first_pivot(0.26, 1.), first_pivot(0.25, 1.1)], [0, 1, 1]);
}

fn ratios_tell_right_from_wrong<T: Real>(scale: f64) {
    let entry = |k: usize| T::nearest(scale * ((k * k) as f64).sin());
    let (matrix, b): (Vec<T>, Vec<T>) =
        ((0..49).map(entry).collect(), (50..64).map(entry).collect());
    let spoil = |entry: &mut T| *entry = *entry * T::nearest(1. + 1e5 * T::UNIT_ROUNDOFF);
    for layout in [Layout::ColMajor, Layout::RowMajor] {
        for logical in [false, true] {
            let lu = PlainLu { logical, ..PlainLu::new(7, layout) };
            let (mut factors, pivots) = lu.factor(&matrix);
            let mut x = lu.substitute(&factors, &pivots, &b).unwrap();
            assert!(lu.factor_ratio(&matrix, &factors, &pivots) < RATIO_LIMIT);
            assert!(lu.solve_ratio(&matrix, &x, &b) < RATIO_LIMIT);
            assert_eq!(lu.factor_ratio(&matrix, &factors, &[0; 7]), f64::INFINITY);
            spoil(&mut factors[10]);
            spoil(&mut x[8]);
            assert!(lu.factor_ratio(&matrix, &factors, &pivots) > RATIO_LIMIT);
            assert!(lu.solve_ratio(&matrix, &x, &b) > RATIO_LIMIT);
        }
    }
}

#[test]
fn ratios_tell_right_from_wrong_in_both_precisions_at_any_scale() {
    [1e-300, 1., 1e305].into_iter().for_each(ratios_tell_right_from_wrong::<f64>);
    [1e-30, 1., 1e35].into_iter().for_each(ratios_tell_right_from_wrong::<f32>);
}
