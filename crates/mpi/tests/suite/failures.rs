//! Bad input and failing devices on one rank, and on all.

use crate::launch::on_ranks;
use crate::shards::{Shard, World, assert_same_on_all, cause_on, cpu, rank};
use gramlin_mpi::faer::Mat;
use gramlin_mpi::mpi::traits::{Communicator, Root};
use gramlin_mpi::{Design, DeviceChoice, Error, Executor, Penalty, Place, Result, ShardedDesign};
use gramlin_simulator::{Card, Failure, Simulator};
use gramlin_testkit::{Rng, assert_close_vector, gpu_always_wins, on_simulator};

const ROWS: usize = 6;

#[test]
fn bad_input_on_one_rank_is_its_typed_error_on_all() {
    on_ranks(&[2, 4], |world| {
        let x = Rng::new(rank(world) as u64).matrix(ROWS, 3);
        let design = ShardedDesign::new(world, &cpu(), &x).unwrap();
        let before = design.gram(&[1.0; ROWS]).unwrap();
        for culprit in 0..world.size() as usize {
            bad_vectors(world, &design, culprit);
            bad_matrices(world, &x, culprit);
        }
        unlike_calls(world, &design);
        errors_of_all(world, &design);
        assert_eq!(design.gram(&[1.0; ROWS]).unwrap(), before);
    });
}

fn bad_vectors(world: &World, design: &ShardedDesign, culprit: usize) {
    let (w, b) = (&[1.0; ROWS], &[1.0; 3]);
    let gram = design.resident_gram(w).unwrap();
    let factor = gram.factor(&Penalty::None).unwrap();
    let column = gramlin_testkit::column;
    type Call<'a> = &'a dyn Fn(&[f64]) -> Result<()>;
    let calls: [(usize, Call); 10] = [
        (ROWS, &|v| design.gram(v).map(drop)),
        (ROWS, &|v| design.resident_gram(v).map(drop)),
        (ROWS, &|v| design.transpose_mul(v).map(drop)),
        (ROWS, &|v| design.solve_normal_equations(v, b, 0.0).map(drop)),
        (3, &|v| design.solve_normal_equations(w, v, 0.0).map(drop)),
        (3, &|v| design.mul(v).map(drop)),
        (3, &|v| design.shifted(v).map(drop)),
        (3, &|v| gram.factor(&Penalty::Diagonal(v)).map(drop)),
        (3, &|v| factor.solve(v).map(drop)),
        (3, &|v| factor.solve_many(column(v)).map(drop)),
    ];
    let is_culprit = rank(world) == culprit;
    for (len, call) in calls {
        let long = vec![1.0; len + usize::from(is_culprit)];
        let cause = cause_on(world, culprit, call(&long));
        let Error::ShapeMismatch { expected, found, .. } = cause else { panic!("{cause:?}") };
        assert_eq!((expected, found), (len, len + 1));

        let mut poisoned = vec![1.0; len];
        poisoned[2] = if is_culprit { f64::NAN } else { 1.0 };
        let cause = cause_on(world, culprit, call(&poisoned));
        let Error::NonFinite { place, .. } = cause else { panic!("{cause:?}") };
        assert!(matches!(place, Some(Place::Index(2) | Place::Entry(2, 0))), "{place:?}");

        if len == 3 && culprit > 0 {
            let unlike = [1.0, 1.0, if is_culprit { 2.0 } else { 1.0 }];
            let cause = cause_on(world, culprit, call(&unlike));
            assert!(cause.to_string().contains("differ from rank 0's"), "{cause}");
        }
    }
}

fn bad_matrices(world: &World, x: &Mat<f64>, culprit: usize) {
    let (is_culprit, mut poisoned) = (rank(world) == culprit, x.clone());
    poisoned[(4, 1)] = if is_culprit { f64::INFINITY } else { 0.0 };
    let gram = ShardedDesign::new(world, &cpu(), &poisoned).unwrap().gram(&[1.0; ROWS]);
    let cause = cause_on(world, culprit, gram);
    assert!(matches!(cause, Error::NonFinite { place: Some(Place::Entry(4, 1)), .. }), "{cause}");

    let too_wide = Mat::zeros(0, if is_culprit { 50_000 } else { 3 });
    let made = ShardedDesign::from_local(world, Design::from_owned(&cpu(), too_wide));
    assert!(matches!(cause_on(world, culprit, made), Error::TooLarge { .. }));

    if culprit > 0 {
        let made = ShardedDesign::new(world, &cpu(), x.subcols(0, 3 - usize::from(is_culprit)));
        let cause = cause_on(world, culprit, made);
        assert_eq!(cause.to_string(), "the number of columns is 2, but must be 3");

        let shifted = Design::new(&cpu(), x).unwrap().shifted(&[f64::from(is_culprit); 3]);
        let cause = cause_on(world, culprit, ShardedDesign::from_local(world, shifted));
        assert!(matches!(cause, Error::InvalidArgument { .. }), "{cause}");
    }
}

fn unlike_calls(world: &World, design: &ShardedDesign) {
    let (w, b) = (&[1.0; ROWS], &[1.0; 3]);
    let (shifted, gram) = (design.shifted(b).unwrap(), design.resident_gram(w).unwrap());
    let factors = [1.0, 2.0].map(|ridge| gram.factor(&Penalty::Ridge(ridge)).unwrap());
    let calls: [&dyn Fn() -> Result<()>; 12] = [
        &|| design.gram(w).map(drop),
        &|| shifted.gram(w).map(drop),
        &|| design.resident_gram(w).map(drop),
        &|| design.solve_normal_equations(w, b, 1.0).map(drop),
        &|| design.solve_normal_equations(w, b, 2.0).map(drop),
        &|| design.transpose_mul(w).map(drop),
        &|| design.mul(b).map(drop),
        &|| design.agree(Ok(())),
        &|| gram.to_mat().map(drop),
        &|| factors[0].solve(b).map(drop),
        &|| factors[1].solve(b).map(drop),
        &|| factors[1].inverse().map(drop),
    ];
    let last = world.size() as usize - 1;
    for (index, ours) in calls.iter().enumerate() {
        for theirs in &calls[..index] {
            let cause = cause_on(world, last, if rank(world) == last { ours() } else { theirs() });
            assert!(matches!(cause, Error::InvalidArgument { .. }), "{cause}");
        }
    }
}

/// What one process would return comes back as it is.
fn errors_of_all(world: &World, design: &ShardedDesign) {
    let (w, b, local) = (&[1.0; ROWS], &[1.0; 3], design.local());
    assert_eq!(design.gram(b), local.gram(b));
    for (w, ridge) in [(w, -1.0), (&[-1.0; ROWS], 0.0)] {
        let error = local.solve_normal_equations(w, b, ridge).unwrap_err();
        assert_eq!(design.solve_normal_equations(w, b, ridge).unwrap_err(), error);
        let gram = design.resident_gram(w).unwrap();
        assert_eq!(gram.factor(&Penalty::Ridge(ridge)).unwrap_err(), error);
    }

    // Each rank's term is finite, and only their sum overflows.
    let (x, large) = (Mat::ones(2, 1), [f64::MAX; 2]);
    let design = ShardedDesign::new(world, &cpu(), x.subrows(0, 1)).unwrap();
    let whole = Design::new(&cpu(), &x).unwrap();
    let overflow = whole.gram(&large).unwrap_err();
    assert_eq!(design.gram(&large[..1]).unwrap_err(), overflow);
    assert_eq!(design.resident_gram(&large[..1]).unwrap_err(), overflow);
    assert_eq!(design.solve_normal_equations(&large[..1], &[1.0], 0.0).unwrap_err(), overflow);
    assert_eq!(design.transpose_mul(&large[..1]), whole.transpose_mul(&large));
}

#[test]
fn a_device_that_fails_at_any_call_of_a_solve_stops_or_spares_all_ranks() {
    on_ranks(&[2], |world| {
        let (x, w, shard) =
            (Rng::new(1).matrix(20, 3), Rng::new(2).weights(20), Shard::even(world, 20));
        sweep(world, shard.rows_of(&x), |design| {
            let (design, w) = (design.shifted(&[0.5; 3])?, shard.of(&w));
            let beta = design.solve_normal_equations(w, &design.transpose_mul(w)?, 0.5)?;
            let rhs = design.transpose_mul(&design.mul(&beta)?)?;
            design.resident_gram(w)?.factor(&Penalty::None)?.solve(&rhs)
        });
    });
}

/// Runs `job` with each call of one rank's device failing in turn, for the first and the last rank.
///
/// A demanded GPU gives the right answer or that rank's error on all. `auto()` always answers.
pub fn sweep(
    world: &World,
    x: gramlin_mpi::faer::MatRef<f64>,
    job: impl Fn(&ShardedDesign) -> Result<Vec<f64>>,
) {
    let on = |executor: Result<Executor>| {
        job(&ShardedDesign::from_local(world, executor.and_then(|exec| Design::new(&exec, x)))?)
    };
    let expected = on(Ok(cpu())).unwrap();
    let run = |culprit: usize, choice, failure: Option<(u64, Failure)>| {
        let simulator = Simulator::new(Card::h100().with_multiprocessors(1));
        failure.inspect(|&(k, failure)| simulator.fail_call(k, failure));
        let options = on_simulator(&simulator).device(choice).policy(gpu_always_wins()).threads(1);
        let outcome = on(if rank(world) == culprit { options.build() } else { Ok(cpu()) });
        assert_same_on_all(world, &outcome);
        match outcome {
            Ok(found) => assert_close_vector(&found, &expected, 1e-10),
            Err(error) => {
                assert_ne!(choice, DeviceChoice::Auto, "{failure:?}: {error}");
                let cause = cause_on::<()>(world, culprit, Err(error));
                assert!(gramlin_core::internal::is_device_failure(&cause), "{failure:?}: {cause}");
            }
        }
        assert_eq!(simulator.violations(), [""; 0], "{failure:?}");
        assert!(simulator.live().is_empty(), "{failure:?}: {:?}", simulator.live());
        simulator.call_count()
    };
    let (last, demanded) = (world.size() - 1, DeviceChoice::Gpu(0));
    for (culprit, choice, failure) in [
        (0, demanded, Failure::OutOfMemory),
        (0, DeviceChoice::Auto, Failure::DeviceLost),
        (last, demanded, Failure::DeviceLost),
        (last, DeviceChoice::Auto, Failure::OutOfMemory),
    ] {
        let mut calls = run(culprit as usize, choice, None);
        world.process_at_rank(culprit).broadcast_into(&mut calls);
        assert!(calls > 20, "the job did not reach the device");
        for k in 1..=calls {
            run(culprit as usize, choice, Some((k, failure)));
        }
    }
}
