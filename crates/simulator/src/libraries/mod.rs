//! Stand-ins for cuBLAS and cuSOLVER: plain loops, in stream order, on checked operands.

mod blas;
mod handles;
mod matrix;
mod solver;

use crate::call::Table;

pub(crate) const TABLES: [Table; 3] = [blas::table, handles::table, solver::table];
