//! A strict interpreter of the PTX that nvcc emits for `sm_70` to `sm_90`.
#![allow(dead_code)]

use std::sync::Arc;

/// Why a module was rejected.
#[derive(Debug, thiserror::Error)]
#[error("PTX line {line}: {what}")]
pub(crate) struct ParseError {
    line: u32,
    what: String,
}

/// Something a kernel did that hardware may punish.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Fault(String);

/// The shape and arguments of one kernel launch.
pub(crate) struct Launch {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) dynamic_shared_bytes: usize,
    pub(crate) parameters: Vec<Vec<u8>>,
    pub(crate) seed: u64,
}

/// The allocations that a kernel may touch.
pub(crate) trait GlobalMemory {
    fn region(&self, address: u64) -> Option<Region>;
}

/// One allocation.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub(crate) base: u64,
    pub(crate) len: usize,
    pub(crate) bytes: *mut u8,
}

pub(crate) enum Module {}
pub(crate) enum Kernel {}

impl Module {
    pub(crate) fn parse(_text: &str) -> Result<Module, ParseError> {
        Err(ParseError { line: 1, what: "no instruction is known yet".into() })
    }
    pub(crate) fn isa_version(&self) -> (u32, u32) {
        match *self {}
    }
    pub(crate) fn target(&self) -> u32 {
        match *self {}
    }
    pub(crate) fn kernel(&self, _name: &str) -> Option<Arc<Kernel>> {
        match *self {}
    }
}

impl Kernel {
    pub(crate) fn name(&self) -> &str {
        match *self {}
    }
    pub(crate) fn parameter_sizes(&self) -> Vec<usize> {
        match *self {}
    }
    pub(crate) fn static_shared_bytes(&self) -> usize {
        match *self {}
    }
    pub(crate) fn max_threads(&self) -> Option<u32> {
        match *self {}
    }
    pub(crate) fn run(&self, _launch: &Launch, _memory: &dyn GlobalMemory) -> Result<(), Fault> {
        match *self {}
    }
}
