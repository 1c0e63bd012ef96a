//! Stand-ins for the CUDA driver.

mod context;
mod copy;
mod device;
mod launch;
mod memory;
mod module;
mod stream;

pub(crate) use module::{Function, LoadedModule};

use crate::call::Table;

pub(crate) const TABLES: [Table; 7] = [
    context::table,
    copy::table,
    device::table,
    launch::table,
    memory::table,
    module::table,
    stream::table,
];

/// Writes as much of `text` as fits, and a terminating zero. Returns the bytes of text written.
///
/// # Safety
/// `buffer` must be null or hold `capacity` bytes.
unsafe fn write_text(text: &str, buffer: *mut u8, capacity: usize) -> usize {
    if buffer.is_null() || capacity == 0 {
        return 0;
    }
    let len = text.len().min(capacity - 1);
    // SAFETY: `len + 1` bytes fit.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr(), len);
        buffer.add(len).write(0);
    }
    len
}
