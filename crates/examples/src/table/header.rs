//! The names of the columns, and the choice among them.

use super::Selection;
use anyhow::{Result, bail, ensure};
use std::collections::{HashMap, HashSet};

const LISTED_NAMES: usize = 12;
const LAYOUT: &str = "the file must start with its header, with no title or comment above it, \
    and have commas, semicolons or tabs between the fields";

pub(super) struct Header {
    names: Vec<String>,
    positions: HashMap<String, Vec<usize>>,
    line: u64,
}

impl Header {
    pub(super) fn new<'a>(names: impl Iterator<Item = &'a str>, line: u64) -> Result<Self> {
        let names: Vec<String> = names.map(String::from).collect();
        ensure!(
            !names.iter().any(|name| name.contains('\0')),
            "line {line} holds NUL bytes; save the file as CSV in UTF-8"
        );
        ensure!(
            names.iter().any(|name| !name.is_empty() && name.parse::<f64>().is_err()),
            "line {line} holds only numbers; add a header that names the columns"
        );
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (at, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            positions.entry(name.clone()).or_default().push(at);
        }
        // Spreadsheets pad a title to the table's width.
        ensure!(
            positions.len() > 1 || names.iter().filter(|name| name.is_empty()).count() < 2,
            "line {line} names only one of {} columns; {LAYOUT}",
            names.len()
        );
        Ok(Self { names, positions, line })
    }

    pub(super) fn len(&self) -> usize {
        self.names.len()
    }

    pub(super) fn name(&self, at: usize) -> &str {
        &self.names[at]
    }

    /// The message for a row that does not match.
    pub(super) fn wrong_length(&self, line: u64, fields: usize) -> String {
        let advice = match self.len() {
            1 => LAYOUT,
            _ => "give each row one field for each column, and remove notes from the table",
        };
        let (expected, header) = (self.len(), self.line);
        format!(
            "line {line} has {fields} field(s), but the header on line {header} has {expected}; {advice}"
        )
    }

    /// The positions of the response and of the predictors. Neither can be the column of `folds`.
    pub(super) fn select(
        &self,
        selection: Selection,
        folds: Option<usize>,
    ) -> Result<(usize, Vec<usize>)> {
        let first_name = self.names.iter().find(|name| !name.is_empty()).map_or("", |name| name);
        let response = self.find(selection.response.unwrap_or(first_name))?;
        ensure!(
            Some(response) != folds,
            "{:?} is the response, so it cannot be --folds too",
            self.name(response)
        );
        let mut predictors = Vec::new();
        if selection.columns.is_empty() {
            predictors.extend(
                self.named(0..self.len()).filter(|&at| at != response && Some(at) != folds),
            );
        }
        for item in selection.columns {
            predictors.extend(self.expand(item.trim())?);
        }
        let mut seen = HashSet::new();
        for &at in &predictors {
            let name = self.name(at);
            self.find(name)?;
            ensure!(at != response, "{name:?} is the response, so it cannot be in --columns too");
            ensure!(
                Some(at) != folds,
                "{name:?} holds the folds, so it cannot be in --columns too"
            );
            ensure!(seen.insert(at), "--columns names {name:?} twice");
        }
        Ok((response, predictors))
    }

    fn named(&self, range: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
        range.filter(|&at| !self.names[at].is_empty())
    }

    /// A name, or else a range. R writes names such as `price..USD.`, so names come first.
    fn expand(&self, item: &str) -> Result<Vec<usize>> {
        if !self.matches(item).is_empty() || !item.contains("..") {
            return Ok(vec![self.find(item)?]);
        }
        let splits: Vec<_> = (0..item.len())
            .filter(|&at| item.as_bytes()[at..].starts_with(b".."))
            .map(|at| (item[..at].trim(), item[at + 2..].trim()))
            .collect();
        let known = |name| !self.matches(name).is_empty();
        let &(first, last) =
            splits.iter().find(|(a, b)| known(a) && known(b)).unwrap_or(&splits[0]);
        ensure!(
            !first.is_empty() && !last.is_empty(),
            "the range {item:?} needs a name at each end"
        );
        let (start, end) = (self.find(first)?, self.find(last)?);
        ensure!(start <= end, "the range {item:?} runs backwards; write {last}..{first}");
        Ok(self.named(start..=end).collect())
    }

    /// The columns with this name, or if there are none, with this name in another letter case.
    fn matches(&self, name: &str) -> Vec<usize> {
        self.positions.get(name).cloned().unwrap_or_else(|| {
            let name = name.to_lowercase();
            self.named(0..self.len()).filter(|&at| self.name(at).to_lowercase() == name).collect()
        })
    }

    pub(super) fn find(&self, name: &str) -> Result<usize> {
        match self.matches(name.trim())[..] {
            [at] => Ok(at),
            [first, second, ..] => bail!(
                "columns {} and {} are both named {name:?}; rename one",
                first + 1,
                second + 1
            ),
            [] => {
                let listed = &self.names[..self.len().min(LISTED_NAMES)];
                let rest = match self.len() - listed.len() {
                    0 if self.len() == 1 || self.positions.len() < self.len() => {
                        format!("; {LAYOUT}")
                    }
                    0 => String::new(),
                    more => format!(" and {more} more"),
                };
                bail!(
                    "no column is named {name:?}: the header on line {} has {listed:?}{rest}",
                    self.line
                )
            }
        }
    }
}
