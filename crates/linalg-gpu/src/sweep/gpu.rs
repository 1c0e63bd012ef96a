//! A whole sweep on the device, with one wait. Each panel's Gram is queued right behind its pass,
//! so a streamed panel crosses the bus once.

use super::plan::{Plan, THREADS};
use super::{Hessian, NewtonTerms, Sweep, Swept, Totals, Wants};
use crate::cholesky::gpu::solve_on_device;
use crate::design::OnDevice;
use crate::design::panel::PanelView;
use crate::gram::add_panel_gram;
use crate::matrix::{download_matrix, upload_matrix, zeros};
use crate::symmetric::mirror_lower;
use crate::{Design, DeviceVector, Error, Penalty, ResidentGram, Result};
use gramlin_device_runtime::internal::{
    Call, DeviceBuffer, DeviceSlice, Launch, Ptx, Staged, device_vector_in,
};
use std::ops::Range;

static MODULE: Ptx = Ptx::new("sweep", include_str!("../../ptx/sweep.ptx"));

/// A [`RowMap`](super::RowMap) as kernels.
#[derive(Clone, Copy)]
pub struct DeviceMap<'a> {
    module: &'static Ptx,
    argument: [u64; 6],
    vectors: [Option<&'a [f64]>; 3],
}

impl<'a> DeviceMap<'a> {
    /// `vectors` have an entry for each row, and are the same in all the sweeps that share a room.
    ///
    /// # Safety
    /// `module` must hold the `SWEEP_KERNELS` of kernels/gram/sweep.cuh, for a map whose bytes are
    /// `argument`.
    pub unsafe fn new(
        module: &'static Ptx,
        argument: [u64; 6],
        vectors: [Option<&'a [f64]>; 3],
    ) -> Self {
        Self { module, argument, vectors }
    }
}

/// What stays on the device from sweep to sweep.
#[derive(Default)]
pub(super) struct Resident {
    is_placed: bool,
    /// The map's vectors. Those that are not here, for want of room, go up with each panel.
    vectors: [Option<DeviceBuffer<f64>>; 3],
    weights: Option<DeviceBuffer<f64>>,
    penalty_matrix: Option<DeviceBuffer<f64>>,
}

impl Resident {
    pub(super) fn without_room() -> Self {
        Self { is_placed: true, ..Self::default() }
    }

    pub(super) fn take_weights(&mut self) -> Option<DeviceVector> {
        self.weights.take().map(device_vector_in)
    }

    /// Uploads what is not yet here. It is kept for later calls, so it must be known to have arrived.
    fn prepare(
        &mut self,
        call: &Call,
        design: &Design,
        map: DeviceMap,
        wants: Wants,
    ) -> Result<()> {
        let (n, p) = (design.nrows(), design.ncols());
        if let Wants::Step(NewtonTerms { penalty: Penalty::Matrix(given), .. }) = wants
            && self.penalty_matrix.is_none()
        {
            let (mut matrix, mut buffer) = (zeros(p, p)?, call.alloc(p * p)?);
            matrix.copy_from(given);
            mirror_lower(matrix.as_mut());
            upload_matrix(call, buffer.slice_mut(), matrix.as_ref())?;
            call.wait()?;
            self.penalty_matrix = Some(buffer);
        }
        let count = 1 + map.vectors.iter().flatten().count();
        if !self.is_placed && has_room(call, design, count * n * size_of::<f64>())? {
            let upload =
                |index: usize| map.vectors[index].map(|all| call.alloc_from(all)).transpose();
            let placed = ([upload(0)?, upload(1)?, upload(2)?], Some(call.alloc(n)?));
            call.wait()?;
            (self.vectors, self.weights) = placed;
        }
        self.is_placed = true;
        Ok(())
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

pub(super) fn sweep(
    call: &Call,
    (design, x): (&Design, OnDevice),
    sweep: Sweep,
    resident: &mut Resident,
    mut weights_to_host: Option<&mut [f64]>,
) -> Result<Swept> {
    let (map, p) = (sweep.map.on_device().expect("the caller checked the map"), design.ncols());
    resident.prepare(call, design, map, sweep.wants)?;
    let (diagonal, pull) = match sweep.wants {
        Wants::Step(NewtonTerms { penalty: Penalty::Matrix(_), pull, .. }) => (vec![0.0; p], pull),
        Wants::Step(terms) => ((0..p).map(|j| terms.penalty.entry(j, j)).collect(), terms.pull),
        _ => (Vec::new(), &[][..]),
    };
    let inputs = [sweep.coefficients, sweep.step, &diagonal, pull].concat();
    let mut small = call.scratch(5 * p + Totals::len(p))?;
    call.upload(small.slice_mut().range_mut(0..inputs.len()), &inputs)?;
    let [coefficients, step, diagonal, pull, rhs, totals] =
        small.slice_mut().split_mut([p, p, p, p, p, Totals::len(p)]);
    let forms_gram = matches!(sweep.wants, Wants::Gram | Wants::Step(_));
    // A Gram that overflows is found by whatever factors it, so nobody reads the flag.
    let (mut gram, mut flag) =
        (forms_gram.then(|| call.alloc(p * p)).transpose()?, call.scratch(1)?);

    let on_panel = OnPanel { call, x, map, resident: &resident.vectors, coefficients, step };
    x.for_each_panel(call, |rows, panel| {
        let mut room;
        let weights = match &mut resident.weights {
            Some(weights) => weights.slice_mut().range_mut(rows.clone()),
            None => {
                room = call.scratch(rows.len())?;
                room.slice_mut()
            }
        };
        on_panel.pass(rows.clone(), panel, weights, totals)?;
        if let Some(gram) = &mut gram {
            add_panel_gram(
                call,
                panel,
                x.shift,
                weights,
                gram.slice_mut(),
                rows.start > 0,
                flag.slice_mut(),
            )?;
        }
        weights_to_host.as_mut().map_or(Ok(()), |host| call.download(weights, &mut host[rows]))
    })?;
    let fetched = call.fetch(totals)?;

    let hessian = match (gram, sweep.wants) {
        (Some(mut gram), Wants::Step(terms)) => {
            let matrix = resident
                .penalty_matrix
                .as_ref()
                .filter(|_| matches!(terms.penalty, Penalty::Matrix(_)));
            let matrix = matrix.map_or(&*DeviceSlice::empty(), DeviceBuffer::slice);
            let (order, has_intercept) = (p as i32, i32::from(terms.has_intercept));
            let arguments = (
                &*totals,
                order,
                has_intercept,
                &*diagonal,
                matrix,
                &*pull,
                gram.slice_mut(),
                &mut *rhs,
            );
            // SAFETY: the arguments match the kernel's, and all are of order p, or null if allowed.
            unsafe { call.launch(&MODULE, "sweep_reduce", blocks(p), arguments) }?;
            let solution = match solve_on_device(call, gram.slice(), rhs) {
                Err(Error::NotPositiveDefinite { .. } | Error::NonFinite { .. }) => None,
                solution => Some(solution?),
            };
            Hessian::Solved(ResidentGram::on_device(design.executor(), gram, p), solution)
        }
        (Some(gram), _) => {
            let mut copy = zeros(p, p)?;
            download_matrix(call, gram.slice(), copy.as_mut())?;
            Hessian::Gram(copy)
        }
        (None, _) => Hessian::Unformed,
    };
    Ok(Swept { totals: Totals::from_values(fetched.read()?.to_vec()), hessian })
}

/// `SweepPass` in kernels/gram/sweep.cuh.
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
    rows: i32,
    columns: i32,
    width: i32,
    padding: i32,
}

struct OnPanel<'a> {
    call: &'a Call<'a>,
    x: OnDevice<'a>,
    map: DeviceMap<'a>,
    resident: &'a [Option<DeviceBuffer<f64>>; 3],
    coefficients: &'a DeviceSlice<f64>,
    step: &'a DeviceSlice<f64>,
}

impl OnPanel<'_> {
    /// Queues the pass over one panel, which writes `weights` and adds to `totals`.
    fn pass(
        &self,
        rows: Range<usize>,
        panel: PanelView,
        weights: &mut DeviceSlice<f64>,
        totals: &mut DeviceSlice<f64>,
    ) -> Result<()> {
        const ENTRIES_PER_GATHER_BLOCK: usize = 8;
        let Self { call, x, map, .. } = *self;
        let plan = Plan::new(panel.rows(), panel.columns(), call.card().multiprocessors() as usize);
        let mut partials = call.scratch::<f64>(plan.blocks * totals.len())?;
        let vector = |index| self.stage(index, rows.clone());
        let vectors = [vector(0)?, vector(1)?, vector(2)?];
        let argument = PassArgument {
            x: panel.data().address(),
            shift: x.shift.map_or(0, DeviceSlice::address),
            coefficients: self.coefficients.address(),
            step: self.step.address(),
            vectors: vectors.each_ref().map(|vector| vector.slice().address()),
            weights: weights.address_mut(),
            partials: partials.slice_mut().address_mut(),
            rows: panel.rows() as i32,
            columns: panel.columns() as i32,
            width: plan.width as i32,
            padding: 0,
        };
        // SAFETY: the arguments match the kernel's, as the map's maker vouched. Each vector has an
        // entry for each row or each column of the panel, or is null, and `partials` has totals for
        // each block.
        unsafe {
            call.launch(map.module, plan.kernel, blocks(plan.blocks), (argument, map.argument))
        }?;

        let (len, accumulate) = (totals.len(), i32::from(rows.start > 0));
        let arguments = (partials.slice(), plan.blocks as i32, len as i32, accumulate, totals);
        let shape = blocks(len.div_ceil(ENTRIES_PER_GATHER_BLOCK));
        // SAFETY: the arguments match the kernel's, and the sizes are those of the slices.
        unsafe { call.launch(&MODULE, "sweep_gather", shape, arguments) }
    }

    /// These rows of one of the map's vectors, or null if it has none.
    fn stage(&self, index: usize, rows: Range<usize>) -> Result<Staged<'_, f64>> {
        match (&self.resident[index], self.map.vectors[index]) {
            (Some(buffer), _) => Ok(Staged::InPlace(buffer.slice().range(rows))),
            (None, Some(values)) => self.call.scratch_from(&values[rows]).map(Staged::Copied),
            (None, None) => Ok(Staged::InPlace(DeviceSlice::empty())),
        }
    }
}

fn blocks(count: usize) -> Launch {
    Launch { grid: [count as u32, 1, 1], block: [THREADS as u32, 1, 1], shared_bytes: 0 }
}
