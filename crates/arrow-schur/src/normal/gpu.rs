//! The normal equations on the device. The Jacobians go up, and B never comes down.

use super::Plan;
use super::plan::{BorderPlan, Link, Pair, Sum, Visit};
use crate::Result;
use crate::launch::{NORMAL, WARP, teams};
use crate::packed::Packed;
use crate::resident::Resident;
use crate::residuals::Structure;
use gramlin_device_runtime::internal::{Call, DeviceBuffer};

/// The most warps that share a block of C.
const MAX_SHARES: usize = 1024;

/// The plan on the device, and room for the problem's values.
pub(crate) struct DevicePlan {
    visit_starts: DeviceBuffer<u32>,
    visits: DeviceBuffer<Visit>,
    links: DeviceBuffer<Link>,
    sums: DeviceBuffer<Sum>,
    pairs: DeviceBuffer<Pair>,
    values: DeviceBuffer<f64>,
}

/// Forms the resident operands. `packed` gets all but B, since damping and the pivot rule need them.
pub(crate) fn form(
    call: &Call,
    (structure, plan): (&Structure, &Plan),
    values: &[f64],
    resident: &mut Resident,
    packed: &mut Packed,
) -> Result<()> {
    let uploads = &mut resident.uploads;
    let on_device = match &mut resident.normal {
        Some(on_device) => on_device,
        none => {
            let border = BorderPlan::whole(structure, &packed.pattern)?;
            none.insert(DevicePlan {
                visit_starts: uploads.array(call, &plan.visit_starts)?,
                visits: uploads.array(call, &plan.visits)?,
                links: uploads.array(call, &plan.links)?,
                sums: uploads.array(call, &border.sums)?,
                pairs: uploads.array(call, &border.pairs)?,
                values: call.alloc(values.len())?,
            })
        }
    };
    uploads.refill(call, on_device.values.slice_mut(), values)?;
    let (values, rows) = (on_device.values.slice(), packed.pattern.rows.len());
    for sums in [&mut resident.row_blocks, &mut resident.term_values, &mut resident.row_gradient] {
        call.fill_zero(sums.slice_mut())?;
    }
    let arguments = (
        resident.tiles.slice(),
        resident.rows.slice(),
        rows as u32,
        on_device.visit_starts.slice(),
        on_device.visits.slice(),
        on_device.links.slice(),
        values,
        resident.row_blocks.slice_mut(),
        resident.term_values.slice_mut(),
        resident.row_gradient.slice_mut(),
    );
    // SAFETY: the arguments match the kernel's, and the plan was made with the resident pattern.
    unsafe { call.launch(&NORMAL, "normal_rows", teams(rows, WARP as u32), arguments) }?;

    let (count, longest) = (packed.pattern.blocks.len(), resident.index.max_tile_len);
    let mut shape = teams(count, WARP as u32);
    shape.grid[1] = (longest * (longest + 1)).div_ceil(WARP).min(MAX_SHARES) as u32;
    let arguments = (
        resident.tiles.slice(),
        on_device.sums.slice(),
        count as u32,
        on_device.pairs.slice(),
        values,
        resident.frames.slice_mut(),
        resident.beta_gradient.slice_mut(),
    );
    // SAFETY: as above, and the sums end with their mark.
    unsafe { call.launch(&NORMAL, "normal_border", shape, arguments) }?;

    call.download(resident.row_blocks.slice(), &mut packed.values.row_blocks)?;
    call.download(resident.frames.slice(), &mut packed.values.frames)?;
    call.download(resident.row_gradient.slice(), &mut packed.gradients.rows)?;
    call.download(resident.beta_gradient.slice(), &mut packed.gradients.beta)?;
    packed.gradients.rescale();
    resident.set_gradients(call, packed)
}
