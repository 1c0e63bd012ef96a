//! Each test starts real MPI ranks on this machine.

mod executor;
mod failures;
mod fits;
mod hooks;
mod launch;
mod lifetime;
mod operations;
mod panics;
mod programs;
mod shards;
mod traffic;
