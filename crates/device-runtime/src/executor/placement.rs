//! Where something lives, and why.

use super::DeviceChoice;
use super::choice::VARIABLE;
use crate::{Card, Error};
use gramlin_policy::Decision;
use gramlin_policy::internal::{Estimate, Verdict};
use std::fmt;

/// Where an operation or its data was put, or would be. `Display` gives the side, the reason and any
/// estimates, as in `CPU: no CUDA driver (libcuda.so.1 not found)`.
#[derive(Clone, Debug)]
pub struct Placement {
    card: Option<Card>,
    reason: Reason,
    estimate: Option<Estimate>,
}

#[derive(Clone, Debug)]
pub(super) enum Reason {
    Demanded(DeviceChoice),
    Variable(DeviceChoice),
    BelowFloor(Decision),
    Predicted(Estimate, Verdict),
    NoRoom { needed: usize, free: usize },
    Unavailable(Error),
    FellBack(Error),
    AlreadyThere,
    Empty,
}

impl Reason {
    pub(super) fn favours_gpu(&self) -> bool {
        match self {
            Self::Demanded(choice) | Self::Variable(choice) => *choice != DeviceChoice::Cpu,
            Self::Predicted(_, verdict) => verdict.use_gpu(),
            Self::AlreadyThere => true,
            Self::BelowFloor(_)
            | Self::NoRoom { .. }
            | Self::Unavailable(_)
            | Self::FellBack(_)
            | Self::Empty => false,
        }
    }
}

impl Placement {
    pub(super) fn new(card: Option<&Card>, reason: Reason) -> Self {
        let estimate =
            if let Reason::Predicted(estimate, _) = reason { Some(estimate) } else { None };
        Self { card: card.cloned(), reason, estimate }
    }

    pub(super) fn with_estimate(self, estimate: Estimate) -> Self {
        Self { estimate: self.estimate.or(Some(estimate)), ..self }
    }

    /// Whether it is on a GPU.
    pub fn is_on_gpu(&self) -> bool {
        self.card.is_some()
    }

    /// The reason alone, for people to read.
    pub fn reason(&self) -> String {
        self.reason.to_string()
    }

    /// The predicted time of one use on the CPU. There is one if the prediction chose the side, and
    /// always from [`Executor::explain`](crate::Executor::explain).
    pub fn cpu_seconds(&self) -> Option<f64> {
        self.estimate.as_ref().map(Estimate::cpu_seconds)
    }

    /// The same on the GPU, with one use's share of start-up and upload. Until the executor has
    /// looked at a card, it is the time on the best one.
    pub fn gpu_seconds(&self) -> Option<f64> {
        self.estimate.as_ref().map(Estimate::gpu_seconds)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Demanded(_) => f.write_str("the program asked for it"),
            Self::Variable(choice) => write!(f, "{VARIABLE}={choice}"),
            Self::BelowFloor(decision) => decision.fmt(f),
            Self::Predicted(_, verdict) => verdict.fmt(f),
            Self::NoRoom { needed, free } => {
                write!(f, "it needs {needed} bytes of device memory, and at most {free} are free")
            }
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
            Some(card) => write!(f, "{card}: {}", self.reason)?,
            None => write!(f, "CPU: {}", self.reason)?,
        }
        self.estimate.map_or(Ok(()), |estimate| write!(f, " ({estimate})"))
    }
}
