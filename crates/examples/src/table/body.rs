//! Collects the rows below the header.

use super::header::{Columns, Header};
use super::number::{Numbers, is_missing};
use super::records::Record;
use super::summary::{self, Labels};
use super::{FoldLabels, index};
use crate::Dataset;
use anyhow::{Context, Result, bail, ensure};

pub(super) struct Body<'a> {
    header: &'a Header,
    columns: Columns,
    numbers: Numbers,
    /// Rows with gaps stay until the end, with NaN, since a spreadsheet's totals include them.
    data: Dataset,
    lines: Vec<u64>,
    is_complete: Vec<bool>,
    /// The number of missing values in each of the header's columns.
    gaps: Vec<usize>,
    labels: Labels,
    folds: FoldLabels,
}

impl<'a> Body<'a> {
    pub(super) fn new(header: &'a Header, columns: Columns, numbers: Numbers) -> Self {
        let names = columns.predictors.iter().map(|&at| header.name(at));
        let terms = names.chain([Dataset::INTERCEPT]).map(String::from).collect();
        let response = header.name(columns.response).into();
        Self {
            header,
            columns,
            numbers,
            data: Dataset { response, terms, rows: Vec::new(), y: Vec::new(), left_out: 0 },
            lines: Vec::new(),
            is_complete: Vec::new(),
            gaps: vec![0; header.len()],
            labels: Labels::default(),
            folds: FoldLabels::default(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.lines.len()
    }

    pub(super) fn push(&mut self, record: &Record) -> Result<()> {
        let Self { header, columns, data: Dataset { rows, y, terms, .. }, .. } = self;
        if record.len() != header.len() {
            bail!(header.wrong_length(record.line_of(0), record.len()));
        }
        let room = rows.try_reserve(terms.len()).and(y.try_reserve(1));
        if room.and(self.lines.try_reserve(1)).and(self.is_complete.try_reserve(1)).is_err() {
            bail!("out of memory at line {}", record.line_of(0));
        }
        columns.unnamed.iter_mut().try_for_each(|column| column.check(record))?;
        let place = |at| format!("line {}, column {:?}", record.line_of(at), header.name(at));
        let mut cell = |at| self.numbers.parse(record.field(at), || place(at));
        y.push(cell(columns.response)?);
        for &at in &columns.predictors {
            rows.push(cell(at)?);
        }
        rows.push(1.0);

        let used = columns.predictors.iter().chain([&columns.response]).chain(&columns.folds);
        let mut is_complete = true;
        for &at in used.filter(|&&at| is_missing(record.field(at))) {
            self.gaps[at] += 1;
            is_complete = false;
        }
        if let Some(at) = columns.folds.filter(|_| is_complete) {
            self.folds.push(record.field(at));
        }
        self.labels.note(self.lines.len(), record.fields());
        self.lines.push(record.line_of(columns.response));
        self.is_complete.push(is_complete);
        Ok(())
    }

    /// The complete rows, if the table as a whole holds only data.
    pub(super) fn finish(
        self,
        check_response: impl Fn(f64) -> Result<()>,
    ) -> Result<(Dataset, Option<FoldLabels>)> {
        let Self { header, columns, mut data, lines, is_complete, gaps, .. } = self;
        self.numbers.finish()?;
        if let Some(row) = summary::find(&data, &self.labels) {
            bail!("line {} holds the totals or means of other rows; remove it", lines[row]);
        }
        if columns.is_response_default {
            index::check_values(&data.response, data.y.iter().copied())?;
        }
        for (j, name) in data.terms.iter().enumerate().filter(|_| columns.are_predictors_default) {
            index::check_values(name, data.rows[j..].iter().step_by(data.terms.len()).copied())?;
        }
        for row in (0..lines.len()).filter(|&row| is_complete[row]) {
            let place = || format!("line {}, column {:?}", lines[row], data.response);
            check_response(data.y[row]).with_context(place)?;
        }
        data.retain_rows(&is_complete);
        let worst = (0..gaps.len()).max_by_key(|&at| gaps[at]).unwrap_or(columns.response);
        ensure!(
            !data.y.is_empty(),
            "every row has a missing value, and column {:?} has {}; fill them in, or choose other \
             columns with --columns",
            header.name(worst),
            gaps[worst]
        );
        Ok((data, columns.folds.map(|_| self.folds)))
    }
}
