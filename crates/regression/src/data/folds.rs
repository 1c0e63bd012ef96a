//! Which fold each row is held out in.

use crate::{Place, Result};
use gramlin_core::internal::{SplitMix, check_len, invalid_argument, invalid_entry, zeroed_vec};
use gramlin_linalg_gpu::internal::{Sharded, Weights};

/// How a cross-validation divides the rows. There must be at least two folds,
/// and each must hold a row of positive weight.
#[derive(Clone, Copy, Debug)]
pub struct Folds<'a>(Rule<'a>);

#[derive(Clone, Copy, Debug)]
enum Rule<'a> {
    Given(&'a [usize]),
    Seeded { count: usize, seed: u64 },
}

impl<'a> Folds<'a> {
    /// Row i is in fold `labels[i]`. The folds are numbered from 0, with none left out.
    pub fn given(labels: &'a [usize]) -> Self {
        Self(Rule::Given(labels))
    }

    /// `count` folds drawn at random, whose numbers of rows of positive weight differ by at most
    /// one. A seed gives the same folds on every machine, however the rows are shared among
    /// processes, and whatever rows of weight 0 lie between the others.
    pub fn seeded(count: usize, seed: u64) -> Self {
        Self(Rule::Seeded { count, seed })
    }

    /// The count and both halves of the seed, which all processes must agree on.
    pub(crate) fn shared_options(self) -> [f64; 3] {
        match self.0 {
            Rule::Given(_) => [0.0; 3],
            Rule::Seeded { count, seed } => {
                [count as f64, (seed >> 32) as f64, (seed as u32).into()]
            }
        }
    }

    /// The number of folds, and each local row's. It is collective.
    pub(crate) fn assign(self, design: Sharded, weights: &Weights) -> Result<(usize, Vec<usize>)> {
        let mut labels = zeroed_vec(weights.values.len())?;
        let count = match self.0 {
            Rule::Given(given) => {
                check_len("the number of fold labels", labels.len(), given.len())?;
                labels.copy_from_slice(given);
                count_folds(design, weights, given)?
            }
            Rule::Seeded { count, .. } => count,
        };
        if count < 2 || count > weights.count {
            let allowed = format!("from 2 to the {} rows of positive weight", weights.count);
            return Err(invalid_argument(
                "number of folds",
                format!("{count}; it must be {allowed}"),
            ));
        }
        if let Rule::Seeded { seed, .. } = self.0 {
            let mut rank = positive_rows_before(design, weights)?;
            for (label, &weight) in labels.iter_mut().zip(&*weights.values) {
                *label = shuffled(rank.min(weights.count - 1), weights.count, seed) % count;
                rank += usize::from(weight > 0.0);
            }
        }
        Ok((count, labels))
    }
}

/// One more than the greatest label in any process, or an error that names an empty fold.
fn count_folds(design: Sharded, weights: &Weights, labels: &[usize]) -> Result<usize> {
    // With more folds than rows, one of the first is empty.
    let own = labels.iter().max().map_or(0, |&label| label.min(weights.count) + 1);
    let count = design.gather(vec![own as f64])?.into_iter().fold(0.0, f64::max) as usize;
    let mut sizes: Vec<f64> = zeroed_vec(count)?;
    for (&label, &weight) in labels.iter().zip(&*weights.values) {
        if let Some(size) = sizes.get_mut(label).filter(|_| weight > 0.0) {
            *size += 1.0;
        }
    }
    let Some(empty) = design.sum(sizes)?.iter().position(|&size| size == 0.0) else {
        return Ok(count);
    };
    Err(invalid_entry(
        "fold",
        Place::Index(empty),
        "it is empty; each needs a row of positive weight",
    ))
}

fn positive_rows_before(design: Sharded, weights: &Weights) -> Result<usize> {
    let own = weights.values.iter().filter(|&&weight| weight > 0.0).count();
    let start = design.rows_before() as f64;
    let processes = design.gather(vec![start, own as f64])?;
    let earlier = processes.chunks(2).filter(|process| process[0] < start);
    Ok(earlier.map(|process| process[1] as usize).sum())
}

/// Where a seeded permutation of `0..len` takes `index`. A Feistel network permutes the next power
/// of four, and is applied until the result is in range, so no table of `len` entries is needed.
fn shuffled(index: usize, len: usize, seed: u64) -> usize {
    const ROUNDS: u64 = 6;
    let half = len.next_power_of_two().ilog2().div_ceil(2).max(1);
    let (mask, key, mut value) = ((1 << half) - 1, mix(seed), index as u64);
    loop {
        for round in 0..ROUNDS {
            let (left, right) = (value >> half, value & mask);
            value = right << half | (left ^ mix(key ^ (round << 32 | right))) & mask;
        }
        if value < len as u64 {
            return value as usize;
        }
    }
}

fn mix(state: u64) -> u64 {
    SplitMix::new(state).bits()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_and_seed_gives_a_permutation() {
        for (len, seed) in (1..300).zip(0..) {
            let mut places: Vec<usize> = (0..len).map(|index| shuffled(index, len, seed)).collect();
            places.sort_unstable();
            assert!(places.into_iter().eq(0..len), "{len}");
        }
    }

    #[test]
    fn a_row_lands_in_each_fold_about_as_often() {
        let mut counts = [0; 5];
        (0..5000).for_each(|seed| counts[shuffled(7, 100, seed) % 5] += 1);
        assert!(counts.iter().all(|count| (900..1100).contains(count)), "{counts:?}");
    }
}
