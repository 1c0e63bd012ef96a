//! Penalties that are sums of terms.

use super::{FIT, assert_says, counts, on_cpu};
use faer::Mat;
use gramlin_regression::{Design, Family, Glm, Penalty, PenaltyTerm};
use gramlin_testkit::blocks::{Columns, design, expanded};
use gramlin_testkit::{Rng, assert_close_vector, executors};

/// Of second differences, times a number whose products round.
fn roughness(order: usize) -> Mat<f64> {
    let differences = Mat::from_fn(order - 2, order, |i, j| {
        [1.0, -2.0, 1.0].get(j.wrapping_sub(i)).map_or(0.0, |entry| 0.3 * entry)
    });
    differences.transpose() * &differences
}

#[test]
fn each_term_has_the_figures_of_its_matrix_beside_an_eliminated_factor() {
    let mut rng = Rng::new(1);
    let blocks = [
        Columns::dense(&mut rng, 200, 6),
        Columns::factor(&mut rng, 200, 35, None),
        Columns::dense(&mut rng, 200, 5),
    ];
    let (x, first, last) = (expanded(&blocks), roughness(6), roughness(5));
    let (y, identity) = (counts(&x, &mut rng), Mat::<f64>::identity(35, 35));
    let parts = [(30.0, 0..6, &first), (2.0, 6..41, &identity), (0.5, 41..46, &last)];
    let terms = parts.clone().map(|(lambda, columns, shape)| {
        PenaltyTerm::new(lambda, columns, Penalty::Matrix(shape.as_ref()))
    });
    let padded = parts.clone().map(|(_, columns, shape)| {
        Mat::from_fn(46, 46, |i, j| {
            if columns.contains(&i) && columns.contains(&j) {
                shape[(i - columns.start, j - columns.start)]
            } else {
                0.0
            }
        })
    });
    let sum = &padded[0] * 30.0 + &padded[1] * 2.0 + &padded[2] * 0.5;
    let expected = Glm::new(Family::Poisson)
        .penalty(Penalty::Matrix(sum.as_ref()))
        .fit(&on_cpu(&x), &y)
        .unwrap();
    let beta = faer::ColRef::from_slice(expected.coefficients());
    for executor in executors() {
        let fit = Glm::new(Family::Poisson)
            .penalty_terms(&terms)
            .fit(&design(&executor, &blocks).unwrap(), &y)
            .unwrap();
        for (at, term) in fit.penalty_terms().unwrap().iter().enumerate() {
            let trace = expected.factor().trace_of_solve(&padded[at]).unwrap();
            let figures = [
                trace,
                beta.transpose() * &padded[at] * beta,
                parts[at].1.len() as f64 - parts[at].0 * trace,
            ];
            assert_close_vector(&[term.trace(), term.size(), term.edf()], &figures, FIT);
            assert_eq!(term.rank(), [4, 35, 3][at]);
        }
    }
}

/// As λ grows, λ·trace tends to the rank and λ²·size to a constant, each with an error of order 1/λ.
#[test]
fn a_heavy_term_keeps_its_digits_and_does_not_drown_a_light_one() {
    let mut rng = Rng::new(2);
    let (x, shape) = (rng.matrix(120, 8), roughness(8));
    let y = counts(&x, &mut rng);
    for executor in executors() {
        let at = |lambda: f64| {
            let terms = [
                PenaltyTerm::new(40.0, 0..8, Penalty::Ridge(1.0)),
                PenaltyTerm::new(lambda, 0..8, Penalty::Matrix(shape.as_ref())),
            ];
            let fit = Glm::new(Family::Poisson)
                .penalty_terms(&terms)
                .fit(&Design::new(&executor, &x).unwrap(), &y)
                .unwrap();
            let [light, heavy] = fit.penalty_terms().unwrap()[..] else { unreachable!() };
            assert_close_vector(
                &[lambda * heavy.trace(), 1.0 + heavy.edf()],
                &[6.0, fit.edf()],
                1e-7,
            );
            [lambda * lambda * heavy.size(), light.trace(), light.size(), light.edf()]
        };
        let expected = at(1e13);
        assert!(expected[0] > 0.0 && expected[3] < 1.9);
        [1e16, 1e24, 1e60]
            .into_iter()
            .for_each(|lambda| assert_close_vector(&at(lambda), &expected, 1e-7));
    }
}

#[test]
fn a_bad_term_is_named() {
    let (x, indefinite) = (Rng::new(3).matrix(9, 4), faer::mat![[1.0, 2.0], [2.0, 1.0]]);
    for (lambda, columns, shape, expected) in [
        (-1.0, 2..4, Penalty::Ridge(1.0), "λ is -1.0"),
        (1.0, 2..5, Penalty::Ridge(1.0), "the design has 4"),
        (1.0, 1..3, Penalty::Ridge(1.0), "pad S with zeros"),
        (1.0, 2..4, Penalty::Matrix(indefinite.as_ref()), "not positive semidefinite"),
        (1.0, 2..4, Penalty::Diagonal(&[1.0]), "penalty term at index 1"),
    ] {
        let terms = [
            PenaltyTerm::new(1.0, 0..2, Penalty::Ridge(1.0)),
            PenaltyTerm::new(lambda, columns, shape),
        ];
        assert_says(
            Glm::new(Family::Poisson).penalty_terms(&terms).fit(&on_cpu(&x), &[1.0; 9]),
            expected,
        );
    }
}
