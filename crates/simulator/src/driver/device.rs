//! Starting the driver, and what it says about itself and its cards.

use super::write_text;
use crate::call::{Out, stand_ins};
use crate::error::{Code, Error, Result, require};
use crate::machine::Machine;
use std::ffi::{CStr, c_char};
use std::ptr;

stand_ins!(
    fn cuInit(machine: &mut Machine, flags: u32) -> Result {
        require!(flags == 0, "the flags are {flags}, not 0");
        machine.initialise()
    }

    fn cuDriverGetVersion(machine: &mut Machine, version: Out<u32>) -> Result {
        let [major, minor] = machine.setup.driver_version;
        version.set(1000 * major + 10 * minor)
    }

    fn cuGetErrorName(_machine: &mut Machine, code: Code, name: Out<*const c_char>) -> Result {
        give_text(name, code.texts().map(|(name, _)| name))
    }

    fn cuGetErrorString(machine: &mut Machine, code: Code, text: Out<*const c_char>) -> Result {
        give_text(text, machine.log.error_text(code))
    }

    fn cuDeviceGetCount(machine: &mut Machine, count: Out<i32>) -> Result {
        machine.require_initialised()?;
        count.set(machine.setup.cards.len() as i32)
    }

    fn cuDeviceGet(machine: &mut Machine, device: Out<i32>, ordinal: i32) -> Result {
        machine.card(ordinal)?;
        device.set(ordinal)
    }

    fn cuDeviceGetName(machine: &mut Machine, name: *mut u8, len: i32, device: i32) -> Result {
        require!(!name.is_null() && len > 0, "there is no room for the name");
        // SAFETY: the caller passes `len` bytes.
        unsafe { write_text(machine.card(device)?.name, name, len as usize) };
        Ok(())
    }

    fn cuDeviceGetAttribute(
        machine: &mut Machine,
        value: Out<u32>,
        attribute: u32,
        device: i32,
    ) -> Result {
        let unknown = || Error::invalid(format!("attribute {attribute} is not simulated"));
        value.set(machine.card(device)?.attribute(attribute).ok_or_else(unknown)?)
    }

    fn cuDeviceTotalMem_v2(machine: &mut Machine, bytes: Out<usize>, device: i32) -> Result {
        bytes.set(machine.card(device)?.memory)
    }
);

fn give_text(out: Out<*const c_char>, text: Option<&CStr>) -> Result {
    out.set(text.map_or(ptr::null(), CStr::as_ptr))?;
    text.map(|_| ()).ok_or(Error::new(Code::INVALID_VALUE))
}
