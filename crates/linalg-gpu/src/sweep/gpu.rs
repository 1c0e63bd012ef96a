//! A whole sweep on the device, with one wait. Each panel's Gram is formed with its pass or right
//! behind it, so a streamed panel crosses the bus once.

use super::launch::{DeviceMap, MODULE, OnPanel, THREADS, grid};
use super::{Beside, Hessian, NewtonTerms, Sweep, Swept, Totals, Wants};
use crate::cholesky::gpu::solve_on_device;
use crate::design::OnDevice;
use crate::gram::GramSum;
use crate::matrix::{download_matrix, upload_matrix, zeros};
use crate::symmetric::mirror_lower;
use crate::{Design, DeviceVector, Error, Penalty, ResidentGram, Result};
use gramlin_device_runtime::internal::{Call, DeviceBuffer, DeviceSlice, device_vector_in};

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
    (sweep, mut beside): (Sweep, Option<Beside>),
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

    let on_panel = OnPanel {
        call,
        shift: x.shift,
        map,
        resident: &resident.vectors,
        coefficients,
        step,
        may_fuse: !design.takes_two_passes && beside.is_none(),
    };
    x.for_each_panel(call, |rows, panel| {
        let mut room;
        let weights = match &mut resident.weights {
            Some(weights) => weights.slice_mut().range_mut(rows.clone()),
            None => {
                room = call.scratch(rows.len())?;
                room.slice_mut()
            }
        };
        let mut map = |vectors: [&mut DeviceSlice<f64>; 2]| {
            let (accumulate, non_finite) = (rows.start > 0, flag.slice_mut());
            let gram = gram.as_mut().map(|gram| GramSum {
                gram: gram.slice_mut(),
                accumulate,
                non_finite,
            });
            on_panel.sweep((rows.clone(), panel), vectors, totals, gram)
        };
        match &mut beside {
            Some(beside) => beside(
                (rows.clone(), panel),
                [call.scratch(rows.len())?.slice_mut(), weights],
                &mut map,
            )?,
            None => map([DeviceSlice::empty(), weights])?,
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
            unsafe { call.launch(&MODULE, "sweep_reduce", grid(p, THREADS), arguments) }?;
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
    Ok(Swept::new(Totals::from_values(fetched.read()?.to_vec()), hessian))
}
