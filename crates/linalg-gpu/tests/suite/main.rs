//! The tests of the public API.

mod cholesky;
mod gram_routes;
mod matvec;
mod spd_matrices;
mod spd_solve;
