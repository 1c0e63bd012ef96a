//! The ranks that share a design, and their collective operations.
//!
//! Each operation opens with a vote, which has one form whatever the step. So a rank that has
//! failed, or that is at another step, still meets the others, and numbers travel only once all are
//! known to expect them. Every rank takes part in every vote exactly once.

mod ballot;
mod error_wire;
mod link;
mod tree;
mod watch;
mod wire;

pub(crate) use ballot::Step;

use crate::{Error, Result};
use ballot::{Ballot, Offer, Stop};
use gramlin_core::Memory;
use gramlin_core::internal::{is_device_failure, out_of_memory, zeroed_vec};
use link::{Link, PIECE};
use mpi::traits::{Communicator, Equivalence};
use std::cell::{Cell, RefCell};
use std::panic::Location;
use watch::Watch;
use wire::Wire;

pub(crate) struct Team {
    /// First, so that it is dropped before the link, whose end may wait for the other ranks.
    _watch: Watch,
    link: Link,
    standing: RefCell<Standing>,
    votes: Cell<u64>,
}

/// What the latest vote has left to do.
enum Standing {
    InStep,
    /// Other ranks may have left the call with this error, so nothing travels until it ends.
    Leaving(Error),
    /// The call has ended. Every rank has this error, so enclosing calls pass it on in silence.
    Left(Error),
}

impl Team {
    pub(crate) fn new(communicator: &(impl Communicator + ?Sized)) -> Result<Self> {
        let link = Link::duplicate(communicator)?;
        let (standing, votes) = (RefCell::new(Standing::InStep), Cell::new(0));
        Ok(Self { _watch: Watch::start(), link, standing, votes })
    }

    pub(crate) fn rank(&self) -> usize {
        self.link.rank
    }

    pub(crate) fn is_alone(&self) -> bool {
        self.link.size == 1
    }

    pub(crate) fn bytes_sent(&self) -> u64 {
        self.link.bytes_sent()
    }

    /// The same on every rank, and new after each vote: a name for what that vote made.
    pub(crate) fn serial(&self) -> u64 {
        self.votes.get()
    }

    /// This rank's place among those that share its memory.
    pub(crate) fn rank_on_node(&self) -> Result<usize> {
        self.meet(Step::new("executor_for_rank"), Ok(()))?;
        Ok(self.link.rank_on_node())
    }

    /// `outcome`, if every rank is at `step` and has succeeded.
    pub(crate) fn meet<T>(&self, step: Step, outcome: Result<T>) -> Result<T> {
        Ok(self.vote(step, outcome, Offer::default())?.0)
    }

    /// Ends a call that ranks may have left at any point, each with its own `outcome`.
    #[track_caller]
    pub(crate) fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        // Equal errors do not show that ranks are in step, if one is in a call inside the other's.
        let site = Location::caller();
        let site = outcome.is_err().then_some((site.line(), site.column()));
        self.end(self.meet(Step::new("the end of a call").with(site), outcome))
    }

    /// Ends a call whose `outcome` is a vote's error, or follows from what all ranks know.
    pub(crate) fn end<T>(&self, outcome: Result<T>) -> Result<T> {
        self.check_not_leaving().inspect_err(|error| {
            self.standing.replace(Standing::Left(error.clone()));
        })?;
        outcome
    }

    /// The sum of all ranks' `values`, on rank 0. The others get partial sums.
    pub(crate) fn sum_on_first(&self, step: Step, values: Result<Vec<f64>>) -> Result<Vec<f64>> {
        let mut values = self.meet(step.with(values.as_ref().map_or(0, Vec::len)), values)?;
        self.link.add_up(&mut values);
        Ok(values)
    }

    /// The sum of all ranks' `values`, on every rank.
    pub(crate) fn sum(&self, step: Step, values: Result<Vec<f64>>) -> Result<Vec<f64>> {
        let mut sum = self.sum_on_first(step, values)?;
        self.link.copy_down(&mut sum);
        Ok(sum)
    }

    /// All ranks' `values` merged in pairs, as for a sum, on every rank.
    pub(crate) fn combine(
        &self,
        step: Step,
        mut values: Vec<f64>,
        merge: impl Fn(&mut [f64], &[f64]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let step = step.with(values.len());
        let mut later = self.meet(step, zeroed_vec(values.len()))?;
        self.meet(step, self.link.merge_up(&mut values, &mut later, merge))?;
        self.link.copy_down(&mut values);
        Ok(values)
    }

    /// All ranks' `values` in the order of the ranks, on every rank.
    pub(crate) fn gather<T: Value>(&self, step: Step, values: Vec<T>) -> Result<Vec<T>> {
        let len = values.len();
        let (values, offer) = self.vote(step, Ok(values), Offer { len, refusal: None })?;
        let mut all = self.lengthen(values, offer.len)?;
        self.link.join_up(&mut all, len);
        self.link.copy_down(&mut all);
        Ok(all)
    }

    /// What `work` makes of rank 0's `input`, on every rank, if no rank's `input` is an error.
    pub(crate) fn broadcast<T>(
        &self,
        step: Step,
        input: Result<T>,
        work: impl FnOnce(T) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        self.check_not_leaving()?;
        let mut offer = Offer::default();
        let values = input.and_then(|input| match (self.rank() == 0).then(|| work(input)) {
            Some(Err(error)) if blames_the_numbers(&error) => {
                offer.refusal = Some(error);
                Ok(Vec::new())
            }
            Some(outcome) => outcome.inspect(|values| offer.len = values.len()),
            None => Ok(Vec::new()),
        });
        let (values, Offer { len, refusal }) = self.vote(step, values, offer)?;
        let mut values = refusal.map_or_else(|| self.lengthen(values, len), Err)?;
        self.link.copy_down(&mut values);
        Ok(values)
    }

    fn vote<T>(&self, step: Step, outcome: Result<T>, offer: Offer) -> Result<(T, Offer)> {
        self.check_not_leaving()?;
        if let (Standing::Left(known), Err(error)) = (&*self.standing.borrow(), &outcome)
            && known == error
        {
            return Err(error.clone());
        }
        link::check_running()?;
        let ballot = Ballot::new(self.rank(), step, outcome.as_ref().err().cloned(), offer);
        let ballots = self.link.fold(ballot.to_bytes(), Ballot::merge_bytes);
        self.votes.update(|votes| votes + 1);
        self.standing.replace(Standing::InStep);
        match Ballot::count_bytes(&ballots) {
            Ok(offer) => Ok((outcome?, offer)),
            Err(Stop::Alike(error)) => Err(error),
            Err(Stop::Apart(error)) => {
                self.standing.replace(Standing::Leaving(error.clone()));
                Err(error)
            }
        }
    }

    fn check_not_leaving(&self) -> Result<()> {
        match &*self.standing.borrow() {
            Standing::Leaving(error) => Err(error.clone()),
            Standing::InStep | Standing::Left(_) => Ok(()),
        }
    }

    /// Pads `values` to `len`, which all ranks know. A long vector may not fit, so it takes a vote.
    fn lengthen<T: Value>(&self, mut values: Vec<T>, len: usize) -> Result<Vec<T>> {
        if len > PIECE {
            let room = values.try_reserve_exact(len - values.len());
            let no_room = |_| out_of_memory(Memory::Host, len.saturating_mul(size_of::<T>()));
            self.meet(Step::new("a long message"), room.map_err(no_room))?;
        }
        values.resize(len, T::default());
        Ok(values)
    }
}

/// A number that MPI can carry.
pub(crate) trait Value: Equivalence + Clone + Default {}

impl<T: Equivalence + Clone + Default> Value for T {}

/// Whether any rank would have had this error, given the same numbers.
fn blames_the_numbers(error: &Error) -> bool {
    !is_device_failure(error) && !matches!(error, Error::OutOfMemory { .. } | Error::OnRank { .. })
}
