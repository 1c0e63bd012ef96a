//! Development commands, run as `cargo xtask`.

fn main() {}
