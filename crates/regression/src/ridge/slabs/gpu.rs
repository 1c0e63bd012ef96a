//! Slabs on the device. Rows that are not resident are streamed once for each slab.

use super::{Entries, Slabs};
use crate::Result;
use crate::ridge::blocks::gpu::{Packed, Source, Uploaded};
use crate::ridge::blocks::gpu::{
    add_outer_product, lines_in_block, multiply, positions_in, square,
};
use faer::{ColRef, Mat, MatRef};
use gramlin_device_runtime::internal::Call;
use gramlin_linalg_gpu::internal::{OnDevice, download_matrix, pieces, zeros};
use std::ops::Range;

/// Hands `visit` each slab, of at most `width` columns.
fn for_each_slab(
    call: &Call,
    design: OnDevice,
    slabs: Slabs,
    width: usize,
    mut visit: impl FnMut(Range<usize>, Packed) -> Result<()>,
) -> Result<()> {
    let scale = slabs.scale.map(|scale| Uploaded::new(call, ColRef::from_slice(scale).as_mat()));
    let (scale, room) = (scale.transpose()?, call.scratch(slabs.rows.len() * width)?);
    let (scale, room) = (scale.as_ref().map(|scale| scale.packed().entries), room.slice());
    pieces(0..slabs.columns, width).try_for_each(|columns| {
        design.for_each_panel(call, |held, panel| {
            let source = Source { panel, first_row: held.start, shift: design.shift, scale };
            let run = positions_in(slabs.rows, &held);
            if run.is_empty() {
                return Ok(());
            }
            let room = room.range(run.start * columns.len()..room.len());
            source.gather(call, &slabs.rows[run], columns.clone(), room).map(drop)
        })?;
        let slab = Packed::at_start_of(room, columns.len(), slabs.rows.len()).transpose();
        visit(columns, slab)
    })
}

/// The entries above the diagonal mean nothing.
pub(super) fn lower_outer_product(call: &Call, design: OnDevice, slabs: Slabs) -> Result<Mat<f64>> {
    let order = slabs.rows.len();
    let (sum, mut product) = (call.scratch(order * order)?, zeros(order, order)?);
    call.fill_zero(sum.slice())?;
    let width = lines_in_block(call.gpu().memory_limit(), order, slabs.columns);
    for_each_slab(call, design, slabs, width, |_, slab| {
        add_outer_product(call, slab, sum.slice())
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
    let (factor, room) = (Uploaded::new(call, factor)?, call.scratch(width * count)?);
    let mut product = zeros(slabs.columns, count)?;
    for_each_slab(call, design, slabs, width, |columns, slab| {
        if entries == Entries::Squared {
            square(call, slab)?;
        }
        let band = multiply(call, slab.transpose(), factor.packed(), room.slice())?;
        download_matrix(call, band.entries, product.get_mut(columns, ..))
    })?;
    Ok(product)
}
