//! Copies and fills.
//!
//! Device and pinned memory are touched only when the work runs. As on a real driver, pageable
//! memory is read at the call, and a copy into it waits.

use crate::call::stand_ins;
use crate::card::MAX_PITCH;
use crate::error::{Error, Result, require};
use crate::machine::{Handle, Machine, Span, Work};

/// One end of a copy: its first byte, and the bytes from one row to the next.
#[derive(Clone, Copy)]
struct End {
    is_host: bool,
    address: u64,
    pitch: usize,
}

impl End {
    fn host(address: u64) -> Self {
        Self { is_host: true, address, pitch: 0 }
    }

    fn device(address: u64) -> Self {
        Self { is_host: false, address, pitch: 0 }
    }
}

/// The source's or the destination's fields of `CUDA_MEMCPY2D`.
#[repr(C)]
struct End2D {
    x_in_bytes: usize,
    y: usize,
    memory_type: u32,
    host: u64,
    device: u64,
    array: u64,
    pitch: usize,
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
struct Copy2D {
    from: End2D,
    to: End2D,
    width: usize,
    height: usize,
}

impl End2D {
    fn resolve(&self, machine: &Machine, width: usize) -> Result<End> {
        let Self { x_in_bytes, y, memory_type, pitch, .. } = *self;
        let (is_host, base) = match memory_type {
            1 => (true, self.host),
            2 => (false, self.device),
            4 => (machine.memory.is_pageable(self.device), self.device),
            _ => return Err(Error::invalid(format!("memory type {memory_type}"))),
        };
        require!(
            (x_in_bytes.saturating_add(width)..=MAX_PITCH).contains(&pitch),
            "a pitch of {pitch} bytes for rows of {width} at offset {x_in_bytes}"
        );
        let offset = y.saturating_mul(pitch).saturating_add(x_in_bytes);
        Ok(End { is_host, address: base.saturating_add(offset as u64), pitch })
    }
}

stand_ins!(
    fn cuMemcpyHtoDAsync_v2(
        machine: &mut Machine,
        to: u64,
        from: u64,
        len: usize,
        stream: Handle,
    ) -> Result {
        copy(machine, End::device(to), End::host(from), [len, 1], stream)
    }

    fn cuMemcpyDtoHAsync_v2(
        machine: &mut Machine,
        to: u64,
        from: u64,
        len: usize,
        stream: Handle,
    ) -> Result {
        copy(machine, End::host(to), End::device(from), [len, 1], stream)
    }

    fn cuMemcpyDtoDAsync_v2(
        machine: &mut Machine,
        to: u64,
        from: u64,
        len: usize,
        stream: Handle,
    ) -> Result {
        require!(to.abs_diff(from) >= len as u64, "the source and the destination overlap");
        copy(machine, End::device(to), End::device(from), [len, 1], stream)
    }

    fn cuMemcpy2DAsync_v2(machine: &mut Machine, shape: Option<&Copy2D>, stream: Handle) -> Result {
        let Copy2D { from, to, width, height } = shape.ok_or(Error::invalid("a null pointer"))?;
        let (to, from) = (to.resolve(machine, *width)?, from.resolve(machine, *width)?);
        copy(machine, to, from, [*width, *height], stream)
    }

    fn cuMemsetD8Async(
        machine: &mut Machine,
        to: u64,
        byte: u8,
        len: usize,
        stream: Handle,
    ) -> Result {
        let context = machine.working_context()?;
        let to = machine.memory.seen_from(context).span("the destination", to, len)?;
        // SAFETY: the work lists the block.
        let work = Work::new([to.block], move || unsafe { to.fill(byte) });
        machine.submit(context, stream, work).map(|_| ())
    }
);

/// Rows of bytes that a copy reads or writes.
#[derive(Clone, Copy)]
struct Rows {
    span: Span,
    pitch: usize,
}

impl Rows {
    /// # Safety
    /// Both must be live, and hold `height` rows of `width` bytes.
    unsafe fn copy_from(self, from: Self, [width, height]: [usize; 2]) {
        for row in 0..height {
            // SAFETY: the caller's promise.
            unsafe {
                let source = from.span.start.add(row * from.pitch);
                self.span.start.add(row * self.pitch).copy_from(source, width);
            }
        }
    }

    fn pageable(start: *mut u8, len: usize, pitch: usize) -> Self {
        Self { span: Span { block: Handle::NULL, start, len }, pitch }
    }

    fn is_pageable(&self) -> bool {
        self.span.block == Handle::NULL
    }
}

fn copy(machine: &mut Machine, to: End, from: End, shape: [usize; 2], stream: Handle) -> Result {
    let context = machine.working_context()?;
    let [width, height] = shape;
    if width == 0 || height == 0 {
        return machine.queue_of(context, stream).map(|_| ());
    }
    let rows = |what: &str, End { is_host, address, pitch }| {
        let len = (height - 1).saturating_mul(pitch).saturating_add(width);
        require!(address != 0, "{what} is null");
        if is_host && machine.memory.is_pageable(address) {
            return Ok(Rows::pageable(address as *mut u8, len, pitch));
        }
        require!(!is_host || machine.memory.is_pinned(address), "{what} is not host memory");
        Ok(Rows { span: machine.memory.seen_from(context).span(what, address, len)?, pitch })
    };
    let (to, mut from) = (rows("the destination", to)?, rows("the source", from)?);

    let mut staging = Vec::new();
    if from.is_pageable() {
        staging.resize(width * height, 0_u8);
        let staged = Rows::pageable(staging.as_mut_ptr(), staging.len(), width);
        // SAFETY: the caller vouches for its own memory, and the staging has this shape.
        unsafe { staged.copy_from(from, shape) };
        from = staged;
    }
    let work = Work::new([to.span.block, from.span.block], move || {
        // SAFETY: each end is a listed block, the staging, or memory whose owner is waiting below.
        unsafe { to.copy_from(from, shape) };
        drop(staging);
    });
    let done = machine.submit(context, stream, work)?;
    if to.is_pageable() {
        machine.run_until(done);
    }
    machine.working_context().map(|_| ())
}
