//! Blocks on the host.

use crate::blocks::Blocks;
use crate::design::{OnDevice, OnHost};
use crate::{Design, Result};
use faer::{MatMut, MatRef};
use gramlin_core::Layout;
use gramlin_device_runtime::internal::Call;
use std::ops::Range;

/// A design on the host. `dense` is all of it, unless it has `blocks`.
#[derive(Clone, Copy)]
pub(in crate::chosen_rows) struct Rows<'a> {
    pub(in crate::chosen_rows) dense: OnHost<'a>,
    pub(in crate::chosen_rows) blocks: Option<&'a Blocks<'a>>,
}

impl Rows<'_> {
    /// [`Design::run`], where blocks are always the CPU's.
    pub(in crate::chosen_rows) fn run<R>(
        design: &Design,
        name: &'static str,
        cpu: impl FnOnce(Rows) -> Result<R>,
        gpu: impl FnOnce(&Call, OnDevice) -> Result<R>,
    ) -> Result<R> {
        match design.blocks() {
            Some(blocks) => {
                blocks.dense().lend_on_host(|dense| cpu(Rows { dense, blocks: Some(blocks) }))
            }
            None => design.run(name, |dense| cpu(Rows { dense, blocks: None }), gpu),
        }
    }

    /// As [`gather`].
    pub(in crate::chosen_rows) fn gather<'r>(
        self,
        rows: &[usize],
        columns: Range<usize>,
        scale: Option<&[f64]>,
        layout: Option<Layout>,
        room: &'r mut [f64],
    ) -> MatMut<'r, f64> {
        let Some(blocks) = self.blocks else {
            return gather(self.dense, rows, columns, scale, layout, room);
        };
        let (room, width) = (&mut room[..rows.len() * columns.len()], columns.len());
        let to = MatMut::from_row_major_slice_mut(room, rows.len(), width);
        blocks.expand(self.dense.x, rows.iter().copied(), columns.start, to);
        let [shift, scale] =
            [blocks.shift(), scale].map(|all| all.map(|all| &all[columns.clone()]));
        room.chunks_mut(width.max(1)).for_each(|line| shift_and_scale(line, shift, scale));
        MatMut::from_row_major_slice_mut(room, rows.len(), width)
    }
}

/// Packs (x − shift)·scale at the start of `room`, in `layout`, or else the one that X is nearest to.
/// `scale` has an entry for each of the design's columns.
pub(in crate::chosen_rows) fn gather<'r>(
    OnHost { x, shift }: OnHost,
    rows: &[usize],
    columns: Range<usize>,
    scale: Option<&[f64]>,
    layout: Option<Layout>,
    room: &'r mut [f64],
) -> MatMut<'r, f64> {
    let (height, width) = (rows.len(), columns.len());
    let room = &mut room[..height * width];
    let (x, shift, scale) = (
        x.subcols(columns.start, width),
        shift.map(|shift| &shift[columns.clone()]),
        scale.map(|scale| &scale[columns]),
    );
    let lies_by_columns = x.row_stride().unsigned_abs() <= x.col_stride().unsigned_abs();
    if layout.map_or(lies_by_columns, |layout| layout == Layout::ColMajor) {
        gather_columns(x, rows, shift, scale, room);
        MatMut::from_column_major_slice_mut(room, height, width)
    } else {
        gather_rows(x, rows, shift, scale, room);
        MatMut::from_row_major_slice_mut(room, height, width)
    }
}

fn gather_columns(
    x: MatRef<f64>,
    rows: &[usize],
    shift: Option<&[f64]>,
    scale: Option<&[f64]>,
    room: &mut [f64],
) {
    for (j, (line, column)) in room.chunks_mut(rows.len().max(1)).zip(x.col_iter()).enumerate() {
        let (shift, scale) = (shift.map_or(0.0, |all| all[j]), scale.map_or(1.0, |all| all[j]));
        line.iter_mut().zip(rows).for_each(|(to, &row)| *to = (column[row] - shift) * scale);
    }
}

fn gather_rows(
    x: MatRef<f64>,
    rows: &[usize],
    shift: Option<&[f64]>,
    scale: Option<&[f64]>,
    room: &mut [f64],
) {
    for (line, &row) in room.chunks_mut(x.ncols().max(1)).zip(rows) {
        match x.row(row).try_as_row_major() {
            Some(row) => line.copy_from_slice(row.as_slice()),
            None => line.iter_mut().zip(x.row(row).iter()).for_each(|(to, from)| *to = *from),
        }
        shift_and_scale(line, shift, scale);
    }
}

fn shift_and_scale(line: &mut [f64], shift: Option<&[f64]>, scale: Option<&[f64]>) {
    line.iter_mut().zip(shift.unwrap_or_default()).for_each(|(to, shift)| *to -= shift);
    line.iter_mut().zip(scale.unwrap_or_default()).for_each(|(to, scale)| *to *= scale);
}

pub(in crate::chosen_rows) fn square(block: MatMut<f64>) {
    faer::zip!(block).for_each(|faer::unzip!(entry)| *entry *= *entry);
}

/// `matrix` in bands of `height` rows, each with the row that it starts at.
pub(in crate::chosen_rows) fn bands(
    mut matrix: MatMut<f64>,
    height: usize,
) -> Vec<(usize, MatMut<f64>)> {
    let mut bands = Vec::new();
    while matrix.nrows() > 0 {
        let rows = height.min(matrix.nrows());
        let (band, rest) = matrix.split_at_row_mut(rows);
        bands.push((bands.len() * height, band));
        matrix = rest;
    }
    bands
}
