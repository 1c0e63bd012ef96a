//! A strict interpreter of the PTX that nvcc emits for `sm_70` to `sm_90`.
//!
//! [`syntax`] reads the text, [`decode`] turns each kernel into a flat [`program`] with its calls
//! inlined, and [`execute`] runs that a warp at a time. Whatever the ISA leaves undefined is a
//! [`Fault`] or, where correct code may compute it and throw it away, poison: all bits set, which
//! is NaN at either width.
//!
//! Not modelled: half precision, floating-point atomics, recursion, indirect calls and branches,
//! writes to a module's own variables, and races in global memory (which only the seeded order of
//! blocks and warps exposes). Approximate instructions are more accurate than on hardware.

mod allocate;
mod decode;
mod execute;
mod lanes;
mod layout;
mod program;
mod syntax;
#[cfg(test)]
mod tests;
mod types;

use std::collections::HashMap;
use std::sync::Arc;

use program::Program;

/// Warp instructions that one block may execute before it counts as stuck.
const INSTRUCTION_BUDGET: u32 = 60_000_000;

/// Why a module was rejected.
#[derive(Debug, thiserror::Error)]
#[error("PTX line {line}: {what}")]
pub(crate) struct ParseError {
    line: u32,
    what: String,
}

/// Something a kernel did that hardware may punish.
#[derive(Debug, thiserror::Error)]
#[error("kernel {kernel}{place}: {what}")]
pub(crate) struct Fault {
    kernel: String,
    /// The block, thread and instruction. Empty if the launch itself is at fault.
    place: String,
    what: String,
}

/// The shape and arguments of one kernel launch.
pub(crate) struct Launch {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) dynamic_shared_bytes: usize,
    pub(crate) parameters: Vec<Vec<u8>>,
    /// Decides the order of blocks and warps.
    pub(crate) seed: u64,
}

/// The allocations that a kernel may touch.
pub(crate) trait GlobalMemory {
    /// The allocation that holds `address`. Its bytes must stay valid until the launch returns.
    fn region(&self, address: u64) -> Option<Region>;
}

/// One allocation: `len` bytes at device address `base`, stored at `bytes`.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub(crate) base: u64,
    pub(crate) len: usize,
    pub(crate) bytes: *mut u8,
}

/// A parsed PTX file. Running its kernels never changes it.
pub(crate) struct Module {
    isa_version: (u32, u32),
    target: u32,
    kernels: HashMap<String, Arc<Kernel>>,
}

impl Module {
    pub(crate) fn parse(text: &str) -> Result<Module, ParseError> {
        let unit = syntax::parse(text)?;
        let source: Arc<str> = text.into();
        let mut kernels = HashMap::new();
        for entry in unit.functions.iter().filter(|function| function.is_entry) {
            let kernel = Kernel {
                name: entry.name.to_owned(),
                parameter_sizes: entry.parameters.iter().map(|variable| variable.size).collect(),
                max_threads: entry.max_threads,
                required_block: entry.required_block,
                program: decode::kernel(&unit, entry)?,
                source: Arc::clone(&source),
            };
            kernels.insert(kernel.name.clone(), Arc::new(kernel));
        }
        Ok(Module { isa_version: unit.isa_version, target: unit.target, kernels })
    }

    pub(crate) fn isa_version(&self) -> (u32, u32) {
        self.isa_version
    }

    /// 90 for `sm_90`.
    pub(crate) fn target(&self) -> u32 {
        self.target
    }

    pub(crate) fn kernel(&self, name: &str) -> Option<Arc<Kernel>> {
        self.kernels.get(name).cloned()
    }
}

/// One `.entry` of a module.
pub(crate) struct Kernel {
    name: String,
    parameter_sizes: Vec<usize>,
    max_threads: Option<u32>,
    required_block: Option<[u32; 3]>,
    program: Program,
    source: Arc<str>,
}

impl Kernel {
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The text of its module, which the module's kernels share.
    pub(crate) fn source(&self) -> &Arc<str> {
        &self.source
    }

    pub(crate) fn parameter_sizes(&self) -> Vec<usize> {
        self.parameter_sizes.clone()
    }

    pub(crate) fn static_shared_bytes(&self) -> usize {
        self.program.shared.len()
    }

    /// The product of `.maxntid`.
    pub(crate) fn max_threads(&self) -> Option<u32> {
        self.max_threads
    }

    /// Runs the whole grid, one block after another, and stops at the first fault.
    /// It returns the bytes that the threads loaded from global memory.
    pub(crate) fn run(&self, launch: &Launch, memory: &dyn GlobalMemory) -> Result<u64, Fault> {
        execute::grid(self, launch, memory, INSTRUCTION_BUDGET)
    }
}
