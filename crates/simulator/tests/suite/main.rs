//! The simulator, driven through its symbols as a program drives CUDA.

mod blas;
mod contexts;
mod failures;
mod installation;
mod kernels;
mod launches;
mod memory;
mod rig;
mod solver;
mod streams;
