//! The shift that centres the predictors, and the way back from it.

use crate::Dataset;
use gramlin_linalg_gpu::faer::MatRef;

pub(super) struct Centring {
    /// Each predictor's mean, and 0 for the intercept, whose column must stay ones.
    pub(super) shift: Vec<f64>,
    /// Each column's greatest distance from its first entry, so 0 if it is constant.
    pub(super) spread: Vec<f64>,
}

impl Centring {
    pub(super) fn of(data: &Dataset) -> Self {
        let (n, p) = data.x().shape();
        let (mut shift, mut spread) = (vec![0.0; p], vec![0.0_f64; p]);
        // Summing distances from the first row makes a constant column's mean exact.
        let first = &data.rows[..p];
        for row in data.rows.chunks_exact(p) {
            for (((sum, spread), entry), first) in
                shift.iter_mut().zip(&mut spread).zip(row).zip(first)
            {
                *sum += entry - first;
                *spread = spread.max((entry - first).abs());
            }
        }
        shift.iter_mut().zip(first).for_each(|(sum, first)| *sum = first + *sum / n as f64);
        shift[p - 1] = 0.0;
        Self { shift, spread }
    }

    /// The coefficients of the original columns and their variances. Only the intercept changes:
    /// it is aᵀβ with a = (−means, 1), so its variance is aᵀCa.
    pub(super) fn undo(&self, beta: &[f64], covariance: MatRef<f64>) -> (Vec<f64>, Vec<f64>) {
        let last = beta.len() - 1;
        let mut a: Vec<f64> = self.shift.iter().map(|mean| -mean).collect();
        a[last] = 1.0;
        let mut coefficients = beta.to_vec();
        coefficients[last] = dot(&a, beta);
        let mut variances: Vec<f64> = (0..=last).map(|j| covariance[(j, j)]).collect();
        let product: Vec<f64> =
            covariance.col_iter().map(|column| dot(&a, column.iter())).collect();
        variances[last] = dot(&a, &product);
        (coefficients, variances)
    }
}

fn dot<'a>(left: &[f64], right: impl IntoIterator<Item = &'a f64>) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
