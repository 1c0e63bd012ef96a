//! What a simulated machine has installed.

use crate::{Card, Simulator};
use gramlin_driver_sys::DRIVER_FILE;
use std::sync::Arc;

/// One of NVIDIA's shared libraries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// `libcuda.so.1`
    Driver,
    /// `libcublas.so.12` or `.13`
    Cublas,
    /// `libcusolver.so.11` or `.12`
    Cusolver,
}

impl Library {
    /// The library that exports `function`.
    pub(crate) fn of(function: &str) -> Self {
        if function.starts_with("cublas") {
            Self::Cublas
        } else if function.starts_with("cusolver") {
            Self::Cusolver
        } else {
            Self::Driver
        }
    }
}

/// Describes a machine. It starts as one H100 with CUDA 12.1, the oldest that gramlin supports.
#[derive(Clone, Debug)]
#[must_use]
pub struct SimulatorBuilder {
    pub(crate) cards: Vec<Card>,
    pub(crate) seed: u64,
    pub(crate) driver_version: [u32; 2],
    pub(crate) cublas_version: [u32; 3],
    pub(crate) cusolver_version: [u32; 3],
    pub(crate) rewrite_ptx: Option<fn(&str) -> String>,
    missing: Vec<Library>,
    hollow: Vec<Library>,
    missing_symbols: Vec<String>,
}

impl SimulatorBuilder {
    pub(crate) fn new() -> Self {
        Self {
            cards: vec![Card::h100()],
            seed: 0,
            driver_version: [12, 1],
            cublas_version: [12, 1, 3],
            cusolver_version: [11, 4, 5],
            rewrite_ptx: None,
            missing: Vec::new(),
            hollow: Vec::new(),
            missing_symbols: Vec::new(),
        }
    }

    /// The cards, by ordinal. With none, `cuInit` reports that there is no device.
    pub fn cards(self, cards: impl IntoIterator<Item = Card>) -> Self {
        Self { cards: cards.into_iter().collect(), ..self }
    }

    /// Seeds the order in which blocks and warps run.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The newest CUDA that the driver supports, which limits the PTX that it loads.
    pub fn driver_version(self, major: u32, minor: u32) -> Self {
        Self { driver_version: [major, minor], ..self }
    }

    /// cuBLAS's version. Its file is `libcublas.so.<major>`.
    pub fn cublas_version(self, major: u32, minor: u32, patch: u32) -> Self {
        Self { cublas_version: [major, minor, patch], ..self }
    }

    /// cuSOLVER's version. Its file is `libcusolver.so.<major>`: 11 in CUDA 12, and 12 in CUDA 13.
    pub fn cusolver_version(self, major: u32, minor: u32, patch: u32) -> Self {
        Self { cusolver_version: [major, minor, patch], ..self }
    }

    /// `library` is not installed.
    pub fn without(mut self, library: Library) -> Self {
        self.missing.push(library);
        self
    }

    /// `library` opens, but exports nothing.
    pub fn without_symbols(mut self, library: Library) -> Self {
        self.hollow.push(library);
        self
    }

    /// The function `name` is missing from its library.
    pub fn without_symbol(mut self, name: &str) -> Self {
        self.missing_symbols.push(name.to_owned());
        self
    }

    /// Runs what `rewrite` makes of each module's text, which plants a fault in a kernel.
    pub fn rewrite_ptx(self, rewrite: fn(&str) -> String) -> Self {
        Self { rewrite_ptx: Some(rewrite), ..self }
    }

    /// Starts the machine.
    pub fn build(self) -> Arc<Simulator> {
        Arc::new(Simulator::start(self))
    }

    pub(crate) fn library_in(&self, file: &str) -> Option<Library> {
        [
            (Library::Driver, DRIVER_FILE.to_owned()),
            (Library::Cublas, format!("libcublas.so.{}", self.cublas_version[0])),
            (Library::Cusolver, format!("libcusolver.so.{}", self.cusolver_version[0])),
        ]
        .into_iter()
        .find(|(library, name)| name == file && !self.missing.contains(library))
        .map(|(library, _)| library)
    }

    pub(crate) fn exports(&self, library: Library, name: &str) -> bool {
        Library::of(name) == library
            && !self.hollow.contains(&library)
            && !self.missing_symbols.iter().any(|missing| missing == name)
    }
}
