#![doc = include_str!("../README.md")]

mod entry_points;
mod forward;
mod selection;
mod source;
mod wheels;

pub use forward::{LastCall, last_call};
pub use selection::{Symbols, with_selected_source};
pub use source::{DRIVER_FILE, SymbolSource};
