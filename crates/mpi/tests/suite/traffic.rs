//! What crosses between ranks.

use crate::launch::on_ranks;
use crate::shards::{Shard, World, rank};
use gramlin_mpi::mpi::traits::Communicator;
use gramlin_testkit::Rng;

/// This rank's bytes for one Newton step.
fn bytes_of_a_step(world: &World, n: usize, p: usize) -> u64 {
    let (x, w, shard) = (Rng::new(1).matrix(n, p), Rng::new(2).weights(n), Shard::even(world, n));
    let (design, w) = (shard.design(world, &x), shard.of(&w));
    let before = design.bytes_sent();
    let beta = design.solve_normal_equations(w, &design.transpose_mul(w).unwrap(), 1.0).unwrap();
    design.mul(&beta).unwrap();
    design.bytes_sent() - before
}

/// The manual's cost model is built on these counts.
#[test]
fn a_step_sends_one_triangle_up_and_nothing_that_grows_with_n() {
    const VOTES: usize = 204;
    on_ranks(&[1, 2, 4], |world| {
        let parents = usize::from(rank(world) > 0);
        let children = [world.size().ilog2() as usize, 0, 1, 0][rank(world)];
        for p in [1, 64] {
            let (up, down) = (8 * (p * (p + 1) / 2 + p) + VOTES, 8 * 2 * p + VOTES);
            for n in [0, 5, 4000] {
                let expected = (parents * up + children * down) as u64;
                assert_eq!(bytes_of_a_step(world, n, p), expected, "{n} × {p}");
            }
        }
    });
}
