//! A column of labels that divide the rows into folds.

use std::collections::HashMap;

/// Labels are text, and numbered from 0 as they first appear.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FoldLabels {
    /// Each fold's label.
    pub names: Vec<String>,
    /// Each row's fold.
    pub of_rows: Vec<usize>,
    numbers: HashMap<String, usize>,
}

impl FoldLabels {
    pub(super) fn push(&mut self, label: &str) {
        // pandas writes 1 as 1.0 in a column that has gaps.
        let whole = label.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok());
        let label = whole.unwrap_or(label);
        if !self.numbers.contains_key(label) {
            self.numbers.insert(label.into(), self.names.len());
            self.names.push(label.into());
        }
        self.of_rows.push(self.numbers[label]);
    }
}
