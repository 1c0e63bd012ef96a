//! The launches of kernels/gram/blocks.cu on one panel. They only queue work.

use super::index::{Layout, List};
use crate::Result;
use crate::blocks::gram::Moments;
use crate::design::panel::PanelView;
use bytemuck::{Pod, Zeroable};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Ptx};
use std::ops::Range;

static MODULE: Ptx = Ptx::new("blocks", include_str!("../../../ptx/blocks.ptx"));

const WARP: usize = 32;
const WARPS: usize = 4;
/// The sums of a sparse column that a warp keeps in shared memory.
const SPARSE_TILE: usize = 1024;

/// `Rows` in the kernels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rows {
    codes: u64,
    values: u64,
    starts: u64,
    indices: u64,
    entries: u64,
    count: u32,
    factors: u32,
    valued: u32,
    first_sparse: u32,
    team: u32,
    unused: u32,
}

/// `Runs` in the kernels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Runs {
    rows: u64,
    values: u64,
    runs: u64,
    cells: u64,
    parts: u64,
    long_runs: u32,
    count: u32,
}

/// One panel's index, as far as it is on the device.
pub(super) struct OnPanel<'a> {
    pub(super) call: &'a Call<'a>,
    pub(super) layout: &'a Layout,
    pub(super) words: &'a DeviceSlice<u32>,
    pub(super) numbers: &'a DeviceSlice<f64>,
    pub(super) rows: usize,
    pub(super) sparse_slots: Range<usize>,
}

fn grid(warps: usize, tiles: usize) -> Launch {
    Launch {
        grid: [warps.div_ceil(WARPS) as u32, tiles as u32, 1],
        block: [(WARPS * WARP) as u32, 1, 1],
        shared_bytes: 0,
    }
}

impl OnPanel<'_> {
    fn words(&self, range: &Range<usize>) -> u64 {
        self.words.range(range.clone()).address()
    }

    fn numbers(&self, range: &Range<usize>) -> u64 {
        self.numbers.range(range.clone()).address()
    }

    /// With the shape that gives each row a team of threads.
    fn by_rows(&self) -> (Rows, Launch) {
        let by_rows = &self.layout.by_rows;
        let team = (by_rows.entries.len() / (2 * self.rows) + 1).next_power_of_two().min(WARP);
        let rows = Rows {
            codes: self.words(&by_rows.codes),
            values: self.numbers(&by_rows.values),
            starts: self.words(&by_rows.starts),
            indices: self.words(&by_rows.indices),
            entries: self.numbers(&by_rows.entries),
            count: self.rows as u32,
            factors: (by_rows.codes.len() / self.rows) as u32,
            valued: (by_rows.values.len() / self.rows) as u32,
            first_sparse: self.sparse_slots.start as u32,
            team: team as u32,
            unused: 0,
        };
        (rows, grid((self.rows * team).div_ceil(WARP), 1))
    }

    /// Adds `constant` and each row's product with `of_slots` to `out`.
    pub(super) fn add_products(
        &self,
        (of_slots, constant): (&DeviceSlice<f64>, f64),
        out: &mut DeviceSlice<f64>,
        non_finite: &mut DeviceSlice<u32>,
    ) -> Result<()> {
        assert!(
            of_slots.len() == self.sparse_slots.end
                && out.len() == self.rows
                && non_finite.len() == 1
        );
        let (rows, shape) = self.by_rows();
        // SAFETY: the arguments match the kernel's, and the index holds only this design's slots.
        unsafe {
            self.call.launch(
                &MODULE,
                "blocks_mul",
                shape,
                (rows, of_slots, constant, out, non_finite),
            )
        }
    }

    /// Overwrites `outs` with each row's products with the two sides of `table`.
    pub(super) fn both_products(
        &self,
        table: &DeviceSlice<[f64; 2]>,
        [first, second]: [&mut DeviceSlice<f64>; 2],
    ) -> Result<()> {
        assert!(
            table.len() == self.sparse_slots.end
                && first.len() == self.rows
                && second.len() == self.rows
        );
        let (rows, shape) = self.by_rows();
        // SAFETY: as above.
        unsafe { self.call.launch(&MODULE, "blocks_mul_both", shape, (rows, table, first, second)) }
    }

    /// Adds to `sums` each slot's sum of its entries times `v`.
    pub(super) fn add_slot_sums(
        &self,
        v: &DeviceSlice<f64>,
        sums: &mut DeviceSlice<f64>,
    ) -> Result<()> {
        assert!(sums.len() == self.sparse_slots.end);
        self.layout.slots.iter().try_for_each(|list| self.add_sums(list, v, sums))
    }

    fn add_sums(
        &self,
        list: &List,
        v: &DeviceSlice<f64>,
        cells: &mut DeviceSlice<f64>,
    ) -> Result<()> {
        assert!(v.len() == self.rows);
        self.sum_list(list, cells, [1, 1], |runs, warps| {
            // SAFETY: the arguments match the kernel's, and the list holds only this panel's rows.
            unsafe { self.call.launch(&MODULE, "blocks_sum", grid(warps(1), 1), (runs, v)) }
        })
    }

    /// Adds to `moments` as [`Moments`] has them, with the columns of `x` if it is given.
    pub(super) fn add_moments(
        &self,
        [scores, weights]: [&DeviceSlice<f64>; 2],
        x: Option<(PanelView, &DeviceSlice<f64>)>,
        moments: &mut DeviceSlice<f64>,
    ) -> Result<()> {
        let columns = x.map_or(0, |(x, _)| x.columns());
        let (entries, shift) = x
            .map_or((&*DeviceSlice::empty(), &*DeviceSlice::empty()), |(x, shift)| {
                (x.data(), shift)
            });
        let (pitch, pairs) = (Moments::pitch(columns), 1 + columns.div_ceil(2));
        assert!(weights.len() == self.rows && [0, self.rows].contains(&scores.len()));
        assert!(
            moments.len() == self.sparse_slots.end * pitch
                && x.is_none_or(|(x, _)| x.rows() == self.rows)
        );
        let lanes = pairs.next_power_of_two().min(WARP);
        self.layout.slots.iter().try_for_each(|list| {
            self.sum_list(list, moments, [2 * pairs, pitch], |runs, warps| {
                let arguments = (
                    runs,
                    scores,
                    weights,
                    entries,
                    shift,
                    columns as i32,
                    pitch as i32,
                    lanes as i32,
                );
                // SAFETY: as above. The scores and the shift may be null, and a panel's rows are whole
                // aligned pairs, or single entries.
                unsafe {
                    self.call.launch(
                        &MODULE,
                        "blocks_moments",
                        grid(warps(lanes), pairs.div_ceil(lanes)),
                        arguments,
                    )
                }
            })
        })
    }

    /// Adds to the `cells` of all pairs, which end with the `triangle` of the sparse columns.
    pub(super) fn add_pairs(
        &self,
        weights: &DeviceSlice<f64>,
        cells: &mut DeviceSlice<f64>,
        triangle: Range<usize>,
    ) -> Result<()> {
        assert!(
            cells.len() == triangle.end
                && triangle.len() == crate::gram::triangle(self.sparse_slots.len())
        );
        self.layout.pairs.iter().try_for_each(|list| self.add_sums(list, weights, cells))?;
        if self.layout.by_rows.entries.is_empty() {
            return Ok(());
        }
        let (list, columns) = (&self.layout.slots[1], self.sparse_slots.len());
        let terms = (
            self.words(&self.layout.sparse_starts),
            self.words(&list.rows),
            self.numbers(&list.values),
        );
        let arguments =
            (self.by_rows().0, terms.0, terms.1, terms.2, weights, cells.range_mut(triangle));
        // SAFETY: the arguments match the kernel's, and there is a block for each sparse column.
        unsafe {
            self.call.launch(
                &MODULE,
                "blocks_sparse_gram",
                grid(columns * WARPS, columns.div_ceil(SPARSE_TILE)),
                arguments,
            )
        }
    }

    /// `sum_runs` gets the warps that it needs for so many lanes a term. A cell has `width` sums, and
    /// starts `pitch` after the last.
    fn sum_list(
        &self,
        list: &List,
        cells: &mut DeviceSlice<f64>,
        [width, pitch]: [usize; 2],
        sum_runs: impl FnOnce(Runs, &dyn Fn(usize) -> usize) -> Result<()>,
    ) -> Result<()> {
        let (count, joins) = (list.runs.len() / 3, list.joins.len() / 3);
        if count == 0 {
            return Ok(());
        }
        let mut parts = self.call.scratch::<f64>(list.parts * pitch)?;
        let runs = Runs {
            rows: self.words(&list.rows),
            values: self.numbers(&list.values),
            runs: self.words(&list.runs),
            cells: cells.address_mut(),
            parts: parts.slice_mut().address_mut(),
            long_runs: list.long_runs as u32,
            count: count as u32,
        };
        sum_runs(runs, &|lanes| list.long_runs + (count - list.long_runs).div_ceil(WARP / lanes))?;
        if joins == 0 {
            return Ok(());
        }
        let arguments = (self.words(&list.joins), joins as i32, parts.slice(), pitch as i32, cells);
        // SAFETY: the arguments match the kernel's, and the list's cells and parts are in range.
        unsafe { self.call.launch(&MODULE, "blocks_join", grid(joins, width), arguments) }
    }
}
