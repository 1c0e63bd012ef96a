//! The names of the columns, and the choice among them.

use super::Selection;
use super::index::{self, Unnamed};
use super::number::is_word;
use anyhow::{Result, bail, ensure};
use std::collections::{HashMap, HashSet};

const LISTED_NAMES: usize = 12;
const LAYOUT: &str = "the table needs a header that names its columns, with nothing but data \
    below it, and commas, semicolons or tabs between the fields";

pub(super) struct Header {
    names: Vec<String>,
    positions: HashMap<String, Vec<usize>>,
    /// `None` in a file that has no lines.
    line: Option<u64>,
    has_row_names: bool,
}

/// The positions of the columns that a selection reads, and of those that it passes over.
pub(super) struct Columns {
    pub(super) response: usize,
    pub(super) predictors: Vec<usize>,
    /// The predictors that must be factors, if any may be.
    pub(super) factors: Option<Vec<usize>>,
    pub(super) weights: Option<usize>,
    pub(super) offset: Option<usize>,
    pub(super) groups: Option<usize>,
    pub(super) unnamed: Vec<Unnamed>,
    pub(super) is_response_default: bool,
    pub(super) are_predictors_default: bool,
}

impl Header {
    pub(super) fn new<'a>(
        names: impl Iterator<Item = &'a str>,
        line: u64,
        has_row_names: bool,
    ) -> Result<Self> {
        let names: Vec<String> =
            has_row_names.then_some("").into_iter().chain(names).map(String::from).collect();
        ensure!(
            !names.iter().any(|name| name.contains('\0')),
            "line {line} holds NUL bytes; save the file as CSV in UTF-8"
        );
        ensure!(
            names.iter().any(|name| is_word(name)),
            "line {line} holds only numbers; add a header that names the columns"
        );
        Ok(Self { line: Some(line), has_row_names, ..Self::of_names(names) })
    }

    pub(super) fn of_names(names: Vec<String>) -> Self {
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (at, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            positions.entry(name.clone()).or_default().push(at);
        }
        Self { names, positions, line: None, has_row_names: false }
    }

    fn title(&self) -> String {
        self.line.map_or_else(|| "the file".into(), |line| format!("the header on line {line}"))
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
        let (expected, header) = (self.len() - usize::from(self.has_row_names), self.title());
        let more = if self.has_row_names { ", after the row's name" } else { "" };
        format!(
            "line {line} has {fields} field(s), but {header} has \
             {expected}{more}; {advice}"
        )
    }

    /// A column that has another role is a predictor only if it is named as one, and folds never are.
    pub(super) fn select(&self, selection: Selection) -> Result<Columns> {
        let find = |name: Option<&str>| name.map(|name| self.find(name)).transpose();
        let (weights, offset, folds) =
            (find(selection.weights)?, find(selection.offset)?, find(selection.folds)?);
        let groups = folds.or(find(selection.clusters)?);
        let factors = selection.factors.map(|items| {
            items.iter().map(|item| self.expand(item.trim())).collect::<Result<Vec<_>>>()
        });
        let factors = factors.transpose()?.map(|lists| lists.concat());
        let first_name = self.names.iter().find(|name| !name.is_empty()).map_or("", |name| name);
        let response = self.find(selection.response.unwrap_or(first_name))?;
        for (at, option) in [(folds, "folds"), (weights, "weights"), (offset, "offset")] {
            ensure!(
                Some(response) != at,
                "{:?} is the response, so it cannot be --{option} too",
                self.name(response)
            );
        }
        let is_response_default = selection.response.is_none();
        let are_predictors_default = selection.columns.is_empty();
        if is_response_default {
            index::check_name(self.name(response))?;
        }
        let mut reached = Vec::new();
        if are_predictors_default {
            let is_free =
                |&at: &usize| ![Some(response), groups, weights, offset].contains(&Some(at));
            reached.extend((0..self.len()).filter(|at| {
                is_free(at) || *at != response && factors.iter().flatten().any(|each| each == at)
            }));
            reached.iter().try_for_each(|&at| index::check_name(self.name(at)))?;
        }
        for item in selection.columns {
            reached.extend(self.expand(item.trim())?);
        }
        let predictors: Vec<usize> = self.named(reached.iter().copied()).collect();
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
        if let Some(&at) =
            factors.iter().flatten().find(|at| !seen.contains(at) && !self.name(**at).is_empty())
        {
            bail!("--factors names {:?}, which is not among the predictors", self.name(at));
        }
        let leading = self.names.iter().take_while(|name| name.is_empty()).count();
        if is_response_default || self.has_row_names {
            reached.extend(0..leading);
        }
        reached.retain(|&at| self.name(at).is_empty());
        reached.sort_unstable();
        reached.dedup();
        let unnamed = reached.into_iter().map(|at| Unnamed::new(at, at < leading)).collect();
        Ok(Columns {
            response,
            predictors,
            factors,
            weights,
            offset,
            groups,
            unnamed,
            is_response_default,
            are_predictors_default,
        })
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
        Ok((start..=end).collect())
    }

    /// The columns with this name, or if there are none, with this name in another letter case.
    fn matches(&self, name: &str) -> Vec<usize> {
        self.positions.get(name).cloned().unwrap_or_else(|| {
            let name = name.to_lowercase();
            self.named(0..self.len()).filter(|&at| self.name(at).to_lowercase() == name).collect()
        })
    }

    fn find(&self, name: &str) -> Result<usize> {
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
                    0 if self.line.is_some()
                        && (self.len() == 1 || self.positions.len() < self.len()) =>
                    {
                        format!("; {LAYOUT}")
                    }
                    0 => String::new(),
                    more => format!(" and {more} more"),
                };
                bail!("no column is named {name:?}: {} has {listed:?}{rest}", self.title())
            }
        }
    }
}
