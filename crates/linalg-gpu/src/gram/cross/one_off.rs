//! Xᵀ diag(w) Y of two matrices that are used once.

use super::{FIRST, SECOND, Source, Sums, check_rows, product_on_device, product_on_host};
use crate::cholesky::check_order;
use crate::design::OnHost;
use crate::design::panel::{PanelView, stride_for};
use crate::matrix::{Geometry, Matrices, MatricesMut, Part, zeros};
use crate::simd::pieces;
use crate::{AsMatrix, AsVector, Executor, Result};
use faer::Mat;
use gramlin_device_runtime::internal::{
    Call, Demand, DeviceSlice, ExecutorInternals, Operand, Storage,
};
use gramlin_policy::DispatchOp;
use std::ops::Range;

/// The entries of X and Y that are on the device at a time, unless that is fewer than `LEAST_ROWS`.
const RUN_ENTRIES: usize = 1 << 23;

/// Nor more than this share of the memory limit: a run's weights and its staging need room too.
const SHARE_OF_LIMIT: usize = 16;

/// Enough that a wide product is not spent on reading and writing its result.
const LEAST_ROWS: usize = 512;

/// Xᵀ diag(w) Y, for matrices that are used once. In a loop, use [`Design::xt_diag_y`].
///
/// The executor places the call by its own work and traffic. The GPU takes the rows in runs, so the
/// matrices need not fit its memory.
///
/// ```
/// use gramlin_linalg_gpu::{Executor, faer::mat, xt_diag_y};
///
/// let (x, y) = (mat![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]], mat![[3.0], [4.0], [5.0]]);
/// assert_eq!(xt_diag_y(&Executor::auto()?, &x, &y, &[1.0, -1.0, 2.0])?, mat![[9.0], [16.0]]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
///
/// # Errors
/// As [`Design::xt_diag_y`], and [`Error::TooLarge`](crate::Error::TooLarge) above 46,340 columns.
///
/// [`Design::xt_diag_y`]: crate::Design::xt_diag_y
pub fn xt_diag_y(
    executor: &Executor,
    x: impl AsMatrix,
    y: impl AsMatrix,
    weights: &(impl AsVector + ?Sized),
) -> Result<Mat<f64>> {
    product(executor, x.matrices(), y.matrices(), &weights.operand())
}

fn product(
    executor: &Executor,
    x: Matrices,
    y: Matrices,
    weights: &Operand<f64>,
) -> Result<Mat<f64>> {
    let ((n, p), q) = (x.shape(), y.shape().1);
    check_rows(n, y.shape().0, weights)?;
    check_order("the number of columns", p.max(q))?;
    if n == 0 || p == 0 || q == 0 {
        return zeros(p, q);
    }
    let on_host = || {
        let (x, y, mut product) = (x.to_host()?, y.to_host()?, zeros(p, q)?);
        let [x, y] = [&x, &y].map(|matrix| OnHost { x: matrix.view(), shift: None });
        product_on_host(executor, x, y, weights, product.as_mut()).map(|()| product)
    };
    let on_device = |call: &Call| {
        let mut product = zeros(p, q)?;
        let add_panels = |sums: Sums| add_runs(call, x, y, sums);
        let blame =
            || x.check_finite(FIRST, Part::All).and_then(|()| y.check_finite(SECOND, Part::All));
        product_on_device(call, weights, &mut product.as_mut().into(), add_panels, blame)?;
        Ok(product)
    };
    let result = p * q * size_of::<f64>();
    let demand = Demand::new(DispatchOp::XtDiagY { n, px: p, q }).download(result).occupies(result);
    let demand = y.add_to(x.add_to(demand, executor), executor);
    let bytes = n.saturating_mul(size_of::<f64>());
    let demand = match weights {
        Operand::Device { gpu, .. } if executor.owns(gpu) => demand.resident(bytes),
        Operand::Pinned { gpu, .. } if executor.owns(gpu) => demand.pinned(bytes),
        _ => demand.upload(bytes),
    };
    executor.run(demand, on_host, on_device)
}

fn add_runs(call: &Call, x: Matrices, y: Matrices, mut sums: Sums) -> Result<()> {
    let [x_stride, y_stride] = [x, y].map(|matrix| stride_for(matrix.shape().1));
    let entries = RUN_ENTRIES.min(call.gpu().memory_limit() / SHARE_OF_LIMIT / size_of::<f64>());
    // Whole warps of rows keep each run's weights aligned.
    let run_rows = (entries / (x_stride + y_stride)).max(LEAST_ROWS).next_multiple_of(32);
    let (rows, most) = (x.shape().0, run_rows.min(x.shape().0));
    let (mut x_room, mut y_room) = (call.scratch(most * x_stride)?, call.scratch(most * y_stride)?);
    pieces(0..rows, run_rows).try_for_each(|run| {
        let x = pack_run(call, x, &run, x_room.slice_mut())?;
        let y = pack_run(call, y, &run, y_room.slice_mut())?;
        sums.add_rows(call, run, x, y)
    })
}

/// Queues the copy of some rows of `matrix` into `room`, laid out as a design's are.
fn pack_run<'a>(
    call: &Call,
    matrix: Matrices,
    run: &Range<usize>,
    room: &'a mut DeviceSlice<f64>,
) -> Result<Source<'a>> {
    let (rows, columns) = (run.len(), matrix.shape().1);
    let stride = stride_for(columns);
    let data = room.range_mut(0..rows * stride);
    if stride > columns && run.start == 0 {
        call.fill_zero(data)?;
    }
    let geometry = |len| Geometry::within(len, [1, rows, columns], [0, stride, 1]);
    MatricesMut::in_vector(Storage::Device { gpu: call.gpu(), slice: data }, geometry)?
        .copy_from(call, matrix.submatrix([run.start, 0], [rows, columns])?)?;
    Ok(Source { panel: PanelView::at_start_of(room, rows, columns), shift: None })
}
