//! What the matrix-free kernels need beside the packed arrays. It depends only on the pattern.

use super::plan::{self, Patch, Runs, Share, Split};
use super::uploads::Uploads;
use crate::Result;
use crate::launch::{SPARSE_ROWS, teams};
use crate::packed::{Lane, Packed, Row, Term, Tile};
use gramlin_core::internal::{checked_size, too_large};
use gramlin_device_runtime::internal::{Call, DeviceBuffer, DeviceSlice};

#[derive(Debug)]
pub(crate) struct DeviceSplit {
    pub shares: DeviceBuffer<Share>,
    pub runs: DeviceBuffer<Runs>,
    pub partial_len: usize,
}

impl DeviceSplit {
    fn upload(call: &Call, uploads: &mut Uploads, split: &Split) -> Result<Self> {
        let (shares, runs) =
            (uploads.array(call, &split.shares)?, uploads.array(call, &split.runs)?);
        Ok(Self { shares, runs, partial_len: split.partial_len })
    }
}

#[derive(Debug)]
pub(crate) struct Index {
    pub product: DeviceSplit,
    pub patch_sums: DeviceSplit,
    pub patches: DeviceBuffer<Patch>,
    pub max_patch_order: usize,
    pub max_tile_len: usize,
    pub has_patches_of_one_channel: bool,
    /// The rows before it have no terms, and get no line in w.
    pub first_coupled_row: usize,
    /// The length of w, which has p entries a row in the sparse lane.
    pub lines_len: usize,
    /// In the sparse lane: the rows in the order that the device takes them, the range of each one's
    /// weights, and the place in β that each weight multiplies.
    pub visits: DeviceBuffer<Row>,
    pub spans: DeviceBuffer<[u32; 2]>,
    pub bases: DeviceBuffer<u32>,
}

/// The device's copies of the pattern's `tiles`, `rows`, `term_starts` and `terms`.
type Structure<'a> =
    (&'a DeviceSlice<Tile>, &'a DeviceSlice<Row>, &'a DeviceSlice<u32>, &'a DeviceSlice<Term>);

impl Index {
    pub(super) fn new(
        call: &Call,
        uploads: &mut Uploads,
        packed: &Packed,
        (tiles, rows, term_starts, terms): Structure<'_>,
    ) -> Result<Self> {
        const LINES: &str = "the rows times the channels";
        let pattern = &packed.pattern;
        let multiprocessors = call.card().multiprocessors() as usize;
        let (count, weights, channels) = match pattern.lane {
            Lane::Sparse { channels } => (pattern.rows.len(), packed.values.terms.len(), channels),
            Lane::Framed => (0, 0, 0),
        };
        let first_coupled_row = pattern.term_starts[1..].partition_point(|&end| end == 0);
        let lines_len = checked_size(LINES, pattern.rows.len() - first_coupled_row, channels)?;
        u32::try_from(lines_len).map_err(|_| too_large(LINES, u32::MAX as usize))?;

        let (mut visits, mut spans, mut bases) =
            (call.alloc(count)?, call.alloc(count)?, call.alloc(weights)?);
        if count > 0 {
            let mut scratch = call.scratch(count)?;
            let order = scratch.slice_mut();
            uploads.refill(call, order, &plan::visiting_order(pattern, first_coupled_row)?)?;
            let (visits, spans, bases) = (visits.slice_mut(), spans.slice_mut(), bases.slice_mut());
            let arguments =
                (tiles, rows, term_starts, terms, &*order, count as u32, visits, spans, bases);
            // SAFETY: the arguments match the kernel's. The order is a permutation of the rows, and
            // the kernel writes a visit and a span for each row, and a base for each weight.
            unsafe { call.launch(&SPARSE_ROWS, "arrow_sparse_index", teams(count, 1), arguments) }?;
        }
        let largest = |size: fn(&Tile) -> usize| pattern.tiles.iter().map(size).max().unwrap_or(1);
        Ok(Self {
            product: DeviceSplit::upload(
                call,
                uploads,
                &Split::of_product(pattern, multiprocessors)?,
            )?,
            patch_sums: DeviceSplit::upload(
                call,
                uploads,
                &Split::of_patches(pattern, multiprocessors)?,
            )?,
            patches: uploads.array(call, &plan::patches(pattern)?)?,
            max_patch_order: largest(|tile| (tile.basis * tile.jacobi_channels) as usize),
            max_tile_len: largest(Tile::len),
            has_patches_of_one_channel: plan::has_patches_of_one_channel(pattern),
            first_coupled_row,
            lines_len,
            visits,
            spans,
            bases,
        })
    }
}
