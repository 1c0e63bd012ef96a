//! Checking and queueing a kernel.

use super::Function;
use crate::call::stand_ins;
use crate::card::{MAX_BLOCK, MAX_GRID, MAX_THREADS_PER_BLOCK};
use crate::error::{Error, Result, require};
use crate::machine::{Handle, Machine, Work};
use crate::ptx::{Kernel, Launch};

const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
const PREFERRED_SHARED_MEMORY_CARVEOUT: u32 = 9;

stand_ins!(
    fn cuFuncSetAttribute(
        machine: &mut Machine,
        function: Handle,
        attribute: u32,
        value: i32,
    ) -> Result {
        let context = machine.working_context()?;
        let limit = machine.card_of(context).shared_bytes;
        let function = machine.functions.get(context, function)?;
        match attribute {
            MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let fixed = function.kernel.static_shared_bytes();
                require!(
                    value >= 0 && fixed + value as usize <= limit,
                    "{} asks for {fixed} + {value} bytes of shared memory, and the card has {limit}",
                    function.kernel.name()
                );
                function.max_dynamic_shared_bytes = value as usize;
            }
            PREFERRED_SHARED_MEMORY_CARVEOUT => {
                require!((-1..=100).contains(&value), "a carve-out of {value}%");
            }
            _ => return Err(Error::invalid(format!("attribute {attribute} is not simulated"))),
        }
        Ok(())
    }

    fn cuLaunchKernel(
        machine: &mut Machine,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: Handle,
        arguments: *const *const u8,
        extra: *const u8,
    ) -> Result {
        let context = machine.working_context()?;
        require!(extra.is_null(), "packed arguments are not simulated");
        let function = machine.functions.get(context, function)?;
        let launch = Launch {
            grid: [grid_x, grid_y, grid_z],
            block: [block_x, block_y, block_z],
            dynamic_shared_bytes: shared_bytes as usize,
            // SAFETY: the caller passes a pointer to each of the kernel's parameters.
            parameters: unsafe { read_arguments(&function.kernel, arguments) }?,
            seed: machine.setup.seed.rotate_left(32) ^ machine.launch_count,
        };
        check_shape(function, &launch)?;

        let (kernel, mut uses) = (function.kernel.clone(), vec![function.module]);
        let words = launch.parameters.iter().flat_map(|bytes| bytes.as_chunks().0);
        uses.extend(words.filter_map(|&word| machine.memory.block_at(u64::from_ne_bytes(word))));
        let name = kernel.name().to_owned();
        machine.log.note_module(kernel.source());
        let loaded = machine.log.bytes_loaded.clone();
        let count = move |bytes| _ = loaded.fetch_add(bytes, std::sync::atomic::Ordering::Relaxed);
        let work = Work::kernel(uses, move |memory| kernel.run(&launch, memory).map(count));
        machine.submit(context, stream, work)?;
        machine.launch_count += 1;
        machine.log.launched.push(name);
        Ok(())
    }
);

/// # Safety
/// `arguments` must be null, or hold a pointer to a value for each parameter.
unsafe fn read_arguments(kernel: &Kernel, arguments: *const *const u8) -> Result<Vec<Vec<u8>>> {
    let read = |(index, size)| {
        require!(!arguments.is_null(), "{} has parameters, and got none", kernel.name());
        // SAFETY: the caller's promise.
        Ok(unsafe { std::slice::from_raw_parts(*arguments.add(index), size) }.to_vec())
    };
    kernel.parameter_sizes().into_iter().enumerate().map(read).collect()
}

fn check_shape(function: &Function, launch: &Launch) -> Result {
    let (name, Launch { grid, block, .. }) = (function.kernel.name(), launch);
    let fits = |shape: &[u32; 3], most: [u32; 3]| (0..3).all(|i| (1..=most[i]).contains(&shape[i]));
    require!(fits(grid, MAX_GRID), "{name}: a grid of {grid:?}");
    let most = function.kernel.max_threads().unwrap_or(u32::MAX).min(MAX_THREADS_PER_BLOCK);
    require!(
        fits(block, MAX_BLOCK) && block.iter().product::<u32>() <= most,
        "{name}: a block of {block:?}, where at most {most} threads are allowed"
    );
    let (asked, allowed) = (launch.dynamic_shared_bytes, function.max_dynamic_shared_bytes);
    require!(
        asked <= allowed,
        "{name}: {asked} bytes of dynamic shared memory, where its attribute allows {allowed}"
    );
    Ok(())
}
