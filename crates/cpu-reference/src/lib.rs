#![doc = include_str!("../README.md")]

mod products;
mod ratios;
mod spd;

pub use products::{gram, mul, shifted, transpose_mul};
pub use ratios::{RATIO_LIMIT, cholesky_ratio, solve_ratio};
pub use spd::{cholesky, inverse, log_det, spd_solve};
