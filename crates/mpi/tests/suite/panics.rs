//! A panic on one rank ends the job.

use crate::launch::{run_job, start_mpi};
use crate::shards::{World, cpu, rank};
use gramlin_mpi::faer::mat;
use gramlin_mpi::{Executor, ShardedDesign, executor_for_rank};
use std::panic::{self, AssertUnwindSafe};

const MESSAGE: &str = "this shard cannot be read";

fn fail_on_rank_one(world: &World) {
    assert!(rank(world) != 1, "{MESSAGE}");
}

#[track_caller]
fn assert_the_job_ends(body: impl FnOnce(&World)) {
    if let Some(output) = run_job(3, &[], || body(&start_mpi().world())) {
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(101), "124 is a hang\n{stderr}");
        assert!(stderr.contains(MESSAGE), "{stderr}");
    }
}

#[test]
fn a_panic_before_there_is_a_design_ends_the_job() {
    assert_the_job_ends(|world| {
        let executor = executor_for_rank(world, Executor::builder()).unwrap();
        fail_on_rank_one(world);
        ShardedDesign::new(world, &executor, &mat![[1.0]]).unwrap();
    });
}

#[test]
fn a_panic_that_drops_a_design_ends_the_job_even_if_it_would_be_caught() {
    assert_the_job_ends(|world| {
        let _ = panic::catch_unwind(AssertUnwindSafe(|| {
            let x = mat![[1.0]];
            let design = ShardedDesign::new(world, &cpu(), &x).unwrap();
            fail_on_rank_one(world);
            design.gram(&[1.0]).unwrap();
        }));
    });
}
