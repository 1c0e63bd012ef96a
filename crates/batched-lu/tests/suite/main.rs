//! The batched solvers, on the CPU and on the device.

mod allocations;
mod bad_input;
mod cholesky_answers;
mod cholesky_oracle;
mod cholesky_parity;
mod factors;
mod lu_accuracy;
mod lu_entry_points;
mod lu_failures;
mod lu_families;
mod lu_fixed;
mod lu_header;
mod lu_known_answers;
mod lu_matrices;
mod lu_noise;
mod lu_oracle;
mod lu_parity;
mod lu_resident;
mod lu_sizes;
mod nalgebra_batches;
mod operands;
mod out_of_memory;
mod placement;
mod sample;
mod units;
