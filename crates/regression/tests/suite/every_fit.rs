//! What holds for all the fits alike: units, absent rows, shapes and predictions.

use faer::Mat;
use gramlin_regression::{
    Design, Error, Executor, Family, Glm, LeastSquares, Penalty, Place, Result, Ridge, RidgeForm,
};
use gramlin_testkit::{Rng, assert_close_vector, executors, expect};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Gaussian,
    Binomial,
    Poisson,
    Gamma,
    LeastSquares,
    Ridge(RidgeForm),
}

const KINDS: [Kind; 7] = [
    Kind::Gaussian,
    Kind::Binomial,
    Kind::Poisson,
    Kind::Gamma,
    Kind::LeastSquares,
    Kind::Ridge(RidgeForm::Primal),
    Kind::Ridge(RidgeForm::Dual),
];
const ROWS: usize = 24;
const COLUMNS: usize = 3;

#[derive(Clone)]
struct Case {
    kind: Kind,
    x: Mat<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
    offset: Vec<f64>,
    /// A ridge path scales its columns, and takes `lambda`.
    penalty: Vec<f64>,
    lambda: f64,
}

#[derive(Clone)]
struct Answer {
    slopes: Vec<f64>,
    intercept: f64,
    deviance: f64,
}

impl Case {
    /// The entries of X have ten bits, so that a shift does not round them.
    fn new(kind: Kind, rng: &mut Rng) -> Self {
        let x = Mat::from_fn(ROWS, COLUMNS, |_, _| (512.0 * rng.signed()).round() / 512.0);
        let (y, weights) =
            ((0..ROWS).map(|_| 0.05 + 0.9 * rng.unit()).collect(), rng.weights(ROWS));
        Self {
            kind,
            x,
            y,
            weights,
            offset: rng.vector(ROWS),
            penalty: vec![0.5, 0.0, 2.0],
            lambda: 0.5,
        }
    }

    fn rows(&self, rows: &[usize]) -> Self {
        let of = |values: &[f64]| rows.iter().map(|&row| values[row]).collect();
        let x = Mat::from_fn(rows.len(), COLUMNS, |i, j| self.x[(rows[i], j)]);
        Self {
            x,
            y: of(&self.y),
            weights: of(&self.weights),
            offset: of(&self.offset),
            ..self.clone()
        }
    }

    fn fit(&self, executor: &Executor) -> Result<Answer> {
        let (design, penalty) = (Design::new(executor, &self.x)?, Penalty::Diagonal(&self.penalty));
        let answer = |slopes: &[f64], intercept, deviance| {
            Ok(Answer { slopes: slopes.to_vec(), intercept, deviance })
        };
        let family = match self.kind {
            Kind::Gaussian => Family::Gaussian,
            Kind::Binomial => Family::Binomial,
            Kind::Poisson => Family::Poisson,
            Kind::Gamma => Family::Gamma,
            Kind::LeastSquares => {
                let fit = LeastSquares::new()
                    .weights(&self.weights)
                    .penalty(penalty)
                    .fit(&design, &self.y)?;
                return answer(fit.coefficients(), fit.intercept(), fit.residual_sum_of_squares());
            }
            Kind::Ridge(form) => {
                let path = Ridge::new(&[self.lambda])
                    .weights(&self.weights)
                    .scale(true)
                    .form(form)
                    .fit(&design, &self.y)?;
                let model = path.model(0, 0)?;
                return answer(model.coefficients(), model.intercept(), 0.0);
            }
        };
        let fit = Glm::new(family)
            .weights(&self.weights)
            .offset(&self.offset)
            .penalty(penalty)
            .fit(&design, &self.y)?;
        assert_close_vector(&[fit.leverages(&design)?.iter().sum()], &[fit.edf()], 1e-8);
        answer(fit.coefficients(), fit.intercept(), fit.deviance())
    }
}

/// Fits a seeded case of each kind, and again after `change`, which returns the way back.
fn assert_equivalent<Back: Fn(Answer) -> Answer>(change: impl Fn(&mut Case, &mut Rng) -> Back) {
    let [cpu, device] = executors();
    for (seed, kind) in (0..).zip(KINDS.into_iter().cycle().take(13 * KINDS.len())) {
        let (mut rng, executor) =
            (Rng::new(seed), if seed < KINDS.len() as u64 { &device } else { &cpu });
        let mut case = Case::new(kind, &mut rng);
        let expected = case.fit(&cpu).unwrap();
        let back = change(&mut case, &mut rng);
        let found = back(
            case.fit(executor).unwrap_or_else(|error| panic!("{kind:?}, seed {seed}: {error}")),
        );
        // A fit stops within 10⁻¹⁰ of 1 + |η|, and these columns are well conditioned and of size 1.
        let [found, expected] =
            [found, expected].map(|fit| [fit.slopes, vec![fit.intercept, fit.deviance]].concat());
        assert_close_vector(&found, &expect::scaled_vector(&expected, |_| 1.0), 1e-8);
    }
}

fn power_of_two(rng: &mut Rng) -> f64 {
    2_f64.powi((40.4 * rng.signed()).round() as i32)
}

fn scale(values: &mut [f64], factor: f64) {
    values.iter_mut().for_each(|value| *value *= factor);
}

#[test]
fn the_columns_may_have_any_units() {
    assert_equivalent(|case, rng| {
        let units = [(); COLUMNS].map(|()| power_of_two(rng));
        for (j, unit) in units.iter().enumerate() {
            scale(case.x.col_as_slice_mut(j), *unit);
            case.penalty[j] *= unit * unit;
        }
        move |fit| Answer {
            slopes: fit.slopes.iter().zip(units).map(|(slope, unit)| slope * unit).collect(),
            ..fit
        }
    });
}

#[test]
fn the_response_may_have_any_units() {
    assert_equivalent(|case, rng| {
        let (kind, unit) =
            (case.kind, if case.kind == Kind::Binomial { 1.0 } else { power_of_two(rng) });
        scale(&mut case.y, unit);
        match kind {
            Kind::Gaussian => scale(&mut case.offset, unit),
            Kind::Poisson => scale(&mut case.penalty, unit),
            _ => {}
        }
        move |mut fit| match kind {
            Kind::Poisson => Answer {
                intercept: fit.intercept - unit.ln(),
                deviance: fit.deviance / unit,
                ..fit
            },
            Kind::Gamma => Answer { intercept: fit.intercept - unit.ln(), ..fit },
            _ => {
                scale(&mut fit.slopes, unit.recip());
                Answer {
                    intercept: fit.intercept / unit,
                    deviance: fit.deviance / unit / unit,
                    ..fit
                }
            }
        }
    });
}

#[test]
fn the_weights_may_have_any_units() {
    assert_equivalent(|case, rng| {
        let unit = power_of_two(rng);
        scale(&mut case.weights, unit);
        scale(&mut case.penalty, unit);
        case.lambda *= unit;
        move |fit| Answer { deviance: fit.deviance / unit, ..fit }
    });
}

#[test]
fn a_column_may_have_any_origin() {
    assert_equivalent(|case, rng| {
        let origin = power_of_two(rng).max(1.0);
        case.x.col_as_slice_mut(1).iter_mut().for_each(|entry| *entry += origin);
        let at_origin = Case {
            x: Mat::from_fn(ROWS, COLUMNS, |i, j| {
                case.x[(i, j)] - if j == 1 { origin } else { 0.0 }
            }),
            ..case.clone()
        };
        let unmoved = at_origin.fit(&Executor::cpu()).unwrap().intercept;
        // The moved intercept is rounded at the size of origin·β, and is checked at that size.
        move |fit| {
            let expected = [unmoved - origin * fit.slopes[1]];
            assert_close_vector(
                &[fit.intercept],
                &expect::scaled_vector(&expected, |_| origin),
                1e-8,
            );
            Answer { intercept: unmoved, ..fit }
        }
    });
}

#[test]
fn the_rows_may_have_any_order() {
    assert_equivalent(|case, rng| {
        let (keys, mut rows) = (rng.vector(ROWS), Vec::from_iter(0..ROWS));
        rows.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
        *case = case.rows(&rows);
        |fit| fit
    });
}

#[test]
fn a_repeated_row_is_a_weight() {
    assert_equivalent(|case, _| {
        case.weights[2] /= 4.0;
        *case = case.rows(&Vec::from_iter((0..ROWS).chain([2; 3])));
        |fit| fit
    });
}

#[test]
fn a_row_of_weight_zero_may_hold_anything() {
    assert_equivalent(|case, rng| {
        *case = case.rows(&Vec::from_iter([0; 2].into_iter().chain(0..ROWS)));
        let mut anything = || {
            [f64::NAN, f64::INFINITY, -f64::MAX, -1e200, 1e100, -1.0][(5.99 * rng.unit()) as usize]
        };
        for row in 0..2 {
            (case.weights[row], case.y[row], case.offset[row], case.x[(row, row)]) =
                (0.0, anything(), anything(), anything());
        }
        |fit| fit
    });
}

#[test]
fn a_nan_in_a_row_that_counts_is_still_named() {
    for (kind, executor) in KINDS.into_iter().zip(executors().iter().cycle()) {
        let mut case = Case::new(kind, &mut Rng::new(1));
        (case.weights[1], case.x[(1, 0)], case.x[(5, 2)]) = (0.0, f64::NAN, f64::NAN);
        let error = case.fit(executor).err();
        assert!(
            matches!(error, Some(Error::NonFinite { place: Some(Place::Entry(5, 2)), .. })),
            "{kind:?}: {error:?}"
        );
    }
}

#[test]
fn more_columns_than_rows_are_refused_by_the_shape_alone() {
    // No entry is read, or its NaN would be the error.
    let x = Mat::from_fn(20, 10_000, |_, _| f64::NAN);
    let (design, y) = (Design::new(&Executor::cpu(), &x).unwrap(), [1.0; 20]);
    for error in [
        LeastSquares::new().fit(&design, &y).unwrap_err(),
        Glm::new(Family::Poisson).fit(&design, &y).unwrap_err(),
    ] {
        assert!(matches!(error, Error::RankDeficient { column: 19, .. }), "{error}");
    }
}

#[test]
fn an_indefinite_penalty_is_refused_in_any_units() {
    let (x, y) = (Mat::from_fn(4, 2, |i, j| (i as f64).powi(j as i32 + 1)), [1.0, 2.0, 4.0, 5.0]);
    for executor in executors() {
        let design = Design::new(&executor, &x).unwrap();
        for entries in
            [[-1.0, 0.0, 0.0], [1e20, 0.0, -1e-20], [1e10, 1.1, 1e-10], [0.0, 1e-30, 1.0]]
        {
            let matrix = Mat::from_fn(2, 2, |i, j| entries[i + j]);
            let penalty = Penalty::Matrix(matrix.as_ref());
            let least_squares = LeastSquares::new().penalty(penalty).fit(&design, &y).unwrap_err();
            assert_eq!(
                Glm::new(Family::Gaussian).penalty(penalty).fit(&design, &y).unwrap_err(),
                least_squares
            );
            assert!(least_squares.to_string().contains("not positive semidefinite"));
        }
    }
}

#[test]
fn a_prediction_names_the_first_bad_row_or_gives_a_result_for_each() {
    let (x, y) =
        (Mat::from_fn(5, 2, |i, j| (i as f64).powi(j as i32 + 1)), [1.0, 20.0, 50.0, 80.0, 300.0]);
    let mut new = x.clone();
    (new[(1, 1)], new[(3, 0)]) = (f64::NAN, f64::INFINITY);
    for executor in executors() {
        let [design, bad] = [&x, &new].map(|x| Design::new(&executor, x).unwrap());
        let (glm, least_squares) = (
            Glm::new(Family::Poisson).fit(&design, &y).unwrap(),
            LeastSquares::new().fit(&design, &y).unwrap(),
        );
        let path = Ridge::new(&[1.0]).fit(&design, &y).unwrap();
        let ridge = path.model(0, 0).unwrap();
        for (all, error, each) in [
            (glm.predict(&design), glm.predict(&bad), glm.predict_each(&bad)),
            (
                least_squares.predict(&design),
                least_squares.predict(&bad),
                least_squares.predict_each(&bad),
            ),
            (ridge.predict(&design), ridge.predict(&bad), ridge.predict_each(&bad)),
        ] {
            assert!(
                matches!(error, Err(Error::NonFinite { place: Some(Place::Entry(1, 1)), .. })),
                "{error:?}"
            );
            assert_eq!(path.predict(&bad, 0).err(), error.err());
            let (all, each) = (all.unwrap(), each.unwrap());
            assert_eq!((each[1], each[3]), (None, None));
            assert_close_vector(
                &[0, 2, 4].map(|row| each[row].unwrap()),
                &[0, 2, 4].map(|row| all[row]),
                1e-13,
            );
        }
        let far = Mat::from_fn(3, 2, |i, j| if (i, j) == (2, 0) { 1e5 } else { 0.0 });
        let overflow = glm.predict(&Design::new(&executor, &far).unwrap());
        assert!(
            matches!(overflow, Err(Error::NonFinite { place: Some(Place::Row(2)), .. })),
            "{overflow:?}"
        );
    }
}
