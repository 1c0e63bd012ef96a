//! The batched solvers, on the CPU and on the device.

mod allocations;
mod bad_input;
mod cholesky_answers;
mod cholesky_oracle;
mod cholesky_parity;
mod factors;
mod operands;
mod placement;
mod sample;
