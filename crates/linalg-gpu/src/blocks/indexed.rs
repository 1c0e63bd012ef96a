//! The columns that are stored by index: factors, and one sparse matrix.
//!
//! Each level, the reference included, and each sparse column has a *slot*. The sparse columns' are last.

use super::pairs::Pairs;
use super::sparse::Csr;
use crate::Result;
use gramlin_core::internal::zeroed_vec;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

pub(super) struct Factor<'a> {
    pub(super) codes: Cow<'a, [u32]>,
    /// What each row has in place of 1.
    pub(super) values: Option<Cow<'a, [f64]>>,
    pub(super) slots: Range<usize>,
}

impl Factor<'_> {
    #[inline(always)]
    pub(super) fn value(&self, row: usize) -> f64 {
        self.values.as_ref().map_or(1.0, |values| values[row])
    }

    /// The same rows, with slots that lie `further` on.
    pub(super) fn borrowed(&self, further: usize) -> Factor<'_> {
        let slots = self.slots.start + further..self.slots.end + further;
        Factor { codes: (*self.codes).into(), values: self.values.as_deref().map(Cow::from), slots }
    }
}

pub(super) struct Indexed<'a> {
    pub(super) rows: usize,
    pub(super) factors: Vec<Factor<'a>>,
    pub(super) sparse: Csr,
    pairs: OnceLock<Pairs>,
}

impl<'a> Indexed<'a> {
    pub(super) fn new(rows: usize, factors: Vec<Factor<'a>>, sparse: Csr) -> Self {
        Self { rows, factors, sparse, pairs: OnceLock::new() }
    }

    #[inline(always)]
    pub(super) fn first_sparse_slot(&self) -> usize {
        self.factors.last().map_or(0, |factor| factor.slots.end)
    }

    pub(super) fn slots(&self) -> usize {
        self.first_sparse_slot() + self.sparse.columns
    }

    pub(super) fn entries(&self) -> usize {
        self.rows * self.factors.len() + self.sparse.values.len()
    }

    /// They are found by the first Gram.
    pub(super) fn pairs(&self) -> Result<&Pairs> {
        match self.pairs.get() {
            Some(pairs) => Ok(pairs),
            None => Pairs::new(self).map(|found| self.pairs.get_or_init(|| found)),
        }
    }

    /// Calls `visit` with the row, the slot and the value of each entry of `rows`, a block at a time.
    #[inline(always)]
    pub(super) fn for_each_entry(
        &self,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, usize, f64),
    ) {
        for Factor { codes, values, slots } in &self.factors {
            let (codes, first) = (rows.clone().zip(&codes[rows.clone()]), slots.start);
            match values {
                None => {
                    for (row, &code) in codes {
                        visit(row, first + code as usize, 1.0);
                    }
                }
                Some(values) => {
                    for ((row, &code), &value) in codes.zip(&values[rows.clone()]) {
                        visit(row, first + code as usize, value);
                    }
                }
            }
        }
        if !self.sparse.values.is_empty() {
            let first = self.first_sparse_slot();
            for row in rows {
                let (indices, values) = self.sparse.row(row);
                for (&index, &value) in indices.iter().zip(values) {
                    visit(row, first + index as usize, value);
                }
            }
        }
    }

    /// For each slot, the sum of `weight` over the rows that have an entry there.
    pub(super) fn shares(&self, weight: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
        let mut shares = zeroed_vec(self.slots())?;
        self.for_each_entry(0..self.rows, |row, slot, _| shares[slot] += weight(row));
        Ok(shares)
    }
}
