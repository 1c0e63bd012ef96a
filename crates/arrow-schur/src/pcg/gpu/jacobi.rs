//! The diagonal of S, or its blocks on the patches, formed and factored on the device.

use super::operator::Operator;
use crate::Result;
use crate::launch::{FACTORS, SPARSE_ROWS, SPARSE_TILES, WARP, team_size, teams};
use gramlin_device_runtime::internal::DeviceSlice;

/// As `kernels/arrow/arrow_factors.cu` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    /// Whatever its signs.
    Diagonal = 0,
    ScalarJacobi = 1,
    BlockJacobi = 2,
}

impl Operator<'_> {
    /// How many vectors of β's length the result takes.
    pub(super) fn columns(&self, goal: Goal) -> usize {
        if goal == Goal::BlockJacobi { self.resident.index.max_patch_order } else { 1 }
    }

    /// Queues the forming of `out`, which holds [`Self::columns`]. It overwrites w.
    pub(super) fn form_patches(&mut self, goal: Goal, out: &mut DeviceSlice<f64>) -> Result<()> {
        let index = &self.resident.index;
        let (runs, column_len) = (index.patch_sums.runs.slice(), index.patch_sums.partial_len);
        let mut partials = self.call.scratch(self.columns(goal) * column_len)?;
        if column_len > 0 {
            self.sum_over_rows(goal, partials.slice_mut())?;
        }
        let team = team_size(index.max_patch_order);
        let shape = teams(index.patches.slice().len(), team);
        let (goal, ridge, column_len) = (goal as u32, self.beta_ridge, column_len as u64);
        let arguments = (
            self.system,
            team,
            goal,
            ridge,
            self.beta_shifts(),
            runs,
            column_len,
            partials.slice(),
            out,
        );
        // SAFETY: the arguments match the kernel's. A team has a lane for each entry of a patch,
        // and both the partial results and `out` have the goal's columns.
        unsafe { self.call.launch(&FACTORS, "arrow_finish_patches", shape, arguments) }
    }

    fn sum_over_rows(&mut self, goal: Goal, partials: &mut DeviceSlice<f64>) -> Result<()> {
        let (call, system, index) = (self.call, self.system, &self.resident.index);
        let (shares, is_scalar) = (index.patch_sums.shares.slice(), goal != Goal::BlockJacobi);
        let (count, column_len) = (shares.len() as u32, index.patch_sums.partial_len as u64);
        let mut shape = teams(shares.len(), WARP as u32);
        if !index.has_patches_of_one_channel {
            let kernel = if is_scalar { "arrow_sum_diagonals" } else { "arrow_sum_patches" };
            let arguments = (system, shares, count, column_len, partials);
            // SAFETY: the arguments match these kernels'. Each share is a patch, and stays within
            // each column of the partial results.
            return unsafe { call.launch(&FACTORS, kernel, shape, arguments) };
        }
        let (over_rows, diagonals) = (self.over_rows(), self.lines.slice_mut());
        // SAFETY: the arguments match the kernel's, which writes a line of w for each coupled row.
        unsafe {
            call.launch(&SPARSE_ROWS, "arrow_sparse_diagonals", over_rows, (system, diagonals))
        }?;
        shape.grid[1] = self.columns(goal) as u32;
        let arguments =
            (system, shares, count, self.lines.slice(), u32::from(is_scalar), column_len, partials);
        // SAFETY: the arguments match the kernel's. Each share is a strip, and stays within each
        // column of the partial results.
        unsafe { call.launch(&SPARSE_TILES, "arrow_sparse_patches", shape, arguments) }
    }
}
