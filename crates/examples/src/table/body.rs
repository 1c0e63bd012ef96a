//! Collects the rows below the header.

use super::header::{Columns, Header};
use super::number::{Numbers, is_missing};
use super::predictor::Predictor;
use super::records::Record;
use super::summary::Labels;
use super::{Levels, checks};
use crate::{Dataset, Factor};
use anyhow::{Context, Result, bail};

pub(super) struct Body<'a> {
    header: &'a Header,
    columns: Columns,
    numbers: Numbers,
    /// One for each predictor, if they may be factors.
    predictors: Vec<Predictor>,
    /// Rows with gaps stay until the end, with NaN, since a spreadsheet's totals include them. So do the
    /// columns of factors, and after the predictors, any weights and offset.
    data: Dataset,
    lines: Vec<u64>,
    is_complete: Vec<bool>,
    /// The number of missing values in each of the header's columns.
    gaps: Vec<usize>,
    labels: Labels,
    groups: Levels,
}

impl<'a> Body<'a> {
    pub(super) fn new(header: &'a Header, columns: Columns, numbers: Numbers) -> Self {
        let names = columns
            .predictors
            .iter()
            .chain(columns.weights.iter())
            .chain(&columns.offset)
            .map(|&at| header.name(at));
        let terms = names.chain([Dataset::INTERCEPT]).map(String::from).collect();
        let of_forced = |forced: &Vec<usize>| {
            columns.predictors.iter().map(|at| Predictor::new(forced.contains(at))).collect()
        };
        Self {
            header,
            numbers,
            predictors: columns.factors.as_ref().map_or_else(Vec::new, of_forced),
            data: Dataset {
                response: header.name(columns.response).into(),
                terms,
                ..Dataset::default()
            },
            columns,
            lines: Vec::new(),
            is_complete: Vec::new(),
            gaps: vec![0; header.len()],
            labels: Labels::default(),
            groups: Levels::default(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.lines.len()
    }

    pub(super) fn push(&mut self, record: &Record) -> Result<()> {
        let Self { header, columns, numbers, data: Dataset { rows, y, terms, .. }, .. } = self;
        if record.len() != header.len() {
            bail!(header.wrong_length(record.line_of(0), record.len()));
        }
        let room = rows.try_reserve(terms.len()).and(y.try_reserve(1));
        if room.and(self.lines.try_reserve(1)).and(self.is_complete.try_reserve(1)).is_err() {
            bail!("out of memory at line {}", record.line_of(0));
        }
        columns.unnamed.iter_mut().try_for_each(|column| column.check(record))?;
        let place = |at| format!("line {}, column {:?}", record.line_of(at), header.name(at));
        y.push(numbers.parse(record.field(columns.response), || place(columns.response))?);
        let terms = columns.predictors.iter().chain(&columns.weights).chain(&columns.offset);
        for (j, &at) in terms.clone().enumerate() {
            let value = match self.predictors.get_mut(j) {
                Some(predictor) => predictor.read(record.field(at), numbers, || place(at))?,
                None => numbers.parse(record.field(at), || place(at))?,
            };
            if Some(at) == columns.weights && j >= columns.predictors.len() {
                checks::weight(value, || place(at))?;
            }
            rows.push(value);
        }
        rows.push(1.0);

        let mut is_complete = true;
        for &at in terms
            .chain([&columns.response])
            .chain(&columns.groups)
            .filter(|&&at| is_missing(record.field(at)))
        {
            self.gaps[at] += 1;
            is_complete = false;
        }
        if let Some(at) = columns.groups.filter(|_| is_complete) {
            self.groups.push(record.field(at));
        }
        self.labels.note(self.lines.len(), record.fields());
        self.lines.push(record.line_of(columns.response));
        self.is_complete.push(is_complete);
        Ok(())
    }

    /// The complete rows, if the table as a whole holds only data.
    pub(super) fn finish(self, check_response: impl Fn(f64) -> Result<()>) -> Result<Dataset> {
        let Self { header, columns, mut data, lines, is_complete, gaps, .. } = self;
        let mut is_number = vec![true; data.terms.len()];
        for (j, predictor) in self.predictors.into_iter().enumerate() {
            if let Some((levels, codes)) =
                predictor.finish()?.map(|levels| levels.sorted(&is_complete))
            {
                let (name, before) = (data.terms[j].clone(), j - data.factors.len());
                data.factors.push(Factor { name, before, levels, codes });
                is_number[j] = false;
            }
        }
        self.numbers.finish()?;
        data.retain_columns(&is_number);
        checks::no_summary_row(&data, &self.labels, |row| format!("line {}", lines[row]))?;
        data.offset = columns.offset.map(|_| data.take_last_column());
        data.weights = columns.weights.map(|_| data.take_last_column());
        checks::no_row_numbers(&data, &columns, |_| 0.0)?;
        let counts = |row: usize| {
            is_complete[row] && data.weights.as_ref().is_none_or(|weights| weights[row] > 0.0)
        };
        for row in (0..lines.len()).filter(|&row| counts(row)) {
            let place = || format!("line {}, column {:?}", lines[row], data.response);
            check_response(data.y[row]).with_context(place)?;
        }
        data.retain_rows(&is_complete);
        checks::some_rows_remain(
            data.y.len(),
            (0..gaps.len()).map(|at| (header.name(at), gaps[at])),
        )?;
        checks::no_ids(&data, header, &columns)?;
        Ok(Dataset { groups: columns.groups.map(|_| self.groups), ..data })
    }
}
