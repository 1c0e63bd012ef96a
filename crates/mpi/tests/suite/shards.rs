//! Ways to share rows among ranks, and assertions across ranks.

use gramlin_mpi::faer::{Mat, MatRef};
use gramlin_mpi::mpi::topology::SimpleCommunicator;
use gramlin_mpi::mpi::traits::{Communicator, Root};
use gramlin_mpi::{Error, Executor, Result, ShardedDesign};
use gramlin_testkit::device;
use std::fmt::Debug;
use std::ops::Range;

pub type World = SimpleCommunicator;

pub fn rank(world: &World) -> usize {
    world.rank() as usize
}

pub fn cpu() -> Executor {
    Executor::builder().device(gramlin_mpi::DeviceChoice::Cpu).threads(1).build().unwrap()
}

/// This rank's part of a matrix that every rank has made in full.
pub struct Shard {
    pub rows: Range<usize>,
    pub executor: Executor,
}

impl Shard {
    /// Rows in proportion to `shares`, of which the last that apply are used.
    pub fn new(world: &World, n: usize, shares: &[usize], executor: Executor) -> Self {
        let shares = &shares[shares.len() - world.size() as usize..];
        let cut = |rank| n * shares[..rank].iter().sum::<usize>() / shares.iter().sum::<usize>();
        Self { rows: cut(rank(world))..cut(rank(world) + 1), executor }
    }

    pub fn even(world: &World, n: usize) -> Self {
        Self::new(world, n, &[1; 8], cpu())
    }

    /// Uneven shards on the CPU and the device in turn. Rank 0 is on each, and with 2 or 4 ranks it
    /// is once empty.
    pub fn mixed(world: &World, n: usize) -> [Self; 2] {
        let side = |parity| if rank(world) % 2 == parity { device() } else { cpu() };
        [
            Self::new(world, n, &[2, 3, 0, 1, 5], side(0)),
            Self::new(world, n, &[1, 0, 7, 0, 2], side(1)),
        ]
    }

    pub fn of<'v, T>(&self, vector: &'v [T]) -> &'v [T] {
        &vector[self.rows.clone()]
    }

    pub fn rows_of<'x>(&self, x: &'x Mat<f64>) -> MatRef<'x, f64> {
        x.subrows(self.rows.start, self.rows.len())
    }

    pub fn design<'x>(&self, world: &World, x: &'x Mat<f64>) -> ShardedDesign<'x> {
        ShardedDesign::new(world, &self.executor, self.rows_of(x)).unwrap()
    }
}

pub fn entries(matrix: MatRef<f64>) -> Vec<f64> {
    matrix.col_iter().flat_map(|column| column.iter().copied()).collect()
}

/// Asserts that `value` prints as it does on rank 0. Numbers that print alike have the same bits.
#[track_caller]
pub fn assert_same_on_all(world: &World, value: &(impl Debug + ?Sized)) {
    let ours = format!("{value:?}");
    let (mut len, mut first) = (ours.len() as u64, ours.clone().into_bytes());
    world.process_at_rank(0).broadcast_into(&mut len);
    first.resize(len as usize, 0);
    world.process_at_rank(0).broadcast_into(&mut first[..]);
    assert_eq!(ours, String::from_utf8_lossy(&first), "on rank {}", world.rank());
}

/// The cause of the error that every rank must have, and that must name `culprit`.
#[track_caller]
pub fn cause_on<T: Debug>(world: &World, culprit: usize, outcome: Result<T>) -> Error {
    let error = outcome.unwrap_err();
    assert_same_on_all(world, &error);
    assert!(error.to_string().starts_with(&format!("rank {culprit}: ")), "{error}");
    match error {
        Error::OnRank { cause, .. } => *cause,
        error => panic!("{error:?} names no rank"),
    }
}
