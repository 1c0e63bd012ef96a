//! What a design's columns stand for, apart from their data.

use crate::{Error, Result};
use gramlin_core::internal::{invalid_argument, rank_deficient_because};
use std::ops::Range;

/// A design's blocks, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    pub(super) terms: Vec<Term>,
}

/// What a block's columns hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Dense or sparse.
    Numbers,
    /// A factor's indicators.
    Levels,
    /// A factor times numbers.
    Slopes,
}

/// One block.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Term {
    pub kind: Kind,
    /// Its first column in the design.
    pub first: usize,
    /// Or for numbers, its columns.
    pub levels: usize,
    pub reference: Option<usize>,
    /// One, or the factors of a crossing. Only those have references of their own.
    pub parts: Vec<Part>,
}

/// A factor, or the columns of a block of numbers.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Part {
    pub name: Option<String>,
    /// One for each of `count`, or none.
    pub labels: Vec<String>,
    pub count: usize,
    pub reference: Option<usize>,
}

impl Part {
    pub(super) fn title(&self) -> &str {
        self.name.as_deref().unwrap_or("it")
    }

    fn label(&self, level: usize) -> String {
        self.labels.get(level).cloned().unwrap_or_else(|| level.to_string())
    }

    fn name_of(&self, level: usize) -> String {
        let label = self.label(level);
        self.name.as_ref().map_or_else(|| label.clone(), |name| format!("{name}[{label}]"))
    }

    /// What keeps this factor's codes from meaning what they did in the `fitted` one.
    fn difference(&self, fitted: &Self) -> Option<String> {
        let title = fitted.name.as_deref().unwrap_or("a factor");
        let is_new = |&level: &usize| match fitted.labels.get(level).zip(self.labels.get(level)) {
            Some((old, new)) => old != new,
            None => level >= fitted.count,
        };
        if self.name.is_some() && fitted.name.is_some() && self.name != fitted.name {
            return Some(format!("{} stands where the fit had {title}", self.title()));
        }
        if let Some(level) = (0..self.count).find(is_new) {
            let label = self.label(level);
            return Some(match fitted.labels.iter().position(|old| *old == label) {
                Some(code) => format!(
                    "level {label} of {title} has the code {level}, and had {code} in the fit"
                ),
                None => format!("level {label} of {title} was not declared in the fit"),
            });
        }
        (self.count != fitted.count || self.reference != fitted.reference).then(|| {
            format!("{title} must have the fit's {} levels, and its reference", fitted.count)
        })
    }
}

/// The level of the `column`-th of those that are not the `reference`.
fn level_of(column: usize, reference: Option<usize>) -> usize {
    column + usize::from(reference.is_some_and(|reference| reference <= column))
}

impl Term {
    pub(super) fn new(kind: Kind, levels: usize) -> Self {
        Self { kind, first: 0, levels, reference: None, parts: Vec::new() }
    }

    pub(super) fn of(self, part: Part) -> Self {
        Self { parts: vec![part], ..self }
    }

    /// Whether its last level holds the rows that are at the reference of a factor that it crosses.
    fn has_spare_level(&self) -> bool {
        self.parts.iter().any(|part| part.reference.is_some())
    }

    pub(super) fn columns(&self) -> usize {
        self.levels - usize::from(self.reference.is_some())
    }

    /// Its columns in the design.
    pub fn range(&self) -> Range<usize> {
        self.first..self.first + self.columns()
    }

    /// Counted within the block.
    #[inline]
    pub(super) fn column_of(&self, level: usize) -> Option<usize> {
        let before = self.reference.is_some_and(|reference| reference < level);
        (self.reference != Some(level)).then(|| level - usize::from(before))
    }

    pub(super) fn level_of(&self, column: usize) -> usize {
        level_of(column, self.reference)
    }

    fn name_of(&self, column: usize) -> Option<String> {
        let is_named = |part: &Part| part.name.is_some() || !part.labels.is_empty();
        match &self.parts[..] {
            parts if !parts.iter().any(is_named) => None,
            [only] if self.kind == Kind::Numbers && only.count == 1 && only.labels.is_empty() => {
                only.name.clone()
            }
            parts => {
                let (mut cell, mut names) = (self.level_of(column), Vec::new());
                for part in parts.iter().rev() {
                    let kept = part.count - usize::from(part.reference.is_some());
                    names.insert(0, part.name_of(level_of(cell % kept, part.reference)));
                    cell /= kept;
                }
                Some(names.join(":"))
            }
        }
    }

    fn difference(&self, fitted: &Self) -> Option<String> {
        let in_parts =
            self.parts.iter().zip(&fitted.parts).find_map(|(new, old)| new.difference(old));
        let shape = |term: &Self| (term.kind, term.levels, term.reference, term.parts.len());
        in_parts.or_else(|| {
            (shape(self) != shape(fitted)).then(|| {
                format!(
                    "the factor at column {} differs from the fit's in its kind or its reference",
                    self.first
                )
            })
        })
    }
}

impl Schema {
    /// `None` unless the terms agree with their parts, and have so many `columns`. It places them.
    pub fn new(mut terms: Vec<Term>, columns: usize) -> Option<Self> {
        let kept = |count: usize, reference: Option<usize>| {
            reference
                .is_none_or(|level| level < count)
                .then(|| count - usize::from(reference.is_some()))
        };
        let mut end = 0_usize;
        for term in &mut terms {
            let cells = term.parts.iter().try_fold(1_usize, |cells, part| {
                let is_labelled = part.labels.is_empty() || part.labels.len() == part.count;
                cells.checked_mul(kept(part.count, part.reference).filter(|_| is_labelled)?)
            })?;
            if term.parts.is_empty()
                || term.levels.checked_sub(term.has_spare_level().into()) != Some(cells)
            {
                return None;
            }
            (term.first, end) = (end, end.checked_add(kept(term.levels, term.reference)?)?);
        }
        (end == columns).then_some(Self { terms })
    }

    /// The blocks, in order.
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }
    fn term_at(&self, column: usize) -> Option<&Term> {
        let after = self.terms.partition_point(|term| term.range().end <= column);
        self.terms.get(after)
    }

    /// `None` if its block has neither a name nor labels.
    pub fn name_of(&self, column: usize) -> Option<String> {
        self.term_at(column).and_then(|term| term.name_of(column - term.first))
    }

    /// The place among the terms of the factor that has the most columns.
    pub(super) fn largest_factor(&self) -> Option<usize> {
        let factors = (0..self.terms.len()).filter(|&at| self.terms[at].kind == Kind::Levels);
        factors.max_by_key(|&at| self.terms[at].columns())
    }

    /// An error unless the columns mean what they did in the `fitted` design, as far as both tell.
    pub fn check_like(&self, fitted: &Self) -> Result<()> {
        let difference = |term: &Term| match fitted.term_at(term.first) {
            Some(old) if term.kind != Kind::Numbers && old.kind != Kind::Numbers => {
                term.difference(old)
            }
            _ => term.range().find_map(|column| {
                let (new, old) = self.name_of(column).zip(fitted.name_of(column))?;
                (new != old).then(|| format!("column {column} is {new}, and was {old} in the fit"))
            }),
        };
        let first = self.terms.iter().filter(|term| term.columns() > 0).find_map(difference);
        first.map_or(Ok(()), |reason| Err(invalid_argument("design", reason)))
    }

    /// Numbers that are equal for equal schemas.
    pub fn digest(&self) -> Vec<f64> {
        let mut numbers = Vec::new();
        for term in &self.terms {
            let reference = term.reference.map_or(0, |level| level + 1);
            numbers.extend([term.kind as usize, term.levels, reference].map(|n| n as f64));
            let texts = term.parts.iter().flat_map(|part| part.name.iter().chain(&part.labels));
            numbers.extend(
                texts
                    .map(|text| {
                        text.bytes().fold(0_u32, |hash, byte| {
                            hash.wrapping_mul(16_777_619) ^ u32::from(byte)
                        })
                    })
                    .map(f64::from),
            );
        }
        numbers
    }

    /// Words the error for a dependent column in the user's names. `counts` gives each column's
    /// number of rows of positive weight, if it is a factor's, and then that of all rows.
    pub fn explain(&self, error: Error, counts: impl FnOnce() -> Result<Vec<f64>>) -> Error {
        let Error::RankDeficient { column, .. } = error else { return error };
        let factor = self.term_at(column).filter(|term| term.kind == Kind::Levels);
        let counts = match factor.map(|_| counts()).transpose() {
            Ok(counts) => counts.unwrap_or_default(),
            Err(error) => return error,
        };
        let has_empty_reference = |term: &Term| {
            let others = counts.get(term.range()).map(|counts| counts.iter().sum());
            term.reference.is_some() && others.is_some() && others == counts.last().copied()
        };
        let why = if counts.get(column) == Some(&0.0) {
            "is undetermined, since no row has that level"
        } else if factor.is_some_and(has_empty_reference) {
            "is undetermined, since no row has its factor's reference level"
        } else if factor.is_some_and(|term| term.reference.is_none()) {
            "depends on the intercept or on other columns, and its factor has no `with_reference`"
        } else {
            "depends on the intercept or on other columns"
        };
        let name = self.name_of(column).map(|name| format!(", {name},")).unwrap_or_default();
        rank_deficient_because(column, format!("column {column} of the design{name} {why}"))
    }
}
