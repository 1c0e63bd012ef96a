//! Where the loop runs. The kernel is the program's own, so this choice is the program's too.

use super::{Norton, Response, Tensor, newton};
use crate::doctor::VARIABLE;
use anyhow::{Context, Result};
use gramlin_device_runtime::{DeviceChoice, Executor, ExecutorBuilder};
use rayon::prelude::*;
use std::fmt;

/// The CPU or a GPU.
#[derive(Debug)]
pub enum Side {
    /// Every core.
    Cpu {
        /// Why not a GPU.
        reason: String,
    },
    /// One card.
    Gpu {
        /// It owns the memory and the stream.
        executor: Executor,
        /// The card's number.
        ordinal: usize,
    },
}

impl Side {
    /// Follows `setting`, the value of `GRAMLIN_DEVICE`. If that leaves it open, any GPU will do.
    pub fn choose(setting: &str, builder: ExecutorBuilder) -> Result<Self> {
        let gpu = |ordinal| {
            let executor = builder.device(DeviceChoice::Gpu(ordinal)).build();
            executor.map(|executor| Self::Gpu { executor, ordinal })
        };
        let choice = if setting.is_empty() { Ok(DeviceChoice::Auto) } else { setting.parse() };
        Ok(match choice.context(VARIABLE)? {
            DeviceChoice::Cpu => Self::Cpu { reason: format!("{VARIABLE}=cpu") },
            DeviceChoice::Gpu(ordinal) => gpu(ordinal)?,
            _ => gpu(0).unwrap_or_else(|error| Self::Cpu { reason: error.to_string() }),
        })
    }

    /// Takes each point from rest to its strain in one step.
    pub fn integrate(&self, law: &Norton, strains: &[Tensor]) -> Result<Vec<Response>> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Gpu { executor, ordinal } => {
                super::gpu::integrate(executor, *ordinal, law, strains)
            }
            _ => strains.par_iter().map(|strain| Ok(newton::integrate(law, strain)?)).collect(),
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu { reason } => write!(f, "CPU: {reason}"),
            Self::Gpu { ordinal, .. } => write!(f, "GPU {ordinal}, in one fused kernel"),
        }
    }
}
