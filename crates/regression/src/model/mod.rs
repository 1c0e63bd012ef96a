//! A fitted model, apart from its data.

mod fitted;
mod predictor;
#[cfg(feature = "serde")]
mod saved;
mod set_aside;

pub use fitted::Model;
pub(crate) use predictor::{Predictor, Probes, blame_row, check_columns};
pub use set_aside::SetAside;
pub(crate) use set_aside::{NEGLIGIBLE, first_few, name_of};
