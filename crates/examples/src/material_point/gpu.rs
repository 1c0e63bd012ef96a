//! Launches a kernel of the program's own, with cust, on gramlin's memory and stream.

use super::{Norton, Response, Tensor};
use anyhow::{Context as _, Result};
use cust::context::Context;
use cust::device::Device;
use cust::module::Module;
use cust::sys;
use gramlin_device_runtime::{DeviceVector, Executor};
use rayon::prelude::*;
use std::array::from_fn;
use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};

const PTX: &str = include_str!("../../ptx/material_point.ptx");
const BLOCK: u32 = 64;
/// The stress, the tangent and the count of iterations.
const OUTPUTS: usize = 6 + 36 + 1;

/// On the device, entry e of point p is at `e · points + p`, so that neighbours' accesses coalesce.
pub(super) fn integrate(
    executor: &Executor,
    ordinal: usize,
    law: &Norton,
    strains: &[Tensor],
) -> Result<Vec<Response>> {
    let points = strains.len();
    let count = u32::try_from(points).context("too many points for one launch")?;
    if points == 0 {
        return Ok(Vec::new());
    }
    let interleaved: Vec<_> = (0..6).flat_map(|e| strains.iter().map(move |s| s[e])).collect();
    let input = DeviceVector::from_slice(executor, &interleaved)?;
    let output = DeviceVector::<f64>::zeros(executor, OUTPUTS * points)?;

    // cust's context is the card's primary one, which is also the executor's.
    let _context = Context::new(Device::get_device(ordinal.try_into()?)?)?;
    let module = Module::from_ptx(PTX, &[]).context("loading the kernel")?;
    let kernel = module.get_function("material_point")?.to_raw();
    // SAFETY: the arguments are the kernel's parameters, and the vectors have the lengths that it
    // needs. It is queued on the executor's stream, so it ends before `to_vec` copies.
    let launched = unsafe {
        let ((from, to), stream) = (input.device_address().zip(output.device_address()))
            .zip(executor.raw_stream())
            .context("the executor is not on a GPU")?;
        let mut arguments = [erase(law), erase(&count), erase(&from), erase(&to)];
        let (blocks, arguments) = (count.div_ceil(BLOCK), arguments.as_mut_ptr());
        sys::cuLaunchKernel(
            kernel,
            blocks,
            1,
            1,
            BLOCK,
            1,
            1,
            0,
            stream.cast(),
            arguments,
            null_mut(),
        )
    };
    anyhow::ensure!(launched == sys::CUresult::CUDA_SUCCESS, "the launch failed: {launched:?}");

    let output = output.to_vec()?;
    let response = |point: usize| {
        let entry = |e: usize| output[e * points + point];
        Response {
            stress: from_fn(entry),
            tangent: from_fn(|j| from_fn(|i| entry(6 + 6 * j + i))),
            iterations: entry(OUTPUTS - 1) as u32,
        }
    };
    Ok((0..points).into_par_iter().map(response).collect())
}

fn erase<T>(argument: &T) -> *mut c_void {
    from_ref(argument).cast_mut().cast()
}
