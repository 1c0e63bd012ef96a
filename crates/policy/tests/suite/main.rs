//! The floors and the time model.

mod floors;
mod model;
