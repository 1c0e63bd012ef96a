//! Allocating and freeing.

use crate::call::{Out, stand_ins};
use crate::error::{Code, Error, Result, require};
use crate::machine::{Handle, Kind, Machine};

/// Portable, mapped and write-combined.
const HOST_ALLOC_FLAGS: u32 = 0b111;

stand_ins!(
    fn cuMemAlloc_v2(machine: &mut Machine, address: Out<u64>, len: usize) -> Result {
        let context = machine.working_context()?;
        if len > free_bytes(machine, context) {
            return Err(Error::new(Code::OUT_OF_MEMORY));
        }
        address.set(machine.memory.allocate(context, Kind::Device, len)?)
    }

    fn cuMemFree_v2(machine: &mut Machine, address: u64) -> Result {
        free(machine, Kind::Device, address)
    }

    fn cuMemGetInfo_v2(machine: &mut Machine, free: Out<usize>, total: Out<usize>) -> Result {
        let context = machine.working_context()?;
        free.set(free_bytes(machine, context))?;
        total.set(machine.card_of(context).memory)
    }

    fn cuMemHostAlloc(machine: &mut Machine, address: Out<u64>, len: usize, flags: u32) -> Result {
        let context = machine.working_context()?;
        require!(flags & !HOST_ALLOC_FLAGS == 0, "unknown flags {flags:#x}");
        address.set(machine.memory.allocate(context, Kind::Pinned, len)?)
    }

    fn cuMemFreeHost(machine: &mut Machine, address: u64) -> Result {
        free(machine, Kind::Pinned, address)
    }

    fn cuMemHostGetDevicePointer_v2(
        machine: &mut Machine,
        address: Out<u64>,
        host: u64,
        flags: u32,
    ) -> Result {
        machine.working_context()?;
        require!(flags == 0, "the flags are {flags}, not 0");
        require!(machine.memory.is_pinned(host), "{host:#x} is not pinned memory");
        address.set(host)
    }
);

fn free_bytes(machine: &Machine, context: Handle) -> usize {
    let used: usize = machine.memory.sizes(Kind::Device, Some(context)).sum();
    machine.card_of(context).memory - used
}

fn free(machine: &mut Machine, kind: Kind, address: u64) -> Result {
    let context = machine.current_context()?;
    machine.require_unused("memory", Handle(address))?;
    machine.memory.free(context, kind, address)
}
