//! The tests of the public API.

mod accumulator;
mod cholesky;
mod dispatch;
mod eigen;
mod gram_routes;
mod known_answers;
mod leverages;
mod lifetime;
mod matrices;
mod matvec;
mod operands;
mod optional_gpu;
mod placed;
mod potrf;
mod prediction;
mod product_errors;
mod product_placement;
mod products;
mod qr_fallback;
mod residency;
mod sizes;
mod spd_matrices;
mod spd_solve;
mod streaming;
mod weighted;
mod weighted_routes;
