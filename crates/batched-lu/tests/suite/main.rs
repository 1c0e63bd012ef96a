//! The batched solvers, on the CPU and on the device.

mod cholesky_answers;
mod cholesky_oracle;
mod cholesky_parity;
