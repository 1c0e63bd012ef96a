//! A column of labels, which divide the rows into groups.

use super::number::value_of;
use std::collections::HashMap;

/// Labels are text, and numbered from 0 as they first appear.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Levels {
    /// Each level's label.
    pub names: Vec<String>,
    /// Each row's level.
    pub of_rows: Vec<usize>,
    numbers: HashMap<String, usize>,
}

impl Levels {
    pub(super) fn push(&mut self, label: &str) {
        // pandas writes 1 as 1.0 in a column that has gaps.
        let whole = label
            .trim_end_matches('0')
            .strip_suffix('.')
            .filter(|whole| whole.parse::<i64>().is_ok());
        let label = whole.unwrap_or(label);
        if !self.numbers.contains_key(label) {
            self.numbers.insert(label.into(), self.names.len());
            self.names.push(label.into());
        }
        self.of_rows.push(self.numbers[label]);
    }

    /// The labels that the rows to be kept have, with numbers by value before text, and those rows' codes.
    pub(super) fn sorted(mut self, is_kept: &[bool]) -> (Vec<String>, Vec<u32>) {
        let kept = || self.of_rows.iter().zip(is_kept).filter(|row| *row.1).map(|row| *row.0);
        let mut codes = vec![None; self.names.len()];
        kept().for_each(|level| codes[level] = Some(0));
        let value = |level: usize| value_of(&self.names[level]).unwrap_or(f64::INFINITY);
        let mut order: Vec<_> = (0..codes.len())
            .filter(|&level| codes[level].is_some())
            .map(|level| (value(level), level))
            .collect();
        order.sort_by(|a, b| {
            a.0.total_cmp(&b.0).then_with(|| self.names[a.1].cmp(&self.names[b.1]))
        });
        (0..).zip(&order).for_each(|(code, &(_, level))| codes[level] = Some(code));
        let codes = kept().flat_map(|level| codes[level]).collect();
        (order.iter().map(|&(_, level)| std::mem::take(&mut self.names[level])).collect(), codes)
    }
}
