//! A whole step on the device, with one wait. Each panel's Gram is queued right behind its pass,
//! so a streamed panel crosses the bus once.

use super::plan::{Plan, THREADS};
use super::{Hessian, Sequel, Totals, Trial};
use crate::glm::problem::Problem;
use crate::glm::system::unless_singular;
use crate::{Design, DeviceVector, Penalty, Result, penalty};
use gramlin_device_runtime::internal::{
    Call, DeviceBuffer, DeviceSlice, Launch, Ptx, Staged, device_vector_in,
};
use gramlin_linalg_gpu::internal::{
    OnDevice, PanelView, add_panel_gram, download_matrix, gram_on_device, mirror_lower,
    solve_on_device, upload_matrix, zeros,
};
use std::ops::Range;

static MODULE: Ptx = Ptx::new("glm", include_str!("../../../ptx/glm.ptx"));

/// What stays on the device from step to step.
pub(super) struct Resident {
    /// The response, the prior weights and the offset. Those that are not here, for want of room,
    /// go up with each panel.
    vectors: [Option<DeviceBuffer<f64>>; 3],
    weights: Option<DeviceBuffer<f64>>,
    penalty_matrix: Option<DeviceBuffer<f64>>,
}

impl Resident {
    pub(super) fn upload(call: &Call, problem: &Problem) -> Result<Self> {
        let (design, mut vectors) = (&problem.design, [None, None, None]);
        let (n, p) = (design.nrows(), design.ncols());
        let mut penalty_matrix = None;
        if let Penalty::Matrix(given) = problem.penalty {
            let mut matrix = zeros(p, p)?;
            matrix.copy_from(given);
            mirror_lower(matrix.as_mut());
            upload_matrix(
                call,
                penalty_matrix.insert(call.alloc(p * p)?).slice_mut(),
                matrix.as_ref(),
            )?;
        }
        let count = 1 + problem.data.vectors().iter().flatten().count();
        if !has_room(call, design, count * n * size_of::<f64>())? {
            return call.wait().map(|()| Self { vectors, weights: None, penalty_matrix });
        }
        for (buffer, values) in vectors.iter_mut().zip(problem.data.vectors()) {
            if let Some(values) = values {
                *buffer = Some(call.alloc_from(values)?);
            }
        }
        let weights = Some(call.alloc(n)?);
        // The uploads are kept for later calls, so they must be known to have succeeded.
        call.wait().map(|()| Self { vectors, weights, penalty_matrix })
    }

    pub(super) fn take_weights(&mut self) -> Option<DeviceVector> {
        self.weights.take().map(device_vector_in)
    }
}

/// Whether `bytes` can be spared. A design that streams has reserved its scratch, and for any other
/// half of the memory is left.
fn has_room(call: &Call, design: &Design, bytes: usize) -> Result<bool> {
    let needed = if design.resident_rows() < design.nrows() { bytes } else { 2 * bytes };
    let fits = || Ok(needed + call.gpu().reserved() <= call.free_memory()?);
    if fits()? {
        return Ok(true);
    }
    call.release_caches();
    fits()
}

/// `Pass` in kernels/regression/glm.cu.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct PassArgument {
    x: u64,
    shift: u64,
    coefficients: u64,
    step: u64,
    vectors: [u64; 3],
    weights: u64,
    partials: u64,
    intercept: f64,
    intercept_step: f64,
    unit: f64,
    rows: i32,
    columns: i32,
    width: i32,
    formula: i32,
}

pub(super) struct Job<'a> {
    pub(super) call: &'a Call<'a>,
    pub(super) x: OnDevice<'a>,
    pub(super) problem: &'a Problem<'a>,
    pub(super) resident: &'a mut Resident,
    pub(super) trial: Trial<'a>,
}

impl Job<'_> {
    pub(super) fn run(
        self,
        sequel: Sequel,
        mut weights_to_host: Option<&mut [f64]>,
    ) -> Result<(Totals, Hessian)> {
        let Self { call, x, problem, resident, trial } = self;
        let on_panel = OnPanel { call, x, problem, vectors: &resident.vectors, trial };
        let p = trial.columns();
        let diagonal =
            if resident.penalty_matrix.is_some() { &Penalty::None } else { &problem.penalty };
        let diagonal = penalty::entries(diagonal, p);
        let inputs = [&trial.parameters[..p], &trial.step[..p], &diagonal, trial.pull];
        let mut small = call.scratch(5 * p + Totals::len(p))?;
        call.upload(small.slice_mut().range_mut(0..4 * p), &inputs.concat())?;
        let [coefficients, step, diagonal, pull, rhs, totals] =
            small.slice_mut().split_mut([p, p, p, p, p, Totals::len(p)]);
        // A Gram that overflows is found by whatever factors it, so nobody reads the flag.
        let (mut gram, mut flag) = (call.alloc(p * p)?, call.scratch(1)?);

        x.for_each_panel(call, |rows, panel| {
            let mut room;
            let weights = match &mut resident.weights {
                Some(weights) => weights.slice_mut().range_mut(rows.clone()),
                None => {
                    room = call.scratch(rows.len())?;
                    room.slice_mut()
                }
            };
            on_panel.pass(rows.clone(), panel, [coefficients, step], weights, totals)?;
            let (gram, flag) = (gram.slice_mut(), flag.slice_mut());
            add_panel_gram(call, panel, x.shift, weights, gram, rows.start > 0, flag)?;
            weights_to_host.as_mut().map_or(Ok(()), |host| call.download(weights, &mut host[rows]))
        })?;
        let fetched = call.fetch(totals)?;

        let hessian = if sequel == Sequel::Solve {
            let matrix = resident.penalty_matrix.as_ref();
            let matrix = matrix.map_or(&*DeviceSlice::empty(), DeviceBuffer::slice);
            let has_intercept = i32::from(problem.has_intercept);
            let arguments = (
                &*totals,
                p as i32,
                has_intercept,
                &*diagonal,
                matrix,
                &*pull,
                gram.slice_mut(),
                &mut *rhs,
            );
            // SAFETY: the arguments match the kernel's, and all are of order p, or null if allowed.
            unsafe { call.launch(&MODULE, "glm_reduce", blocks(p), arguments) }?;
            let solution = unless_singular(solve_on_device(call, gram.slice(), rhs))?;
            Hessian::Solved(gram_on_device(problem.design.executor(), gram, p), solution)
        } else {
            let mut copy = zeros(p, p)?;
            download_matrix(call, gram.slice(), copy.as_mut())?;
            Hessian::Gram(copy)
        };
        Ok((Totals(fetched.read()?.to_vec()), hessian))
    }
}

#[derive(Clone, Copy)]
struct OnPanel<'a> {
    call: &'a Call<'a>,
    x: OnDevice<'a>,
    problem: &'a Problem<'a>,
    vectors: &'a [Option<DeviceBuffer<f64>>; 3],
    trial: Trial<'a>,
}

impl OnPanel<'_> {
    /// Queues the pass over one panel, which writes `weights` and adds to `totals`.
    fn pass(
        &self,
        rows: Range<usize>,
        panel: PanelView,
        [coefficients, step]: [&DeviceSlice<f64>; 2],
        weights: &mut DeviceSlice<f64>,
        totals: &mut DeviceSlice<f64>,
    ) -> Result<()> {
        const ENTRIES_PER_GATHER_BLOCK: usize = 8;
        let Self { call, x, problem, trial, .. } = *self;
        let plan = Plan::new(panel.rows(), panel.columns(), call.card().multiprocessors() as usize);
        let mut partials = call.scratch::<f64>(plan.blocks * totals.len())?;
        let vector = |index| self.stage(index, rows.clone());
        let vectors = [vector(0)?, vector(1)?, vector(2)?];
        let argument = PassArgument {
            x: panel.data().address(),
            shift: x.shift.map_or(0, DeviceSlice::address),
            coefficients: coefficients.address(),
            step: step.address(),
            vectors: vectors.each_ref().map(|vector| vector.slice().address()),
            weights: weights.address_mut(),
            partials: partials.slice_mut().address_mut(),
            intercept: trial.parameters[panel.columns()],
            intercept_step: trial.step[panel.columns()],
            unit: problem.unit,
            rows: panel.rows() as i32,
            columns: panel.columns() as i32,
            width: plan.width as i32,
            formula: trial.formula.on_device().expect("a custom family's pass is composed"),
        };
        // SAFETY: the argument matches the kernel's. Each vector has an entry for each row or each
        // column of the panel, or is null if allowed, and `partials` has totals for each block.
        unsafe { call.launch(&MODULE, plan.kernel, blocks(plan.blocks), (argument,)) }?;

        let (len, accumulate) = (totals.len(), i32::from(rows.start > 0));
        let arguments = (partials.slice(), plan.blocks as i32, len as i32, accumulate, totals);
        let shape = blocks(len.div_ceil(ENTRIES_PER_GATHER_BLOCK));
        // SAFETY: the arguments match the kernel's, and the sizes are those of the slices.
        unsafe { call.launch(&MODULE, "glm_gather", shape, arguments) }
    }

    /// These rows of one of the vectors, or null if the fit has none.
    fn stage(&self, index: usize, rows: Range<usize>) -> Result<Staged<'_, f64>> {
        match (&self.vectors[index], self.problem.data.vectors()[index]) {
            (Some(buffer), _) => Ok(Staged::InPlace(buffer.slice().range(rows))),
            (None, Some(values)) => self.call.scratch_from(&values[rows]).map(Staged::Copied),
            (None, None) => Ok(Staged::InPlace(DeviceSlice::empty())),
        }
    }
}

fn blocks(count: usize) -> Launch {
    Launch { grid: [count as u32, 1, 1], block: [THREADS as u32, 1, 1], shared_bytes: 0 }
}
