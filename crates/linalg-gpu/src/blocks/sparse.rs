//! Sparse columns: faer's matrices as they come, and by rows as a design keeps them.

use crate::Result;
use faer::Index;
use faer::sparse::{SparseColMat, SparseColMatRef, SparseRowMat, SparseRowMatRef};
use gramlin_core::Place;
use gramlin_core::internal::{invalid_entry, zeroed_vec};
use std::ops::Range;

/// One of faer's sparse matrices, by columns or by rows, as a view or a reference. The trait is sealed.
pub trait IntoSparse<'a> {
    #[doc(hidden)]
    fn into_sparse(self) -> SparseInput<'a>;
}

/// Called with the rows, the columns and the values of some entries.
type Visit<'v> = &'v mut dyn FnMut(usize, usize, f64);

/// A sparse matrix that has not been checked.
pub struct SparseInput<'a> {
    pub(super) shape: (usize, usize),
    for_each_entry: Box<dyn Fn(Visit) + Send + Sync + 'a>,
}

impl<'a, I: Index> IntoSparse<'a> for SparseColMatRef<'a, I, f64> {
    fn into_sparse(self) -> SparseInput<'a> {
        let SparseInput { shape, for_each_entry } = self.transpose().into_sparse();
        let transposed =
            move |visit: Visit| for_each_entry(&mut |row, column, value| visit(column, row, value));
        SparseInput { shape: (shape.1, shape.0), for_each_entry: Box::new(transposed) }
    }
}

impl<'a, I: Index> IntoSparse<'a> for SparseRowMatRef<'a, I, f64> {
    fn into_sparse(self) -> SparseInput<'a> {
        let (pattern, values) = self.parts();
        let for_each_entry = move |visit: Visit| {
            for row in 0..pattern.nrows() {
                let entries = pattern.row_range(row);
                let columns = pattern.col_idx()[entries.clone()].iter();
                columns
                    .zip(&values[entries])
                    .for_each(|(column, &value)| visit(row, column.zx(), value));
            }
        };
        SparseInput { shape: pattern.shape(), for_each_entry: Box::new(for_each_entry) }
    }
}

impl<'a, I: Index> IntoSparse<'a> for &'a SparseColMat<I, f64> {
    fn into_sparse(self) -> SparseInput<'a> {
        self.as_ref().into_sparse()
    }
}

impl<'a, I: Index> IntoSparse<'a> for &'a SparseRowMat<I, f64> {
    fn into_sparse(self) -> SparseInput<'a> {
        self.as_ref().into_sparse()
    }
}

impl SparseInput<'_> {
    pub(super) fn for_each_entry(&self, visit: Visit) {
        (self.for_each_entry)(visit);
    }

    /// It is the `block`-th of its design.
    pub(super) fn check(&self, block: usize) -> Result<()> {
        let ((rows, columns), mut stray) = (self.shape, None);
        self.for_each_entry(&mut |row, column, _| {
            if row >= rows || column >= columns {
                stray = stray.or(Some((row, column)));
            }
        });
        let Some((row, column)) = stray else { return Ok(()) };
        let reason =
            format!("it has an entry in column {column}, and the block is {rows} × {columns}");
        Err(invalid_entry("sparse index", Place::BlockRow(block, row), reason))
    }
}

/// Compressed rows, each with ascending columns that do not repeat.
#[derive(Clone, Default)]
pub(super) struct Csr {
    pub(super) columns: usize,
    /// One for each row and one more, or none if there are no columns.
    pub(super) starts: Vec<usize>,
    pub(super) indices: Vec<u32>,
    pub(super) values: Vec<f64>,
}

impl Csr {
    /// `for_each_entry` gives the same entries each time. Repeats are summed in the order given.
    pub(super) fn new(
        (rows, columns): (usize, usize),
        for_each_entry: impl Fn(Visit),
    ) -> Result<Self> {
        if columns == 0 {
            return Ok(Self::default());
        }
        let mut starts = zeroed_vec::<usize>(rows + 2)?;
        for_each_entry(&mut |row, _, _| starts[row + 2] += 1);
        (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
        let len = starts.pop().unwrap_or(0);
        let (mut indices, mut values) = (zeroed_vec(len)?, zeroed_vec(len)?);
        for_each_entry(&mut |row, column, value| {
            (indices[starts[row + 1]], values[starts[row + 1]]) = (column as u32, value);
            starts[row + 1] += 1;
        });
        let (mut csr, mut unsorted) = (Self { columns, starts, indices, values }, Vec::new());
        csr.rewrite_rows(|indices, values| {
            if indices.is_sorted_by(|a, b| a < b) {
                return indices.len();
            }
            unsorted.clear();
            unsorted.extend(indices.iter().copied().zip(values.iter().copied()));
            unsorted.sort_by_key(|entry| entry.0);
            let mut len = 0;
            for repeats in unsorted.chunk_by(|a, b| a.0 == b.0) {
                (indices[len], values[len]) =
                    (repeats[0].0, repeats.iter().map(|entry| entry.1).sum());
                len += 1;
            }
            len
        });
        Ok(csr)
    }

    /// `rewrite` changes a row in place, and gives the number of its entries that are left.
    fn rewrite_rows(&mut self, mut rewrite: impl FnMut(&mut [u32], &mut [f64]) -> usize) {
        let (mut from, mut to) = (0, 0);
        for end in self.starts.iter_mut().skip(1) {
            let len = rewrite(&mut self.indices[from..*end], &mut self.values[from..*end]);
            if to < from {
                self.indices.copy_within(from..from + len, to);
                self.values.copy_within(from..from + len, to);
            }
            (from, to) = (*end, to + len);
            *end = to;
        }
        self.indices.truncate(to);
        self.values.truncate(to);
    }

    /// Takes out every entry of the columns that `is_moved` chooses.
    pub(super) fn clear_columns(&mut self, is_moved: impl Fn(usize) -> bool) {
        self.rewrite_rows(|indices, values| {
            let mut len = 0;
            for at in 0..indices.len() {
                (indices[len], values[len]) = (indices[at], values[at]);
                len += usize::from(!is_moved(indices[at] as usize));
            }
            len
        });
    }

    /// Where the entries of these `rows` lie.
    #[inline(always)]
    pub(super) fn entries_of(&self, rows: Range<usize>) -> Range<usize> {
        if self.starts.is_empty() { 0..0 } else { self.starts[rows.start]..self.starts[rows.end] }
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let entries = self.entries_of(row..row + 1);
        (&self.indices[entries.clone()], &self.values[entries])
    }
}
