//! The weighted Gram.

mod cpu;
