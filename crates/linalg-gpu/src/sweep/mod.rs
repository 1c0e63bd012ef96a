//! The sweep: a map takes each row's xβ to a score s and a weight w, and the design gives back the
//! map's totals, Xᵀs, Xᵀw and Xᵀ diag(w) X. It is a Newton step of any model that is linear in β.

mod cpu;
mod gpu;
mod launch;
mod lines;
mod plan;
mod totals;

pub use launch::{DeviceMap, SweepModules};
pub use totals::{Scalars, Totals};

use crate::blocks::Coupling;
use crate::design::panel::PanelView;
use crate::design::{OnDevice, OnHost};
use crate::matrix::zeros;
use crate::{Design, DeviceVector, Error, Penalty, ResidentGram, Result};
use faer::Mat;
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::{
    Call, DeviceSlice, ExecutorInternals, Threads, device_vector_on_host,
};
use std::cell::RefCell;
use std::ops::Range;

/// What a model makes of its rows.
pub trait RowMap: Sync {
    /// `scores` comes in as these rows of X times the coefficients, and `weights` as X times the
    /// step. It overwrites both, and takes the rows into `scalars`.
    fn apply(&self, rows: Range<usize>, scores_and_weights: [&mut [f64]; 2], scalars: &mut Scalars);

    /// The same map as kernels, if there are any. Without them a sweep on a GPU moves O(n) bytes.
    fn on_device(&self) -> Option<DeviceMap<'_>> {
        None
    }
}

/// One sweep's operands. If the design has [levels](crate::internal::Operations::levels), these
/// vectors and the totals have an entry for each of those too, after the columns'.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Sweep<'a> {
    pub map: &'a dyn RowMap,
    pub coefficients: &'a [f64],
    /// The step that led to them.
    pub step: &'a [f64],
    pub wants: Wants<'a>,
}

/// What a sweep should give beside its totals.
#[derive(Clone, Copy)]
pub enum Wants<'a> {
    /// Nothing.
    Totals,
    /// The weights, in its room on the host.
    Weights,
    /// The Gram, on the host.
    Gram,
    /// The Gram, or better, the solved Newton system where the design lies.
    Step(NewtonTerms<'a>),
}

/// What turns a Gram G, its border h = Xᵀw and t = Σw into the Newton system G − hhᵀ/t + S.
#[derive(Clone, Copy)]
pub struct NewtonTerms<'a> {
    /// S, which is the same in all the sweeps that share a room.
    pub penalty: Penalty<'a>,
    /// S times the coefficients.
    pub pull: &'a [f64],
    /// Without an intercept to eliminate, h counts as 0.
    pub has_intercept: bool,
}

/// What a sweep gives. An overflow is no error, and shows in these.
#[allow(missing_docs)]
pub struct Swept {
    pub totals: Totals,
    pub hessian: Hessian,
    /// It comes with a Gram, if the design has levels.
    pub coupling: Option<Coupling>,
}

impl Swept {
    pub(crate) fn new(totals: Totals, hessian: Hessian) -> Self {
        Self { totals, hessian, coupling: None }
    }
}

/// A panel's scores and weights on the device.
type Mapped<'m> = [&'m mut DeviceSlice<f64>; 2];

/// Other columns beside a panel. It puts their products in the vectors, has the rows mapped, and then
/// reads the scores and weights there.
pub(crate) type Beside<'b> = &'b mut dyn FnMut(
    (Range<usize>, PanelView),
    Mapped,
    &mut dyn FnMut(Mapped) -> Result<()>,
) -> Result<()>;

/// How far a sweep got with the Hessian.
pub enum Hessian {
    /// It was not wanted, or was not worth forming since the totals are not finite.
    Unformed,
    /// G.
    Gram(Mat<f64>),
    /// The Newton system, and its solution unless it is singular or not finite.
    Solved(ResidentGram, Option<Vec<f64>>),
}

/// What the sweeps of one fit keep between them: the latest weights, and what has gone to the device.
#[derive(Default)]
pub struct SweepRoom {
    resident: gpu::Resident,
    weights: Vec<f64>,
    are_weights_on_host: bool,
    spare: Vec<f64>,
}

impl SweepRoom {
    /// Room on the host for the weights of a sweep that is under way.
    pub(crate) fn host_weights(&mut self, rows: usize) -> Result<&mut [f64]> {
        if self.weights.len() != rows {
            self.weights = zeroed_vec(rows)?;
        }
        self.are_weights_on_host = true;
        Ok(&mut self.weights)
    }

    /// Room for a number a row, which [`Self::put_spare`] keeps for the next sweep.
    pub(crate) fn take_spare(&mut self, rows: usize) -> Result<Vec<f64>> {
        Some(std::mem::take(&mut self.spare))
            .filter(|spare| spare.len() == rows)
            .map_or_else(|| zeroed_vec(rows), Ok)
    }

    pub(crate) fn put_spare(&mut self, spare: Vec<f64>) {
        self.spare = spare;
    }

    /// The latest weights, unless they were made on a device that had no room to keep them.
    pub(crate) fn take_weights(&mut self) -> Option<DeviceVector> {
        match std::mem::take(&mut self.are_weights_on_host) {
            true => Some(device_vector_on_host(std::mem::take(&mut self.weights))),
            false => self.resident.take_weights(),
        }
    }

    /// Keeps nothing more on a device, so that the weights are next asked for on the host.
    pub(crate) fn release_device(&mut self) {
        self.resident = gpu::Resident::without_room();
    }
}

/// On a GPU the map must have kernels.
pub(crate) fn run(design: &Design, sweep: Sweep, room: &mut SweepRoom) -> Result<Swept> {
    // Either twin may write it, and the CPU's runs after the GPU's has failed.
    let room = RefCell::new(room);
    design.run(
        "sweep",
        |x| on_host(design.executor().threads(), x, sweep, &mut room.borrow_mut()),
        |call, x| on_device(call, (design, x), sweep, &mut room.borrow_mut(), None),
    )
}

pub(crate) fn on_host(
    threads: &Threads,
    x: OnHost,
    sweep: Sweep,
    room: &mut SweepRoom,
) -> Result<Swept> {
    let (weights, p) = (room.host_weights(x.x.nrows())?, x.x.ncols());
    let mut gram =
        matches!(sweep.wants, Wants::Gram | Wants::Step(_)).then(|| zeros(p, p)).transpose()?;
    let totals = cpu::sweep(threads, x, sweep, weights, gram.as_mut().map(Mat::as_mut))?;
    Ok(Swept::new(totals, gram.map_or(Hessian::Unformed, Hessian::Gram)))
}

pub(crate) fn on_device(
    call: &Call,
    (design, x): (&Design, OnDevice),
    sweep: Sweep,
    room: &mut SweepRoom,
    beside: Option<Beside>,
) -> Result<Swept> {
    room.are_weights_on_host = false;
    if matches!(sweep.wants, Wants::Weights) {
        room.host_weights(design.nrows())?;
    }
    let to_host = room.are_weights_on_host.then_some(&mut *room.weights);
    gpu::sweep(call, (design, x), (sweep, beside), &mut room.resident, to_host)
}

/// A Gram that overflowed as NaN, for the other processes to hear of through the sum.
pub(crate) fn gram_or_nan(order: usize, gram: Result<Mat<f64>>) -> Result<Mat<f64>> {
    match gram {
        Err(Error::NonFinite { .. }) => zeros(order, order).map(|mut gram| {
            gram.fill(f64::NAN);
            gram
        }),
        gram => gram,
    }
}
