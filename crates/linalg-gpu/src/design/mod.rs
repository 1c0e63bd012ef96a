//! A design matrix that stays where it was put.

pub(crate) mod panel;
mod repack;
