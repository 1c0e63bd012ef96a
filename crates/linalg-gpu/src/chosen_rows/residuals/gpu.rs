//! Residuals on the device: cuBLAS multiplies a bounded run of rows, and a kernel sums the squares.

use super::Residuals;
use crate::Result;
use crate::chosen_rows::blocks::gpu::{
    MODULE, Packed, Source, THREADS, Uploaded, lines_in_block, multiply, positions_in, square,
};
use crate::design::OnDevice;
use crate::matrix::{download_matrix, zeros};
use crate::simd::pieces;
use faer::{ColRef, Mat, MatRef};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch};
use std::ops::Range;

/// Enough to fill a large card.
const BLOCKS: usize = 1024;
const ROWS_PER_THREAD: usize = 8;

/// How many thread blocks share each of `fits` columns of `height` rows.
fn slices(height: usize, fits: usize) -> usize {
    BLOCKS.div_ceil(fits).min(height.div_ceil(THREADS * ROWS_PER_THREAD))
}

/// Hands `visit` the packed rows, at most `height` at a time, with their positions in the list.
fn for_each_block(
    call: &Call,
    design: OnDevice,
    rows: &[usize],
    (height, columns): (usize, usize),
    mut visit: impl FnMut(Range<usize>, Packed) -> Result<()>,
) -> Result<()> {
    let mut room = call.scratch(height * columns)?;
    design.for_each_panel(call, |held, panel| {
        let source = Source { panel, first_row: held.start, shift: design.shift, scale: None };
        pieces(positions_in(rows, &held), height).try_for_each(|run| {
            visit(run.clone(), source.gather(call, &rows[run], 0..columns, room.slice_mut())?)
        })
    })
}

/// One set of [`Residuals::sums`] after another, to be added in order.
pub(super) fn partial_sums(call: &Call, design: OnDevice, pass: Residuals) -> Result<Vec<f64>> {
    let ((columns, fits), targets) = (pass.coefficients.shape(), pass.response.ncols());
    let height = lines_in_block(call.gpu().memory_limit(), pass.entries_per_row(), pass.rows.len());
    let upload = |matrix| Uploaded::new(call, matrix);
    let none = pass.coefficients.get(..0, ..0);
    let (basis, filters, tolerances, intercept) = match pass.hat {
        Some(hat) => {
            (hat.basis, hat.filters, ColRef::from_slice(hat.tolerances).as_mat(), hat.intercept)
        }
        None => (none, none, none, 0.0),
    };
    let (mut rotated, mut leverages) =
        (call.scratch(height * basis.ncols())?, call.scratch(height * filters.ncols())?);
    let (basis, filters, tolerances) = (upload(basis)?, upload(filters)?, upload(tolerances)?);
    let (coefficients, mut fitted) = (upload(pass.coefficients)?, call.scratch(height * fits)?);
    let mut observed = call.scratch(height * (1 + targets))?;
    let mut observed_on_host = zeroed_vec(height * (1 + targets))?;

    let slices = slices(height, fits);
    let mut sums = call.scratch::<f64>(2 * slices * fits)?;
    call.fill_zero(sums.slice_mut())?;
    let shape = Launch {
        grid: [fits as u32, slices as u32, 1],
        block: [THREADS as u32, 1, 1],
        shared_bytes: 0,
    };

    for_each_block(call, design, pass.rows, (height, columns), |run, block| {
        let len = run.len() * (1 + targets);
        let (rows, observed) = (run.len() as u32, observed.slice_mut().range_mut(0..len));
        pass.observe(&pass.rows[run], &mut observed_on_host[..len]);
        call.upload(observed, &observed_on_host[..len])?;
        let fitted = multiply(call, block, coefficients.packed(), fitted.slice_mut())?.entries;
        let leverages = if pass.hat.is_some() {
            let len = multiply(call, block, basis.packed(), rotated.slice_mut())?.entries.len();
            square(call, rotated.slice_mut().range_mut(0..len))?;
            let rotated = Packed::at_start_of(rotated.slice(), rows as usize, len / rows as usize);
            multiply(call, rotated, filters.packed(), leverages.slice_mut())?.entries
        } else {
            DeviceSlice::empty()
        };
        let (targets, tolerances) = (targets as u32, tolerances.packed().entries);
        let arguments =
            (fitted, leverages, &*observed, rows, targets, intercept, tolerances, sums.slice_mut());
        // SAFETY: the arguments match the kernel's. Each matrix has the run's rows, there is a
        // tolerance for each λ unless the leverages are null, and a pair of sums for each block.
        unsafe { call.launch(&MODULE, "rows_add_squares", shape, arguments) }
    })?;
    let mut parts = zeroed_vec(sums.slice().len())?;
    call.download(sums.slice(), &mut parts).map(|()| parts)
}

pub(super) fn fitted(
    call: &Call,
    design: OnDevice,
    rows: &[usize],
    coefficients: MatRef<f64>,
) -> Result<Mat<f64>> {
    let (columns, fits) = coefficients.shape();
    let height = lines_in_block(call.gpu().memory_limit(), columns + fits, rows.len());
    let (coefficients, mut room) =
        (Uploaded::new(call, coefficients)?, call.scratch(height * fits)?);
    let mut fitted = zeros(rows.len(), fits)?;
    for_each_block(call, design, rows, (height, columns), |run, block| {
        let product = multiply(call, block, coefficients.packed(), room.slice_mut())?;
        download_matrix(call, product.entries, fitted.get_mut(run, ..))
    })?;
    Ok(fitted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_fits_still_fill_the_card_and_few_rows_take_one_block_each() {
        assert_eq!(slices(4_000_000, 1), BLOCKS);
        assert_eq!(slices(12_000, 100), 11);
        assert_eq!(slices(12_000, 100_000), 1);
        assert_eq!(slices(5, 3), 1);
    }
}
