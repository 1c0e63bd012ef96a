//! A sparse autoencoder whose atoms are closed curves, fitted by Levenberg-Marquardt. Start reading
//! at `model.rs`, then `newton.rs` and `fit.rs`.

mod fit;
mod model;
mod newton;
mod options;
mod report;

pub use fit::{Fit, Step, fit};
pub use model::{Lane, Model, Parameters};
pub use newton::linearize;
pub use options::Options;
pub use report::run;
