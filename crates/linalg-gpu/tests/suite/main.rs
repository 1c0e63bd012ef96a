//! The tests of the public API.

mod spd_matrices;
mod spd_solve;
