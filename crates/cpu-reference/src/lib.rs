#![doc = include_str!("../README.md")]

mod arrow;
mod dense;
mod eigen;
mod lu;
mod plain_cholesky;
mod products;
mod ratios;
mod real;
mod residuals;
mod spd;
mod weighted;

pub use arrow::{ArrowRow, Atom, BorderBlock, Cross, PlainArrow};
pub use dense::{gemm, trsm};
pub use eigen::{eigen_ratios, eigenvalues};
pub use gramlin_core::Layout;
pub use lu::{LuFailure, PlainLu};
pub use plain_cholesky::{CholeskyFailure, PlainCholesky};
pub use products::{gram, mul, shifted, transpose_mul};
pub use ratios::{RATIO_LIMIT, cholesky_ratio, solve_ratio};
pub use real::Real;
pub use residuals::{PlainBlock, PlainResiduals};
pub use spd::{cholesky, inverse, leverages, log_det, spd_solve};
pub use weighted::{joint_hessian, xt_diag_y};
