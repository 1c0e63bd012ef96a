//! Stand-ins for cuBLAS and cuSOLVER: plain loops, in stream order, on checked operands.

mod batched_lu;
mod blas;
mod eigen;
mod handles;
mod matrix;
mod solver;

use crate::call::Table;

pub(crate) const TABLES: [Table; 5] =
    [batched_lu::table, blas::table, eigen::table, handles::table, solver::table];
