//! Vectors on their way between the caller and the twins.

use super::pattern::Pattern;
use crate::Result;
use crate::memory::copy_of;
use gramlin_core::internal::non_finite;

/// The gradients over a power of two that brings the largest near 1, so that squared norms neither
/// overflow nor vanish. The twins solve for these, and never see the scale.
#[derive(Debug)]
pub(crate) struct Gradients {
    /// In the packed order of the rows.
    pub rows: Vec<f64>,
    pub beta: Vec<f64>,
    pub scale: f64,
}

impl Gradients {
    /// From the caller's, which are finite and have the right lengths.
    pub fn new(pattern: &Pattern, rows: &[f64], beta: &[f64]) -> Result<Self> {
        let (rows, beta) = (pattern.pack_rows(rows)?, pattern.pack_beta(beta)?);
        let mut gradients = Self { rows, beta, scale: 1.0 };
        gradients.rescale();
        Ok(gradients)
    }

    /// Finds the scale of entries that were written without one.
    pub fn rescale(&mut self) {
        let entries = self.rows.iter().chain(&self.beta);
        let largest = entries.fold(0.0, |most, entry| entry.abs().max(most));
        self.scale = if largest == 0.0 { 1.0 } else { power_of_two_near(largest) };
        self.rows.iter_mut().chain(&mut self.beta).for_each(|entry| *entry /= self.scale);
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { rows: copy_of(&self.rows)?, beta: copy_of(&self.beta)?, scale: self.scale })
    }

    /// A β of the caller's, for the twins.
    pub fn scaled(&self, pattern: &Pattern, beta: &[f64]) -> Result<Vec<f64>> {
        let mut scaled = pattern.pack_beta(beta)?;
        scaled.iter_mut().for_each(|entry| *entry /= self.scale);
        Ok(scaled)
    }

    /// The twins' t and β for the caller.
    pub fn restore(&self, pattern: &Pattern, t: &[f64], beta: &[f64]) -> Result<[Vec<f64>; 2]> {
        let mut step = [pattern.unpack_rows(t)?, pattern.unpack_beta(beta)?];
        step.iter_mut().flatten().for_each(|entry| *entry *= self.scale);
        match step.iter().flatten().all(|entry| entry.is_finite()) {
            true => Ok(step),
            false => Err(non_finite("the solution", None)),
        }
    }
}

/// The greatest normal one that is no more than a finite `size`, or else the least.
pub(crate) fn power_of_two_near(size: f64) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    f64::from_bits(size.max(f64::MIN_POSITIVE).to_bits() & EXPONENT)
}
