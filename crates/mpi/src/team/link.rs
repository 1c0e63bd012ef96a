//! Messages up and down the tree, on a communicator of our own.
//!
//! MPI's reductions may add in any order, so sums are made from point-to-point messages.

use super::tree;
use crate::Result;
use gramlin_core::internal::invalid_argument;
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::{Communicator, Destination, Equivalence, Source};
use std::cell::Cell;
use std::mem;

/// The most values in one message, whose count MPI holds in 32 bits.
pub(super) const PIECE: usize = 1 << 16;

pub(super) struct Link {
    communicator: SimpleCommunicator,
    pub(super) rank: usize,
    pub(super) size: usize,
    parent: Option<usize>,
    children: Vec<usize>,
    bytes_sent: Cell<u64>,
}

/// MPI ends the process for a call outside its lifetime.
pub(super) fn check_running() -> Result<()> {
    match (mpi::is_initialized(), mpi::is_finalized()) {
        (true, false) => Ok(()),
        (false, _) => Err(invalid_argument("communicator", "MPI has not been initialized")),
        (true, true) => Err(invalid_argument("communicator", "MPI has been finalized")),
    }
}

impl Link {
    pub(super) fn duplicate(communicator: &(impl Communicator + ?Sized)) -> Result<Self> {
        check_running()?;
        if communicator.test_inter() {
            return Err(invalid_argument("communicator", "it joins two groups; merge them first"));
        }
        let communicator = communicator.duplicate();
        let (rank, size) = (communicator.rank() as usize, communicator.size() as usize);
        let (parent, children) = (tree::parent(rank), tree::children(rank, size));
        Ok(Self { communicator, rank, size, parent, children, bytes_sent: Cell::new(0) })
    }

    pub(super) fn bytes_sent(&self) -> u64 {
        self.bytes_sent.get()
    }

    pub(super) fn rank_on_node(&self) -> usize {
        self.communicator.split_shared(0).rank() as usize
    }

    /// Folds every rank's short `message` in the order of the ranks, and gives all the result.
    ///
    /// The messages may differ in length, so this is safe whatever the other ranks are doing.
    pub(super) fn fold(&self, message: Vec<u8>, merge: fn(&[u8], &[u8]) -> Vec<u8>) -> Vec<u8> {
        let receive = |rank| self.process(rank).receive_vec::<u8>().0;
        let mut message =
            self.children.iter().fold(message, |so_far, &child| merge(&so_far, &receive(child)));
        if let Some(parent) = self.parent {
            self.send(parent, &message);
            message = receive(parent);
        }
        self.send_down(&message);
        message
    }

    /// Leaves the sum of all ranks' `values`, which have one length, in rank 0's.
    pub(super) fn add_up(&self, values: &mut [f64]) {
        let mut terms = vec![0.0; values.len().min(PIECE)];
        for piece in values.chunks_mut(PIECE) {
            let terms = &mut terms[..piece.len()];
            for &child in &self.children {
                self.process(child).receive_into(terms);
                piece.iter_mut().zip(&*terms).for_each(|(sum, term)| *sum += term);
            }
            if let Some(parent) = self.parent {
                self.send(parent, piece);
            }
        }
    }

    /// [`Self::add_up`] for a `merge` that needs whole vectors. Its failure stops no message.
    pub(super) fn merge_up(
        &self,
        values: &mut [f64],
        later: &mut [f64],
        merge: impl Fn(&mut [f64], &[f64]) -> Result<()>,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for &child in &self.children {
            self.receive_pieces(child, later);
            outcome = outcome.and_then(|()| merge(values, later));
        }
        if let Some(parent) = self.parent {
            self.send_pieces(parent, values);
        }
        outcome
    }

    /// Joins the first `len` of each rank's `values` in rank 0's. All have room for the whole.
    pub(super) fn join_up<T: Equivalence>(&self, values: &mut [T], mut len: usize) {
        for &child in &self.children {
            let more = self.process(child).receive::<u64>().0 as usize;
            self.receive_pieces(child, &mut values[len..len + more]);
            len += more;
        }
        if let Some(parent) = self.parent {
            self.send(parent, &[len as u64]);
            self.send_pieces(parent, &values[..len]);
        }
    }

    /// Copies rank 0's `values` over those of the others, which have the same length.
    pub(super) fn copy_down<T: Equivalence>(&self, values: &mut [T]) {
        for piece in values.chunks_mut(PIECE) {
            if let Some(parent) = self.parent {
                self.process(parent).receive_into(piece);
            }
            self.send_down(piece);
        }
    }

    /// The child with the most descendants goes first.
    fn send_down<T: Equivalence>(&self, piece: &[T]) {
        self.children.iter().rev().for_each(|&child| self.send(child, piece));
    }

    fn receive_pieces<T: Equivalence>(&self, rank: usize, values: &mut [T]) {
        for piece in values.chunks_mut(PIECE) {
            self.process(rank).receive_into(piece);
        }
    }

    fn send_pieces<T: Equivalence>(&self, rank: usize, values: &[T]) {
        values.chunks(PIECE).for_each(|piece| self.send(rank, piece));
    }

    fn send<T: Equivalence>(&self, rank: usize, piece: &[T]) {
        self.process(rank).send(piece);
        self.bytes_sent.update(|bytes| bytes + size_of_val(piece) as u64);
    }

    fn process(&self, rank: usize) -> Process<'_> {
        self.communicator.process_at_rank(rank as mpi::Rank)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if mpi::is_finalized() {
            // Freeing it now would end the process. The predefined communicator is never freed.
            mem::forget(mem::replace(&mut self.communicator, SimpleCommunicator::self_comm()));
        }
    }
}
