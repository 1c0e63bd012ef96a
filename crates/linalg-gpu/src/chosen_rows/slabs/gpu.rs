//! Slabs on the device. Rows that are not resident are streamed once for each slab.

use super::{Entries, Slabs};
use crate::Result;
use crate::chosen_rows::blocks::gpu::{
    Packed, Source, Uploaded, add_outer_product, lines_in_block, multiply, positions_in, square,
};
use crate::design::OnDevice;
use crate::matrix::{download_matrix, zeros};
use crate::simd::pieces;
use faer::{ColRef, Mat, MatRef};
use gramlin_device_runtime::internal::Call;
use std::ops::Range;

/// Hands `visit` each slab, of at most `width` columns.
fn for_each_slab(
    call: &Call,
    design: OnDevice,
    slabs: Slabs,
    (width, entries): (usize, Entries),
    mut visit: impl FnMut(Range<usize>, Packed) -> Result<()>,
) -> Result<()> {
    let scale = slabs.scale.map(|scale| Uploaded::new(call, ColRef::from_slice(scale).as_mat()));
    let (scale, mut room) = (scale.transpose()?, call.scratch(slabs.rows.len() * width)?);
    let (scale, room) = (scale.as_ref().map(|scale| scale.packed().entries), room.slice_mut());
    pieces(0..slabs.columns, width).try_for_each(|columns| {
        design.for_each_panel(call, |held, panel| {
            let source = Source { panel, first_row: held.start, shift: design.shift, scale };
            let run = positions_in(slabs.rows, &held);
            if run.is_empty() {
                return Ok(());
            }
            let room = room.split_at_mut(run.start * columns.len()).1;
            source.gather(call, &slabs.rows[run], columns.clone(), room).map(drop)
        })?;
        if entries == Entries::Squared {
            square(call, room.range_mut(0..columns.len() * slabs.rows.len()))?;
        }
        let slab = Packed::at_start_of(room, columns.len(), slabs.rows.len()).transpose();
        visit(columns, slab)
    })
}

/// The entries above the diagonal mean nothing.
pub(super) fn lower_outer_product(call: &Call, design: OnDevice, slabs: Slabs) -> Result<Mat<f64>> {
    let order = slabs.rows.len();
    let (mut sum, mut product) = (call.scratch(order * order)?, zeros(order, order)?);
    call.fill_zero(sum.slice_mut())?;
    let width = lines_in_block(call.gpu().memory_limit(), order, slabs.columns);
    for_each_slab(call, design, slabs, (width, Entries::Plain), |_, slab| {
        add_outer_product(call, slab, sum.slice_mut())
    })?;
    download_matrix(call, sum.slice(), product.as_mut()).map(|()| product)
}

pub(super) fn transpose_mul(
    call: &Call,
    design: OnDevice,
    slabs: Slabs,
    entries: Entries,
    factor: MatRef<f64>,
) -> Result<Mat<f64>> {
    let (order, count) = factor.shape();
    let width = lines_in_block(call.gpu().memory_limit(), order + count, slabs.columns);
    let (factor, mut room) = (Uploaded::new(call, factor)?, call.scratch(width * count)?);
    let mut product = zeros(slabs.columns, count)?;
    for_each_slab(call, design, slabs, (width, entries), |columns, slab| {
        let band = multiply(call, slab.transpose(), factor.packed(), room.slice_mut())?;
        download_matrix(call, band.entries, product.get_mut(columns, ..))
    })?;
    Ok(product)
}
