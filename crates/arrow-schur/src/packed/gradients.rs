//! Vectors on their way between the caller and the twins.

use super::pattern::Pattern;
use crate::Result;
use gramlin_core::internal::{non_finite, zeroed_vec};

/// The gradients over a power of two that brings the largest near 1, so that squared norms neither
/// overflow nor vanish. The twins solve for these, and never see the scale.
#[derive(Debug)]
pub(crate) struct Gradients {
    /// In the packed order of the rows.
    pub rows: Vec<f64>,
    pub beta: Vec<f64>,
    scale: f64,
}

impl Gradients {
    /// `rows` is in the caller's order. Both are finite, and have the right lengths.
    pub fn new(pattern: &Pattern, rows: &[f64], beta: &[f64]) -> Result<Self> {
        let largest = rows.iter().chain(beta).fold(0.0, |most, entry| entry.abs().max(most));
        let scale = if largest == 0.0 { 1.0 } else { power_of_two_near(largest) };
        let mut gradients = Self { rows: zeroed_vec(rows.len())?, beta: Vec::new(), scale };
        let starts = original_starts(pattern)?;
        for row in &pattern.rows {
            let given = &rows[starts[row.original as usize]..];
            gradients.rows[row.range()].iter_mut().zip(given).for_each(|(to, g)| *to = g / scale);
        }
        gradients.beta = gradients.scaled(beta)?;
        Ok(gradients)
    }

    /// A β of the caller's, for the twins.
    pub fn scaled(&self, beta: &[f64]) -> Result<Vec<f64>> {
        let mut scaled = zeroed_vec(beta.len())?;
        scaled.iter_mut().zip(beta).for_each(|(to, entry)| *to = entry / self.scale);
        Ok(scaled)
    }

    /// The twins' t and β for the caller, with the start of each row in t and then its length.
    pub fn restore(
        &self,
        pattern: &Pattern,
        packed: &[f64],
        mut beta: Vec<f64>,
    ) -> Result<(Vec<f64>, Vec<usize>, Vec<f64>)> {
        let (mut t, starts) = (zeroed_vec(packed.len())?, original_starts(pattern)?);
        for row in &pattern.rows {
            let from = &packed[row.range()];
            t[starts[row.original as usize]..][..from.len()].copy_from_slice(from);
        }
        t.iter_mut().chain(&mut beta).for_each(|entry| *entry *= self.scale);
        match t.iter().chain(&beta).all(|entry| entry.is_finite()) {
            true => Ok((t, starts, beta)),
            false => Err(non_finite("the solution", None)),
        }
    }
}

/// The greatest normal one that is no more than a finite `size`, or else the least.
pub(crate) fn power_of_two_near(size: f64) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    f64::from_bits(size.max(f64::MIN_POSITIVE).to_bits() & EXPONENT)
}

fn original_starts(pattern: &Pattern) -> Result<Vec<usize>> {
    let mut starts = zeroed_vec(pattern.rows.len() + 1)?;
    pattern.rows.iter().for_each(|row| starts[row.original as usize + 1] = row.order as usize);
    (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
    Ok(starts)
}
