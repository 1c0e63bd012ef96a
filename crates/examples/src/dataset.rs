//! A design and its response, in memory.

use gramlin_linalg_gpu::faer::MatRef;

/// Finite predictors and a finite response, with their names.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    /// The name of the response.
    pub response: String,
    /// One name for each column of X. The last is [`Dataset::INTERCEPT`].
    pub terms: Vec<String>,
    /// X, row after row. Each row ends with the intercept's 1.
    pub rows: Vec<f64>,
    /// The response, one value for each row.
    pub y: Vec<f64>,
}

impl Dataset {
    /// The name of the column of ones.
    pub const INTERCEPT: &str = "(intercept)";

    /// X, with the column of ones last.
    pub fn x(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.rows, self.y.len(), self.terms.len())
    }
}
