//! Aliased columns and separated rows.

use super::{FIT, assert_says, columns, counts, on_cpu};
use crate::shards::on_shards;
use faer::Mat;
use gramlin_regression::{Design, Executor, Family, Glm, GlmFit, LeastSquares};
use gramlin_testkit::blocks::{Columns, design, expanded};
use gramlin_testkit::{Rng, assert_close_vector, executors, expect};

fn unknown(values: &[f64]) -> Vec<usize> {
    (0..values.len()).filter(|&j| values[j].is_nan()).collect()
}

/// The `reduced` fit has the `kept` columns, and then the intercept.
#[track_caller]
fn assert_is_reduced(fit: &GlmFit, kept: &[usize], reduced: &GlmFit) {
    let (errors, expected_errors) =
        (fit.standard_errors().unwrap(), reduced.standard_errors().unwrap());
    assert_eq!(unknown(&errors), unknown(fit.parameters()));
    for (at, &j) in kept
        .iter()
        .chain([&fit.coefficients().len()])
        .enumerate()
        .filter(|place| !errors[*place.1].is_nan())
    {
        let expected =
            expect::scaled_vector(&[reduced.parameters()[at], expected_errors[at]], |_| {
                expected_errors[at]
            });
        assert_close_vector(&[fit.parameters()[j], errors[j]], &expected, FIT);
    }
    assert_close_vector(
        &[fit.deviance(), fit.residual_df()],
        &[reduced.deviance(), reduced.residual_df()],
        FIT,
    );
}

fn chosen(x: &Mat<f64>, kept: &[usize]) -> Mat<f64> {
    Mat::from_fn(x.nrows(), kept.len(), |i, j| x[(i, kept[j])])
}

#[test]
fn the_later_aliased_columns_go_in_any_units() {
    for (executor, scale) in executors().iter().flat_map(|on| [(on, 1.0), (on, 2_f64.powi(40))]) {
        let mut rng = Rng::new(1);
        let base = Columns::dense(&mut rng, 50, 3).expanded();
        let x = Mat::from_fn(50, 7, |i, j| {
            let [a, b, c] = [0, 1, 2].map(|k| base[(i, k)]);
            [a * scale, 7.0, b, 0.0, (a - 2.0 * b + 1e9) / scale, c / scale, c][j]
        });
        let (y, design, kept) =
            (counts(&base, &mut rng), Design::new(executor, &x).unwrap(), [0, 2, 5]);
        let glm = Glm::new(Family::Poisson);
        assert_says(
            glm.fit(&design, &y),
            "`set_aside(true)` would drop column 1, column 3, column 4, column 6",
        );
        assert_says(LeastSquares::new().fit(&design, &y), "`set_aside(true)` would drop column 1");

        let (fit, rest) =
            (glm.clone().set_aside(true).fit(&design, &y).unwrap(), chosen(&x, &kept));
        let reduced = glm.fit(&on_cpu(&rest), &y).unwrap();
        assert_eq!(
            (fit.set_aside().dropped_columns(), &*unknown(fit.parameters())),
            (&[1, 3, 4, 6][..], &[1, 3, 4, 6][..])
        );
        assert_is_reduced(&fit, &kept, &reduced);
        assert_is_reduced(
            &glm.clone().set_aside(true).start(fit.parameters()).fit(&design, &y).unwrap(),
            &kept,
            &reduced,
        );
        assert_close_vector(
            &[fit.log_det()],
            &expect::scaled_vector(&[reduced.log_det()], |_| 1.0),
            FIT,
        );
        assert_close_vector(
            &fit.predict(&design).unwrap(),
            &reduced.predict(&on_cpu(&rest)).unwrap(),
            FIT,
        );

        // Row j breaks the tie of column j.
        let new = Mat::from_fn(8, 7, |i, j| {
            x[(i, j)] + if i == j { x[(0, j)].abs().clamp(1e-3 / scale, 1.0) } else { 0.0 }
        });
        let known =
            Vec::from_iter(fit.predict_each(&on_cpu(&new)).unwrap().iter().map(Option::is_some));
        assert_eq!([known[1], known[3], known[4], known[7]], [false, false, false, true]);
        assert_says(fit.predict(&on_cpu(&new)), "has no estimate");

        let squares = LeastSquares::new().set_aside(true).fit(&design, &y).unwrap();
        let expected = LeastSquares::new().fit(&on_cpu(&rest), &y).unwrap();
        assert_eq!(unknown(squares.coefficients()), [1, 3, 4, 6]);
        assert_close_vector(&kept.map(|j| squares.coefficients()[j]), expected.coefficients(), FIT);
        assert_close_vector(
            &[squares.dispersion().unwrap()],
            &[expected.dispersion().unwrap()],
            FIT,
        );
    }
}

#[test]
fn separation_in_a_combination_of_columns_is_set_aside_on_shards_too() {
    let mut rng = Rng::new(2);
    let base = Columns::dense(&mut rng, 21, 2).expanded();
    let separated = [3, 11, 20];
    let x = Mat::from_fn(21, 3, |i, j| {
        if j < 2 { base[(i, j)] } else { base[(i, 1)] + f64::from(separated.contains(&i)) }
    });
    let mut y = Vec::from_iter(counts(&base, &mut rng).iter().map(|y| y + 1.0));
    separated.iter().for_each(|&row| y[row] = 0.0);
    let weights = Vec::from_iter(y.iter().map(|&y| f64::from(y > 0.0)));
    let (glm, reduced) = (
        Glm::new(Family::Poisson),
        Glm::new(Family::Poisson).weights(&weights).fit(&on_cpu(&base), &y).unwrap(),
    );
    assert_says(
        glm.fit(&on_cpu(&x), &y),
        "rows are 3, 11, 20, and there is no estimate for column 1, column 2; `set_aside",
    );

    let glm = glm.set_aside(true);
    let found = on_shards(&x, |shard, rows| {
        let y = &y[rows.clone()];
        let fit = glm.fit(shard, y).unwrap();
        assert_eq!(
            (fit.set_aside().runaway_parameters(), &*unknown(fit.parameters())),
            (&[1, 2][..], &[1, 2][..])
        );
        assert_is_reduced(&fit, &[0, 1], &reduced);
        let (fitted, predicted) =
            (glm.infer(&fit, shard, y).unwrap().fitted(), fit.predict_each(shard).unwrap());
        assert!((0..y.len()).all(|row| (fitted[row] == 0.0) == (y[row] == 0.0)
            && predicted[row].is_none() == (y[row] == 0.0)));
        Vec::from_iter(fit.set_aside().separated_rows().iter().map(|row| rows.start + row))
    });
    assert_eq!(found.concat(), separated);
}

#[test]
fn an_empty_reference_level_is_blamed() {
    let blocks =
        [Columns::Factor { codes: vec![1, 2, 1, 2], levels: 3, reference: Some(0), times: None }];
    let design = design(&Executor::cpu(), &blocks).unwrap();
    assert_says(
        Glm::new(Family::Poisson).fit(&design, &[1.0; 4]),
        "no row has its factor's reference level",
    );
}

#[test]
fn a_factor_that_lacks_a_reference_level_is_told_so() {
    let blocks =
        [Columns::Factor { codes: vec![0, 1, 0, 1], levels: 2, reference: None, times: None }];
    let design = design(&Executor::cpu(), &blocks).unwrap();
    assert_says(Glm::new(Family::Poisson).fit(&design, &[1.0; 4]), "has no `with_reference`");
}

#[test]
fn complete_separation_stays_an_error() {
    let x = columns(&[&[1.0, 2.0, 3.0, 4.0]]);
    assert_says(
        Glm::new(Family::Binomial).set_aside(true).fit(&on_cpu(&x), &[0.0, 0.0, 1.0, 1.0]),
        "it is complete",
    );
}

#[test]
fn blocks_set_aside_what_their_dense_matrix_does_and_take_no_more_steps_than_the_rest() {
    for seed in 0..12 {
        let (n, levels, mut rng) = (400, [6, 40][seed % 2], Rng::new(seed as u64));
        // The last level is empty. The first column is constant within levels, and comes before them.
        let codes = Vec::from_iter((0..n).map(|row| (row % (levels - 1)) as u32));
        let reference = [Some(0), Some(1), None][seed / 2 % 3];
        let dense =
            Mat::from_fn(n, 2, |i, j| if j == 0 { f64::from(codes[i] % 3) } else { rng.signed() });
        let factor = Columns::Factor { codes: codes.clone(), levels, reference, times: None };
        let blocks = [Columns::Dense(dense), factor, Columns::factor(&mut rng, n, 3, Some(0))];
        let (x, family) =
            (expanded(&blocks), [Family::Poisson, Family::Binomial][seed / 6].clone());
        let y = Vec::from_iter(
            (0..n).map(|row| f64::from(codes[row] != 1 && row / (levels - 1) % 2 == 0)),
        );

        let glm = Glm::new(family).set_aside(true);
        let expected = glm.fit(&on_cpu(&x), &y).unwrap();
        assert!(
            expected
                .set_aside()
                .separated_rows()
                .iter()
                .copied()
                .eq((0..n).filter(|&row| codes[row] == 1))
        );
        assert_eq!(
            expected.set_aside().dropped_columns().len(),
            2 + usize::from(reference.is_none())
        );
        for executor in &executors()[..1 + usize::from(seed < 2)] {
            let design = design(executor, &blocks).unwrap();
            let fit = glm.fit(&design, &y).unwrap();
            assert_eq!(fit.set_aside(), expected.set_aside(), "seed {seed}");
            assert_is_reduced(&fit, &Vec::from_iter(0..x.ncols()), &expected);
            assert!(fit.steps() <= 8, "seed {seed}: {}", fit.steps());
            let predicted = fit.predict_each(&design).unwrap();
            assert!((0..n).all(|row| predicted[row].is_none() == (codes[row] == 1)), "seed {seed}");
        }
    }
}

#[test]
fn more_columns_than_rows_keep_the_first() {
    let x = Rng::new(3).matrix(5, 12);
    let design = Design::new(&Executor::cpu(), &x).unwrap();
    let fit = LeastSquares::new().set_aside(true).fit(&design, &[1.0, 4.0, 2.0, 8.0, 5.0]).unwrap();
    assert_eq!(fit.set_aside().dropped_columns(), Vec::from_iter(4..12));
    assert_close_vector(&fit.predict(&design).unwrap(), &[1.0, 4.0, 2.0, 8.0, 5.0], FIT);
}
