//! What follows from the factor of a fit's Hessian. Nothing here is computed until it is asked for.

pub(crate) mod condition;
mod covariance;
mod summary;
pub(crate) mod tails;
pub(crate) mod triangle;

pub(crate) use covariance::Precision;
pub use summary::{Summary, TermTest, WaldTest};
