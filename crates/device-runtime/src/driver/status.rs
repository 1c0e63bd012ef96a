//! Turns the outcome of a driver call into our error. cust's own error loses newer codes and
//! cannot be printed without a driver, so this reads the forwarders' record instead.

use crate::{Error, Result};
use cust::error::CudaResult;
use cust::sys::{self, CUresult};
use gramlin_core::Memory;
use gramlin_core::internal::{device_error, gpu_unavailable, out_of_memory};
use gramlin_driver_sys::{DRIVER_FILE, last_call, with_selected_source};
use std::ffi::{CStr, c_char};

pub(super) fn check(result: CUresult) -> Result<()> {
    if result == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(last_error()) }
}

pub(super) fn check_cust<T>(result: CudaResult<T>) -> Result<T> {
    result.map_err(|_| last_error())
}

pub(super) fn check_allocation(result: CUresult, memory: Memory, bytes: usize) -> Result<()> {
    if result == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY {
        return Err(out_of_memory(memory, bytes));
    }
    check(result)
}

fn last_error() -> Error {
    let call = last_call();
    match call.code {
        Some(code) => device_error(call.name, code.into(), describe(code)),
        None => gpu_unavailable(format!("{DRIVER_FILE} lacks the function {}", call.name)),
    }
}

fn describe(code: u32) -> String {
    // Declared with a plain integer, since cust's enum cannot hold every code.
    type GetErrorString = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;
    let text = with_selected_source(|source| {
        let address = source.symbol(DRIVER_FILE, "cuGetErrorString")?;
        let mut text = std::ptr::null();
        // SAFETY: that is the function's signature, and on success it gives a C string.
        unsafe {
            let function = std::mem::transmute::<*mut _, GetErrorString>(address.as_ptr());
            (function(code, &mut text) == 0 && !text.is_null())
                .then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    });
    text.unwrap_or_else(|| "the driver has no description of it".to_owned())
}
