//! Handles, and tables of the objects that they name.

use crate::error::{Code, Error, Result};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

/// What the caller holds as an opaque pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Handle(pub u64);

impl Handle {
    pub const NULL: Self = Self(0);

    /// A handle that no machine in this process has used, and that is no address of memory.
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1 << 60);
        Self(NEXT.fetch_add(16, Ordering::Relaxed))
    }
}

/// The live objects of one kind, each of which belongs to a context.
pub(crate) struct Objects<T> {
    kind: &'static str,
    entries: BTreeMap<Handle, (Handle, T)>,
}

impl<T> Objects<T> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, entries: BTreeMap::new() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn insert(&mut self, context: Handle, object: T) -> Handle {
        let handle = Handle::fresh();
        self.entries.insert(handle, (context, object));
        handle
    }

    pub fn get(&mut self, context: Handle, handle: Handle) -> Result<&mut T> {
        let kind = self.kind;
        match self.entries.get_mut(&handle) {
            Some((owner, object)) if *owner == context => Ok(object),
            Some(_) => Err(Error::violation(
                Code::INVALID_CONTEXT,
                format!("the {kind} belongs to another context, or to one that was released"),
            )),
            None => Err(Error::violation(
                Code::INVALID_HANDLE,
                format!("the {kind} was destroyed, or never made"),
            )),
        }
    }

    pub fn remove(&mut self, context: Handle, handle: Handle) -> Result {
        self.get(context, handle)?;
        self.entries.remove(&handle);
        Ok(())
    }

    pub fn in_context(&self, context: Handle) -> impl Iterator<Item = (Handle, &T)> {
        let owned = self.entries.iter().filter(move |(_, (owner, _))| *owner == context);
        owned.map(|(&handle, (_, object))| (handle, object))
    }
}
