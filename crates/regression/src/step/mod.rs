//! Newton's method for a generalised linear model, one sweep of the design a step.
//!
//! A fit starts on the quick route, where a step may stay on the device. If that falters, is slow, or
//! ends at an ill-conditioned Hessian, it goes over to the careful route, which looks at every Hessian
//! and changes the `frame` to keep it well conditioned.
//!
//! Every decision rests on plain arithmetic with totals that all processes share, or on what the
//! first process broadcasts, so they all take the same branches.

mod absorbed;
mod basis;
mod chart;
mod conditioning;
mod dependence;
mod eliminated;
mod frame;
mod map;
mod newton;
mod optimum;
mod problem;
mod report;
mod search;
mod separation;
mod subset;
mod system;
mod walker;
mod whole;

use crate::data::elimination::Order;

pub(crate) use newton::{Limits, fit};
pub(crate) use optimum::Optimum;
pub(crate) use problem::Settings;
pub use report::{GlmStep, StopReason, Unconverged};
