//! A column of labels that divide the rows into folds.

use anyhow::{Result, ensure};
use std::collections::HashMap;

/// What programs write for a missing value. Taken as a label, it would become a fold.
const MISSING: [&str; 6] = ["", "NA", "N/A", "#N/A", "NaN", "NULL"];

/// Labels are text, compared exactly, and numbered from 0 as they first appear.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FoldLabels {
    /// Each fold's label.
    pub names: Vec<String>,
    /// Each row's fold.
    pub of_rows: Vec<usize>,
    numbers: HashMap<String, usize>,
}

impl FoldLabels {
    pub(super) fn push(&mut self, label: &str) -> Result<()> {
        ensure!(
            !MISSING.iter().any(|missing| label.eq_ignore_ascii_case(missing)),
            "the fold is missing ({label:?}); give the row a label, or remove it"
        );
        if !self.numbers.contains_key(label) {
            self.numbers.insert(label.into(), self.names.len());
            self.names.push(label.into());
        }
        self.of_rows.push(self.numbers[label]);
        Ok(())
    }
}
