//! Fits with known answers.

use super::{FAMILIES, Sample, fit, one_column};
use faer::{Mat, mat};
use gramlin_regression::{Design, Error, Family, Glm, Penalty};
use gramlin_testkit::{assert_close_vector, executors, expect};

#[test]
fn two_groups_get_the_links_of_their_means() {
    let x = one_column(&[0.0, 0.0, 1.0, 1.0]);
    let cases = [
        (Family::Gaussian, [1.0, 3.0, 5.0, 7.0], [4.0, 2.0]),
        (Family::Binomial, [0.0, 0.5, 1.0, 0.5], [9.0_f64.ln(), -3.0_f64.ln()]),
        (Family::Poisson, [0.0, 4.0, 5.0, 7.0], [3.0_f64.ln(), 2.0_f64.ln()]),
        (Family::Gamma, [1.0, 3.0, 5.0, 7.0], [3.0_f64.ln(), 2.0_f64.ln()]),
    ];
    for executor in executors() {
        for (family, y, expected) in &cases {
            let fit = fit(&Glm::new(family.clone()).tolerance(0.0), &executor, &x, y).unwrap();
            assert_close_vector(fit.parameters(), expected, 1e-14);
            assert_eq!((fit.edf(), fit.residual_df()), (2.0, 2.0));
        }
    }
}

#[test]
fn the_ridge_spares_the_intercept() {
    let glm = Glm::new(Family::Gaussian).penalty(Penalty::Ridge(2.0));
    for executor in executors() {
        let fit = fit(&glm, &executor, &one_column(&[0.0, 1.0, 2.0, 5.0]), &[1.0, 0.0, 3.0, 4.0])
            .unwrap();
        assert_close_vector(
            &[fit.coefficients()[0], fit.intercept(), fit.edf()],
            &[0.625, 0.75, 1.875],
            1e-14,
        );
    }
}

#[test]
fn large_offsets_cost_no_digits() {
    for (family, executor) in FAMILIES.iter().flat_map(|family| executors().map(|on| (family, on)))
    {
        let mut sample = Sample::new(family, (50, 2), 1);
        // Multiples of 1/1024 can be added to 10⁹ exactly.
        sample.x = Mat::from_fn(50, 2, |i, j| (sample.x[(i, j)] * 1024.0).round() / 1024.0);
        let far = Mat::from_fn(50, 2, |i, j| sample.x[(i, j)] + 1e9);
        let [near, far] = [&sample.x, &far].map(|x| Design::new(&executor, x).unwrap());
        let (glm, back) = (sample.model(family), far.shifted(&[1e9; 2]).unwrap());
        let expected = glm.fit(&near, &sample.y).unwrap();
        for design in [&far, &back] {
            let found = glm.fit(design, &sample.y).unwrap();
            assert_close_vector(found.coefficients(), expected.coefficients(), 1e-12);
            let errors = [&found, &expected].map(|fit| fit.standard_errors().unwrap());
            assert_close_vector(&errors[0][..2], &errors[1][..2], 1e-12);
            assert_close_vector(
                &found.leverages(design).unwrap(),
                &expected.leverages(&near).unwrap(),
                1e-12,
            );
        }
        let found = glm.fit(&back, &sample.y).unwrap();
        assert_close_vector(found.parameters(), expected.parameters(), 1e-12);
    }
}

#[test]
fn the_units_of_the_response_do_not_matter() {
    let (x, y) = (one_column(&[0.0, 1.0, 2.0, 5.0]), [1.0, 2.0, 3.0, 4.0]);
    for executor in executors() {
        for family in [Family::Gaussian, Family::Poisson, Family::Gamma] {
            let slope = |scale: f64| {
                let fit =
                    fit(&Glm::new(family.clone()), &executor, &x, &y.map(|y| y * scale)).unwrap();
                fit.coefficients()[0] / if matches!(family, Family::Gaussian) { scale } else { 1.0 }
            };
            assert_close_vector(&[slope(1e-100), slope(1e100)], &[slope(1.0); 2], 1e-7);
        }
    }
}

#[test]
fn a_start_at_the_solution_takes_one_step() {
    for (family, executor) in FAMILIES.iter().zip(executors().iter().cycle()) {
        let sample = Sample::new(family, (80, 3), 2);
        let first = fit(&sample.model(family), executor, &sample.x, &sample.y).unwrap();
        let warm = sample.model(family).start(first.parameters());
        let second = fit(&warm, executor, &sample.x, &sample.y).unwrap();
        assert_eq!(second.steps(), 1);
        assert_close_vector(second.parameters(), first.parameters(), 1e-9);
    }
}

#[test]
fn a_ridge_determines_constant_and_equal_columns() {
    let x = mat![[-1.0, -1.0, 0.1], [1.0, 1.0, 0.1]];
    for executor in executors() {
        let glm = Glm::new(Family::Binomial).penalty(Penalty::Ridge(0.5));
        let fit = fit(&glm, &executor, &x, &[0.0, 1.0]).unwrap();
        let slope = 4.0 / (1.0 + (2.0 * fit.coefficients()[0]).exp());
        // The stopping rule bounds the change in η, which is of size 1.
        let expected = expect::scaled_vector(&[slope, slope, 0.0, 0.0], |_| 1.0);
        assert_close_vector(fit.parameters(), &expected, 1e-9);
    }
}

#[test]
fn empty_shapes_have_their_answers() {
    for executor in executors() {
        let poisson = Glm::new(Family::Poisson);
        let mean = fit(&poisson, &executor, &Mat::zeros(3, 0), &[1.0, 2.0, 6.0]).unwrap();
        assert_close_vector(mean.parameters(), &[3.0_f64.ln()], 1e-15);
        assert_close_vector(&mean.standard_errors().unwrap(), &[1.0 / 3.0], 1e-15);

        let bare = poisson.clone().intercept(false);
        let nothing = fit(&bare, &executor, &Mat::zeros(2, 0), &[0.0, 1.0]).unwrap();
        assert_eq!((nothing.parameters(), nothing.deviance()), (&[][..], 2.0));
        let prior =
            fit(&bare.penalty(Penalty::Ridge(4.0)), &executor, &Mat::zeros(0, 2), &[]).unwrap();
        assert_eq!(
            (prior.parameters(), prior.standard_errors().unwrap()),
            (&[0.0; 2][..], vec![0.5; 2])
        );
        let refusal = fit(&poisson, &executor, &Mat::zeros(0, 2), &[]);
        assert!(matches!(refusal, Err(Error::InvalidArgument { .. })), "{refusal:?}");
    }
}

#[test]
fn a_fit_through_every_row_has_coefficients_but_no_dispersion() {
    for executor in executors() {
        let fit =
            fit(&Glm::new(Family::Gaussian), &executor, &one_column(&[1.0, 3.0]), &[5.0, 9.0])
                .unwrap();
        assert_close_vector(fit.parameters(), &[2.0, 3.0], 1e-15);
        assert_eq!(fit.dispersion(), None);
        assert!(fit.standard_errors().unwrap_err().to_string().contains("too few rows"));
    }
}

#[test]
fn new_rows_are_predicted() {
    for executor in executors() {
        let fit = fit(&Glm::new(Family::Poisson), &executor, &one_column(&[0.0, 1.0]), &[2.0, 6.0])
            .unwrap();
        let rows = one_column(&[2.0, -1.0]);
        let rows = Design::new(&executor, &rows).unwrap();
        assert_close_vector(&fit.predict(&rows).unwrap(), &[18.0, 2.0 / 3.0], 1e-9);
        assert_close_vector(
            &fit.linear_predictor(&rows).unwrap(),
            &[18.0, 2.0 / 3.0].map(f64::ln),
            1e-9,
        );
        assert!(matches!(
            fit.predict_with_offset(&rows, &[800.0, 0.0]),
            Err(Error::NonFinite { .. })
        ));
        assert!(matches!(fit.predict_with_offset(&rows, &[0.0]), Err(Error::ShapeMismatch { .. })));
    }
}
