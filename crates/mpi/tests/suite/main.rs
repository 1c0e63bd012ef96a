//! Each test starts real MPI ranks on this machine.

mod executor;
mod failures;
mod hooks;
mod launch;
mod lifetime;
mod operations;
mod shards;
mod traffic;
