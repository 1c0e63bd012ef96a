//! Failures that a test asks for.

use crate::error::{Code, Error};

/// How a call fails. A library call returns its own status for the same trouble.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// `CUDA_ERROR_OUT_OF_MEMORY`, for this call alone.
    OutOfMemory,
    /// `CUDA_ERROR_LAUNCH_FAILED`, for this call alone.
    LaunchFailed,
    /// `CUDA_ERROR_UNKNOWN`, for this call and every later one on the card. Queued work is lost.
    /// With no context current, every card is lost.
    DeviceLost,
    /// This `CUresult`, for this call alone.
    Code(u32),
}

impl Failure {
    pub(crate) fn error(self) -> Error {
        Error::new(match self {
            Self::OutOfMemory => Code::OUT_OF_MEMORY,
            Self::LaunchFailed => Code::LAUNCH_FAILED,
            Self::DeviceLost => Code::UNKNOWN,
            Self::Code(code) => Code(code),
        })
    }
}

/// Counts calls, and says which of them are to fail.
#[derive(Default)]
pub(crate) struct Failures {
    call_count: u64,
    by_number: Vec<(u64, Failure)>,
    by_name: Vec<(String, Failure)>,
}

impl Failures {
    pub fn call_count(&self) -> u64 {
        self.call_count
    }

    pub fn fail_call(&mut self, k: u64, failure: Failure) {
        self.by_number.push((self.call_count.saturating_add(k), failure));
    }

    pub fn fail_next(&mut self, name: &str, failure: Failure) {
        self.by_name.push((name.to_owned(), failure));
    }

    /// The failure that is due at this call, if any.
    pub fn on_call(&mut self, name: &str, counted: bool) -> Option<Failure> {
        self.call_count += u64::from(counted);
        if let Some(index) = self.by_number.iter().position(|&(k, _)| k == self.call_count) {
            let (_, failure) = self.by_number[index];
            self.by_number.retain(|&(k, _)| k > self.call_count);
            return Some(failure);
        }
        let index = self.by_name.iter().position(|(wanted, _)| wanted == name)?;
        Some(self.by_name.remove(index).1)
    }
}
