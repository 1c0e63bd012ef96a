//! The fits on a sharded design, against the same fits in one process.

use crate::failures::sweep;
use crate::launch::on_ranks;
use crate::shards::{Shard, World, assert_same_on_all, cause_on, cpu, rank};
use gramlin_linalg_gpu::internal::Sharded;
use gramlin_mpi::faer::Mat;
use gramlin_mpi::mpi::traits::Communicator;
use gramlin_mpi::{Design, DesignMatrix, Error, Penalty, Place, Result, ShardedDesign};
use gramlin_regression::{
    Criterion, Family, Folds, Glm, GlmOutcome, LeastSquares, Ridge, RidgeForm, RidgeRoute,
    StopReason,
};
use gramlin_testkit::{Rng, assert_close_vector, blocks, expect};
use std::ops::{ControlFlow, Range};

const LAMBDAS: [f64; 3] = [2.0, 0.0, 0.1];

struct Data {
    x: Mat<f64>,
    /// Small counts, some of them 0.
    y: Vec<f64>,
    /// Some are 0.
    weights: Vec<f64>,
}

impl Data {
    fn new(n: usize, p: usize) -> Self {
        let mut rng = Rng::new(7);
        let x = Mat::from_fn(n, p, |_, j| j as f64 + rng.signed());
        let y = (0..n).map(|i| (2.0 * rng.unit() * (1.5 + x[(i, 0)])).floor()).collect();
        let weights = (0..n).map(|i| if i % 9 == 0 { 0.0 } else { 0.5 + rng.unit() }).collect();
        Self { x, y, weights }
    }
}

#[derive(Clone, Debug)]
enum Fit {
    LeastSquares { always_qr: bool },
    Ridge(RidgeRoute),
    Glm(Family),
}

/// What a fit gives every rank, and what it gives for the local rows.
struct Results {
    shared: Vec<Vec<f64>>,
    rows: Vec<Vec<f64>>,
}

impl Fit {
    fn one_of_each() -> [Self; 3] {
        [
            Self::LeastSquares { always_qr: false },
            Self::Ridge(RidgeRoute::Eigen),
            Self::Glm(Family::Poisson),
        ]
    }

    fn all() -> Vec<Self> {
        let others = [Self::LeastSquares { always_qr: true }, Self::Ridge(RidgeRoute::Solve)];
        let families = [Family::Gaussian, Family::Binomial, Family::Gamma].map(Self::Glm);
        [&Self::one_of_each()[..], &others, &families].concat()
    }

    fn run(&self, design: &impl DesignMatrix, data: &Data, rows: Range<usize>) -> Result<Results> {
        let (y, w) = (&data.y[rows.clone()], &data.weights[rows.clone()]);
        let agreed = |own: Result<Vec<f64>>| Sharded::of(design).agree(own);
        let (shared, rows) = match self {
            &Self::LeastSquares { always_qr } => {
                let options = LeastSquares::new().weights(w).penalty(Penalty::Ridge(0.5));
                let fit = options.always_qr(always_qr).fit(design, y)?;
                let scalars = vec![fit.intercept(), fit.residual_sum_of_squares(), fit.edf()];
                let shared = vec![fit.coefficients().to_vec(), fit.standard_errors()?, scalars];
                (shared, vec![agreed(fit.predict(design))?])
            }
            &Self::Ridge(route) => {
                let options = Ridge::new(&LAMBDAS).weights(w).scale(true).route(route);
                let path = options.folds(Folds::seeded(2, 1)).keep_folds(true).fit(design, y)?;
                let model = path.model(0, 0)?;
                let mut shared = vec![
                    model.coefficients().to_vec(),
                    path.edf().iter().map(|edf| edf.unwrap()).collect(),
                ];
                for criterion in [Criterion::Gcv, Criterion::LeaveOneOut, Criterion::KFold] {
                    shared.push(
                        path.scores(criterion, 0)?.iter().map(|score| score.unwrap()).collect(),
                    );
                }
                let out_of_fold = path.out_of_fold(0)?.col(2).iter().copied().collect();
                (shared, vec![agreed(model.predict(design))?, out_of_fold])
            }
            Self::Glm(family) => {
                let in_range = |&y: &f64| match family {
                    Family::Binomial => y.min(1.0),
                    Family::Gamma => y + 1.0,
                    _ => y,
                };
                let y: Vec<f64> = y.iter().map(in_range).collect();
                let offset: Vec<f64> =
                    data.x.col(0).get(rows).iter().map(|x| 0.1 * x * x).collect();
                let options = Glm::new(family.clone()).weights(w).offset(&offset);
                let fit = options.penalty(Penalty::Ridge(0.5)).fit(design, &y)?;
                let scalars = vec![fit.deviance(), fit.edf(), fit.log_det(), fit.residual_df()];
                let shared = vec![fit.parameters().to_vec(), fit.standard_errors()?, scalars];
                (shared, vec![agreed(fit.predict_with_offset(design, &offset))?])
            }
        };
        Ok(Results { shared, rows })
    }
}

#[test]
fn every_fit_matches_one_process_with_the_same_bits_on_all_ranks() {
    on_ranks(&[1, 2, 4], |world| {
        let (n, data) = (120, Data::new(120, 4));
        let whole = Design::new(&cpu(), &data.x).unwrap();
        for shard in Shard::mixed(world, n) {
            let design = shard.design(world, &data.x);
            for fit in Fit::all() {
                let expected = fit.run(&whole, &data, 0..n).unwrap();
                let found = fit.run(&design, &data, shard.rows.clone()).unwrap();
                assert_same_on_all(world, &found.shared);
                for (found, expected) in found.shared.iter().zip(&expected.shared) {
                    assert_close_vector(found, expected, 1e-10);
                }
                for (found, expected) in found.rows.iter().zip(&expected.rows) {
                    assert_close_vector(found, shard.of(expected), 1e-10);
                }
            }
        }
    });
}

#[test]
fn a_fit_sends_triangles_and_nothing_that_grows_with_n() {
    on_ranks(&[4], |world| {
        // Copies of the same rows take the same steps, since their weights add up to the same.
        let bytes = |fit: &Fit, copies: usize| {
            let Data { x, y, .. } = Data::new(400, 4);
            let x = Mat::from_fn(400 * copies, 4, |i, j| x[(i % 400, j)]);
            // With equal weights it is always rank 0 that sends the row to centre on.
            let weights = vec![1.0 / copies as f64; 400 * copies];
            let data = Data { x, y: y.repeat(copies), weights };
            let shard = Shard::even(world, 400 * copies);
            let design = shard.design(world, &data.x);
            let before = design.bytes_sent();
            fit.run(&design, &data, shard.rows).unwrap();
            design.bytes_sent() - before
        };
        for fit in Fit::all() {
            assert_eq!(bytes(&fit, 1), bytes(&fit, 4), "{fit:?}");
        }

        let (data, shard) = (Data::new(400, 100), Shard::even(world, 400));
        let (design, y) = (shard.design(world, &data.x), shard.of(&data.y));
        let sends = |triangles: u64, fit: &dyn Fn()| {
            let before = design.bytes_sent();
            fit();
            // The odd ranks have no children to pass results on to.
            if rank(world) % 2 == 1 {
                assert_eq!((design.bytes_sent() - before) / (8 * 100 * 101 / 2), triangles);
            }
        };
        sends(1, &|| drop(LeastSquares::new().fit(&design, y).unwrap()));
        sends(1, &|| drop(Ridge::new(&LAMBDAS).fit(&design, y).unwrap()));
        // One for the first step, and one to look for dependent columns once it has stopped.
        sends(2, &|| drop(Glm::new(Family::Poisson).max_steps(0).fit(&design, y).unwrap_err()));
    });
}

#[test]
fn a_fit_fails_on_all_ranks_for_one_ranks_input_or_options() {
    on_ranks(&[2, 4], |world| {
        let (last, shard) = (world.size() as usize - 1, Shard::even(world, 40));
        for fit in Fit::one_of_each() {
            let run = |spoil: &dyn Fn(&mut Data)| {
                let mut data = Data::new(40, 3);
                spoil(&mut data);
                fit.run(&shard.design(world, &data.x), &data, shard.rows.clone())
                    .map(|fit| fit.shared)
            };
            let row = 40 / world.size() as usize - 1;
            let cause = cause_on(world, last, run(&|data| data.y[39] = f64::NAN));
            assert!(
                matches!(cause, Error::NonFinite { place: Some(Place::Index(at)), .. } if at == row)
            );
            let cause = cause_on(world, last, run(&|data| data.x[(39, 1)] = f64::NAN));
            assert!(
                matches!(cause, Error::NonFinite { place: Some(Place::Entry(at, 1)), .. } if at == row)
            );
            let cause = cause_on(world, 0, run(&|data| data.weights[1] = -1.0));
            assert!(matches!(cause, Error::InvalidEntry { place: Place::Index(1), .. }));
        }
        let mut data = Data::new(40, 3);
        unlike_options(world, &shard.design(world, &data.x), shard.of(&data.y));

        data.x.col_mut(2).fill(1.0);
        let (design, y) = (shard.design(world, &data.x), shard.of(&data.y));
        for dependent in [
            LeastSquares::new().fit(&design, y).map(drop),
            Glm::new(Family::Poisson).fit(&design, y).map(drop),
        ] {
            assert!(
                matches!(dependent, Err(Error::RankDeficient { column: 2, .. })),
                "{dependent:?}"
            );
        }
        let dual = Ridge::new(&[1.0]).form(RidgeForm::Dual).fit(&design, y).map(drop);
        assert!(matches!(dual, Err(Error::InvalidArgument { .. })), "{dual:?}");
    });
}

fn unlike_options(world: &World, design: &ShardedDesign, y: &[f64]) {
    let poisson = || Glm::new(Family::Poisson);
    let fits: [&dyn Fn() -> Result<()>; 13] = [
        &|| Ridge::new(&[1.0]).fit(design, y).map(drop),
        &|| Ridge::new(&[2.0]).fit(design, y).map(drop),
        &|| Ridge::new(&[1.0, 2.0]).fit(design, y).map(drop),
        &|| Ridge::new(&[1.0]).scale(true).fit(design, y).map(drop),
        &|| Ridge::new(&[1.0]).folds(Folds::seeded(2, 1)).fit(design, y).map(drop),
        &|| LeastSquares::new().fit(design, y).map(drop),
        &|| LeastSquares::new().intercept(false).fit(design, y).map(drop),
        &|| LeastSquares::new().penalty(Penalty::Ridge(1.0)).fit(design, y).map(drop),
        &|| poisson().fit(design, y).map(drop),
        &|| poisson().penalty(Penalty::Ridge(1.0)).fit(design, y).map(drop),
        &|| poisson().start(&[0.0; 4]).fit(design, y).map(drop),
        &|| Glm::new(Family::Gaussian).fit(design, y).map(drop),
        &|| design.gram(y).map(drop),
    ];
    for (index, ours) in fits.iter().enumerate() {
        for theirs in &fits[..index] {
            let cause = cause_on(world, 1, if rank(world) == 1 { ours() } else { theirs() });
            assert!(matches!(cause, Error::InvalidArgument { .. }), "{cause}");
        }
    }

    let one_stops =
        |_: &_| if rank(world) == 1 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let outcome = poisson().fit_with_callback(design, y, one_stops).unwrap();
    assert!(
        matches!(outcome, GlmOutcome::Unconverged(end) if end.reason() == StopReason::Callback)
    );
}

#[test]
fn a_device_that_fails_at_any_call_of_a_fit_stops_or_spares_all_ranks() {
    on_ranks(&[2], |world| {
        let (data, shard) = (Data::new(24, 2), Shard::even(world, 24));
        for fit in Fit::one_of_each() {
            sweep(world, shard.rows_of(&data.x), |design| {
                Ok(fit.run(design, &data, shard.rows.clone())?.shared.concat())
            });
        }
    });
}

#[test]
fn ranks_eliminate_a_factor_together_unless_their_levels_differ() {
    on_ranks(&[3], |world| {
        let (mut rng, exec) = (Rng::new(1), cpu());
        let (all, y) = (blocks::of_every_kind(&mut rng, 210, 40), rng.weights(210));
        let rows = 70 * rank(world)..70 * (rank(world) + 1);
        let mut own: Vec<_> = all.iter().map(|block| block.of_rows(rows.clone())).collect();
        let (glm, whole) = (Glm::new(Family::Poisson), blocks::design(&exec, &all).unwrap());
        let design = ShardedDesign::from_local(world, blocks::design(&exec, &own)).unwrap();
        let (found, expected) = (glm.fit(&design, &y[rows]).unwrap(), glm.fit(&whole, &y).unwrap());
        let errors = expected.standard_errors().unwrap();
        assert_same_on_all(world, found.parameters());
        assert_close_vector(
            found.parameters(),
            &expect::scaled_vector(expected.parameters(), |j| errors[j]),
            1e-9,
        );
        assert_close_vector(&found.standard_errors().unwrap(), &errors, 1e-9);

        drop(design);
        if let (2, blocks::Columns::Factor { reference, .. }) = (rank(world), &mut own[1]) {
            *reference = Some(0);
        }
        let outcome = ShardedDesign::from_local(world, blocks::design(&exec, &own));
        assert!(matches!(outcome, Err(Error::OnRank { rank: 2, .. })), "{outcome:?}");
    });
}
