//! The suite `dispatch`: the dense operations beside their peers, and `auto()` beside the faster side.

mod auto;
mod products;
mod streamed;
mod weighted;

use crate::harness::{Bench, real_gpu};
use anyhow::Result;
use gramlin_linalg_gpu::Executor;

/// A part of the suite, which gets the machine's GPU if there is one.
type Part = fn(&mut Bench, Option<&Executor>) -> Result<()>;

const PARTS: &[Part] = &[products::run, streamed::run, weighted::run, auto::run];

pub fn run(bench: &mut Bench) -> Result<()> {
    let gpu = real_gpu("the GPU cases of dispatch")?;
    PARTS.iter().try_for_each(|part| part(bench, gpu.as_ref()))
}
