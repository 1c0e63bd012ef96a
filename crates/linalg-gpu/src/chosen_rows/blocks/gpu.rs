//! Blocks on the device. Everything here is queued, and nothing is empty.

use crate::Result;
use crate::design::panel::PanelView;
use crate::matrix::upload_matrix;
use faer::MatRef;
use gramlin_device_runtime::internal::cublas::{FILL_LOWER, OP_N, OP_T};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Ptx, Scratch};
use std::ops::Range;

pub(in crate::chosen_rows) static MODULE: Ptx =
    Ptx::new("chosen_rows", include_str!("../../../ptx/chosen_rows.ptx"));

pub(in crate::chosen_rows) const THREADS: usize = 128;
const ENTRIES_PER_THREAD: usize = 4;

/// A pass takes at most this much scratch for its blocks, and this share of the memory limit.
const BLOCK_BYTES: usize = 64 << 20;
const SHARE_OF_LIMIT: usize = 32;

/// How many of `count` lines, each of `len` entries, a pass takes at a time.
pub(in crate::chosen_rows) fn lines_in_block(
    memory_limit: usize,
    len: usize,
    count: usize,
) -> usize {
    let bytes = BLOCK_BYTES.min(memory_limit / SHARE_OF_LIMIT);
    (bytes / size_of::<f64>() / len).clamp(1, count)
}

/// The positions in the ascending list `rows` of those that lie in `panel`.
pub(crate) fn positions_in(rows: &[usize], panel: &Range<usize>) -> Range<usize> {
    rows.partition_point(|&row| row < panel.start)..rows.partition_point(|&row| row < panel.end)
}

/// A matrix that is packed by columns.
#[derive(Clone, Copy)]
pub(in crate::chosen_rows) struct Packed<'a> {
    pub entries: &'a DeviceSlice<f64>,
    /// As it is stored.
    shape: (usize, usize),
    is_transposed: bool,
}

impl<'a> Packed<'a> {
    pub fn at_start_of(room: &'a DeviceSlice<f64>, rows: usize, columns: usize) -> Self {
        Self {
            entries: room.range(0..rows * columns),
            shape: (rows, columns),
            is_transposed: false,
        }
    }

    pub fn transpose(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    /// cuBLAS's operation, the rows and columns that result, and the leading dimension.
    fn for_blas(self) -> (u32, i32, i32, i32) {
        let (rows, columns) = (self.shape.0 as i32, self.shape.1 as i32);
        if self.is_transposed { (OP_T, columns, rows, rows) } else { (OP_N, rows, columns, rows) }
    }
}

/// A copy in scratch of a matrix on the host, which may be empty.
pub(in crate::chosen_rows) struct Uploaded<'a>(Scratch<'a, f64>, (usize, usize));

impl<'a> Uploaded<'a> {
    pub fn new(call: &'a Call, matrix: MatRef<f64>) -> Result<Self> {
        let mut room = call.scratch(matrix.nrows() * matrix.ncols())?;
        if !room.slice().is_empty() {
            upload_matrix(call, room.slice_mut(), matrix)?;
        }
        Ok(Self(room, matrix.shape()))
    }

    pub fn packed(&self) -> Packed<'_> {
        Packed::at_start_of(self.0.slice(), self.1.0, self.1.1)
    }
}

/// A panel, with what is applied to its columns as they are gathered.
#[derive(Clone, Copy)]
pub(in crate::chosen_rows) struct Source<'a> {
    pub panel: PanelView<'a>,
    /// The design's row that the panel starts at.
    pub first_row: usize,
    pub shift: Option<&'a DeviceSlice<f64>>,
    pub scale: Option<&'a DeviceSlice<f64>>,
}

impl Source<'_> {
    /// Packs (x − shift)·scale by rows at the start of `room`. The panel holds all of `rows`.
    pub fn gather<'r>(
        self,
        call: &Call,
        rows: &[usize],
        columns: Range<usize>,
        room: &'r mut DeviceSlice<f64>,
    ) -> Result<Packed<'r>> {
        let mut list = call.scratch::<u32>(rows.len())?;
        call.upload_with(list.slice_mut(), 1, |first, piece| {
            let in_panel = rows[first..].iter().map(|row| (row - self.first_row) as u32);
            piece.iter_mut().zip(in_panel).for_each(|(to, row)| *to = row);
        })?;
        let block = room.range_mut(0..columns.len() * rows.len());
        let [shift, scale] = [self.shift, self.scale]
            .map(|all| all.map_or(&*DeviceSlice::empty(), |all| all.range(columns.clone())));
        let (data, _, _, stride) = self.panel.parts();
        let (x, len) = (data.range(columns.start..data.len()), block.len());
        let (stride, width) = (stride as u32, columns.len() as u32);
        let arguments = (x, stride, list.slice(), width, len as u32, shift, scale, block);
        // SAFETY: the arguments match the kernel's, the listed rows and the columns are in the
        // panel, and the block holds them all.
        unsafe { call.launch(&MODULE, "rows_gather", over_entries(len), arguments) }?;
        Ok(Packed::at_start_of(room, columns.len(), rows.len()).transpose())
    }
}

pub(in crate::chosen_rows) fn square(call: &Call, block: &mut DeviceSlice<f64>) -> Result<()> {
    let len = block.len();
    // SAFETY: the arguments match the kernel's, and the length is the block's.
    unsafe { call.launch(&MODULE, "rows_square", over_entries(len), (block, len as u32)) }
}

/// Writes A·B at the start of `room`.
pub(in crate::chosen_rows) fn multiply<'r>(
    call: &Call,
    a: Packed,
    b: Packed,
    room: &'r mut DeviceSlice<f64>,
) -> Result<Packed<'r>> {
    let ((op_a, m, k, lda), (op_b, depth, n, ldb)) = (a.for_blas(), b.for_blas());
    assert_eq!(k, depth);
    let c = room.range_mut(0..m as usize * n as usize).as_mut_ptr();
    let [a, b] = [a, b].map(|matrix| matrix.entries.as_ptr());
    // SAFETY: the shapes agree, and each matrix is packed in a slice of its size.
    call.blas("cublasDgemm_v2", |api, handle| unsafe {
        (api.dgemm)(handle, op_a, op_b, m, n, k, &1.0, a, lda, b, ldb, &0.0, c, m)
    })?;
    Ok(Packed::at_start_of(room, m as usize, n as usize))
}

/// Adds A·Aᵀ to the lower triangle of `sum`, which is packed.
pub(in crate::chosen_rows) fn add_outer_product(
    call: &Call,
    a: Packed,
    sum: &mut DeviceSlice<f64>,
) -> Result<()> {
    let (op, n, k, lda) = a.for_blas();
    let (a, c) = (a.entries.as_ptr(), sum.range_mut(0..n as usize * n as usize).as_mut_ptr());
    // SAFETY: A is packed in a slice of its size, and the sum has n² entries.
    call.blas("cublasDsyrk_v2", |api, handle| unsafe {
        (api.dsyrk)(handle, FILL_LOWER, op, n, k, &1.0, a, lda, &1.0, c, n)
    })
}

fn over_entries(len: usize) -> Launch {
    let blocks = len.div_ceil(THREADS * ENTRIES_PER_THREAD) as u32;
    Launch { grid: [blocks, 1, 1], block: [THREADS as u32, 1, 1], shared_bytes: 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_bounded_and_never_empty() {
        assert_eq!(lines_in_block(usize::MAX, 512, usize::MAX) * 512 * 8, BLOCK_BYTES);
        assert_eq!(lines_in_block(1 << 20, 512, usize::MAX), 8);
        assert_eq!(lines_in_block(1 << 20, 46_340, usize::MAX), 1);
        assert_eq!(lines_in_block(usize::MAX, 3, 7), 7);
    }

    #[test]
    fn a_panel_takes_the_rows_that_it_holds() {
        let positions = [0..32, 32..64, 64..96].map(|panel| positions_in(&[0, 31, 64], &panel));
        assert_eq!(positions, [0..2, 2..2, 2..3]);
    }
}
