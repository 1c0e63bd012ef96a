//! Stand-ins for cuBLAS and cuSOLVER: plain loops, in stream order, on checked operands.

mod batched_lu;
mod blas;
mod handles;
mod matrix;
mod solver;

use crate::call::Table;

pub(crate) const TABLES: [Table; 4] =
    [batched_lu::table, blas::table, handles::table, solver::table];
