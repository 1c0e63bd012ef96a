//! Ends the job when a rank panics, since the others would wait for it for ever.

use mpi::attribute::CommAttribute;
use mpi::topology::{AnyCommunicator, SimpleCommunicator};
use mpi::traits::Communicator;
use std::thread;

/// The exit code of a Rust program that has panicked.
const PANICKED: i32 = 101;

/// Aborts the job if a panic drops it. The panic's message has been printed by then.
#[derive(Clone)]
pub(super) struct Watch(());

impl CommAttribute for Watch {}

impl Watch {
    /// Also leaves a watch with MPI, for a panic while there is no team. `MPI_Finalize` drops the
    /// attributes of `MPI_COMM_SELF` before it waits for the other ranks.
    pub(super) fn start() -> Self {
        SimpleCommunicator::self_comm().set_attr(Self(()));
        Self(())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if thread::panicking() && !mpi::is_finalized() {
            SimpleCommunicator::world().abort(PANICKED);
        }
    }
}
