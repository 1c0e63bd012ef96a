//! Which side an executor uses, and the variable that steers it.

use crate::{Error, Result};
use gramlin_core::internal::invalid_argument;
use std::fmt;
use std::str::FromStr;

pub(crate) const VARIABLE: &str = "GRAMLIN_DEVICE";

/// Where an executor runs its work. It parses from `auto`, `cpu`, `gpu` and `gpu:N`, in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// Follow `GRAMLIN_DEVICE`, and where that is unset or `auto`, the policy.
    #[default]
    Auto,
    /// Never touch CUDA.
    Cpu,
    /// Run on the GPU with this ordinal, or fail.
    Gpu(usize),
}

impl DeviceChoice {
    /// An empty variable counts as unset, and a plain `gpu` means `own_card`.
    pub(crate) fn from_environment(own_card: impl FnOnce() -> Result<usize>) -> Result<Self> {
        match std::env::var_os(VARIABLE) {
            Some(value) if value.eq_ignore_ascii_case("gpu") => own_card().map(Self::Gpu),
            Some(value) if !value.is_empty() => Self::parse(VARIABLE, &value.to_string_lossy()),
            _ => Ok(Self::Auto),
        }
    }

    fn parse(what: &'static str, text: &str) -> Result<Self> {
        let choice = match text.to_ascii_lowercase().as_str() {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "gpu" => Some(Self::Gpu(0)),
            other => other.strip_prefix("gpu:").and_then(|n| n.parse().ok()).map(Self::Gpu),
        };
        choice
            .ok_or_else(|| invalid_argument(what, format!("{text:?}; use auto, cpu, gpu or gpu:N")))
    }
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse("device", text)
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Gpu(ordinal) => write!(f, "gpu:{ordinal}"),
        }
    }
}
