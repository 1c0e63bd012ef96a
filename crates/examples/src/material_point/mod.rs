//! One implicit step of Norton viscoplasticity at many material points. Start reading at
//! `newton.rs`, whose twin is `kernels/examples/material_point.cu`.

mod check;
#[cfg(target_os = "linux")]
mod gpu;
mod law;
mod newton;
mod options;
mod report;
mod side;

pub use check::{TANGENT_TOLERANCE, tangent_error};
pub use law::{Norton, Response, Tensor};
pub use options::Options;
pub use report::run;
pub use side::Side;
