#![doc = include_str!("../README.md")]

mod entry_points;
mod forward;
mod selection;
mod source;

pub use forward::{LastCall, last_call};
pub use selection::{Symbols, with_selected_source};
pub use source::{DRIVER_FILE, SymbolSource};
