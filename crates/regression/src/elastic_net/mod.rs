//! Lasso and elastic-net paths of generalised linear models.

mod options;
mod path;
mod walk;

pub use options::ElasticNet;
pub use path::{ElasticNetPath, PathPoint};
