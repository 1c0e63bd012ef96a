//! Copying a matrix that is already on the device into a panel's layout.

use super::panel::stride_for;
use gramlin_core::Result;
use gramlin_core::internal::invalid_argument;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Ptx};

static MODULE: Ptx = Ptx::new("repack", include_str!("../../ptx/repack.ptx"));

const TILE_ENTRIES: usize = 1024;
const MAX_TILE_WIDTH: usize = 32;

/// Fills `panel`, of so many `columns` and a pad, from `source[i·row_stride + j·column_stride]`. It only
/// enqueues the copy.
pub(crate) fn repack(
    call: &Call,
    source: &DeviceSlice<f64>,
    (row_stride, column_stride): (usize, usize),
    columns: usize,
    panel: &mut DeviceSlice<f64>,
) -> Result<()> {
    let (rows, stride) = (panel.len() / stride_for(columns), stride_for(columns));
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
    let arguments =
        (source, row_stride, column_stride, panel, rows, columns, stride, width.ilog2());
    // SAFETY: the arguments match the kernel's, the source's last entry was checked, and the panel
    // holds `rows` rows of `stride` entries.
    unsafe { call.launch(&MODULE, "repack_panel", shape, arguments) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::design::panel::Panel;
    use gramlin_core::Error;
    use gramlin_device_runtime::internal::ExecutorInternals;

    /// Repacks from a source of `len` entries that count up from 1.
    fn repacked(
        call: &Call,
        shape: [usize; 2],
        strides: [usize; 2],
        len: usize,
    ) -> Result<Vec<f64>> {
        let source = call.alloc_from(&(1..=len).map(|k| k as f64).collect::<Vec<_>>())?;
        let mut panel = Panel::allocate(call, 0..shape[0], shape[1])?;
        repack(call, source.slice(), strides.into(), shape[1], panel.data_mut())?;
        Ok(call.fetch(panel.view().data())?.read()?.to_vec())
    }

    #[test]
    fn takes_any_strides_that_stay_within_the_source() {
        let gpu = gramlin_testkit::device().start_gpu().unwrap();
        for [rows, columns] in [[1, 1], [1030, 1], [520, 2], [300, 5], [33, 32], [40, 67]] {
            for strides in
                [[columns, 1], [1, rows], [2 * columns + 3, 2], [3, 3 * rows + 1], [0, 1]]
            {
                let index = |i: usize, j: usize| i * strides[0] + j * strides[1];
                let len = index(rows - 1, columns - 1) + 1;
                let run =
                    |len| gpu.enter("test", |call| repacked(call, [rows, columns], strides, len));

                let panel = run(len).unwrap();
                for (i, row) in panel.chunks(panel.len() / rows).enumerate() {
                    for (j, &entry) in row.iter().enumerate() {
                        let expected = if j < columns { index(i, j) + 1 } else { 0 };
                        assert_eq!(entry, expected as f64, "({i}, {j}) with strides {strides:?}");
                    }
                }
                assert!(matches!(run(len - 1), Err(Error::InvalidArgument { .. })));
            }
        }
    }
}
