//! The hooks that fits are written against.

use crate::launch::on_ranks;
use crate::shards::{Shard, World, cause_on, rank};
use gramlin_core::internal::{device_error, not_positive_definite, singular};
use gramlin_linalg_gpu::internal::Sharded;
use gramlin_mpi::faer::Mat;
use gramlin_mpi::mpi::traits::Communicator;
use gramlin_mpi::{Error, Result};
use gramlin_testkit::Rng;

/// More than two messages hold.
const LONG: usize = 150_000;

#[test]
fn hooks_carry_numbers_and_failures_to_every_rank() {
    on_ranks(&[2, 4], |world| {
        let (x, shard) = (Mat::ones(10, 1), Shard::even(world, 10));
        let design = shard.design(world, &x);
        let design = Sharded::of(&design);
        assert!(!design.is_whole());
        assert_eq!(design.rows_before(), shard.rows.start);

        for check in [broadcasts, nested_calls, swallowed_errors, unlike_steps] {
            check(world, design);
            sums_and_gathers(world, design, 5);
        }
        sums_and_gathers(world, design, 0);
        sums_and_gathers(world, design, LONG);
    });
}

fn sums_and_gathers(world: &World, design: Sharded, len: usize) {
    let (size, term) = (world.size() as usize, |rank| Rng::new(rank as u64).vector(len));
    let terms: Vec<Vec<f64>> = (0..size).map(term).collect();
    let in_pairs = |i: usize| terms.chunks(2).map(|pair| pair[0][i] + pair[1][i]).sum::<f64>();
    let add = |sums: &mut [f64], terms: &[f64]| {
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        Ok(())
    };
    let sum = design.sum(term(rank(world))).unwrap();
    assert!(design.combine(term(rank(world)), add).unwrap() == sum);
    let merged = design.combine(term(rank(world)), |_, _| fail_if(rank(world) == size - 2));
    assert_eq!(cause_on(world, size - 2, design.agree(merged)), singular(0));
    assert!(sum.into_iter().eq((0..len).map(in_pairs)), "the order of the sum has changed");

    let part = |rank: usize| terms[rank][..[len / 2, len, 0, len / 3][rank]].to_vec();
    let all = design.gather(part(rank(world))).unwrap();
    assert!(all.into_iter().eq((0..size).flat_map(part)));
    assert!(design.broadcast(|| Ok(term(rank(world)))).unwrap() == terms[0]);
}

fn broadcasts(world: &World, design: Sharded) {
    let mut has_run = false;
    let refused = design.broadcast(|| {
        has_run = true;
        Err(not_positive_definite(3))
    });
    assert_eq!((refused, has_run), (Err(not_positive_definite(3)), rank(world) == 0));
    // A fit may go on after an error of the numbers, or end with it.
    assert_eq!(design.broadcast(|| Ok(vec![1.0])), Ok(vec![1.0]));
    assert_eq!(design.agree(design.broadcast(|| Err(singular(1)))), Err(singular(1)));

    let lost = device_error("cuLaunchKernel", 719, "lost");
    assert_eq!(cause_on(world, 0, design.agree(design.broadcast(|| Err(lost.clone())))), lost);

    // The error that a fit might have recovered from does not hide another rank's failure.
    let outcome = fail_if(rank(world) == 1).and_then(|()| design.broadcast(|| Err(singular(1))));
    assert_eq!(cause_on(world, 1, design.agree(outcome)), singular(0));
}

fn fail_if(fails: bool) -> Result<()> {
    if fails { Err(singular(0)) } else { Ok(()) }
}

const PLACES: usize = 6;

/// A call within a call, which this rank leaves at the place `leaves_at`.
fn nested(design: Sharded, leaves_at: usize) -> Result<()> {
    let inner = || {
        fail_if(leaves_at == 1)?;
        design.sum(vec![1.0])?;
        fail_if(leaves_at == 2)
    };
    let outer = || {
        fail_if(leaves_at == 0)?;
        design.agree(inner())?;
        fail_if(leaves_at == 3)?;
        design.gather(vec![1.0])?;
        fail_if(leaves_at == 4)?;
        design.broadcast(|| Ok(vec![1.0]))?;
        fail_if(leaves_at == 5)
    };
    design.agree(outer())
}

/// The last rank leaves at one place and the others at another, all with the same error.
fn nested_calls(world: &World, design: Sharded) {
    let last = world.size() as usize - 1;
    for ours in 0..=PLACES {
        for theirs in 0..=PLACES {
            let outcome = nested(design, if rank(world) == last { ours } else { theirs });
            match (ours, theirs) {
                (PLACES, PLACES) => outcome.unwrap(),
                _ if ours == theirs => assert_eq!(outcome, Err(singular(0))),
                // Those at the start of the inner call have failed too by the first vote.
                _ => {
                    let culprit = if ours < theirs && theirs > 1 { last } else { 0 };
                    assert_eq!(cause_on(world, culprit, outcome), singular(0));
                }
            }
        }
    }
}

fn swallowed_errors(world: &World, design: Sharded) {
    let careless = || {
        fail_if(rank(world) == 1)?;
        assert!(design.sum(vec![1.0]).is_err());
        assert!(design.broadcast(|| panic!("the others have left")).is_err());
        Ok(())
    };
    assert_eq!(cause_on(world, 1, design.agree(careless())), singular(0));
}

fn unlike_steps(world: &World, design: Sharded) {
    let step = |which| match which {
        0 => design.sum(vec![1.0]).map(drop),
        1 => design.sum(vec![1.0; LONG]).map(drop),
        2 => design.gather(vec![1.0]).map(drop),
        3 => design.broadcast(|| Ok(vec![1.0])).map(drop),
        4 => design.check_same("a fit", || vec![1.0]),
        5 => design.check_same("a fit", || vec![1.0, 2.0]),
        _ => Ok(()),
    };
    for (ours, theirs) in (0..7).flat_map(|a| (0..7).map(move |b| (a, b))) {
        let outcome = design.agree(step(if rank(world) == 1 { ours } else { theirs }));
        if ours == theirs {
            outcome.unwrap();
        } else {
            assert!(matches!(cause_on(world, 1, outcome), Error::InvalidArgument { .. }));
        }
    }
}
