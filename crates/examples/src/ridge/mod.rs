//! Ridge regression over a grid of λ. Start reading at [`Curve::new`].

mod axis;
mod curve;
mod options;
pub mod plot;
pub mod report;

pub use curve::{Curve, Score};
pub use options::Options;
