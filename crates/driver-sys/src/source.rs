//! Where the addresses of CUDA's functions come from.

use crate::wheels;
use libloading::Library;
use std::any::Any;
use std::error::Error;
use std::ffi::c_void;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};

/// The file name of the CUDA driver.
pub const DRIVER_FILE: &str = "libcuda.so.1";

/// A `dlopen` and a `dlsym` for the CUDA driver and libraries.
///
/// # Safety
/// Every address that [`symbol`](Self::symbol) returns must be a function with the signature and
/// contract that NVIDIA gives that name, callable for as long as the source lives.
pub unsafe trait SymbolSource: Any + Send + Sync {
    /// Opens the library with this file name, such as `libcublas.so.12`.
    ///
    /// # Errors
    /// The loader's reason, when the file is missing or cannot be loaded.
    fn open(&self, file: &str) -> Result<(), String>;

    /// The address of `name` in `file`, which need not have been opened first.
    fn symbol(&self, file: &str, name: &str) -> Option<NonNull<c_void>>;
}

/// The machine's own libraries. They are never closed: CUDA's threads outlive every handle.
#[derive(Default)]
pub(crate) struct System {
    opened: Mutex<Vec<(String, &'static Library)>>,
}

impl System {
    fn library(&self, file: &str) -> Result<&'static Library, String> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, library)) = opened.iter().find(|(name, _)| name == file) {
            return Ok(library);
        }
        // SAFETY: callers name NVIDIA's libraries, whose initialisers have no preconditions.
        let load = |path: &Path| unsafe { Library::new(path) };
        let library = load(Path::new(file)).or_else(|error| {
            let in_wheel = wheels::copies_of(file).iter().find_map(|copy| load(copy).ok());
            in_wheel.ok_or_else(|| error.source().unwrap_or(&error).to_string())
        })?;
        let library = Box::leak(Box::new(library));
        opened.push((file.to_owned(), library));
        Ok(library)
    }
}

// SAFETY: the addresses are those of the real functions, in libraries that stay loaded.
unsafe impl SymbolSource for System {
    fn open(&self, file: &str) -> Result<(), String> {
        self.library(file).map(|_| ())
    }

    fn symbol(&self, file: &str, name: &str) -> Option<NonNull<c_void>> {
        // SAFETY: the symbol is only taken as an address.
        NonNull::new(*unsafe { self.library(file).ok()?.get::<*mut c_void>(name) }.ok()?)
    }
}
