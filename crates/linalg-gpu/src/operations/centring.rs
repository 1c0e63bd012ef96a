//! Weighted means over all processes, and the design that has them subtracted.
//!
//! A mean is the value in the heaviest row plus the mean distance from it. So it takes one pass, a
//! constant has its exact mean, an offset costs no digits, and rows of weight 0 change no bit.

use super::{Operations, Sharded, Weights, compensated_sum};
use crate::matrix::check_finite_vector;
use crate::{Place, Result};
use faer::MatRef;
use gramlin_core::internal::non_finite;

/// The weighted means of a design's columns.
pub struct Centring<'d> {
    /// The local rows less `means`, sharing the design's data.
    pub design: Box<dyn Operations + 'd>,
    /// The means of the design's columns, which include any shift that it had.
    pub means: Vec<f64>,
    /// The means of the centred columns: what rounding `means` left, up to half its last digit.
    pub remainders: Vec<f64>,
}

impl<'d> Sharded<'d> {
    /// The design less its weighted means. It reads X once, and fails if no weight is positive.
    pub fn centred(self, weights: &Weights) -> Result<Centring<'d>> {
        // Adding to the caller's shift would round, and a constant column would not vanish.
        let local = self.local();
        let origin = heaviest_row(self, weights, |row| read_stored_row(local, row))?;
        let sums = local.with_shift(Some(&origin))?.transpose_mul(&weights.values)?;
        let (mut means, remainders) = add_distances(self, weights, &origin, sums)?;
        let design = local.with_shift(Some(&means))?;
        means
            .iter_mut()
            .zip(local.shift().into_iter().flatten())
            .for_each(|(mean, shift)| *mean -= shift);
        Ok(Centring { design, means, remainders })
    }

    /// The weighted mean of each column of `values`, which are finite and have a row for each local
    /// row. It fails if no weight is positive.
    pub fn column_means(self, weights: &Weights, values: MatRef<f64>) -> Result<Vec<f64>> {
        let origin =
            heaviest_row(self, weights, |row| Ok(values.row(row).iter().copied().collect()))?;
        let sums = values.col_iter().zip(&origin).map(|(column, origin)| {
            let rows = column.iter().zip(&*weights.values).filter(|(_, weight)| **weight > 0.0);
            compensated_sum(rows.map(|(value, weight)| weight * (value - origin)))
        });
        Ok(add_distances(self, weights, &origin, sums.collect())?.0)
    }

    /// [`Self::column_means`] of one vector.
    pub fn mean(self, weights: &Weights, values: &[f64]) -> Result<f64> {
        let column = MatRef::from_column_major_slice(values, values.len(), 1);
        Ok(self.column_means(weights, column)?[0])
    }
}

/// What `read` gives for the first row of the greatest weight in any process.
fn heaviest_row(
    design: Sharded,
    weights: &Weights,
    read: impl FnOnce(usize) -> Result<Vec<f64>>,
) -> Result<Vec<f64>> {
    weights.check_any_positive()?;
    let own = weights.heaviest.map_or(0.0, |row| weights.values[row]);
    let place = design.rows_before() as f64;
    let bids = design.gather(vec![own, place])?;
    let best = bids.chunks(2).reduce(|best, bid| if bid[0] > best[0] { bid } else { best });
    let winner = weights.heaviest.filter(|_| best == Some(&[own, place][..]));
    design.gather(winner.map_or(Ok(Vec::new()), read)?)
}

fn read_stored_row(design: &dyn Operations, row: usize) -> Result<Vec<f64>> {
    let mut values = Vec::<f64>::new();
    design.for_each_run(row..row + 1, 1, &mut |_, run| {
        values.extend(run.stored().row(0).iter());
        Ok(())
    })?;
    let Some(column) = values.iter().position(|value| !value.is_finite()) else {
        return Ok(values);
    };
    // A product names the first such entry, which may lie in an earlier row.
    design.mul(&vec![0.0; values.len()])?;
    Err(non_finite("the design matrix", Some(Place::Entry(row, column))))
}

/// The means and their remainders, from the local weighted `sums` of distances from `origin`.
fn add_distances(
    design: Sharded,
    weights: &Weights,
    origin: &[f64],
    sums: Vec<f64>,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let split = |(origin, sum): (&f64, f64)| {
        let distance = sum / weights.sum;
        let mean = origin + distance;
        (mean, (origin - mean) + distance)
    };
    let (means, remainders): (Vec<_>, _) = origin.iter().zip(design.sum(sums)?).map(split).unzip();
    check_finite_vector("a mean", &means).map_err(|_| non_finite("a mean", None))?;
    Ok((means, remainders))
}
