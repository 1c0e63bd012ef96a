//! Where something lives, and why.

use super::DeviceChoice;
use super::choice::VARIABLE;
use crate::gpu::Gpu;
use crate::{Card, Error};
use gramlin_policy::Decision;
use std::fmt;

/// Where an operation or its data was put. `Display` gives the side and the reason, as in
/// `CPU: no CUDA driver (libcuda.so.1 not found)`.
#[derive(Clone, Debug)]
pub struct Placement {
    card: Option<Card>,
    reason: Reason,
}

#[derive(Clone, Debug)]
pub(super) enum Reason {
    Demanded,
    Variable(DeviceChoice),
    Policy(Decision),
    Unavailable(Error),
    FellBack(Error),
    AlreadyThere,
    Empty,
}

impl Placement {
    pub(super) fn new(gpu: Option<&Gpu>, reason: Reason) -> Self {
        Self { card: gpu.map(|gpu| gpu.card().clone()), reason }
    }

    /// Whether it is on a GPU.
    pub fn is_gpu(&self) -> bool {
        self.card.is_some()
    }

    /// The reason alone, for people to read.
    pub fn reason(&self) -> String {
        self.reason.to_string()
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Demanded => f.write_str("the program asked for it"),
            Self::Variable(choice) => write!(f, "{VARIABLE}={choice}"),
            Self::Policy(decision) => decision.fmt(f),
            Self::Unavailable(error) => error.fmt(f),
            Self::FellBack(error) => write!(f, "the GPU failed ({error})"),
            Self::AlreadyThere => f.write_str("the data was already there"),
            Self::Empty => f.write_str("the matrix is empty"),
        }
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.card {
            Some(card) => write!(f, "{card}: {}", self.reason),
            None => write!(f, "CPU: {}", self.reason),
        }
    }
}
