//! Primary contexts and the thread's stack of them.

use crate::call::{Out, stand_ins};
use crate::error::{Code, Error, Result};
use crate::machine::{Handle, Machine};

stand_ins!(
    fn cuDevicePrimaryCtxRetain(machine: &mut Machine, out: Out<Handle>, device: i32) -> Result {
        out.set(machine.retain_primary(device)?)
    }

    fn cuDevicePrimaryCtxRelease_v2(machine: &mut Machine, device: i32) -> Result {
        machine.release_primary(device)
    }

    fn cuCtxPushCurrent_v2(machine: &mut Machine, context: Handle) -> Result {
        machine.require_live(context)?;
        machine.push_context(context);
        Ok(())
    }

    fn cuCtxPopCurrent_v2(machine: &mut Machine, out: Out<Handle>) -> Result {
        let empty = || Error::violation(Code::INVALID_CONTEXT, "no context is current");
        let context = machine.pop_context().ok_or_else(empty)?;
        // The driver accepts a null pointer here.
        out.set(context).or(Ok(()))
    }

    fn cuCtxGetCurrent(machine: &mut Machine, out: Out<Handle>) -> Result {
        machine.require_initialised()?;
        out.set(machine.top_context())
    }

    fn cuCtxSetCurrent(machine: &mut Machine, context: Handle) -> Result {
        if context == Handle::NULL {
            machine.pop_context();
        } else {
            machine.require_live(context)?;
            machine.pop_context();
            machine.push_context(context);
        }
        Ok(())
    }

    fn cuCtxGetDevice(machine: &mut Machine, device: Out<i32>) -> Result {
        device.set(machine.ordinal_of(machine.current_context()?) as i32)
    }

    fn cuCtxSynchronize(machine: &mut Machine) -> Result {
        machine.finish_context(machine.current_context()?);
        Ok(())
    }
);
