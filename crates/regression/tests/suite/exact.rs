//! Penalised least squares in numbers of 106 bits, as an oracle for hard inputs.

use faer::MatRef;
use std::ops::{Add, Div, Mul, Sub};

#[derive(Clone, Copy, Default)]
struct Wide(f64, f64);

fn two_sum(a: f64, b: f64) -> Wide {
    let (sum, taken) = (a + b, (a + b) - a);
    Wide(sum, (a - (sum - taken)) + (b - taken))
}

impl Add for Wide {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let (high, low) = (two_sum(self.0, other.0), two_sum(self.1, other.1));
        let sum = two_sum(high.0, high.1 + low.0);
        two_sum(sum.0, sum.1 + low.1)
    }
}

impl Sub for Wide {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + Wide(-other.0, -other.1)
    }
}

impl Mul for Wide {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        let high = self.0 * other.0;
        two_sum(high, self.0.mul_add(other.0, -high) + (self.0 * other.1 + self.1 * other.0))
    }
}

impl Div for Wide {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        let first = self.0 / other.0;
        two_sum(first, (self - other * wide(first)).0 / other.0)
    }
}

fn wide(value: f64) -> Wide {
    Wide(value, 0.0)
}

pub struct Exact {
    /// The slopes, then the intercept.
    pub parameters: Vec<f64>,
    /// The diagonal of the inverse Hessian, for the slopes.
    pub variances: Vec<f64>,
    pub edf: f64,
}

/// Minimises Σ w(y − b − xβ)² + λ‖β‖², by Gauss-Jordan elimination of the centred normal equations.
pub fn ridge(x: MatRef<f64>, y: &[f64], weights: &[f64], lambda: f64) -> Exact {
    let (n, p) = x.shape();
    let sum = |term: &dyn Fn(usize) -> Wide| {
        (0..n).fold(wide(0.0), |sum, i| sum + wide(weights[i]) * term(i))
    };
    let raw = |i: usize, j: usize| wide(if j < p { x[(i, j)] } else { y[i] });
    let means: Vec<Wide> = (0..=p).map(|j| sum(&|i| raw(i, j)) / sum(&|_| wide(1.0))).collect();
    let row = |j: usize| {
        let moment = |k: usize| sum(&|i| (raw(i, j) - means[j]) * (raw(i, k) - means[k]));
        let penalised = (0..=p).map(|k| moment(k) + wide(if j == k { lambda } else { 0.0 }));
        penalised.chain((0..p).map(|k| wide(f64::from(j == k)))).collect::<Vec<_>>()
    };
    let mut rows: Vec<_> = (0..p).map(row).collect();
    for k in 0..p {
        let pivot: Vec<Wide> = rows[k].iter().map(|&entry| entry / rows[k][k]).collect();
        for row in &mut rows {
            let multiple = row[k];
            row.iter_mut().zip(&pivot).for_each(|(entry, &term)| *entry = *entry - multiple * term);
        }
        rows[k] = pivot;
    }
    let intercept = (0..p).fold(means[p], |rest, j| rest - means[j] * rows[j][p]);
    let variances: Vec<f64> = (0..p).map(|j| rows[j][p + 1 + j].0).collect();
    Exact {
        parameters: rows.iter().map(|row| row[p].0).chain([intercept.0]).collect(),
        edf: variances.iter().fold(1.0, |edf, variance| edf + (1.0 - lambda * variance)),
        variances,
    }
}
