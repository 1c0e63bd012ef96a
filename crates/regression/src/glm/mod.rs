//! Generalised linear models, by Newton's method on a design that stays where it is.

mod fit;
mod inference;
mod likelihood;
mod options;
mod outcome;
mod robust;
pub(crate) mod validation;

pub use fit::GlmFit;
pub use inference::Inference;
pub use options::Glm;
pub(crate) use options::Job;
pub use outcome::GlmOutcome;
pub use robust::Covariance;
pub use validation::CrossValidation;
