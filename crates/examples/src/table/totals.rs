//! Finds a spreadsheet's last row of totals, which would otherwise be fitted as an outlier.

use crate::Dataset;

/// With fewer responses than this, small whole numbers can add up by chance.
const CONVINCING_ROWS: usize = 10;

/// Whether a cell could be the label of such a row.
pub(super) fn is_label(cell: &str) -> bool {
    let is_word =
        |word: &str| ["total", "totals", "sum"].iter().any(|w| word.eq_ignore_ascii_case(w));
    !cell.starts_with(|c: char| c.is_ascii_digit() || c == '-')
        && cell.split([' ', ':']).any(is_word)
}

/// Whether the last response is the sum of the others, and a label or every predictor agrees.
pub(super) fn ends_with_totals(data: &Dataset, is_labelled: bool) -> bool {
    let Some((&last, above)) = data.y.split_last() else { return false };
    let matches = |total: f64, sum: f64| (total - sum).abs() <= 1e-6 * total.abs();
    let adds_up = |j: usize| {
        let column = data.x().col(j);
        matches(column[above.len()], column.iter().take(above.len()).sum())
    };
    let is_convincing = || above.iter().filter(|&&y| y != 0.0).count() >= CONVINCING_ROWS;
    matches(last, above.iter().sum())
        && (is_labelled
            || (last != 0.0 && is_convincing() && (0..data.terms.len() - 1).all(adds_up)))
}
