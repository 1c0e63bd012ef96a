//! S on the device, as a pass over the rows, a pass over the tiles, and the sum of its results.
//! Only what returns values waits. An empty slice stands for a vector of zeros.

use super::arguments::{Status, System};
use super::download;
use crate::damping::{Rule, Shifts};
use crate::launch::{
    CG, FACTORS, FRAMED, SPARSE_ROWS, SPARSE_TILES, WARP, WINDOW, one_wave_of_teams, runs_of_rows,
    team_size, teams,
};
use crate::packed::{Lane, Pattern};
use crate::pcg::Progress;
use crate::resident::Resident;
use crate::{Result, Ridges};
use bytemuck::Zeroable;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Scratch};

type Vector<'a> = &'a DeviceSlice<f64>;
type Output<'a> = &'a mut DeviceSlice<f64>;

const ZERO: Vector = DeviceSlice::empty();

/// The lanes that work out the damping of a row or a tile.
const SHIFT_TEAM: u32 = 4;

pub(crate) struct Operator<'a> {
    pub call: &'a Call<'a>,
    pub pattern: &'a Pattern,
    pub resident: &'a Resident,
    pub system: System,
    pub status: Scratch<'a, Status>,
    pub beta_ridge: f64,
    /// Each row's A⁻¹ (g + B x), and as much again to work in.
    privates: Scratch<'a, f64>,
    /// w: in the sparse lane, Lᵀ times each of those.
    pub lines: Scratch<'a, f64>,
    partials: Scratch<'a, f64>,
    pub row_factors: Scratch<'a, f64>,
    /// Those of the rows and then those of β, if there are any.
    shifts: Option<Scratch<'a, f64>>,
}

impl<'a> Operator<'a> {
    pub fn new(
        call: &'a Call<'a>,
        pattern: &'a Pattern,
        resident: &'a Resident,
        shifts: &Shifts,
    ) -> Result<Self> {
        let (mut status, mut row_factors) =
            (call.scratch(1)?, call.scratch(resident.row_blocks.slice().len())?);
        let mut operator = Self {
            call,
            pattern,
            resident,
            system: System::new(pattern, resident, row_factors.slice_mut(), status.slice_mut()),
            status,
            beta_ridge: 0.0,
            privates: call.scratch(2 * pattern.private_dim)?,
            lines: call.scratch(resident.index.lines_len)?,
            partials: call.scratch(resident.index.product.partial_len)?,
            row_factors,
            shifts: None,
        };
        if shifts.rows.len() + shifts.beta.len() > 0 {
            operator.shifts = Some(operator.shifts_like(shifts)?);
        }
        Ok(operator)
    }

    /// Works them out from the resident operands, unless they were given.
    fn shifts_like(&self, shifts: &Shifts) -> Result<Scratch<'a, f64>> {
        let (call, pattern) = (self.call, self.pattern);
        let mut both = call.scratch(pattern.private_dim + pattern.beta_dim)?;
        let (rows, beta) = both.slice_mut().split_at_mut(pattern.private_dim);
        if let Some(Rule { lambda, least, most }) = shifts.rule {
            let tiles = pattern.tiles.len();
            let shape = teams(pattern.rows.len() + tiles, SHIFT_TEAM);
            let arguments =
                (self.system, SHIFT_TEAM, tiles as u32, lambda, least, most, rows, beta);
            // SAFETY: the arguments match the kernel's, and the outputs are as long as t and β.
            unsafe { call.launch(&FACTORS, "arrow_shifts", shape, arguments) }?;
        } else {
            call.upload(rows, &shifts.rows)?;
            call.upload(beta, &shifts.beta)?;
        }
        Ok(both)
    }

    fn row_shifts(&self) -> Vector<'_> {
        self.shifts.as_ref().map_or(ZERO, |both| both.slice().range(0..self.pattern.private_dim))
    }

    pub fn beta_shifts(&self) -> Vector<'_> {
        let both = self.shifts.as_ref().map(Scratch::slice);
        both.map_or(ZERO, |both| both.range(self.pattern.private_dim..both.len()))
    }

    /// Waits for the status.
    pub fn look(&self) -> Result<Progress> {
        let mut status = [Status::zeroed()];
        self.call.download(self.status.slice(), &mut status).map(|()| status[0].progress())
    }

    /// Clears the status, and factors the row blocks.
    pub fn factor(&mut self, ridges: Ridges) -> Result<()> {
        self.beta_ridge = ridges.beta();
        self.call.fill_zero(self.status.slice_mut())?;
        let team = team_size(self.pattern.max_row_order);
        let (shape, arguments) = (
            teams(self.pattern.rows.len(), team),
            (self.system, team, ridges.t(), self.row_shifts()),
        );
        // SAFETY: the arguments match the kernel's, and the factors are as long as the row blocks.
        unsafe { self.call.launch(&FACTORS, "arrow_factor_rows", shape, arguments) }
    }

    /// `out` = S x. With `block_sums`, the status also gets the step along x.
    pub fn multiply(
        &mut self,
        system: System,
        x: Vector,
        out: Output,
        block_sums: Output,
    ) -> Result<()> {
        self.pass_over_rows(system, ZERO, x, true)?;
        self.pass_over_tiles(system, x)?;
        self.assemble(system, (self.beta_ridge, self.beta_shifts(), x), false, out, block_sums)
    }

    /// `out` = −g_β + Σ Bᵀ A⁻¹ g.
    pub fn right_hand_side(&mut self, [rows, beta]: [Vector; 2], out: Output) -> Result<()> {
        self.pass_over_rows(self.system, rows, ZERO, true)?;
        self.pass_over_tiles(self.system, ZERO)?;
        self.assemble(self.system, (1.0, ZERO, beta), true, out, DeviceSlice::empty())
    }

    /// Waits for t = −A⁻¹ (g + B β).
    pub fn back_substitute(&mut self, g: Vector, beta: Vector) -> Result<Vec<f64>> {
        self.pass_over_rows(self.system, g, beta, false)?;
        let mut t = download(self.call, self.privates.slice().range(0..self.pattern.private_dim))?;
        t.iter_mut().for_each(|entry| *entry = 0.0 - *entry);
        Ok(t)
    }

    /// The teams' size, and the launch, of a kernel that walks the patches and sums over its grid.
    pub fn over_patches(&self) -> (u32, Launch) {
        let (index, multiprocessors) = (&self.resident.index, self.call.card().multiprocessors());
        let team = team_size(index.max_patch_order);
        (team, one_wave_of_teams(index.patches.slice().len(), team, multiprocessors))
    }

    /// The launch of a sparse kernel that walks the rows.
    pub fn over_rows(&self) -> Launch {
        runs_of_rows(self.pattern.rows.len(), self.call.card().multiprocessors())
    }

    fn pass_over_rows(
        &mut self,
        system: System,
        g: Vector,
        x: Vector,
        is_for_tiles: bool,
    ) -> Result<()> {
        let (call, over_rows) = (self.call, self.over_rows());
        let (z, spare) = self.privates.slice_mut().split_at_mut(self.pattern.private_dim);
        let (rows, order) = (self.pattern.rows.len(), self.pattern.max_row_order);
        let w = if is_for_tiles { self.lines.slice_mut() } else { DeviceSlice::empty() };
        let Lane::Sparse { channels } = self.pattern.lane else {
            // A lane reads two entries of a line of B at a time.
            let team = team_size(self.resident.index.max_tile_len.max(order).div_ceil(2));
            let arguments = (system, team, g, x, z, spare);
            // SAFETY: the arguments match the kernel's. Each vector is null or has its full length.
            return unsafe {
                call.launch(&FRAMED, "arrow_framed_rows", teams(rows, team), arguments)
            };
        };
        let is_even = channels % 2 == 0;
        if g.is_empty() && !w.is_empty() && order <= WINDOW.0 && channels <= WINDOW.1 {
            let kernel = if is_even {
                "arrow_sparse_small_rows_even"
            } else {
                "arrow_sparse_small_rows_odd"
            };
            // SAFETY: the arguments match the kernel's, and the rows fit its window. x and w are
            // whole lines of p from an aligned start.
            unsafe { call.launch(&SPARSE_ROWS, kernel, over_rows, (system, x, w)) }
        } else {
            let kernel = if is_even { "arrow_sparse_rows_even" } else { "arrow_sparse_rows_odd" };
            // SAFETY: the arguments match the kernel's. Each vector is null or has its full length,
            // and x and w start aligned.
            unsafe { call.launch(&SPARSE_ROWS, kernel, over_rows, (system, g, x, z, spare, w)) }
        }
    }

    fn pass_over_tiles(&mut self, system: System, x: Vector) -> Result<()> {
        let (module, kernel, from_rows) = match self.pattern.lane {
            Lane::Sparse { channels } if channels % 2 == 0 => {
                (&SPARSE_TILES, "arrow_sparse_tiles_even", self.lines.slice())
            }
            Lane::Sparse { .. } => (&SPARSE_TILES, "arrow_sparse_tiles_odd", self.lines.slice()),
            Lane::Framed => (&FRAMED, "arrow_framed_tiles", self.privates.slice()),
        };
        let shares = self.resident.index.product.shares.slice();
        let arguments =
            (system, shares, shares.len() as u32, x, from_rows, self.partials.slice_mut());
        // SAFETY: the arguments match these kernels'. The shares were cut for this lane's kernel,
        // and stay within the partial results.
        unsafe { self.call.launch(module, kernel, teams(shares.len(), WARP as u32), arguments) }
    }

    fn assemble(
        &self,
        system: System,
        (scale, shifts, x): (f64, Vector, Vector),
        negates: bool,
        out: Output,
        block_sums: Output,
    ) -> Result<()> {
        let (team, shape) = self.over_patches();
        let (runs, partials) = (self.resident.index.product.runs.slice(), self.partials.slice());
        let arguments =
            (system, team, runs, partials, scale, shifts, x, u32::from(negates), out, block_sums);
        // SAFETY: the arguments match the kernel's. x and `out` are as long as β, a team has a lane
        // for each entry of a patch, and `block_sums` is null or has room for each block.
        unsafe { self.call.launch(&CG, "arrow_assemble", shape, arguments) }
    }
}
