//! The indexed columns as kernels read them, a panel of rows at a time.
//!
//! A sum over rows is a *list*: its terms are sorted by cell once, and cut into runs. A cell with one
//! run gets its sum directly. Any other gets a part from each, and those are then added in order.

use crate::Result;
use crate::blocks::indexed::Indexed;
use crate::blocks::sorting::sorted_by_key;
use gramlin_core::Memory;
use gramlin_core::internal::out_of_memory;
use std::ops::Range;

/// A warp takes a run of up to so many terms,
const RUN: usize = 512;
/// unless it is this short, and then a warp takes several.
const SHORT_RUN: usize = 8;
/// `IS_PART` in kernels/gram/blocks.cu.
const IS_PART: u32 = 1 << 31;

/// One panel's index. Each range is of `words` or of `numbers`.
#[derive(Default)]
pub(super) struct Panel {
    pub(super) words: Vec<u32>,
    pub(super) numbers: Vec<f64>,
    pub(super) layout: Layout,
}

#[derive(Default)]
pub(super) struct Layout {
    pub(super) by_rows: ByRows,
    /// Those of the slots, and of the pairs: first with no values, and then with.
    pub(super) slots: [List; 2],
    pub(super) pairs: [List; 2],
    /// Where each sparse column's terms start in the second list of slots.
    pub(super) sparse_starts: Range<usize>,
    /// The words and numbers that are needed for Xβ, for Xᵀv too, and for everything.
    pub(super) ends: [[usize; 2]; 3],
}

#[derive(Default)]
pub(super) struct ByRows {
    /// The slots of each factor in turn, those with values first.
    pub(super) codes: Range<usize>,
    pub(super) values: Range<usize>,
    /// The sparse matrix, with its columns counted from 0.
    pub(super) starts: Range<usize>,
    pub(super) indices: Range<usize>,
    pub(super) entries: Range<usize>,
}

#[derive(Default)]
pub(super) struct List {
    pub(super) rows: Range<usize>,
    pub(super) values: Range<usize>,
    /// The first term, the end and the target of each, with the long ones first.
    pub(super) runs: Range<usize>,
    pub(super) long_runs: usize,
    /// The first part, the end and the cell of each sum of parts.
    pub(super) joins: Range<usize>,
    pub(super) parts: usize,
}

fn append<T>(all: &mut Vec<T>, more: impl ExactSizeIterator<Item = T>) -> Result<Range<usize>> {
    let (start, bytes) = (all.len(), (all.len() + more.len()) * size_of::<T>());
    all.try_reserve(more.len()).map_err(|_| out_of_memory(Memory::Host, bytes))?;
    all.extend(more);
    Ok(start..all.len())
}

/// A list that is being made.
#[derive(Default)]
struct Sorter {
    /// The cell, the row and the value of terms that are not yet sorted.
    pending: (Vec<u32>, Vec<u32>, Vec<f64>),
    rows: Vec<u32>,
    values: Vec<f64>,
    runs: [Vec<[u32; 3]>; 2],
    joins: Vec<[u32; 3]>,
    parts: u32,
}

impl Sorter {
    fn push(&mut self, cell: usize, row: usize, value: Option<f64>) {
        self.pending.0.push(cell as u32);
        self.pending.1.push(row as u32);
        self.pending.2.extend(value);
    }

    /// Takes in the pending terms, whose cells count from the start of `cells`. It returns them sorted.
    fn sort(&mut self, cells: Range<usize>) -> Result<Vec<u32>> {
        let (keys, rows, values) = std::mem::take(&mut self.pending);
        let order = sorted_by_key(&keys, cells.len())?;
        let mut start = append(&mut self.rows, order.iter().map(|&at| rows[at as usize]))?.start;
        append(&mut self.values, order[..values.len()].iter().map(|&at| values[at as usize]))?;
        let keys: Vec<u32> = order.iter().map(|&at| keys[at as usize]).collect();
        for terms in keys.chunk_by(|a, b| a == b) {
            let (cell, first_part) = (cells.start as u32 + terms[0], self.parts);
            for run in terms.chunks(RUN) {
                let target = if terms.len() > RUN { IS_PART | self.parts } else { cell };
                self.parts += u32::from(terms.len() > RUN);
                self.runs[usize::from(run.len() <= SHORT_RUN)].push([
                    start as u32,
                    (start + run.len()) as u32,
                    target,
                ]);
                start += run.len();
            }
            self.joins.extend((terms.len() > RUN).then_some([first_part, self.parts, cell]));
        }
        Ok(keys)
    }
}

impl Panel {
    pub(super) fn new(indexed: &Indexed, rows: Range<usize>) -> Result<Self> {
        let mut panel = Self::default();
        panel.layout.by_rows = panel.by_rows(indexed, rows.clone())?;
        panel.end(0);

        let mut lists = [Sorter::default(), Sorter::default()];
        for factor in &indexed.factors {
            let (list, values) =
                (&mut lists[usize::from(factor.values.is_some())], factor.values.as_ref());
            rows.clone().for_each(|row| {
                list.push(
                    factor.codes[row] as usize,
                    row - rows.start,
                    values.map(|values| values[row]),
                )
            });
            list.sort(factor.slots.clone())?;
        }
        for row in rows.clone() {
            let (indices, values) = indexed.sparse.row(row);
            indices.iter().zip(values).for_each(|(&index, &value)| {
                lists[1].push(index as usize, row - rows.start, Some(value))
            });
        }
        let (before, columns) =
            (lists[1].rows.len(), lists[1].sort(indexed.first_sparse_slot()..indexed.slots())?);
        panel.layout.slots = panel.take(lists)?;
        panel.end(1);

        let start_of = |column: usize| {
            (before + columns.partition_point(|&key| (key as usize) < column)) as u32
        };
        panel.layout.sparse_starts =
            append(&mut panel.words, (0..indexed.sparse.columns + 1).map(start_of))?;
        let mut lists = [Sorter::default(), Sorter::default()];
        for pair in &indexed.pairs()?.list {
            let has_values = pair.has_values(indexed);
            let list = &mut lists[usize::from(has_values)];
            pair.for_each_term(indexed, rows.clone(), |row, cell, [a, b]| {
                list.push(cell, row - rows.start, has_values.then_some(a * b))
            });
            list.sort(pair.cells.clone())?;
        }
        panel.layout.pairs = panel.take(lists)?;
        panel.end(2);
        Ok(panel)
    }

    fn end(&mut self, stage: usize) {
        self.layout.ends[stage] = [self.words.len(), self.numbers.len()];
    }

    fn by_rows(&mut self, indexed: &Indexed, rows: Range<usize>) -> Result<ByRows> {
        let (mut factors, sparse): (Vec<_>, _) =
            (indexed.factors.iter().collect(), &indexed.sparse);
        factors.sort_by_key(|factor| factor.values.is_none());
        for factor in factors {
            append(
                &mut self.words,
                factor.codes[rows.clone()].iter().map(|code| code + factor.slots.start as u32),
            )?;
            append(
                &mut self.numbers,
                factor.values.as_ref().map_or(&[][..], |all| &all[rows.clone()]).iter().copied(),
            )?;
        }
        let (codes, values, entries) =
            (0..self.words.len(), 0..self.numbers.len(), sparse.entries_of(rows.clone()));
        let starts = if entries.is_empty() { &[] } else { &sparse.starts[rows.start..=rows.end] };
        Ok(ByRows {
            codes,
            values,
            starts: append(
                &mut self.words,
                starts.iter().map(|start| (start - entries.start) as u32),
            )?,
            indices: append(&mut self.words, sparse.indices[entries.clone()].iter().copied())?,
            entries: append(&mut self.numbers, sparse.values[entries].iter().copied())?,
        })
    }

    fn take(&mut self, [first, second]: [Sorter; 2]) -> Result<[List; 2]> {
        let mut take = |Sorter { rows, values, runs, joins, parts, .. }| -> Result<List> {
            Ok(List {
                rows: append(&mut self.words, rows.into_iter())?,
                values: append(&mut self.numbers, values.into_iter())?,
                runs: append(&mut self.words, runs.concat().into_flattened().into_iter())?,
                long_runs: runs[0].len(),
                joins: append(&mut self.words, joins.into_flattened().into_iter())?,
                parts: parts as usize,
            })
        };
        Ok([take(first)?, take(second)?])
    }
}

/// What an index takes, found without making it.
pub(super) struct Size {
    /// The products of two entries of a row, but for two sparse ones, and of an entry with its weight.
    pub(super) terms: usize,
    pub(super) sparse_products: usize,
    pub(super) most_terms_in_a_row: usize,
    pub(super) bytes: usize,
}

impl Size {
    pub(super) fn of(indexed: &Indexed) -> Self {
        let (rows, entries) = (indexed.rows, indexed.sparse.values.len());
        let (factors, plain) = (
            indexed.factors.len(),
            indexed.factors.iter().filter(|factor| factor.values.is_none()).count(),
        );
        let in_row = factors * (factors + 1) / 2 + factors - plain;
        let lens = indexed.sparse.starts.windows(2).map(|ends| ends[1] - ends[0]);
        let terms = rows * in_row + entries * (factors + 1);
        let with_values =
            terms - rows * plain * (plain + 1) / 2 + rows * (factors - plain) + entries;
        // A run takes three words, and at worst has one term. Where cells are few, runs are too.
        let levels = |index: usize| indexed.factors[index].slots.len();
        let cells_of = |a: usize| {
            (0..a).map(|b| (levels(a) * levels(b)).min(rows)).sum::<usize>()
                + 2 * levels(a).min(rows)
                + (levels(a) * indexed.sparse.columns).min(entries)
        };
        let runs =
            (0..factors).map(cells_of).sum::<usize>() + indexed.sparse.columns + 2 * terms / RUN;
        Self {
            terms,
            sparse_products: lens.clone().map(crate::gram::triangle).sum(),
            most_terms_in_a_row: in_row + lens.max().unwrap_or(0) * (factors + 1),
            bytes: 4 * (terms + indexed.entries() + rows + 3 * runs) + 8 * with_values,
        }
    }

    /// The most parts that a panel with so many `terms` sums at once.
    pub(super) fn parts(terms: usize) -> usize {
        2 * terms / RUN
    }
}
