//! The pass on the device. Only the model goes up with the row vectors, and p + 2 sums come back.

use super::plan::{Plan, THREADS, most_slabs};
use super::{Doubled, Model};
use crate::Result;
use crate::design::OnDevice;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Operand, Ptx};

static MODULE: Ptx = Ptx::new("gradient", include_str!("../../ptx/gradient.ptx"));

/// XᵀWr, then Σ wr and Σ wr². The vectors have an entry for each row.
pub(super) fn sums(
    call: &Call,
    design: OnDevice,
    y: &Operand<f64>,
    weights: Option<&Operand<f64>>,
    Model { intercept, coefficients }: Model,
) -> Result<Vec<Doubled>> {
    let width = coefficients.len() + 2;
    let slabs = most_slabs(y.len(), call.card().multiprocessors() as usize);
    let model = call.scratch_from(&[coefficients, &[intercept.high, intercept.low]].concat())?;
    let mut partial = call.scratch::<Doubled>(slabs * width)?;
    let (model, partial) = (model.slice(), partial.slice_mut());
    call.fill_zero(partial)?;

    design.for_each_panel(call, |rows, panel| {
        let y = y.stage(call, rows.clone(), true)?;
        let weights = weights.map(|weights| weights.stage(call, rows, true)).transpose()?;
        let weights = weights.as_ref().map_or(&*DeviceSlice::empty(), |weights| weights.slice());
        let (data, rows, columns, stride) = panel.parts();
        let plan = Plan::new(rows, columns, slabs);
        let [rows, columns, stride, lanes, slab_rows] =
            [rows, columns, stride, plan.lanes, plan.slab_rows].map(|size| size as i32);
        let y = y.slice();
        let arguments =
            (data, rows, columns, stride, y, weights, model, lanes, slab_rows, &mut *partial);
        // SAFETY: the arguments match the kernel's. The vectors cover the panel's rows, the model
        // its columns, and `partial` has a row for each block.
        unsafe { call.launch(&MODULE, "gradient_of_panel", grid(plan.slabs), arguments) }
    })?;

    let (shape, arguments) =
        (grid(width.div_ceil(THREADS)), (&mut *partial, slabs as i32, width as i32));
    // SAFETY: the arguments match the kernel's, and `partial` has that shape.
    unsafe { call.launch(&MODULE, "gradient_sum_slabs", shape, arguments) }?;
    Ok(call.fetch(partial.range(0..width))?.read()?.to_vec())
}

fn grid(blocks: usize) -> Launch {
    Launch { grid: [blocks as u32, 1, 1], block: [THREADS as u32, 1, 1], shared_bytes: 0 }
}
