//! What the calls into cuSOLVER share.

use gramlin_core::Result;
use gramlin_core::internal::device_error;
use gramlin_device_runtime::internal::cusolver::{Cusolver, Handle};
use gramlin_device_runtime::internal::{Call, Scratch};

pub(crate) fn check_info(routine: &'static str, info: i32) -> Result<()> {
    if info == 0 { Ok(()) } else { Err(device_error(routine, info.into(), "its `info` is not 0")) }
}

/// The scratch that the query `name` asks for through the pointer that `query` gets.
pub(crate) fn solver_workspace<'call>(
    call: &'call Call,
    name: &'static str,
    query: impl FnOnce(&Cusolver, Handle, *mut i32) -> u32,
) -> Result<Scratch<'call, f64>> {
    let mut len = 0;
    call.solver(name, |api, handle| query(api, handle, &raw mut len))?;
    let overflowed = |_| device_error(name, len.into(), "the workspace size overflowed");
    call.scratch(usize::try_from(len).map_err(overflowed)?)
}
