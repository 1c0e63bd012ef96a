//! Seeded inputs.

use faer::Mat;
use gramlin_core::internal::SplitMix;

/// The same numbers on every machine and in every version.
#[derive(Clone, Debug)]
pub struct Rng(SplitMix);

impl Rng {
    /// The sequence for `seed`.
    pub fn new(seed: u64) -> Self {
        Self(SplitMix::new(seed))
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.0.bits()
    }

    /// Uniform in `[0, 1)`.
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Uniform in `(0, 1)`, so that its logarithm is finite.
    pub fn open_unit(&mut self) -> f64 {
        ((self.bits() >> 12) as f64 + 0.5) / (1_u64 << 52) as f64
    }

    /// Uniform in `[-1, 1)`.
    pub fn signed(&mut self) -> f64 {
        2.0 * self.unit() - 1.0
    }

    /// Entries in `[-1, 1)`.
    pub fn vector(&mut self, len: usize) -> Vec<f64> {
        (0..len).map(|_| self.signed()).collect()
    }

    /// Entries in `[0.5, 1.5)`.
    pub fn weights(&mut self, len: usize) -> Vec<f64> {
        (0..len).map(|_| 0.5 + self.unit()).collect()
    }

    /// Entries in `[-1, 1)`.
    pub fn matrix(&mut self, rows: usize, columns: usize) -> Mat<f64> {
        Mat::from_fn(rows, columns, |_, _| self.signed())
    }
}
