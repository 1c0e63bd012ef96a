//! Passes a driver call on to the selected source, and keeps its raw result.

use crate::selection::with_selected;
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::NonNull;

const NO_DEVICE: u32 = 100;
const UNKNOWN: u32 = 999;

/// What became of a driver call, before cust narrowed the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LastCall {
    /// The function's name.
    pub name: &'static str,
    /// The driver's own `CUresult`, or `None` when there is no driver or it lacks the function.
    pub code: Option<u32>,
}

thread_local! {
    static LAST_CALL: Cell<LastCall> = const { Cell::new(LastCall { name: "", code: Some(0) }) };
}

/// This thread's latest driver call.
pub fn last_call() -> LastCall {
    LAST_CALL.get()
}

pub(crate) fn dispatch(
    index: usize,
    name: &'static str,
    call: impl FnOnce(NonNull<c_void>) -> u32,
) -> u32 {
    let code = with_selected(|symbols| symbols.entry(index, name)).map(call);
    LAST_CALL.set(LastCall { name, code });
    code.map_or(NO_DEVICE, within_cust_enum)
}

/// cust receives the result as a Rust enum of CUDA 11.4's codes: any other is undefined behaviour.
fn within_cust_enum(code: u32) -> u32 {
    match code {
        0..=8 | 34 | 100..=102 | 200..=202 | 205..=224 | 300..=304 | 400 | 401 | 500 | 600 => code,
        700..=705 | 708..=720 | 800..=809 | 900..=911 => code,
        _ => UNKNOWN,
    }
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $kind:ty),*);)*) => {
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        enum Entry {
            $($name),*
        }

        pub(crate) const ENTRY_COUNT: usize = [$(Entry::$name),*].len();

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $kind),*) -> u32 {
                type Real = unsafe extern "C" fn($($kind),*) -> u32;
                $crate::forward::dispatch(Entry::$name as usize, stringify!($name), |address| {
                    // SAFETY: the source vouches for the signature, the caller for the arguments.
                    unsafe { std::mem::transmute::<Ptr, Real>(address.as_ptr())($($argument),*) }
                })
            }
        )*
    };
}
pub(crate) use forward;
