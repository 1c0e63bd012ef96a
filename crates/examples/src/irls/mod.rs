//! Generalised linear models by iteratively reweighted least squares. Start reading at [`fit`].

mod checks;
mod fit;
mod generate;
mod options;
pub mod report;

pub use checks::check_response_value;
pub use fit::{Errors, Fit, Model, Step, fit};
pub use generate::{generate, true_coefficients};
pub use gramlin_regression::Family;
pub use options::Options;
