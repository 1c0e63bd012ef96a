//! Finds a spreadsheet's row of totals or means, which would otherwise be fitted as data.

use crate::Dataset;
use std::collections::HashMap;
use std::iter::once;

const LABELS: [&str; 8] = ["total", "totals", "subtotal", "sum", "mean", "means", "average", "avg"];
/// A longer cell is a note, and no label.
const LABEL_WORDS: usize = 3;
/// With fewer responses than this, small whole numbers can add up by chance.
const CONVINCING_ROWS: f64 = 10.0;
/// The relative difference within which two numbers are the same, however they were printed.
const CLOSE: f64 = 1e-6;
/// Summaries mostly stand among this many first or last rows.
const EDGE_ROWS: usize = 3;
/// The greatest chance of a coincidence for which a row without a label is refused. Far from the
/// edges there are many more rows, and the middle one of a straight line is its mean.
const CHANCE_AT_EDGE: f64 = 1e-4;
const CHANCE_ELSEWHERE: f64 = 1e-20;

/// The cells that could label such a row, each with its row, or `None` if it is a level that repeats.
#[derive(Default)]
pub(super) struct Labels(HashMap<String, Option<usize>>);

impl Labels {
    pub(super) fn note<'a>(&mut self, row: usize, cells: impl Iterator<Item = &'a str>) {
        let is_word = |word: &str| LABELS.iter().any(|label| word.eq_ignore_ascii_case(label));
        let is_label = |cell: &&str| {
            !cell.starts_with(|c: char| c.is_ascii_digit() || c == '-')
                && cell.split(|c: char| !c.is_alphabetic()).any(is_word)
                && cell.split_whitespace().count() <= LABEL_WORDS
        };
        for cell in cells.filter(is_label) {
            let only = self.0.entry(cell.into()).or_insert(Some(row));
            *only = only.filter(|&first| first == row);
        }
    }
}

/// A row that sums up those above it, those below it or all others. NaN is a missing value.
pub(super) fn find(data: &Dataset, labels: &Labels) -> Option<usize> {
    let (n, p) = data.x().shape();
    let mut is_labelled = vec![false; n];
    labels.0.values().flatten().for_each(|&row| is_labelled[row] = true);
    let cells = |row: usize| once(data.y[row]).chain(data.rows[row * p..][..p - 1].iter().copied());
    let chance = |row: usize| {
        if row.min(n - 1 - row) < EDGE_ROWS { CHANCE_AT_EDGE } else { CHANCE_ELSEWHERE }
    };
    let scan = |rows: &mut dyn Iterator<Item = usize>| {
        let mut passed = vec![Tally::EMPTY; p];
        for row in rows {
            if sums_up(cells(row).zip(passed.iter().copied()), is_labelled[row], chance(row)) {
                return Err(row);
            }
            passed.iter_mut().zip(cells(row)).for_each(|(tally, x)| *tally = tally.with(x, 1.0));
        }
        Ok(passed)
    };
    let all = match scan(&mut (0..n)).and_then(|_| scan(&mut (0..n).rev())) {
        Ok(all) => all,
        Err(row) => return Some(row),
    };
    (0..n).find(|&row| {
        let others = cells(row).zip(&all).map(|(x, all)| (x, all.with(x, -1.0)));
        sums_up(others, is_labelled[row], chance(row))
    })
}

/// Whether a row's cells, the response first, are the sums or the means of their tallies.
fn sums_up(
    cells: impl Iterator<Item = (f64, Tally)> + Clone,
    is_labelled: bool,
    greatest_chance: f64,
) -> bool {
    let Some((y, responses)) = cells.clone().next().filter(|cell| cell.1.count >= 2.0) else {
        return false;
    };
    let rounds = |x: f64, exact: f64| (x - exact).abs() <= rounding(x);
    let is_within = |share: f64, x: f64, exact: f64| (x - exact).abs() <= share * x.abs();
    // Whole numbers agree too often to count as evidence.
    let chance = || {
        let fractions = cells.clone().filter(|(x, _)| x.fract() != 0.0);
        fractions
            .map(|(x, of)| (2.0 * rounding(x) / (of.most - of.least)).min(1.0))
            .product::<f64>()
    };
    let all_round = |statistic: fn(Tally) -> f64| {
        cells.clone().all(|(x, of)| rounds(x, statistic(of)))
            && match is_labelled {
                true => {
                    chance() < 1.0
                        || cells.clone().all(|(x, of)| is_within(CLOSE, x, statistic(of)))
                }
                false => responses.count > 2.0 && chance() < greatest_chance,
            }
    };
    // A total is much larger than a typical entry, and not only through its rounding.
    let stands_out = |(x, of): (f64, Tally)| {
        x.abs() > 3.0 * of.magnitude / of.nonzero && is_within(0.01, x, of.sum)
    };
    let is_plain_total = || {
        responses.nonzero >= CONVINCING_ROWS
            && cells.clone().all(|(x, of)| rounds(x, of.sum))
            && cells.clone().any(stands_out)
    };
    is_labelled && y != 0.0 && rounds(y, responses.sum)
        || is_plain_total()
        || all_round(|of| of.sum)
        || all_round(|of| of.sum / of.count)
}

/// How far printing may have moved `x`: half a unit in its last decimal place.
fn rounding(x: f64) -> f64 {
    let mut scales = (0..16).map(|places| 10_f64.powi(places));
    let scale = scales.find(|scale| (x * scale).round() / scale == x);
    scale.map_or(0.0, |scale| 0.5 / scale) + CLOSE * x.abs()
}

/// Some rows of one column.
#[derive(Clone, Copy)]
struct Tally {
    count: f64,
    nonzero: f64,
    sum: f64,
    magnitude: f64,
    least: f64,
    most: f64,
}

impl Tally {
    const EMPTY: Self = Self {
        count: 0.0,
        nonzero: 0.0,
        sum: 0.0,
        magnitude: 0.0,
        least: f64::INFINITY,
        most: f64::NEG_INFINITY,
    };

    /// Adds `x`, or with `times` −1 takes it out of all but the range.
    fn with(self, x: f64, times: f64) -> Self {
        if x.is_nan() {
            return self;
        }
        Self {
            count: self.count + times,
            nonzero: self.nonzero + times * f64::from(x != 0.0),
            sum: self.sum + times * x,
            magnitude: self.magnitude + times * x.abs(),
            least: self.least.min(x),
            most: self.most.max(x),
        }
    }
}
