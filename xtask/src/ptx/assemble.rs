//! Runs ptxas for one card, as its driver would, and nvdisasm on the result.

use super::card::Card;
use super::sass::Sass;
use super::usage::Usage;
use crate::shell;
use crate::tools::Tools;
use anyhow::{Context, Result, ensure};
use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

/// A module's machine code for one card.
pub struct Assembly {
    /// The name of its PTX file, without folder or extension.
    pub module: String,
    pub card: &'static Card,
    pub kernels: Vec<Usage>,
    cubin: PathBuf,
    listing: OnceCell<String>,
}

impl Assembly {
    /// Assembles `ptx` into a file beside it.
    pub fn new(ptx: &Path, card: &'static Card) -> Result<Self> {
        let tools = if card.needs_cuda_13() { Tools::cuda_13()? } else { Tools::get()? };
        let cubin = ptx.with_extension(format!("{card}.cubin"));
        let mut ptxas = tools.command("ptxas");
        ptxas.args(["-v", "--warning-as-error", &format!("-arch={card}")]);
        let (_, report) = shell::capture(ptxas.arg(ptx).arg("-o").arg(&cubin))?;
        let kernels = Usage::parse_all(&report);
        ensure!(!kernels.is_empty(), "ptxas reports no kernel in {}:\n{report}", ptx.display());
        let module = ptx.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Self { module, card, kernels, cubin, listing: OnceCell::new() })
    }

    /// Disassembles the module the first time, and leaves the text at [`Self::listing_path`].
    pub fn sass(&self, kernel: &str) -> Result<Sass> {
        let listing = match self.listing.get() {
            Some(listing) => listing,
            None => {
                let mut nvdisasm = Tools::cuda_13()?.command("nvdisasm");
                nvdisasm.args(["--print-code", "--no-dataflow"]).arg(&self.cubin);
                let (listing, _) = shell::capture(&mut nvdisasm)?;
                fs::write(self.listing_path(), &listing)?;
                self.listing.get_or_init(|| listing)
            }
        };
        Sass::parse(listing, kernel)
            .with_context(|| format!("{} has no code for {kernel}", self.listing_path().display()))
    }

    pub fn listing_path(&self) -> PathBuf {
        self.cubin.with_extension("sass")
    }
}
