//! Rows in groups that may span processes.

use crate::Result;
use gramlin_core::internal::{too_large, zeroed_vec};
use gramlin_linalg_gpu::internal::Sharded;

/// The groups that have a row of positive weight, numbered in the order of their keys.
pub(crate) struct Groups {
    /// Each local row's group. It is 0 for a row of weight 0.
    pub(crate) codes: Vec<u32>,
    keys: Vec<f64>,
}

impl Groups {
    /// A `key` is below 2⁵³, so that it travels as a float. It is collective.
    pub(crate) fn new(
        design: Sharded,
        weights: &[f64],
        key: impl Fn(usize) -> u64,
    ) -> Result<Self> {
        let present = || (0..weights.len()).filter(|&row| weights[row] > 0.0);
        let end = present().map(&key).max().map_or(0, |last| last + 1);
        // Small keys index a table, and others are sorted.
        let mut table: Vec<u32> =
            zeroed_vec(if end <= 2 * weights.len() as u64 { end as usize } else { 0 })?;
        let own = match table.is_empty() {
            true => distinct(present().map(|row| key(row) as f64).collect()),
            false => {
                present().for_each(|row| table[key(row) as usize] = 1);
                (0..table.len()).filter(|&key| table[key] == 1).map(|key| key as f64).collect()
            }
        };
        let keys = distinct(design.gather(own)?);
        for (code, &key) in (0..).zip(&keys) {
            table.get_mut(key as usize).into_iter().for_each(|slot| *slot = code);
        }
        let mut codes = zeroed_vec(weights.len())?;
        for (row, key) in present().map(|row| (row, key(row))) {
            let search = || keys.partition_point(|&each| each < key as f64) as u32;
            codes[row] = table.get(key as usize).copied().unwrap_or_else(search);
        }
        Ok(Self { codes, keys })
    }

    /// The cells of these groups and of `count` `others`. A cell's key is its group times `count`, plus
    /// its other.
    pub(crate) fn crossed(
        &self,
        design: Sharded,
        weights: &[f64],
        (others, count): (&[u32], usize),
    ) -> Result<Self> {
        const MOST_CELLS: u64 = 1 << 53;
        if (self.count() as u64).saturating_mul(count as u64) > MOST_CELLS {
            return Err(too_large("the product of two numbers of groups", MOST_CELLS as usize));
        }
        Self::new(design, weights, |row| {
            u64::from(self.codes[row]) * count as u64 + u64::from(others[row])
        })
    }

    pub(crate) fn count(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn key(&self, group: usize) -> usize {
        self.keys[group] as usize
    }

    /// Each group's sum of `term`, which is 0 for a row of weight 0. It is collective.
    pub(crate) fn sums(&self, design: Sharded, term: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
        let mut sums = zeroed_vec(self.count())?;
        self.codes.iter().enumerate().for_each(|(row, &code)| sums[code as usize] += term(row));
        design.sum(sums)
    }
}

fn distinct(mut keys: Vec<f64>) -> Vec<f64> {
    keys.sort_unstable_by(f64::total_cmp);
    keys.dedup();
    keys
}
