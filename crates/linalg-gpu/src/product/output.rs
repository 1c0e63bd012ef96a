//! Running twins that write an output, which may be an input too.

use crate::matrix::{BlasOutput, Contents, Matrices, MatricesMut, Part};
use crate::{Executor, Result};
use gramlin_core::internal::non_finite;
use gramlin_core::{Error, Place};
use gramlin_device_runtime::internal::cublas::{Cublas, Handle, Status};
use gramlin_device_runtime::internal::{Call, Demand, DeviceSlice, ExecutorInternals, Library};
use std::cell::{Cell, RefCell};

/// What a twin saw of NaNs and infinities.
#[derive(Clone, Copy, Debug)]
pub(super) enum Verdict {
    Sound,
    /// With the place of the first that the output held beforehand, which is now overwritten.
    Unsound(Option<[usize; 3]>),
}

/// An operand's name, and how a place in it is given.
#[derive(Clone, Copy)]
pub(super) enum Name {
    Vector(&'static str),
    Matrix(&'static str),
    Batch(&'static str),
}

impl Name {
    pub(super) fn non_finite_at(self, [item, row, column]: [usize; 3]) -> Error {
        match self {
            Self::Vector(what) => non_finite(what, Some(Place::Index(row))),
            Self::Matrix(what) => non_finite(what, Some(Place::Entry(row, column))),
            Self::Batch(what) => non_finite(what, Some(Place::BatchEntry(item, row, column))),
        }
    }

    pub(super) fn check_finite(self, operand: Matrices) -> Result<()> {
        operand.first_non_finite(Part::All)?.map_or(Ok(()), |at| Err(self.non_finite_at(at)))
    }
}

/// The output as the GPU's twin has it.
pub(super) struct OnDevice<'a> {
    pub(super) call: &'a Call<'a>,
    pub(super) matrices: BlasOutput<'a>,
    /// To be set at anything that makes the result unsound.
    pub(super) flag: &'a mut DeviceSlice<u32>,
    is_touched: &'a Cell<bool>,
}

impl OnDevice<'_> {
    /// Makes the cuBLAS call that writes the output, whose address `work` gets.
    pub(super) fn write(
        &mut self,
        name: &'static str,
        work: impl FnOnce(&Cublas, Handle, *mut f64) -> Status,
    ) -> Result<()> {
        self.call.blas(name, |api, handle| {
            self.is_touched.set(true);
            work(api, handle, self.matrices.entries().data.as_mut_ptr())
        })
    }
}

/// Runs a twin on `output`, which is not empty, and checks it before and after. The CPU's twin says
/// whether what it wrote is sound.
///
/// The CPU never starts from an output that the GPU has begun to update. One on the host changes
/// only once the result has arrived, and for one on a device the failure stands.
pub(super) fn run(
    executor: &Executor,
    demand: Demand,
    output: MatricesMut,
    contents: Contents,
    cpu: impl FnOnce(MatricesMut) -> Result<bool>,
    gpu: impl FnOnce(&mut OnDevice) -> Result<()>,
) -> Result<Verdict> {
    let is_updated = contents == Contents::Updated;
    let is_at_risk = is_updated && output.as_ref().device().is_some();
    let demand = output.as_ref().add_whole_to(demand, executor).needs(Library::Blas);
    let demand = if is_updated { output.as_ref().add_to(demand, executor) } else { demand };

    let (output, settled) = (RefCell::new(output), RefCell::new(None));
    let cpu_twin =
        || settled.take().unwrap_or_else(|| on_host(&mut output.borrow_mut(), contents, cpu));
    let gpu_twin = |call: &Call| {
        let is_touched = Cell::new(false);
        let outcome = on_device(call, &mut output.borrow_mut(), contents, &is_touched, gpu);
        // Leaving the device can fail too, after the output has changed.
        if outcome.is_ok() || (is_at_risk && is_touched.get()) {
            settled.replace(Some(outcome.clone()));
        }
        outcome
    };
    executor.run(demand, cpu_twin, gpu_twin)
}

fn on_host(
    output: &mut MatricesMut,
    contents: Contents,
    twin: impl FnOnce(MatricesMut) -> Result<bool>,
) -> Result<Verdict> {
    let mut verdict = Verdict::Sound;
    output.write_on_host(contents, |output| {
        let old = match contents {
            Contents::Updated => output.as_ref().first_non_finite(Part::All)?,
            Contents::Replaced => None,
        };
        if !twin(output)? {
            verdict = Verdict::Unsound(old);
        }
        Ok(())
    })?;
    Ok(verdict)
}

fn on_device(
    call: &Call,
    output: &mut MatricesMut,
    contents: Contents,
    is_touched: &Cell<bool>,
    twin: impl FnOnce(&mut OnDevice) -> Result<()>,
) -> Result<Verdict> {
    let mut flag = call.mapped_output::<u32>(1)?;
    let old = output.write_on_device(call, contents, |matrices| {
        let search = || matrices.as_ref().entries.find_non_finite(call, Part::All);
        let old = (contents == Contents::Updated).then(search).transpose()?;
        let mut output = OnDevice { call, matrices, flag: flag.slice_mut(), is_touched };
        twin(&mut output)?;
        output.matrices.as_ref().entries.flag_non_finite(call, Part::All, output.flag).map(|()| old)
    })?;
    if flag.read()? == [0] {
        return Ok(Verdict::Sound);
    }
    Ok(Verdict::Unsound(old.map_or(Ok(None), |search| search.read())?))
}
