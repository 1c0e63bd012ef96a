//! What follows from the factor of a fit's Hessian. Nothing here is computed until it is asked for.

pub(crate) mod condition;
mod covariance;
pub(crate) mod triangle;

pub(crate) use covariance::Precision;
