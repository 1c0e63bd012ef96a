//! Fits of blocks, against those of the dense matrices that they stand for.

use faer::Mat;
use gramlin_cpu_reference as reference;
use gramlin_regression::{
    Block, Criterion, Design, DeviceChoice, Error, Executor, Family, Folds, Glm, GlmFit,
    GlmOutcome, LeastSquares, LeastSquaresRoute, Penalty, Ridge, StopReason,
};
use gramlin_testkit::blocks::{Columns, design, expanded, of_every_kind};
use gramlin_testkit::{Rng, assert_close, assert_close_vector, device_builder, executors, expect};
use std::ops::ControlFlow;

/// Too few to be eliminated, and enough.
const LEVELS: [usize; 2] = [9, 40];

/// Between 0.1 and 0.9, which suits every family and separates nothing.
fn response(x: &Mat<f64>, rng: &mut Rng) -> Vec<f64> {
    let products = reference::mul(x.as_ref(), &rng.vector(x.ncols()));
    products.iter().map(|eta| 0.5 + 0.2 * (0.3 * eta).tanh() + 0.2 * rng.signed()).collect()
}

/// Either fit has the error of a Hessian that magnifies its rounding by at most 10⁶.
#[track_caller]
fn assert_same_fit(
    (found, blocks): (&GlmFit, &Design),
    (expected, dense): (&GlmFit, &Design),
    tolerance: f64,
) {
    let (covariance, errors) =
        (expected.covariance().unwrap(), expected.standard_errors().unwrap());
    assert_close_vector(
        found.parameters(),
        &expect::scaled_vector(expected.parameters(), |j| errors[j]),
        tolerance,
    );
    assert_close_vector(&found.standard_errors().unwrap(), &errors, tolerance);
    assert_close(found.covariance().unwrap(), expect::covariance(&covariance), tolerance);
    assert_close_vector(
        &[found.deviance(), found.edf()],
        &[expected.deviance(), expected.edf()],
        tolerance,
    );
    let log_dets = [found, expected].map(|fit| [fit.log_det(), fit.factor().log_det()]);
    assert_close_vector(
        &log_dets[0],
        &expect::scaled_vector(&log_dets[1], |_| errors.len() as f64),
        tolerance,
    );
    assert_close_vector(
        &found.leverages(blocks).unwrap(),
        &expected.leverages(dense).unwrap(),
        tolerance,
    );
    assert_close(
        found.factor().inverse().unwrap(),
        expect::covariance(expected.factor().inverse().unwrap()),
        tolerance,
    );
}

#[track_caller]
fn check(
    glm: &Glm,
    (blocks, shift): (&[Columns], Option<&[f64]>),
    y: &[f64],
    tolerance: f64,
) -> [GlmFit; 2] {
    let x = expanded(blocks);
    let shifted =
        |design| shift.iter().fold(design, |design: Design, shift| design.shifted(shift).unwrap());
    let dense = shifted(Design::new(&Executor::cpu(), &x).unwrap());
    let expected = glm.fit(&dense, y).unwrap();
    let [found, _] = executors().map(|executor| {
        let design = shifted(design(&executor, blocks).unwrap());
        let found = glm.fit(&design, y).unwrap();
        assert_same_fit((&found, &design), (&expected, &dense), tolerance);
        found
    });
    [found, expected]
}

#[test]
fn every_family_penalty_and_option_gives_the_dense_fit() {
    let families = [Family::Poisson, Family::Binomial, Family::Gamma, Family::Gaussian];
    for seed in 0..16 {
        let (n, mut rng) = (170, Rng::new(seed as u64));
        let blocks = of_every_kind(&mut rng, n, LEVELS[usize::from(seed % 4 > 0)]);
        let x = expanded(&blocks);
        let (p, y, offset, mut weights) =
            (x.ncols(), response(&x, &mut rng), rng.vector(n), rng.weights(n));
        weights[n - 9..].fill(0.0);
        let (shift, start, diagonal) =
            (rng.vector(p), vec![0.1; p + 1], Vec::from_iter((0..p).map(|j| (j % 3) as f64)));
        let ties = |i: usize, j: usize| {
            f64::from([i, j].iter().all(|&at| at == 0 || at >= p - 6 || seed == 15))
        };
        let matrix = Mat::from_fn(p, p, |i, j| ties(i, j) + f64::from(i == j));
        let penalty = [
            Penalty::None,
            Penalty::Ridge(2.0),
            Penalty::Diagonal(&diagonal),
            Penalty::Matrix(matrix.as_ref()),
        ][(seed + seed / 4) % 4];
        let mut glm = Glm::new(families[seed / 4].clone())
            .weights(&weights)
            .offset(&offset)
            .penalty(penalty)
            .intercept(seed % 5 != 1);
        if seed % 5 == 2 {
            glm = glm.start(&start);
        }
        let [found, expected] = check(&glm, (&blocks, (seed % 3 == 0).then_some(&shift)), &y, 1e-8);
        assert_close_vector(found.variance_inflation(), expected.variance_inflation(), 1e-8);
        let (identity, lower) = (Mat::<f64>::identity(p, p), expected.factor().lower().unwrap());
        let traces = [&found, &expected].map(|fit| fit.factor().trace_of_solve(&identity).unwrap());
        assert_close_vector(&traces[..1], &traces[1..], 1e-8);
        assert_close(
            found.factor().lower().unwrap(),
            expect::scaled(&lower, |i, _| lower.row(i).norm_l2()),
            1e-8,
        );
    }
}

#[test]
fn timestamps_and_columns_that_are_nearly_constant_within_levels_keep_their_digits() {
    for (levels, ridge) in [(9, 0.0), (40, 0.0), (40, 1e-20)] {
        let (n, mut rng) = (240, Rng::new(1));
        let factor = Columns::factor(&mut rng, n, levels, Some(0));
        let Columns::Factor { codes, .. } = &factor else { unreachable!() };
        let times: Vec<f64> = (0..n).map(|_| 1.7e9 + (1e3 * rng.unit()).round()).collect();
        let three = |reference, times| Columns::Factor {
            codes: (0..n as u32).map(|row| row / 7 % 3).collect(),
            levels: 3,
            reference,
            times,
        };
        let within = Mat::from_fn(n, 1, |i, _| 1e7 * f64::from(codes[i]).sin() + rng.signed());
        let sparse =
            Mat::from_fn(n, 2, |i, j| if j == 0 || i % 3 == 0 { 1e9 + rng.signed() } else { 0.0 });
        let blocks = [
            three(Some(0), None),
            three(None, Some(times)),
            Columns::Dense(within),
            factor.clone(),
            Columns::sparse_from(&sparse),
        ];
        let y: Vec<f64> = (0..n).map(|_| 1.0 + 4.0 * rng.unit()).collect();
        check(&Glm::new(Family::Poisson).penalty(Penalty::Ridge(ridge)), (&blocks, None), &y, 1e-6);
        // Now the sparse column has every row that counts.
        let weights: Vec<f64> = (0..n).map(|row| f64::from(row % 3 == 0)).collect();
        let glm = Glm::new(Family::Gamma).weights(&weights).penalty(Penalty::Ridge(1.0));
        check(&glm, (&blocks[3..], None), &y, 1e-6);
    }
}

#[test]
fn a_nested_factor_is_determined_by_however_light_a_ridge() {
    let (n, mut rng) = (200, Rng::new(2));
    let inner = Columns::factor(&mut rng, n, 40, Some(0));
    let Columns::Factor { codes, .. } = &inner else { unreachable!() };
    let outer = Columns::Factor {
        codes: codes.iter().map(|code| code / 10).collect(),
        levels: 4,
        reference: Some(0),
        times: None,
    };
    let blocks = [outer, inner.clone(), Columns::dense(&mut rng, n, 1)];
    let y = response(&expanded(&blocks), &mut rng);
    for ridge in [1.0, 1e-9] {
        check(&Glm::new(Family::Poisson).penalty(Penalty::Ridge(ridge)), (&blocks, None), &y, 1e-7);
    }
    for executor in executors() {
        let outcome = Glm::new(Family::Poisson).fit(&design(&executor, &blocks).unwrap(), &y);
        assert!(matches!(outcome, Err(Error::RankDeficient { column: ..42, .. })), "{outcome:?}");
    }
}

#[test]
fn a_level_with_no_rows_is_named_and_under_a_penalty_is_0() {
    for (levels, executor) in
        LEVELS.into_iter().flat_map(|levels| executors().map(|executor| (levels, executor)))
    {
        let codes: Vec<u32> = (0..3 * levels as u32)
            .map(|row| Some(row % levels as u32).filter(|&code| code != 5).unwrap_or(4))
            .collect();
        let carrier = || {
            Block::factor(&codes, levels)
                .named("carrier")
                .labelled((0..levels).map(|level| format!("C{level}")))
        };
        let (y, design) = (
            Rng::new(3).weights(codes.len()),
            Design::from_blocks(&executor, [carrier().with_reference(0)]).unwrap(),
        );
        for error in [
            Glm::new(Family::Poisson).fit(&design, &y).unwrap_err(),
            LeastSquares::new().fit(&design, &y).unwrap_err(),
        ] {
            assert!(matches!(error, Error::RankDeficient { column: 4, .. }), "{error}");
            assert!(error.to_string().contains("carrier[C5], is undetermined"), "{error}");
        }
        assert_eq!(
            Glm::new(Family::Poisson)
                .penalty(Penalty::Ridge(1.0))
                .fit(&design, &y)
                .unwrap()
                .coefficients()[4],
            0.0
        );
        // With that level as the reference, the others add up to the intercept.
        let design = Design::from_blocks(&executor, [carrier().with_reference(5)]).unwrap();
        let error = Glm::new(Family::Poisson).fit(&design, &y).unwrap_err();
        assert!(
            error.to_string().contains(&format!(
                "carrier[C{}], is undetermined, since no row has its factor's reference",
                levels - 1
            )),
            "{error}"
        );
    }
}

#[test]
fn a_level_of_zeros_is_separation_even_as_the_reference() {
    for (levels, zeros) in [(9, 3), (40, 3), (40, 2)] {
        let mut rng = Rng::new(4);
        let blocks = of_every_kind(&mut rng, 200, levels);
        let Columns::Factor { codes, .. } = &blocks[1] else { unreachable!() };
        let y: Vec<f64> = codes
            .iter()
            .map(|&code| f64::from(code != zeros) * (1.0 + (3.0 * rng.unit()).floor()))
            .collect();
        let design = design(&Executor::cpu(), &blocks).unwrap();
        let outcome = Glm::new(Family::Poisson)
            .fit_with_callback(&design, &y, |_| ControlFlow::Continue(()))
            .unwrap();
        assert!(
            matches!(&outcome, GlmOutcome::Unconverged(end) if end.reason() == StopReason::Separation),
            "{outcome:?}"
        );
    }
}

#[test]
fn least_squares_gives_the_dense_fit_whatever_its_absent_rows_hold() {
    for (levels, route) in
        LEVELS.into_iter().zip([LeastSquaresRoute::NormalEquations, LeastSquaresRoute::Eliminated])
    {
        let mut rng = Rng::new(5);
        let mut blocks = of_every_kind(&mut rng, 200, levels);
        let (mut weights, y) = (rng.weights(200), rng.vector(200));
        let Columns::Factor { times: Some(times), .. } = &mut blocks[0] else { unreachable!() };
        times[190..].fill(f64::NAN);
        weights[190..].fill(0.0);
        let (x, options) =
            (expanded(&blocks), LeastSquares::new().weights(&weights).penalty(Penalty::Ridge(0.5)));
        let expected = options.fit(&Design::new(&Executor::cpu(), &x).unwrap(), &y).unwrap();
        let errors = expected.standard_errors().unwrap();
        for (executor, by_qr) in executors()
            .into_iter()
            .flat_map(|executor| [(executor.clone(), false), (executor, true)])
        {
            let found = options
                .clone()
                .always_qr(by_qr)
                .fit(&design(&executor, &blocks).unwrap(), &y)
                .unwrap();
            assert_eq!(found.route(), if by_qr { LeastSquaresRoute::Qr } else { route });
            assert_close_vector(
                found.coefficients(),
                &expect::scaled_vector(expected.coefficients(), |j| errors[j]),
                1e-10,
            );
            assert_close_vector(&found.standard_errors().unwrap(), &errors, 1e-10);
            let [found, expected] = [&found, &expected]
                .map(|fit| [fit.intercept(), fit.edf(), fit.r_squared().unwrap()]);
            assert_close_vector(&found, &expect::scaled_vector(&expected, |_| 1.0), 1e-10);
        }
    }
}

#[test]
fn a_ridge_path_with_folds_is_the_dense_one_in_every_form() {
    // Primal; dual; and so many levels that they are eliminated.
    for (n, levels, scales) in [(120, 9, true), (30, 40, false), (1500, 1400, true)] {
        let mut rng = Rng::new(6);
        let blocks = of_every_kind(&mut rng, n, levels);
        let (x, weights) = (expanded(&blocks), rng.weights(n));
        let (y, ridge) = (
            response(&x, &mut rng),
            Ridge::new(&[30.0, 0.5]).weights(&weights).scale(scales).folds(Folds::seeded(2, 1)),
        );
        let expected = ridge.fit(&Design::new(&Executor::cpu(), &x).unwrap(), &y).unwrap();
        for executor in &executors()[..if n > 1000 { 1 } else { 2 }] {
            let design = design(executor, &blocks).unwrap();
            let found = ridge.fit(&design, &y).unwrap();
            for criterion in [Criterion::Gcv, Criterion::LeaveOneOut, Criterion::KFold] {
                let [found, expected] = [&found, &expected].map(|path| {
                    Vec::from_iter(
                        path.scores(criterion, 0).unwrap().iter().map(|score| score.unwrap()),
                    )
                });
                assert_close_vector(&found, &expected, 1e-8);
            }
            assert_close_vector(&[found.edf()[1].unwrap()], &[expected.edf()[1].unwrap()], 1e-9);
            assert_close(
                found.predict(&design, 1).unwrap(),
                expect::scaled(expected.predict(&design, 1).unwrap(), |_, _| 1.0),
                1e-9,
            );
        }
    }
}

/// Each level's two rows differ by 1 in x, so the slope and the levels have closed forms.
#[test]
fn a_factor_past_the_limit_is_fitted_exactly_and_its_covariance_refused() {
    let (levels, cpu) = (60_000, Executor::cpu());
    let (codes, x): (Vec<u32>, Vec<f64>) =
        (0..2 * levels as u32).map(|row| (row / 2, f64::from(row % 2))).unzip();
    let y = Rng::new(7).weights(2 * levels);
    let design =
        Design::from_blocks(&cpu, [Block::factor(&codes, levels), Block::column(&x)]).unwrap();
    let fit = Glm::new(Family::Poisson).intercept(false).fit(&design, &y).unwrap();
    let [first, second] = [0, 1].map(|at| y.iter().skip(at).step_by(2).sum::<f64>());
    let (share, variance) = (second / (first + second), 1.0 / first + 1.0 / second);
    let totals = || y.chunks(2).map(|pair| pair[0] + pair[1]);
    let coefficients: Vec<f64> =
        totals().map(|total| (total * (1.0 - share)).ln()).chain([(second / first).ln()]).collect();
    let errors: Vec<f64> = totals()
        .map(|total| 1.0 / total + share * share * variance)
        .chain([variance])
        .map(f64::sqrt)
        .collect();
    assert_close_vector(fit.coefficients(), &expect::scaled_vector(&coefficients, |_| 1.0), 1e-9);
    assert_close_vector(&fit.standard_errors().unwrap(), &errors, 1e-9);
    assert_close_vector(
        &[fit.log_det(), fit.edf()],
        &[totals().map(f64::ln).sum::<f64>() - variance.ln(), 60_001.0],
        1e-9,
    );
    for outcome in [fit.covariance(), fit.factor().inverse(), fit.factor().lower()] {
        assert!(matches!(outcome, Err(Error::TooLarge { .. })));
    }
    assert!(matches!(
        LeastSquares::new().always_qr(true).fit(&design, &y),
        Err(Error::TooLarge { .. })
    ));
    let path = Ridge::new(&[1.0]).folds(Folds::seeded(2, 1)).fit(&design, &y).unwrap();
    let plain = LeastSquares::new().penalty(Penalty::Ridge(1.0)).fit(&design, &y).unwrap();
    assert_close_vector(
        path.model(0, 0).unwrap().coefficients(),
        &expect::scaled_vector(plain.coefficients(), |_| 1.0),
        1e-9,
    );
}

#[test]
fn streamed_rows_and_any_number_of_threads_give_the_same_fit() {
    let mut rng = Rng::new(8);
    let blocks = of_every_kind(&mut rng, 20_000, 300);
    let (y, glm) = (rng.weights(20_000), Glm::new(Family::Poisson).penalty(Penalty::Ridge(1.0)));
    let [one, three] = [1, 3].map(|count| {
        let executor =
            Executor::builder().device(DeviceChoice::Cpu).threads(count).build().unwrap();
        glm.fit(&design(&executor, &blocks).unwrap(), &y).unwrap()
    });
    assert_eq!(one.parameters(), three.parameters());

    let few = of_every_kind(&mut rng, 1200, 40);
    let cramped = device_builder().memory_limit(200 << 10).build().unwrap();
    let [streamed, whole] =
        [&cramped, &Executor::cpu()].map(|executor| design(executor, &few).unwrap());
    assert!(streamed.placement().is_on_gpu() && streamed.resident_rows() < 1200);
    let [found, expected] = [&streamed, &whole].map(|design| glm.fit(design, &y[..1200]).unwrap());
    assert_same_fit((&found, &streamed), (&expected, &whole), 1e-8);
}

#[test]
fn rows_in_several_processes_give_the_same_fit_on_all() {
    let shares = [0..0, 0..1, 1..70, 70..200];
    for (levels, scale) in [(9, 1.0), (40, 1.0), (40, 1e7)] {
        let mut rng = Rng::new(9);
        let mut blocks = of_every_kind(&mut rng, 200, levels);
        let Columns::Factor { codes, .. } = &blocks[1] else { unreachable!() };
        blocks.push(Columns::Dense(Mat::from_fn(200, 1, |i, _| {
            scale * f64::from(codes[i]).sin() + rng.signed()
        })));
        let parts = shares
            .clone()
            .map(|rows| Vec::from_iter(blocks.iter().map(|block| block.of_rows(rows.clone()))));
        let (y, glm) = (rng.weights(200), Glm::new(Family::Poisson));
        let [whole, _] = check(&glm, (&blocks, None), &y, 1e-7);
        let of_rows = |executor: &Executor, rows| {
            design(executor, &parts[shares.iter().position(|share| *share == rows).unwrap()])
                .unwrap()
        };
        let (errors, leverages) = (
            whole.standard_errors().unwrap(),
            whole.leverages(&design(&Executor::cpu(), &blocks).unwrap()).unwrap(),
        );
        let found = crate::shards::on_shares(shares.clone(), of_rows, |shard, rows| {
            let fit = glm.fit(shard, &y[rows.clone()]).unwrap();
            assert_close_vector(&fit.standard_errors().unwrap(), &errors, 1e-7);
            assert_close_vector(&fit.leverages(shard).unwrap(), &leverages[rows].to_vec(), 1e-7);
            fit.parameters().to_vec()
        });
        assert!(found.iter().all(|parameters| *parameters == found[0]));
        assert_close_vector(
            &found[0],
            &expect::scaled_vector(whole.parameters(), |j| errors[j]),
            1e-7,
        );
    }
}

#[test]
fn a_prediction_needs_the_levels_that_were_fitted() {
    let (codes, cpu) = ([0, 1, 2, 1, 0, 2], Executor::cpu());
    let of = |labels: &[&str], reference| {
        let carrier =
            Block::factor(&codes, labels.len()).named("carrier").labelled(labels.iter().copied());
        Design::from_blocks(&cpu, [carrier.with_reference(reference)]).unwrap()
    };
    let (design, y) = (of(&["AA", "DL", "UA"], 0), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    let (glm, squares) = (
        Glm::new(Family::Poisson).fit(&design, &y).unwrap(),
        LeastSquares::new().fit(&design, &y).unwrap(),
    );
    let ridge = Ridge::new(&[1.0]).fit(&design, &y).unwrap().model(0, 0).unwrap();
    assert_close_vector(&glm.predict(&design).unwrap(), &[3.0, 3.0, 4.5, 3.0, 3.0, 4.5], 1e-9);
    for (new, words) in [
        (of(&["AA", "DL", "UA", "ZZ"], 0), "level ZZ of carrier was not declared"),
        (of(&["AA", "DL", "ZZ"], 0), "level ZZ of carrier was not declared"),
        (of(&["AA", "UA", "DL"], 0), "level UA of carrier has the code 1, and had 2"),
        (of(&["AA", "DL", "UA"], 1), "its reference"),
    ] {
        for outcome in [glm.predict(&new), squares.predict(&new), ridge.predict(&new)] {
            assert!(
                outcome.as_ref().is_err_and(|error| error.to_string().contains(words)),
                "{outcome:?}"
            );
        }
    }
}
