//! What a fit left out.

use gramlin_linalg_gpu::internal::Schema;
use std::fmt::Write;

/// A move of η by less than this share of a direction's is taken for rounding.
pub(crate) const NEGLIGIBLE: f64 = 1e-7;

/// What a fit left out under [`Glm::set_aside`](crate::Glm::set_aside). Every list is ascending.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SetAside {
    pub(crate) dropped_columns: Vec<usize>,
    pub(crate) runaway_parameters: Vec<usize>,
    pub(crate) separated_rows: Vec<usize>,
    /// In all processes.
    pub(crate) separated_count: usize,
}

impl SetAside {
    /// The columns that the intercept and earlier columns reproduce. They have no estimate.
    pub fn dropped_columns(&self) -> &[usize] {
        &self.dropped_columns
    }

    /// The local rows whose fitted means tend to the edge of the range, where their responses are.
    pub fn separated_rows(&self) -> &[usize] {
        &self.separated_rows
    }

    /// The parameters that the other rows do not determine, so that they have no estimate either. The
    /// intercept counts as column p.
    pub fn runaway_parameters(&self) -> &[usize] {
        &self.runaway_parameters
    }

    pub(crate) fn without_estimate(&self) -> impl Iterator<Item = usize> {
        self.dropped_columns.iter().chain(&self.runaway_parameters).copied()
    }

    /// Makes NaN of the entries of the parameters that have no estimate.
    pub(crate) fn blank(&self, mut values: Vec<f64>) -> Vec<f64> {
        let len = values.len();
        self.without_estimate().filter(|&j| j < len).for_each(|j| values[j] = f64::NAN);
        values
    }
}

/// A column's name, or failing that its number.
pub(crate) fn name_of(schema: Option<&Schema>, column: usize) -> String {
    schema.and_then(|schema| schema.name_of(column)).unwrap_or_else(|| format!("column {column}"))
}

/// The first few of `count` names, and how many more there are.
pub(crate) fn first_few(names: impl Iterator<Item = String>, count: usize) -> String {
    let shown = Vec::from_iter(names.take(8));
    let mut text = shown.join(", ");
    if count > shown.len() {
        let _ = write!(text, " and {} more", count - shown.len());
    }
    text
}
