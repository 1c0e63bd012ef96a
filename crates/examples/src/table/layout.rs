//! Finds the delimiter and the header from the start of a file.

use super::number::{is_value, is_word};
use csv::ReaderBuilder;

const SAMPLE_RECORDS: usize = 200;

#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    pub(super) delimiter: u8,
    /// The number of records above the header, without the empty ones.
    pub(super) titles: usize,
    /// Whether each row starts with a name that the header has no field for, as R writes them.
    pub(super) has_row_names: bool,
}

/// What speaks for a layout, most telling first: the header fits, the numbers, the width.
type Fitness = (bool, usize, usize);

impl Layout {
    /// The comma loses a tie, because names and numbers hold commas more often than the other two.
    pub(super) fn of(sample: &[u8], response: Option<&str>) -> Self {
        let layouts = [b',', b';', b'\t'].map(|delimiter| Self::with(delimiter, sample, response));
        layouts.into_iter().max_by_key(|layout| layout.1).unwrap_or_default().0
    }

    fn with(delimiter: u8, sample: &[u8], response: Option<&str>) -> (Self, Fitness) {
        let records = split(sample, delimiter);
        let fields_in = |len: &usize| len * records.iter().filter(|r| r.len() == *len).count();
        let width = records.iter().map(Vec::len).max_by_key(fields_in).unwrap_or(0);
        let values = |record: &Vec<String>| record.iter().filter(|cell| is_value(cell)).count();
        let full = (0..records.len()).filter(|&at| records[at].len() == width);
        let Some(fullest) = full.rev().max_by_key(|&at| values(&records[at])) else {
            return (Self { delimiter, ..Self::default() }, Fitness::default());
        };

        let fits = |at: usize| {
            let len = records[at].len();
            len == width || len > 1 && len + 1 == width && are_named(&records[at + 1..], sample)
        };
        // The header has words where the data have numbers. The upper of two such lines wins, so
        // that a faulty row of data is reported and never taken for the header.
        let rank = |&at: &usize| {
            let cells = records[at].iter().zip(&records[fullest]);
            let words = cells.filter(|(cell, below)| is_word(cell) && is_value(below)).count();
            let names = |name: &str| records[at].iter().any(|c| c.eq_ignore_ascii_case(name));
            (response.is_some_and(names), words > 0, fits(at), words)
        };
        let titles = (0..=fullest).rev().max_by_key(rank).unwrap_or(0);
        let has_row_names = fits(titles) && records[titles].len() < width;
        let values: usize = records.iter().map(values).sum();
        (Self { delimiter, titles, has_row_names }, (fits(titles) && values > 0, values, width))
    }
}

pub(super) fn parser(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

fn split(sample: &[u8], delimiter: u8) -> Vec<Vec<String>> {
    let text = |field| String::from_utf8_lossy(field).trim().to_owned();
    let records: Vec<_> = parser(delimiter)
        .from_reader(sample)
        .into_byte_records()
        .flatten()
        .filter(|record| !String::from_utf8_lossy(record.as_slice()).trim().is_empty())
        .take(SAMPLE_RECORDS)
        .collect();
    records.iter().map(|record| record.iter().map(text).collect()).collect()
}

/// Whether the rows start with names as R writes them: in quotes, as text, or as 1, 2, 3 and so on.
/// Any other field too many is a fault, and must not shift the columns.
fn are_named(rows: &[Vec<String>], sample: &[u8]) -> bool {
    let is_name =
        |(row, number): (&Vec<String>, usize)| !is_value(&row[0]) || row[0].parse() == Ok(number);
    let is_quoted = || sample.windows(2).any(|pair| pair == b"\n\"");
    rows.iter().any(|row| row.last().is_some_and(|cell| !cell.is_empty()))
        && (rows.iter().zip(1..).all(is_name) || is_quoted())
}
