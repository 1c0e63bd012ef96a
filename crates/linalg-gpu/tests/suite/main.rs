//! The tests of the public API.

mod gram_routes;
mod spd_matrices;
mod spd_solve;
