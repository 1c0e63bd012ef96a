//! The structs that the kernels take and give, which mirror those in `kernels/arrow/system.cuh` and
//! `kernels/arrow/arrow_cg.cu`.

use crate::packed::Pattern;
use crate::pcg::{Norms, Progress, State};
use crate::resident::Resident;
use bytemuck::{Pod, Zeroable};
use gramlin_device_runtime::internal::DeviceSlice;

const RUNNING: u32 = 0;
const PAUSED: u32 = 1;
const ROW_FAILED: u32 = 2;

/// The scalars of a solve, most of them those of [`Progress`]. Zeros are its start.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Status {
    residual_squared: f64,
    rhs_squared: f64,
    residual_energy: f64,
    /// How far β moves along the direction.
    step: f64,
    /// How much of one direction the next keeps.
    carry: f64,
    iterations: u64,
    state: u32,
    /// The complement of the lowest failed row, so that 0 is none.
    failed_row_complement: u32,
    finished_blocks: u32,
    padding: u32,
    rhs_energy: f64,
    rhs_magnitude: f64,
    descent: f64,
    curvature: f64,
}

impl Status {
    pub fn progress(&self) -> Progress {
        let state = match self.state {
            RUNNING => State::Running,
            PAUSED => State::Paused,
            ROW_FAILED => State::RowFailed(!self.failed_row_complement as usize),
            _ => State::SchurFailed,
        };
        Progress {
            state,
            iterations: self.iterations as usize,
            residual: Norms { squared: self.residual_squared, energy: self.residual_energy },
            rhs: Norms { squared: self.rhs_squared, energy: self.rhs_energy },
            rhs_magnitude: self.rhs_magnitude,
            descent: self.descent,
            curvature: self.curvature,
        }
    }
}

/// A resident system by its device addresses, with one solve's row factors and status.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct System {
    arrays: [u64; 18],
    row_count: u32,
    first_coupled_row: u32,
    patch_count: u32,
    beta_dim: u32,
    /// p in the sparse lane, and 0 in the framed one.
    channels: u32,
    /// Kernels do nothing in this state and the later ones.
    idle_from: u32,
}

impl System {
    /// Its kernels run unless something has failed.
    pub fn new(
        pattern: &Pattern,
        resident: &Resident,
        row_factors: &mut DeviceSlice<f64>,
        status: &mut DeviceSlice<Status>,
    ) -> Self {
        let index = &resident.index;
        Self {
            arrays: [
                resident.tiles.slice().address(),
                resident.rows.slice().address(),
                resident.term_starts.slice().address(),
                resident.terms.slice().address(),
                resident.uses.slice().address(),
                resident.block_starts.slice().address(),
                resident.blocks.slice().address(),
                resident.row_blocks.slice().address(),
                resident.jacobians.slice().address(),
                resident.term_values.slice().address(),
                resident.couplings.slice().address(),
                resident.frames.slice().address(),
                index.visits.slice().address(),
                index.spans.slice().address(),
                index.bases.slice().address(),
                index.patches.slice().address(),
                row_factors.address_mut(),
                status.address_mut(),
            ],
            row_count: pattern.rows.len() as u32,
            first_coupled_row: index.first_coupled_row as u32,
            patch_count: index.patches.slice().len() as u32,
            beta_dim: pattern.beta_dim as u32,
            channels: pattern.lane.channels() as u32,
            idle_from: ROW_FAILED,
        }
    }

    /// Its kernels also stop while the iteration is paused.
    pub fn while_running(self) -> Self {
        Self { idle_from: PAUSED, ..self }
    }
}

/// The vectors of conjugate gradients, by their device addresses.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Vectors {
    pub beta: u64,
    pub rhs: u64,
    pub residual: u64,
    pub direction: u64,
    pub product: u64,
    pub preconditioned: u64,
    pub preconditioner: u64,
    pub block_sums: u64,
    pub tolerance: f64,
    pub rhs_scale: f64,
    pub team_size: u32,
    pub is_scalar: u32,
}
