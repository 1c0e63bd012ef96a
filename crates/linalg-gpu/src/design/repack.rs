//! Copying a matrix that is already on the device into a panel's layout.

use super::panel::PanelView;
use gramlin_core::Result;
use gramlin_core::internal::invalid_argument;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Ptx};

static MODULE: Ptx = Ptx::new("repack", include_str!("../../ptx/repack.ptx"));

const TILE_ENTRIES: usize = 1024;
const MAX_TILE_WIDTH: usize = 32;

/// Fills `panel`, pad column included, from `source[i·row_stride + j·column_stride]`. It only
/// enqueues the copy.
pub(crate) fn repack(
    call: &Call,
    source: DeviceSlice<'_, f64>,
    row_stride: usize,
    column_stride: usize,
    panel: PanelView<'_>,
) -> Result<()> {
    let PanelView { data, rows, columns, stride } = panel;
    let last_row = (rows - 1).saturating_mul(row_stride);
    let last_entry = last_row.saturating_add((columns - 1).saturating_mul(column_stride));
    if last_entry >= source.len() {
        let reason = format!(
            "{row_stride} and {column_stride} take a {rows} × {columns} matrix past the {} entries given",
            source.len()
        );
        return Err(invalid_argument("strides", reason));
    }

    let width = stride.next_power_of_two().min(MAX_TILE_WIDTH);
    let grid = [rows.div_ceil(TILE_ENTRIES / width) as u32, stride.div_ceil(width) as u32, 1];
    let shape = Launch { grid, block: [256, 1, 1], shared_bytes: 0 };
    let [rows, columns, stride] = [rows, columns, stride].map(|size| size as i32);
    let (row_stride, column_stride) = (row_stride as u64, column_stride as u64);
    let arguments = (source, row_stride, column_stride, data, rows, columns, stride, width.ilog2());
    // SAFETY: the arguments match the kernel's, the source's last entry was checked, and the panel
    // holds `rows` rows of `stride` entries.
    unsafe { call.launch(&MODULE, "repack_panel", shape, arguments) }
}
