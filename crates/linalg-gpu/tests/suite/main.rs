//! The tests of the public API.

mod cholesky;
mod dispatch;
mod gram_routes;
mod known_answers;
mod lifetime;
mod matvec;
mod operands;
mod optional_gpu;
mod prediction;
mod residency;
mod sizes;
mod spd_matrices;
mod spd_solve;
