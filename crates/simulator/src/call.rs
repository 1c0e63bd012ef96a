//! The way from an `extern "C"` stand-in to its machine, and back to a status.

use crate::error::{Code, Error, Result, require};
use crate::machine::Machine;
use crate::{Failure, Library, Simulator};
use gramlin_driver_sys::with_selected_source;
use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

/// Looks a name up among one file's stand-ins.
pub(crate) type Table = fn(&str) -> Option<NonNull<c_void>>;

/// Defines `extern "C"` functions that lack the first parameter, and `table`, which finds them.
macro_rules! stand_ins {
    ($(
        $(#[$attribute:meta])*
        fn $name:ident($machine:ident: &mut Machine $(, $argument:ident: $kind:ty)* $(,)?) -> Result
        $body:block
    )*) => {
        $(
            $(#[$attribute])*
            #[allow(non_snake_case)]
            unsafe extern "C" fn $name($($argument: $kind),*) -> u32 {
                $crate::call::dispatch(stringify!($name), |$machine: &mut Machine| -> Result {
                    $body
                })
            }
        )*

        pub(super) fn table(name: &str) -> Option<std::ptr::NonNull<std::ffi::c_void>> {
            match name {
                $(stringify!($name) => std::ptr::NonNull::new($name as *mut std::ffi::c_void),)*
                _ => None,
            }
        }
    };
}
pub(crate) use stand_ins;

/// Where a caller wants a result. Only a stand-in's caller makes one, and vouches for it.
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(self, value: T) -> Result {
        require!(!self.0.is_null(), "the pointer for the result is null");
        // SAFETY: the caller of the stand-in passed a place for a `T`.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

/// How a function takes a failure of the device.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It never reaches the device.
    HostOnly,
    /// It does its job, and reports the failure afterwards.
    ReleaseOrWait,
    /// It fails, and does nothing.
    Ordinary,
}

impl Role {
    fn of(name: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if has(&["Current", "GetError"]) {
            Self::HostOnly
        } else if has(&["Free", "Destroy", "Release", "Unload", "Synchronize"]) {
            Self::ReleaseOrWait
        } else {
            Self::Ordinary
        }
    }
}

/// Runs the stand-in `name` on the machine that this thread has selected.
pub(crate) fn dispatch(name: &'static str, body: impl FnOnce(&mut Machine) -> Result) -> u32 {
    let outcome = with_selected_source(|source| {
        let simulator = (source as &dyn Any).downcast_ref::<Simulator>();
        let machine = &mut *simulator.ok_or(Code::NOT_INITIALIZED)?.machine();
        machine.log.calls.push(name);
        catch_unwind(AssertUnwindSafe(|| perform(machine, name, body)))
            .unwrap_or_else(|_| {
                machine.lose_device();
                Err(Error::violation(Code::UNKNOWN, "the simulator panicked"))
            })
            .map_err(|error| machine.log.record(name, error))
    });
    outcome.map_or_else(|code| code.status_in(Library::of(name)), |()| 0)
}

fn perform(machine: &mut Machine, name: &str, body: impl FnOnce(&mut Machine) -> Result) -> Result {
    let role = Role::of(name);
    let failure = machine.failures.on_call(name, role != Role::HostOnly);
    if failure == Some(Failure::DeviceLost) {
        machine.lose_device();
    }
    if failure.is_none() || role == Role::ReleaseOrWait {
        body(machine)?;
    }
    match failure {
        Some(failure) => Err(failure.error()),
        None if role == Role::ReleaseOrWait => machine.sticky_error().map_or(Ok(()), Err),
        None => Ok(()),
    }
}
