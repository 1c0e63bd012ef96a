//! A design's rows on the host, a bounded run at a time, wherever the design lies.

use super::panel::PANEL_ROWS;
use super::{Copies, Design, OnHost, Panels};
use crate::Result;
use crate::simd::pieces;
use faer::{MatMut, MatRef};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Call;
use std::ops::Range;

/// Hands `visit` these `rows` of the design in order, `height` ≥ 1 at a time, each run with the
/// rows that it holds. Only if the host has no copy are they downloaded, into room for one run.
pub fn for_each_host_run(
    design: &Design,
    rows: Range<usize>,
    height: usize,
    mut visit: impl FnMut(Range<usize>, OnHost) -> Result<()>,
) -> Result<()> {
    let mut runs = pieces(rows.clone(), height);
    let Copies::Device(panels, None) = &design.data.copies else {
        return design.lend_on_host(|OnHost { x, shift }| {
            runs.try_for_each(|run| {
                visit(run.clone(), OnHost { x: x.subrows(run.start, run.len()), shift })
            })
        });
    };
    let stride = super::stride_for(panels.columns);
    let mut room = zeroed_vec(height.min(rows.len()) * stride)?;
    runs.try_for_each(|run| {
        let room = &mut room[..run.len() * stride];
        panels.gpu.enter("download", |call| download(call, panels, run.clone(), room))?;
        let x = MatRef::from_row_major_slice(room, run.len(), stride).subcols(0, panels.columns);
        visit(run, design.on_host(x))
    })
}

fn download(call: &Call, panels: &Panels, rows: Range<usize>, to: &mut [f64]) -> Result<()> {
    let mut first = rows.start;
    while first < rows.end {
        let end = rows.end.min((first + 1).next_multiple_of(PANEL_ROWS));
        let (data, _, _, stride) = panels.view(first..end).parts();
        call.download(data, &mut to[(first - rows.start) * stride..][..data.len()])?;
        first = end;
    }
    Ok(())
}

/// The design with no shift, and the shift that it had.
pub fn split_shift<'d, 'a>(design: &'d Design<'a>) -> (Design<'a>, Option<&'d [f64]>) {
    let shift = design.shift.as_ref().map(|shift| &*shift.host);
    (Design { data: design.data.clone(), shift: None }, shift)
}

impl OnHost<'_> {
    /// Overwrites `to`, of the same shape, with the rows less the shift.
    pub fn copy_shifted(self, mut to: MatMut<f64>) {
        to.copy_from(self.x);
        for (column, offset) in to.col_iter_mut().zip(self.shift.into_iter().flatten()) {
            column.iter_mut().for_each(|entry| *entry -= offset);
        }
    }
}
