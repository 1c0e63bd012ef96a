//! A penalty's term as a sum of squares, whose value cannot round to less than 0.

use super::basis::Basis;
use crate::data::elimination::Order;
use crate::data::penalty::entry;
use crate::{Penalty, PenaltyTerm, Result};
use faer::Mat;
use gramlin_linalg_gpu::internal::{copy_of, zeros};
use std::ops::Range;

/// λ·(diag(d) + RᵀR) on a range of columns.
#[derive(Clone, Debug)]
pub(crate) struct Root {
    pub(super) lambda: f64,
    pub(super) columns: Range<usize>,
    /// d, for the columns that S ties to no other. Only those may belong to an eliminated factor.
    pub(super) diagonal: Vec<f64>,
    /// R.
    tied: Mat<f64>,
}

impl Root {
    /// The term has been checked.
    pub(crate) fn new(PenaltyTerm { lambda, columns, shape }: &PenaltyTerm) -> Result<Self> {
        let len = columns.len();
        let (mut diagonal, mut tied) =
            (Vec::from_iter((0..len).map(|j| entry(shape, j, j))), zeros(0, len)?);
        if let Penalty::Matrix(matrix) = *shape {
            let mut rest = copy_of(matrix)?;
            for (j, diagonal) in diagonal.iter_mut().enumerate() {
                match (0..len).all(|i| i == j || entry(shape, i, j) == 0.0) {
                    true => rest[(j, j)] = 0.0,
                    false => *diagonal = 0.0,
                }
            }
            tied = Basis::root_of(&Penalty::Matrix(rest.as_ref()), len)?;
        }
        Ok(Self { lambda: *lambda, columns: columns.clone(), diagonal, tied })
    }

    pub(super) fn rank(&self) -> usize {
        self.tied.nrows() + self.diagonal.iter().filter(|&&entry| entry > 0.0).count()
    }

    /// Each of the columns that are not eliminated, with its place in the range.
    fn places<'a>(&'a self, order: &'a Order) -> impl Iterator<Item = (usize, usize)> + 'a {
        let place = |at| order.column(at).filter(|column| self.columns.contains(column));
        (0..order.others).filter_map(move |at| Some((at, place(at)? - self.columns.start)))
    }

    /// R over the columns that are not eliminated.
    pub(super) fn tied_rows(&self, order: &Order) -> Result<Mat<f64>> {
        let mut rows = zeros(self.tied.nrows(), order.others)?;
        self.places(order).for_each(|(at, place)| rows.col_mut(at).copy_from(self.tied.col(place)));
        Ok(rows)
    }

    /// A root of the whole term over those columns, with λ in it.
    pub(super) fn scaled_rows(&self, order: &Order) -> Result<Mat<f64>> {
        let alone =
            Vec::from_iter(self.places(order).filter(|&(_, place)| self.diagonal[place] > 0.0));
        let (tied, mut rows) =
            (self.tied.nrows(), zeros(self.tied.nrows() + alone.len(), order.others)?);
        rows.get_mut(..tied, ..).copy_from(self.tied_rows(order)?);
        for (row, (at, place)) in (tied..).zip(alone) {
            rows[(row, at)] = self.diagonal[place].sqrt();
        }
        rows *= self.lambda.sqrt();
        Ok(rows)
    }
}
