//! A group of columns, as the user describes it.

use super::schema::{Kind, Part, Term};
use super::sparse::{IntoSparse, SparseInput};
use crate::design::Host;
use crate::{Error, IntoMatRef, Result};
use gramlin_core::Place;
use gramlin_core::internal::{invalid_entry, too_large, zeroed_vec};
use std::borrow::Cow;
use std::fmt;

/// The most levels and columns in a design.
pub(super) const MOST_SLOTS: usize = 1 << 28;

/// Some columns of a design, for [`Design::from_blocks`](crate::Design::from_blocks), which checks them.
///
/// ```
/// use gramlin_linalg_gpu::{Block, Design, Executor};
///
/// let (distance, origin) = ([1.4, 0.2, 2.5, 0.7], [0, 2, 1, 2]);
/// let airport = || Block::factor(&origin, 3).labelled(["EWR", "JFK", "LGA"]);
/// let design = Design::from_blocks(&Executor::auto()?, [
///     airport().named("origin").with_reference(0),
///     airport().named("slope").times(&distance),
/// ])?;
/// assert_eq!(design.column_name(1).as_deref(), Some("origin[LGA]"));
/// assert_eq!(design.mul(&[10.0, 20.0, 0.0, 2.0, 0.0])?, [0.0, 20.0, 15.0, 20.0]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
#[must_use]
pub struct Block<'a> {
    contents: Contents<'a>,
    /// What the options describe. A crossing has the factors that it was made of instead.
    own: Part,
    numbers: Vec<Cow<'a, [f64]>>,
}

enum Contents<'a> {
    Dense(Host<'a>),
    Factor(Cow<'a, [u32]>),
    Crossed(Box<[Block<'a>; 2]>),
    Sparse(SparseInput<'a>),
}

/// What a checked block holds.
pub(super) enum Held<'a> {
    Dense(Host<'a>),
    Factor(Cow<'a, [u32]>, Option<Cow<'a, [f64]>>),
    Sparse(SparseInput<'a>),
}

impl<'a> Block<'a> {
    fn new(contents: Contents<'a>, count: usize) -> Self {
        let own = Part { name: None, labels: Vec::new(), count, reference: None };
        Self { contents, own, numbers: Vec::new() }
    }

    /// The columns of a matrix with any strides. A design borrows its only dense block, and copies
    /// several into one.
    pub fn dense(x: impl IntoMatRef<'a>) -> Self {
        let x = x.into_mat_ref();
        Self::new(Contents::Dense(Host::Borrowed(x)), x.ncols())
    }

    /// A dense block of one column, borrowed or owned.
    pub fn column(values: impl Into<Cow<'a, [f64]>>) -> Self {
        Self::new(Contents::Dense(Host::column(values.into())), 1)
    }

    /// A column for each of so many `levels`, which is 1 in the rows that have its code, and otherwise
    /// 0. The codes count from 0, and are borrowed or owned.
    pub fn factor(codes: impl Into<Cow<'a, [u32]>>, levels: usize) -> Self {
        Self::new(Contents::Factor(codes.into()), levels)
    }

    /// The columns of one of faer's sparse matrices, by columns or by rows. The design keeps a copy,
    /// in which the indices are sorted and repeated entries are summed.
    pub fn sparse(x: impl IntoSparse<'a>) -> Self {
        let x = x.into_sparse();
        let columns = x.shape.1;
        Self::new(Contents::Sparse(x), columns)
    }

    /// Leaves out the column of one of a factor's levels, as a model with an intercept needs.
    pub fn with_reference(mut self, level: usize) -> Self {
        self.own.reference = Some(level);
        self
    }

    /// Puts each row's number in place of a factor's 1, which gives each level a slope. The columns keep
    /// the factor's name, so beside the factor itself give this block another with [`Self::named`].
    pub fn times(mut self, numbers: impl Into<Cow<'a, [f64]>>) -> Self {
        self.numbers.push(numbers.into());
        self
    }

    /// The product of each column of this factor with each of the `other`'s, whose levels vary
    /// fastest. So a reference level of either is left out, as beside their main effects.
    pub fn crossed(self, other: Self) -> Self {
        Self::new(Contents::Crossed(Box::new([self, other])), 0)
    }

    /// The name that results and errors use for this block.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.own.name = Some(name.into());
        self
    }

    /// A name for each column, or for each of a factor's levels, the reference included.
    pub fn labelled(mut self, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.own.labels = labels.into_iter().map(Into::into).collect();
        self
    }

    pub(super) fn nrows(&self) -> usize {
        match &self.contents {
            Contents::Dense(x) => x.view().nrows(),
            Contents::Factor(codes) => codes.len(),
            Contents::Crossed(both) => both[0].nrows(),
            Contents::Sparse(x) => x.shape.0,
        }
    }

    /// It is the `block`-th of a design with so many `rows`.
    pub(super) fn check(self, block: usize, rows: usize) -> Result<(Term, Held<'a>)> {
        let refuse = |reason: String| invalid_entry("block", Place::Block(block), reason);
        let mut heights = self.numbers.iter().map(|numbers| numbers.len()).chain([self.nrows()]);
        if let Some(height) = heights.find(|&height| height != rows) {
            let reason =
                format!("{} has {height} rows, and the first block has {rows}", self.own.title());
            return Err(invalid_entry("block", Place::BlockRow(block, height.min(rows)), reason));
        }
        let Self { contents, own, mut numbers } = self;
        if !own.labels.is_empty() && own.labels.len() != own.count {
            return Err(refuse(format!(
                "{} has {} labels, and needs {}",
                own.title(),
                own.labels.len(),
                own.count
            )));
        }
        let is_factor = matches!(contents, Contents::Factor(_) | Contents::Crossed(_));
        if !is_factor && (own.reference.is_some() || !numbers.is_empty()) {
            return Err(refuse("only a factor takes `with_reference` or `times`".to_owned()));
        }
        let (reference, mut term) = (own.reference, Term::new(Kind::Numbers, own.count));
        let codes = match contents {
            Contents::Dense(x) => return Ok((term.of(own), Held::Dense(x))),
            Contents::Sparse(x) => return Ok((term.of(own), Held::Sparse(x))),
            Contents::Factor(codes) => {
                check_codes(block, &codes, &own)?;
                term = term.of(Part { reference: None, ..own });
                codes
            }
            Contents::Crossed(both) => {
                let [first, second] = both.map(|each| each.check(block, rows));
                let ((first, Held::Factor(a, x)), (second, Held::Factor(b, y))) = (first?, second?)
                else {
                    return Err(refuse("only factors can be crossed".to_owned()));
                };
                numbers.extend(x.into_iter().chain(y));
                let codes;
                (term, codes) = cross([first, second], [&a, &b])
                    .map_err(|error| error.unwrap_or_else(|| refuse(ONE_REFERENCE.to_owned())))?;
                if own.name.is_some() {
                    return Err(refuse("a crossing takes its name from its factors".to_owned()));
                }
                codes.into()
            }
        };
        match (reference, term.reference) {
            (Some(_), Some(_)) => return Err(refuse(ONE_REFERENCE.to_owned())),
            (Some(level), _) if level >= term.levels => {
                return Err(refuse(format!(
                    "the reference is {level}, and there are {} levels",
                    term.levels
                )));
            }
            _ => term.reference = reference.or(term.reference),
        }
        let values = product(numbers, &codes, term.reference);
        term.kind = if values.is_some() { Kind::Slopes } else { Kind::Levels };
        Ok((term, Held::Factor(codes, values)))
    }
}

const ONE_REFERENCE: &str =
    "give a reference to the factors of a crossing, or to the finished crossing";

fn check_codes(block: usize, codes: &[u32], part: &Part) -> Result<()> {
    if part.count > MOST_SLOTS {
        return Err(too_large("the number of levels", MOST_SLOTS));
    }
    let is_past = |&code: &u32| code as usize >= part.count;
    // The greatest is found with no early exit, so that it vectorises.
    let Some(row) =
        codes.iter().copied().max().filter(is_past).and_then(|_| codes.iter().position(is_past))
    else {
        return Ok(());
    };
    let reason = format!("{}; {} has {} levels", codes[row], part.title(), part.count);
    Err(invalid_entry("code", Place::BlockRow(block, row), reason))
}

/// The rows at a reference level of either factor share one more level, which is the crossing's
/// reference. The error is `None` if a crossing with a reference of its own is crossed again.
fn cross(terms: [Term; 2], codes: [&[u32]; 2]) -> Result<(Term, Vec<u32>), Option<Error>> {
    let [down, across] = terms.each_ref().map(Term::columns);
    let cells = down.checked_mul(across).filter(|&cells| cells < MOST_SLOTS);
    let cells = cells.ok_or_else(|| too_large("the number of levels", MOST_SLOTS))?;
    let mut crossed = zeroed_vec::<u32>(codes[0].len())?;
    for ((to, &a), &b) in crossed.iter_mut().zip(codes[0]).zip(codes[1]) {
        let both = terms[0].column_of(a as usize).zip(terms[1].column_of(b as usize));
        *to = both.map_or(cells, |(a, b)| a * across + b) as u32;
    }
    let has_reference = terms.iter().any(|term| term.reference.is_some());
    let mut term = Term::new(Kind::Levels, cells + usize::from(has_reference));
    term.reference = has_reference.then_some(cells);
    for Term { mut parts, reference, .. } in terms {
        match &mut parts[..] {
            [only] => only.reference = reference,
            parts if reference.is_some() && parts.iter().all(|part| part.reference.is_none()) => {
                return Err(None);
            }
            _ => {}
        }
        term.parts.extend(parts);
    }
    Ok((term, crossed))
}

/// A row at the reference level has no entry, so whatever its number is, it must spoil no sum.
fn product<'a>(
    numbers: Vec<Cow<'a, [f64]>>,
    codes: &[u32],
    reference: Option<usize>,
) -> Option<Cow<'a, [f64]>> {
    let mut values = numbers.into_iter().reduce(|mut product, more| {
        product.to_mut().iter_mut().zip(&*more).for_each(|(product, more)| *product *= more);
        product
    })?;
    for (row, &code) in codes.iter().enumerate() {
        if Some(code as usize) == reference && !values[row].is_finite() {
            values.to_mut()[row] = 0.0;
        }
    }
    Some(values)
}

impl fmt::Debug for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Block")
            .field("name", &self.own.name)
            .field("nrows", &self.nrows())
            .finish_non_exhaustive()
    }
}
