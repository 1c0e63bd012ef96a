//! Streams and events.

use crate::call::{Out, stand_ins};
use crate::error::{Result, require};
use crate::machine::{Handle, Machine, Stream, Work};

const NON_BLOCKING: u32 = 1;
/// Blocking waits, no timing, and use between processes.
const EVENT_FLAGS: u32 = 0b111;

stand_ins!(
    fn cuStreamCreate(machine: &mut Machine, stream: Out<Handle>, flags: u32) -> Result {
        stream.set(create_stream(machine, flags)?)
    }

    fn cuStreamCreateWithPriority(
        machine: &mut Machine,
        stream: Out<Handle>,
        flags: u32,
        _priority: i32,
    ) -> Result {
        stream.set(create_stream(machine, flags)?)
    }

    fn cuStreamDestroy_v2(machine: &mut Machine, stream: Handle) -> Result {
        machine.streams.remove(machine.current_context()?, stream)
    }

    fn cuStreamSynchronize(machine: &mut Machine, stream: Handle) -> Result {
        let end = machine.submit(machine.current_context()?, stream, Work::wait_for(None))?;
        machine.run_until(end);
        Ok(())
    }

    fn cuStreamQuery(machine: &mut Machine, stream: Handle) -> Result {
        let queue = machine.queue_of(machine.working_context()?, stream)?;
        machine.poll(machine.end_of(queue))
    }

    fn cuStreamWaitEvent(
        machine: &mut Machine,
        stream: Handle,
        event: Handle,
        flags: u32,
    ) -> Result {
        let context = machine.working_context()?;
        require!(flags == 0, "the flags are {flags}, not 0");
        let mark = *machine.events.get(context, event)?;
        machine.submit(context, stream, Work::wait_for(mark)).map(|_| ())
    }

    fn cuEventCreate(machine: &mut Machine, event: Out<Handle>, flags: u32) -> Result {
        let context = machine.working_context()?;
        require!(flags & !EVENT_FLAGS == 0, "unknown flags {flags:#x}");
        event.set(machine.events.insert(context, None))
    }

    fn cuEventDestroy_v2(machine: &mut Machine, event: Handle) -> Result {
        machine.events.remove(machine.current_context()?, event)
    }

    fn cuEventRecord(machine: &mut Machine, event: Handle, stream: Handle) -> Result {
        let context = machine.working_context()?;
        machine.events.get(context, event)?;
        let mark = machine.submit(context, stream, Work::wait_for(None))?;
        *machine.events.get(context, event)? = Some(mark);
        Ok(())
    }

    fn cuEventSynchronize(machine: &mut Machine, event: Handle) -> Result {
        if let Some(mark) = *machine.events.get(machine.current_context()?, event)? {
            machine.run_until(mark);
        }
        Ok(())
    }

    fn cuEventQuery(machine: &mut Machine, event: Handle) -> Result {
        let mark = *machine.events.get(machine.working_context()?, event)?;
        machine.poll(mark)
    }
);

fn create_stream(machine: &mut Machine, flags: u32) -> Result<Handle> {
    let context = machine.working_context()?;
    require!(flags & !NON_BLOCKING == 0, "unknown flags {flags:#x}");
    Ok(machine.streams.insert(context, Stream { is_blocking: flags != NON_BLOCKING }))
}
