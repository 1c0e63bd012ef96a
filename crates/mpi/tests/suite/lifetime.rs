//! The caller's communicator, and the life of MPI.

use crate::launch::{launch, on_ranks, start_mpi};
use crate::shards::{World, cpu, rank};
use gramlin_mpi::faer::{Mat, mat};
use gramlin_mpi::mpi::topology::Color;
use gramlin_mpi::mpi::traits::{Communicator, Destination, Source};
use gramlin_mpi::{Executor, Penalty, ShardedDesign, executor_for_rank, mpi};

#[test]
fn the_callers_communicator_stays_the_callers() {
    on_ranks(&[4], |world| {
        let x = mat![[rank(world) as f64]];
        let half = world.split_by_color(Color::with_value(world.rank() % 2)).unwrap();
        let design = ShardedDesign::new(&half, &cpu(), &x).unwrap();
        let expected = mat![[[4.0, 10.0][rank(world) % 2]]];

        // The caller's own message is in flight between the same ranks, with the same tag.
        let other = half.process_at_rank(1 - half.rank());
        mpi::request::scope(|scope| {
            let sent = other.immediate_send(scope, &7_u8);
            assert_eq!(design.gram(&[1.0]).unwrap(), expected);
            assert_eq!(other.receive::<u8>().0, 7);
            sent.wait();
        });
        drop(half);
        assert_eq!(design.gram(&[1.0]).unwrap(), expected);
    });
}

#[test]
fn outside_the_life_of_mpi_calls_are_errors_and_drops_are_safe() {
    launch(2, &[], || {
        let (x, world) = (Mat::ones(1, 1), World::world());
        let early = ShardedDesign::new(&world, &cpu(), &x).unwrap_err();
        assert_eq!(early.to_string(), "invalid communicator: MPI has not been initialized");

        let universe = start_mpi();
        let design = ShardedDesign::new(&world, &cpu(), &x).unwrap();
        let factor = design.resident_gram(&[2.0]).unwrap().factor(&Penalty::None).unwrap();
        drop(design);
        assert_eq!(factor.solve(&[8.0]), Ok(vec![2.0]));
        let design = ShardedDesign::new(&world, &cpu(), &x).unwrap();
        drop(universe);

        for late in [
            design.gram(&[1.0]).unwrap_err(),
            factor.solve(&[8.0]).unwrap_err(),
            ShardedDesign::new(&world, &cpu(), &x).unwrap_err(),
            executor_for_rank(&world, Executor::builder()).unwrap_err(),
        ] {
            assert_eq!(late.to_string(), "invalid communicator: MPI has been finalized");
        }
        assert_eq!((design.nrows(), design.local().gram(&[1.0])), (2, Ok(x.clone())));
    });
}
