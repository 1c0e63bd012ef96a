//! The suite `regression`: whole fits beside those of scikit-learn, glum and NumPy.

mod glm;
mod glm_data;
mod glm_step;
mod ridge;

pub use glm_data::Response;
pub use glm_step::step_on_gpu;

use crate::harness::{Bench, real_gpu};
use crate::python::Script;
use anyhow::Result;
use std::path::Path;

const SUITE: &str = "regression";

const SCRIPT: Script =
    Script { text: include_str!("../../peers/regression.py"), needs: "scikit-learn and glum" };

/// A peer in Python: its name, its route, and whether the targets are against it.
type Peer = (&'static str, &'static str, bool);

pub fn run(bench: &mut Bench, python: Option<&Path>) -> Result<()> {
    let gpu = real_gpu("the GPU cases of regression")?;
    ridge::run(bench, python, &ridge::PEERS, gpu.as_ref())?;
    glm::run(bench, python)?;
    gpu.map_or(Ok(()), |gpu| step_on_gpu(bench, &gpu, glm_step::COLUMNS, 1))
}

/// The fits on the CPU, each beside only the peer that the whole suite finds fastest.
pub fn beside_fastest_peers(bench: &mut Bench, python: &Path) -> Result<()> {
    ridge::run(bench, Some(python), &ridge::PEERS[..1], None)?;
    glm::beside_fastest_peer(bench, python)
}
