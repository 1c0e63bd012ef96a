//! Giving each rank on a node its own card.

use crate::team::Team;
use crate::{Executor, ExecutorBuilder, Result};
use gramlin_device_runtime::internal::BuilderInternals;
use mpi::traits::Communicator;

/// Builds `options` for the GPU that falls to this rank. Every rank must call it.
///
/// The k-th rank of `communicator` on a node gets card k modulo the number of cards that it sees,
/// so ranks share when cards are few. In all else the executor is what `options` builds: by default
/// an [`Executor::auto`], which uses the CPU when there is no card.
///
/// `GRAMLIN_DEVICE=gpu` demands the rank's card, and `cpu` the CPU. `gpu:N` and
/// [`DeviceChoice::Gpu`](crate::DeviceChoice::Gpu) name a card outright.
///
/// From this call on, a panic that would leave the other ranks waiting ends the whole job.
///
/// # Errors
/// Those of [`ExecutorBuilder::build`] on any rank, and
/// [`Error::InvalidArgument`](crate::Error::InvalidArgument) for an inter-communicator or when MPI
/// is not running.
///
/// # Example
/// ```no_run
/// use gramlin_mpi::mpi::{self, Threading};
/// use gramlin_mpi::{Executor, executor_for_rank};
///
/// let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts");
/// // Ranks that share a card should each have a limit.
/// let exec = executor_for_rank(&universe.world(), Executor::builder().memory_limit(8 << 30))?;
/// # Ok::<(), gramlin_mpi::Error>(())
/// ```
pub fn executor_for_rank(
    communicator: &(impl Communicator + ?Sized),
    options: ExecutorBuilder,
) -> Result<Executor> {
    let team = Team::new(communicator)?;
    team.agree(team.rank_on_node().and_then(|turn| options.card_in_turn(turn).build()))
}
