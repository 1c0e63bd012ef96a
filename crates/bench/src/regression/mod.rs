//! The suite `regression`: whole fits beside scikit-learn's and glum's.

mod glm;
mod ridge;

use crate::harness::{Bench, real_gpu};
use crate::python::Script;
use anyhow::Result;
use std::path::Path;

const SUITE: &str = "regression";

const SCRIPT: Script =
    Script { text: include_str!("../../peers/regression.py"), needs: "scikit-learn and glum" };

pub fn run(bench: &mut Bench, python: Option<&Path>) -> Result<()> {
    let gpu = real_gpu("the GPU cases of regression")?;
    if python.is_none() {
        eprintln!("skipped scikit-learn and glum: no --python was given");
    }
    ridge::run(bench, python, gpu.as_ref())?;
    glm::run(bench, python, gpu.as_ref())
}
