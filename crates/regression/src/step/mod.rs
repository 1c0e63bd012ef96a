//! Newton's method for a generalised linear model, one sweep of the design a step.
//!
//! A fit starts on the quick route, where a step may stay on the device. If that falters, is slow, or
//! ends at an ill-conditioned Hessian, it goes over to the careful route, which looks at every Hessian
//! and changes the `frame` to keep it well conditioned.
//!
//! Three loops may run `newton` more than once. From the outside in, they are `estimable`, which sets
//! columns and rows aside; `size`, for a negative binomial's; and `boundary`, where the link lets a mean
//! leave its range.
//!
//! Every decision rests on plain arithmetic with totals that all processes share, or on what the
//! first process broadcasts, so they all take the same branches.

mod absorbed;
mod basis;
mod boundary;
mod chart;
mod conditioning;
mod coordinate_descent;
mod dependence;
mod eliminated;
pub(crate) mod estimable;
mod frame;
mod lasso;
mod map;
mod newton;
mod null_space;
mod optimum;
mod problem;
mod pure_levels;
mod report;
mod root;
mod sandwich;
mod search;
mod separation;
mod settings;
mod size;
mod subset;
mod system;
mod term_fit;
mod walker;
mod whole;

use crate::data::elimination::Order;

pub(crate) use lasso::Descent;
pub(crate) use newton::{Limits, Newton};
pub(crate) use optimum::Optimum;
pub(crate) use problem::Data;
pub use report::{GlmStep, StopReason, Unconverged};
pub(crate) use root::Root;
pub(crate) use sandwich::Sandwich;
pub(crate) use settings::{Sample, Settings};
pub use term_fit::TermFit;
