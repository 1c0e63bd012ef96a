//! A design and its penalty, parted into the largest factor and the other columns.

use super::penalty::{OwnedPenalty, entry};
use crate::{Design, Penalty, Result};
use gramlin_core::internal::zeroed_vec;
use gramlin_linalg_gpu::internal::{Levels, Operations, check_order, zeros};
use std::ops::Range;

/// A smaller factor is as quick in the Gram, where a step can stay on a device.
const LEAST_COLUMNS: usize = 32;

pub(crate) struct Elimination<'a> {
    /// The other columns as they are stored, with the factor as their levels.
    pub(crate) others: Design<'a>,
    pub(crate) penalty: OwnedPenalty,
    /// One for each level. The reference's is infinite.
    pub(crate) level_penalties: Vec<f64>,
    pub(crate) order: Order,
}

impl<'a> Elimination<'a> {
    /// `None` if there is no factor to eliminate, or a penalty or a shift ties its columns to others.
    ///
    /// # Errors
    /// Then the design must be within the limit of a Gram.
    pub(crate) fn of(
        design: &'a dyn Operations,
        penalty: &Penalty,
        has_intercept: bool,
    ) -> Result<Option<Self>> {
        let is_untied = has_intercept || design.shift().is_none();
        let found = match design.without_largest_factor()?.filter(|_| is_untied) {
            Some(others) => Self::parted(others, penalty)?,
            None => None,
        };
        if found.is_none() {
            check_order(
                "the number of columns of a fit that eliminates no factor",
                design.ncols(),
            )?;
        }
        Ok(found)
    }

    fn parted(others: Design<'a>, given: &Penalty) -> Result<Option<Self>> {
        let order = Order::of(&others);
        let (q, p) = (others.ncols(), others.ncols() + order.columns.len());
        let is_alone = |j: usize| {
            (0..p)
                .all(|i| if i == j { entry(given, j, j) >= 0.0 } else { entry(given, i, j) == 0.0 })
        };
        if order.columns.len() < LEAST_COLUMNS
            || matches!(given, Penalty::Matrix(_)) && !order.columns.clone().all(is_alone)
        {
            return Ok(None);
        }
        let mut diagonal = zeroed_vec(q + order.count)?;
        for (at, diagonal) in diagonal.iter_mut().enumerate() {
            *diagonal = order.column(at).map_or(f64::INFINITY, |j| entry(given, j, j));
        }
        let level_penalties = diagonal.split_off(q);
        let penalty = match given {
            Penalty::Matrix(_) => {
                let (mut matrix, column) = (zeros(q, q)?, |at| order.column(at).unwrap_or(0));
                (0..q).for_each(|j| {
                    (0..q).for_each(|i| matrix[(i, j)] = entry(given, column(i), column(j)))
                });
                OwnedPenalty::Matrix(matrix)
            }
            _ => OwnedPenalty::Diagonal(diagonal),
        };
        Ok(Some(Self { others, penalty, level_penalties, order }))
    }
}

/// A fit's own order of the coefficients: the other columns, and then every level.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Order {
    pub(crate) others: usize,
    pub(crate) count: usize,
    reference: Option<usize>,
    /// The factor's, among the caller's.
    columns: Range<usize>,
}

impl Order {
    /// For a design with or without levels.
    pub(crate) fn of(others: &dyn Operations) -> Self {
        let none = Levels { codes: &[], count: 0, reference: None, columns: 0..0 };
        let Levels { count, reference, columns, .. } = others.levels().unwrap_or(none);
        Self { others: others.ncols(), count, reference, columns }
    }

    /// The caller's column for the coefficient `at`, unless that is the reference's.
    #[inline]
    pub(crate) fn column(&self, at: usize) -> Option<usize> {
        match at.checked_sub(self.others) {
            None => Some(if at < self.columns.start { at } else { at + self.columns.len() }),
            Some(level) if Some(level) == self.reference => None,
            Some(level) => Some(
                self.columns.start + level
                    - usize::from(self.reference.is_some_and(|reference| reference < level)),
            ),
        }
    }

    /// From the caller's order. What follows the coefficients is left out.
    pub(crate) fn inward(&self, values: &[f64]) -> Vec<f64> {
        (0..self.others + self.count)
            .map(|at| self.column(at).map_or(0.0, |column| values[column]))
            .collect()
    }

    /// To the caller's order, likewise.
    pub(crate) fn outward(&self, values: &[f64]) -> Vec<f64> {
        let (others, levels) = values[..self.others + self.count].split_at(self.others);
        let (before, after) =
            self.reference.map_or((levels, &[][..]), |at| (&levels[..at], &levels[at + 1..]));
        [&others[..self.columns.start], before, after, &others[self.columns.start..]].concat()
    }
}
