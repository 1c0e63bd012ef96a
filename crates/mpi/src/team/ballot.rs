//! What each rank says before any numbers travel, and what follows from all of it.

use super::wire::{Wire, write_all};
use crate::{Error, Result};
use gramlin_core::internal::{invalid_argument, on_rank};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Where a rank is in the program. Numbers travel only when all ranks are at equal steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Step {
    name: &'static str,
    /// A hash of the arguments that must be the same on every rank.
    digest: u64,
}

impl Step {
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, digest: 0 }
    }

    pub(crate) fn with(self, argument: impl Hash) -> Self {
        self.hashing(|hasher| argument.hash(hasher))
    }

    pub(crate) fn with_numbers<'a>(self, numbers: impl IntoIterator<Item = &'a f64>) -> Self {
        // Adding 0 makes the two zeros one.
        self.hashing(|hasher| numbers.into_iter().for_each(|x| (x + 0.0).to_bits().hash(hasher)))
    }

    fn hashing(self, write: impl FnOnce(&mut DefaultHasher)) -> Self {
        let mut hasher = DefaultHasher::new();
        self.digest.hash(&mut hasher);
        write(&mut hasher);
        Self { digest: hasher.finish(), ..self }
    }

    fn differs_from(self, Self { name, .. }: Self) -> Error {
        if self.name == name {
            return invalid_argument("arguments", format!("those of {name} differ from rank 0's"));
        }
        let reason = format!("this rank has reached {}, but rank 0 has reached {name}", self.name);
        invalid_argument("sequence of calls", reason)
    }
}

/// The word of one rank, or of a run of consecutive ranks.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Ballot {
    /// The first rank, and its step.
    first: (usize, Step),
    /// The lowest rank at another step.
    dissent: Option<(usize, Step)>,
    /// The lowest rank that has failed.
    failure: Option<(usize, Error)>,
    /// Whether all have failed with equal errors.
    all_failed_alike: bool,
    offer: Offer,
}

/// What ranks have to send, should all be well.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Offer {
    /// The number of values.
    pub(super) len: usize,
    /// An error that stands in for the values, and that the caller may recover from.
    pub(super) refusal: Option<Error>,
}

/// Why the ranks cannot go on.
#[derive(Debug, PartialEq)]
pub(super) enum Stop {
    /// All have this error at the same step, so they are still in step.
    Alike(Error),
    /// An [`Error::OnRank`]. The ranks may be at different depths of the program.
    Apart(Error),
}

impl Ballot {
    pub(super) fn new(rank: usize, step: Step, failure: Option<Error>, offer: Offer) -> Self {
        let (all_failed_alike, failure) = (failure.is_some(), failure.map(|error| (rank, error)));
        Self { first: (rank, step), dissent: None, failure, all_failed_alike, offer }
    }

    /// [`Self::merge`] on bytes. What cannot be read stays so, and all ranks come to know it.
    pub(super) fn merge_bytes(mut earlier: &[u8], mut later: &[u8]) -> Vec<u8> {
        let ballots = Self::read(&mut earlier).zip(Self::read(&mut later));
        ballots.map(|(earlier, later)| earlier.merge(later).to_bytes()).unwrap_or_default()
    }

    /// The verdict on all ranks' merged ballots.
    pub(super) fn count_bytes(mut bytes: &[u8]) -> Result<Offer, Stop> {
        let unreadable = || invalid_argument("message", "the ranks run different builds");
        Self::read(&mut bytes).ok_or_else(|| Stop::Apart(unreadable()))?.count()
    }

    fn merge(self, later: Self) -> Self {
        let same_error = match (&self.failure, &later.failure) {
            (Some((_, ours)), Some((_, theirs))) => ours == theirs,
            _ => false,
        };
        let later_dissent =
            if later.first.1 == self.first.1 { later.dissent } else { Some(later.first) };
        Self {
            first: self.first,
            dissent: self.dissent.or(later_dissent),
            failure: self.failure.or(later.failure),
            all_failed_alike: self.all_failed_alike && later.all_failed_alike && same_error,
            offer: Offer {
                len: self.offer.len.saturating_add(later.offer.len),
                refusal: self.offer.refusal.or(later.offer.refusal),
            },
        }
    }

    /// A rank that fails skips ahead, so a failure explains any dissent.
    fn count(self) -> Result<Offer, Stop> {
        match (self.failure, self.dissent) {
            (Some((_, error)), None) if self.all_failed_alike => Err(Stop::Alike(error)),
            (Some((rank, error)), _) => Err(Stop::Apart(on_rank(rank, error))),
            (None, Some((rank, step))) => {
                Err(Stop::Apart(on_rank(rank, step.differs_from(self.first.1))))
            }
            (None, None) => Ok(self.offer),
        }
    }
}

impl Wire for Step {
    fn write(&self, out: &mut Vec<u8>) {
        write_all!(out, self.name, self.digest);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self { name: Wire::read(bytes)?, digest: Wire::read(bytes)? })
    }
}

impl Wire for Ballot {
    fn write(&self, out: &mut Vec<u8>) {
        let Self { first, dissent, failure, all_failed_alike, offer } = self;
        write_all!(out, first, dissent, failure, all_failed_alike, offer.len, offer.refusal);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self {
            first: Wire::read(bytes)?,
            dissent: Wire::read(bytes)?,
            failure: Wire::read(bytes)?,
            all_failed_alike: Wire::read(bytes)?,
            offer: Offer { len: Wire::read(bytes)?, refusal: Wire::read(bytes)? },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::tree;
    use super::*;
    use gramlin_core::internal::singular;

    /// The verdict of `size` ranks, of which each offers 2³¹ values.
    fn poll(size: usize, word: impl Fn(usize) -> (Step, Option<Error>)) -> Result<Offer, Stop> {
        fn subtree(rank: usize, ballots: &[Vec<u8>]) -> Vec<u8> {
            let merge =
                |so_far: Vec<u8>, child| Ballot::merge_bytes(&so_far, &subtree(child, ballots));
            tree::children(rank, ballots.len()).into_iter().fold(ballots[rank].clone(), merge)
        }
        let ballot = |rank| {
            let (step, failure) = word(rank);
            Ballot::new(rank, step, failure, Offer { len: 1 << 31, refusal: None }).to_bytes()
        };
        Ballot::count_bytes(&subtree(0, &(0..size).map(ballot).collect::<Vec<_>>()))
    }

    #[test]
    fn lengths_add_up_past_32_bits() {
        assert_eq!(poll(1024, |_| (Step::new("a"), None)).unwrap().len, 1 << 41);
    }

    #[test]
    fn names_the_lowest_rank_that_fails_or_else_dissents() {
        let (a, b) = (Step::new("a"), Step::new("b"));
        for set in 1..1_usize << 7 {
            let (holds, lowest) = (|rank| set >> rank & 1 == 1, set.trailing_zeros() as usize);
            let failing = |rank| if holds(rank) { (b, Some(singular(rank))) } else { (a, None) };
            assert_eq!(poll(7, failing), Err(Stop::Apart(on_rank(lowest, singular(lowest)))));
            let dissenting = |rank| (if rank > 0 && holds(rank - 1) { b } else { a }, None);
            let expected = on_rank(lowest + 1, b.differs_from(a));
            assert_eq!(poll(8, dissenting), Err(Stop::Apart(expected)));
        }
    }

    #[test]
    fn an_error_stays_bare_only_if_all_have_it_at_one_step() {
        let (step, error) = (Step::new("a"), singular(0));
        assert_eq!(poll(6, |_| (step, Some(error.clone()))), Err(Stop::Alike(error.clone())));
        for odd in [(step.with(1), Some(error.clone())), (step, Some(singular(1))), (step, None)] {
            for at in 1..6 {
                let word =
                    |rank| if rank == at { odd.clone() } else { (step, Some(error.clone())) };
                assert_eq!(poll(6, word), Err(Stop::Apart(on_rank(0, error.clone()))));
            }
        }
    }

    #[test]
    fn a_digest_sees_order_length_and_the_last_bit_but_not_the_sign_of_zero() {
        let step = |numbers: &[f64]| Step::new("a").with_numbers(numbers);
        assert_eq!(step(&[0.0, 1.0]), step(&[-0.0, 1.0]));
        for other in [&[1.0, 0.0][..], &[0.0, 1.0, 0.0], &[0.0, 1.0_f64.next_up()]] {
            assert_ne!(step(&[0.0, 1.0]), step(other));
        }
    }

    #[test]
    fn an_unreadable_ballot_stops_everyone() {
        let good = Ballot::new(0, Step::new("a"), None, Offer::default()).to_bytes();
        let merged = Ballot::merge_bytes(&good, &Ballot::merge_bytes(&good, &[1, 2, 3]));
        assert!(matches!(Ballot::count_bytes(&merged), Err(Stop::Apart(_))));
    }
}
