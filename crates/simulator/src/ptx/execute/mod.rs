//! Runs a decoded kernel.

mod access;
mod block;
mod collective;
mod copies;
mod memory;
mod mma;
mod order;
mod races;
mod rendezvous;
mod warp;

use super::{Fault, GlobalMemory, Kernel, Launch};
use block::Block;
use order::Order;

const MAX_THREADS: u32 = 1024;

/// A fault as its warp sees it.
struct Trap {
    thread: usize,
    /// The index of the operation.
    at: usize,
    what: String,
}

/// A fault as its instruction sees it: the lane, and what went wrong.
type LaneFault = (usize, String);

pub(super) fn grid(
    kernel: &Kernel,
    launch: &Launch,
    global: &dyn GlobalMemory,
    budget: u32,
) -> Result<u64, Fault> {
    let fault = |place, what| Fault { kernel: kernel.name.clone(), place, what };
    let mut block = check(kernel, launch)
        .and_then(|()| Block::new(&kernel.program, launch, global))
        .map_err(|what| fault(String::new(), what))?;
    let mut order = Order::new(launch.seed);
    for index in order.permutation(volume(launch.grid)) {
        let index = coordinates(index, launch.grid);
        block.run(index, &mut order, budget).map_err(|trap| {
            let thread = coordinates(trap.thread as u64, launch.block);
            let line = kernel.program.ops[trap.at].line;
            let text = kernel.source.lines().nth((line as usize).saturating_sub(1));
            let text = text.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
            fault(
                format!(", block {index:?}, thread {thread:?}, PTX line {line} `{text}`"),
                trap.what,
            )
        })?;
    }
    Ok(block.memory.bytes_loaded)
}

fn check(kernel: &Kernel, launch: &Launch) -> Result<(), String> {
    let sizes: Vec<_> = launch.parameters.iter().map(Vec::len).collect();
    if sizes != kernel.parameter_sizes {
        return Err(format!(
            "takes parameters of {:?} bytes, not {sizes:?}",
            kernel.parameter_sizes
        ));
    }
    let limit = kernel.max_threads.unwrap_or(MAX_THREADS).min(MAX_THREADS);
    if !(1..=limit.into()).contains(&volume(launch.block))
        || kernel.required_block.is_some_and(|required| required != launch.block)
        || volume(launch.grid) == 0
    {
        return Err(format!(
            "cannot run as {:?} blocks of {:?} threads",
            launch.grid, launch.block
        ));
    }
    Ok(())
}

fn volume(extent: [u32; 3]) -> u64 {
    extent.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

fn coordinates(index: u64, extent: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = extent.map(u64::from);
    [index % x, index / x % y, index / (x * y)].map(|coordinate| coordinate as u32)
}
