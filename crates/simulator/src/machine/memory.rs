//! Device and pinned memory, in one space of addresses.

use super::Handle;
use crate::error::{Code, Error, Result, require};
use crate::ptx::{GlobalMemory, Region};
use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// As a float of either size, a NaN.
const POISON: u8 = 0xFF;
const ALIGNMENT: usize = 256;
/// Above every host address, so that the host cannot read device memory by mistake.
const FIRST_DEVICE_ADDRESS: u64 = 1 << 48;
/// Unmapped space after each block, so that an overrun does not land in the next.
const GAP: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Device,
    Pinned,
}

struct Storage {
    bytes: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its bytes, and only hands out raw pointers to them.
unsafe impl Send for Storage {}
// SAFETY: as for `Send`.
unsafe impl Sync for Storage {}

impl Storage {
    fn poisoned(len: usize) -> Option<Self> {
        let layout = Layout::from_size_align(len.max(1), ALIGNMENT).ok()?;
        // SAFETY: the size is not zero.
        let bytes = NonNull::new(unsafe { alloc::alloc(layout) })?;
        // SAFETY: `len` bytes were just allocated.
        unsafe { bytes.write_bytes(POISON, len) };
        Some(Self { bytes, layout })
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: allocated with this layout.
        unsafe { alloc::dealloc(self.bytes.as_ptr(), self.layout) };
    }
}

struct Block {
    context: Handle,
    kind: Kind,
    len: usize,
    /// Device memory takes none of the host's until it is used.
    storage: OnceLock<Option<Storage>>,
}

/// A checked range of a block. Work that holds one lists `block`, which then cannot be freed.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub block: Handle,
    pub start: *mut u8,
    pub len: usize,
}

// SAFETY: the bytes are only touched under the machine's lock.
unsafe impl Send for Span {}

impl Span {
    pub const EMPTY: Self = Self { block: Handle::NULL, start: std::ptr::dangling_mut(), len: 0 };

    /// # Safety
    /// The block must not have been freed.
    pub unsafe fn fill(self, byte: u8) {
        // SAFETY: the range was checked, and the caller vouches that it is live.
        unsafe { self.start.write_bytes(byte, self.len) };
    }

    /// # Safety
    /// The block must not have been freed.
    pub unsafe fn poison(self) {
        // SAFETY: the caller's promise.
        unsafe { self.fill(POISON) };
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    blocks: BTreeMap<u64, Block>,
}

impl Memory {
    pub fn allocate(&mut self, context: Handle, kind: Kind, len: usize) -> Result<u64> {
        static NEXT: AtomicU64 = AtomicU64::new(FIRST_DEVICE_ADDRESS);
        require!(len > 0, "an allocation of no bytes");
        let (address, storage) = match kind {
            Kind::Device => {
                let stride = len.next_multiple_of(ALIGNMENT) + GAP;
                (NEXT.fetch_add(stride as u64, Ordering::Relaxed), OnceLock::new())
            }
            Kind::Pinned => {
                let storage = Storage::poisoned(len).ok_or(Error::new(Code::OUT_OF_MEMORY))?;
                (storage.bytes.as_ptr() as u64, OnceLock::from(Some(storage)))
            }
        };
        self.blocks.insert(address, Block { context, kind, len, storage });
        Ok(address)
    }

    pub fn free(&mut self, context: Handle, kind: Kind, address: u64) -> Result {
        let block = self.blocks.get(&address).filter(|block| block.kind == kind);
        let Some(block) = block else {
            return Err(Error::invalid(format!("{address:#x} starts no live {kind:?} allocation")));
        };
        if block.context != context {
            let detail = "the memory belongs to another context, or to one that was released";
            return Err(Error::violation(Code::INVALID_CONTEXT, detail));
        }
        self.blocks.remove(&address);
        Ok(())
    }

    /// The size of each block of this kind, in one context or in all.
    pub fn sizes(&self, kind: Kind, context: Option<Handle>) -> impl Iterator<Item = usize> {
        let wanted = move |b: &&Block| b.kind == kind && context.is_none_or(|c| c == b.context);
        self.blocks.values().filter(wanted).map(|block| block.len)
    }

    fn find(&self, address: u64) -> Option<(u64, &Block)> {
        let (&base, block) = self.blocks.range(..=address).next_back()?;
        (address - base < block.len as u64).then_some((base, block))
    }

    /// The block that holds `address`, named by where it starts.
    pub fn block_at(&self, address: u64) -> Option<Handle> {
        self.find(address).map(|(base, _)| Handle(base))
    }

    pub fn is_pageable(&self, address: u64) -> bool {
        address < FIRST_DEVICE_ADDRESS && self.find(address).is_none()
    }

    pub fn is_pinned(&self, address: u64) -> bool {
        self.find(address).is_some_and(|(_, block)| block.kind == Kind::Pinned)
    }

    /// What work in `context` can reach: its own device memory, and all pinned memory.
    pub fn seen_from(&self, context: Handle) -> View<'_> {
        View { memory: self, context }
    }
}

pub(crate) struct View<'a> {
    memory: &'a Memory,
    context: Handle,
}

impl View<'_> {
    /// The `len` bytes at `address`, which an error calls `what`.
    pub fn span(&self, what: &str, address: u64, len: usize) -> Result<Span> {
        if len == 0 {
            return Ok(Span::EMPTY);
        }
        let region = self.region(address).ok_or_else(|| {
            Error::invalid(format!(
                "{what} ({address:#x}) is in no live allocation of this context"
            ))
        })?;
        let offset = (address - region.base) as usize;
        require!(
            len <= region.len - offset,
            "{what} is out of bounds: {len} bytes at offset {offset} of an allocation of {}",
            region.len
        );
        Ok(Span { block: Handle(region.base), start: region.bytes.wrapping_add(offset), len })
    }
}

impl GlobalMemory for View<'_> {
    fn region(&self, address: u64) -> Option<Region> {
        let (base, block) = self.memory.find(address)?;
        if block.kind == Kind::Device && block.context != self.context {
            return None;
        }
        let storage = block.storage.get_or_init(|| Storage::poisoned(block.len)).as_ref()?;
        Some(Region { base, len: block.len, bytes: storage.bytes.as_ptr() })
    }
}
