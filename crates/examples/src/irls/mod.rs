//! Generalised linear models by iteratively reweighted least squares. Start reading at [`fit`].

mod checks;
mod family;
mod fit;
mod generate;
mod options;
pub mod report;

pub use family::Family;
pub use fit::{Fit, Model, Step, fit};
pub use generate::{generate, true_coefficients};
pub use options::Options;
