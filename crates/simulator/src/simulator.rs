//! The machine as a test sees it: a source of symbols that can be questioned and made to fail.

use crate::machine::Machine;
use crate::{Card, Failure, Library, Live, SimulatorBuilder, driver, libraries};
use gramlin_driver_sys::SymbolSource;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A simulated machine. Its functions work on a thread that has selected it as its source of symbols.
pub struct Simulator {
    machine: Mutex<Machine>,
}

impl Simulator {
    /// A machine with one card and every library.
    pub fn new(card: Card) -> Arc<Self> {
        Self::builder().cards([card]).build()
    }

    /// Describes any other machine.
    pub fn builder() -> SimulatorBuilder {
        SimulatorBuilder::new()
    }

    /// Fails the `k`-th call from now, counting from 1 as [`call_count`](Self::call_count) does.
    /// A call that releases or waits does so before it fails.
    ///
    /// # Panics
    /// If `k` is 0.
    pub fn fail_call(&self, k: u64, failure: Failure) {
        assert!(k > 0, "the next call is number 1");
        self.machine().failures.fail_call(k, failure);
    }

    /// Fails the next call of the function `name`, such as `cuMemAlloc_v2`.
    pub fn fail_next(&self, name: &str, failure: Failure) {
        self.machine().failures.fail_next(name, failure);
    }

    /// How many calls have reached the driver and the libraries. Those that only name an error or
    /// handle the thread's context stack are left out, since no failure of a device affects them.
    pub fn call_count(&self) -> u64 {
        self.machine().failures.call_count()
    }

    /// The names of all calls, oldest first. Only the latest 65,536 are kept.
    pub fn calls(&self) -> Vec<&'static str> {
        self.machine().log.calls.to_vec()
    }

    /// The bytes that kernels have loaded from global memory, as if there were no cache. A warp that
    /// reads one address counts it once.
    pub fn bytes_loaded(&self) -> u64 {
        self.machine().log.bytes_loaded.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// The names of the kernels launched, oldest first. Only the latest 65,536 are kept.
    pub fn launched(&self) -> Vec<String> {
        self.machine().log.launched.to_vec()
    }

    /// The PTX of the modules that those kernels came from, each once, in order.
    pub fn launched_modules(&self) -> Vec<Arc<str>> {
        self.machine().log.launched_modules.clone()
    }

    /// The library files that were opened, each once, in order.
    pub fn opened(&self) -> Vec<String> {
        self.machine().log.opened.clone()
    }

    /// What the program did that a correct one never does. Only the first 100 are kept.
    pub fn violations(&self) -> Vec<String> {
        self.machine().log.violations.clone()
    }

    /// What has been created and not yet released.
    pub fn live(&self) -> Live {
        self.machine().live()
    }

    pub(crate) fn start(setup: SimulatorBuilder) -> Self {
        Self { machine: Mutex::new(Machine::new(setup)) }
    }

    pub(crate) fn machine(&self) -> MutexGuard<'_, Machine> {
        self.machine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn load(&self, file: &str) -> Option<Library> {
        let mut machine = self.machine();
        let library = machine.setup.library_in(file)?;
        if !machine.log.opened.iter().any(|opened| opened == file) {
            machine.log.opened.push(file.to_owned());
        }
        Some(library)
    }
}

// SAFETY: each stand-in is a static function with the signature that NVIDIA gives its name.
unsafe impl SymbolSource for Simulator {
    fn open(&self, file: &str) -> Result<(), String> {
        self.load(file).map(|_| ()).ok_or_else(|| {
            format!("{file}: cannot open shared object file: No such file or directory")
        })
    }

    fn symbol(&self, file: &str, name: &str) -> Option<NonNull<c_void>> {
        let library = self.load(file)?;
        if !self.machine().setup.exports(library, name) {
            return None;
        }
        driver::TABLES.iter().chain(&libraries::TABLES).find_map(|table| table(name))
    }
}
