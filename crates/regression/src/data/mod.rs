//! What a fit is given beside its design, checked.

pub(crate) mod elimination;
pub(crate) mod folds;
pub(crate) mod groups;
pub(crate) mod penalty;
pub(crate) mod rank;
pub(crate) mod rows;
pub(crate) mod terms;
