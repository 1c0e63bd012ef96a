//! Where the sums of products of two slots lie.
//!
//! Each pair of blocks has a table of *cells*. If that would have more cells than there are products
//! to put in them, only those that occur are listed, so nothing of the size of levels² is formed.

use super::indexed::{Factor, Indexed};
use super::sorting::sorted_by_key;
use crate::Result;
use gramlin_core::internal::{checked_i32, zeroed_vec};
use std::ops::Range;

/// A table this small is never listed.
const SMALL_TABLE: usize = 1 << 12;

pub(super) struct Pairs {
    pub(super) list: Vec<Pair>,
    /// The lower triangle of the sparse columns with each other, by rows. It ends the cells.
    pub(super) triangle: Range<usize>,
}

pub(super) struct Pair {
    factor: usize,
    other: Other,
    pub(super) cells: Range<usize>,
    listed: Option<Listed>,
}

#[derive(Clone, Copy, PartialEq)]
enum Other {
    Factor(usize),
    /// A factor with values meets itself only on the diagonal.
    Itself,
    Sparse,
}

struct Listed {
    /// For each row, or each entry of the sparse matrix.
    cell_of_term: Vec<u32>,
    /// For each cell, its level of the factor, and the other's level or column.
    places: Vec<[u32; 2]>,
}

impl Pairs {
    pub(super) fn new(indexed: &Indexed) -> Result<Self> {
        let (mut list, mut end, columns) = (Vec::new(), 0, indexed.sparse.columns);
        for (factor, Factor { values, .. }) in indexed.factors.iter().enumerate() {
            let own = values.as_ref().map(|_| Other::Itself);
            let sparse = (!indexed.sparse.values.is_empty()).then_some(Other::Sparse);
            for other in (0..factor).map(Other::Factor).chain(own).chain(sparse) {
                let pair = Pair::new(indexed, factor, other, end)?;
                end = pair.cells.end;
                list.push(pair);
            }
        }
        checked_i32("the number of pairs of levels", end)?;
        Ok(Self { list, triangle: end..end + columns * (columns + 1) / 2 })
    }

    /// Calls `visit` with two slots and their sum, once for each pair of slots that has a cell, unless
    /// the sum is 0. Only pairs of blocks whose factors are `wanted` count; `None` is the sparse matrix.
    pub(super) fn for_each_sum(
        &self,
        indexed: &Indexed,
        cells: &[f64],
        wanted: impl Fn([Option<usize>; 2]) -> bool,
        mut visit: impl FnMut([usize; 2], f64),
    ) {
        let mut visit = |slots, sum: f64| {
            if sum != 0.0 {
                visit(slots, sum);
            }
        };
        for pair in self.list.iter().filter(|pair| wanted(pair.factors())) {
            let (down, across) = (indexed.factors[pair.factor].slots.clone(), pair.across(indexed));
            let sums = &cells[pair.cells.clone()];
            match &pair.listed {
                _ if pair.other == Other::Itself => {
                    down.zip(sums).for_each(|(slot, &sum)| visit([slot; 2], sum))
                }
                Some(Listed { places, .. }) => {
                    for (&[a, b], &sum) in places.iter().zip(sums) {
                        visit([down.start + a as usize, across.start + b as usize], sum);
                    }
                }
                None => {
                    for (a, sums) in down.zip(sums.chunks(across.len().max(1))) {
                        across.clone().zip(sums).for_each(|(b, &sum)| visit([a, b], sum));
                    }
                }
            }
        }
        if wanted([None; 2]) {
            let (first, mut sums) =
                (indexed.first_sparse_slot(), cells[self.triangle.clone()].iter());
            for a in first..indexed.slots() {
                (first..=a).zip(&mut sums).for_each(|(b, &sum)| visit([a, b], sum));
            }
        }
    }
}

impl Pair {
    fn new(indexed: &Indexed, factor: usize, other: Other, first: usize) -> Result<Self> {
        let mut pair = Self { factor, other, cells: 0..0, listed: None };
        let levels = indexed.factors[factor].slots.len();
        let mut len =
            if other == Other::Itself { levels } else { levels * pair.across(indexed).len() };
        if other != Other::Itself && len > pair.terms(indexed).max(SMALL_TABLE) {
            len = pair.listed.insert(pair.listing(indexed)?).places.len();
        }
        Ok(Self { cells: first..first + len, ..pair })
    }

    fn listing(&self, indexed: &Indexed) -> Result<Listed> {
        let factor = &indexed.factors[self.factor];
        checked_i32("the number of rows of a design with large factors", indexed.rows)?;
        let mut listed =
            Listed { cell_of_term: zeroed_vec(self.terms(indexed))?, places: Vec::new() };
        let mut latest = zeroed_vec::<u32>(self.across(indexed).len())?;
        for row in sorted_by_key(&factor.codes, factor.slots.len())? {
            let (row, level) = (row as usize, factor.codes[row as usize]);
            let (terms, others) = match self.other {
                Other::Factor(other) => (row..row + 1, &indexed.factors[other].codes[row..=row]),
                _ => (indexed.sparse.entries_of(row..row + 1), indexed.sparse.row(row).0),
            };
            for (cell, &other) in listed.cell_of_term[terms].iter_mut().zip(others) {
                let latest = &mut latest[other as usize];
                if listed.places.get(*latest as usize) != Some(&[level, other]) {
                    *latest = listed.places.len() as u32;
                    listed.places.push([level, other]);
                }
                *cell = *latest;
            }
        }
        Ok(listed)
    }

    fn factors(&self) -> [Option<usize>; 2] {
        match self.other {
            Other::Factor(other) => [Some(self.factor), Some(other)],
            Other::Itself => [Some(self.factor); 2],
            Other::Sparse => [Some(self.factor), None],
        }
    }

    /// The other's slots.
    fn across(&self, indexed: &Indexed) -> Range<usize> {
        match self.factors()[1] {
            Some(other) => indexed.factors[other].slots.clone(),
            None => indexed.first_sparse_slot()..indexed.slots(),
        }
    }

    pub(super) fn terms(&self, indexed: &Indexed) -> usize {
        if self.other == Other::Sparse { indexed.sparse.values.len() } else { indexed.rows }
    }

    /// Whether any product may be other than 1.
    pub(super) fn has_values(&self, indexed: &Indexed) -> bool {
        self.factors()
            .iter()
            .any(|each| each.is_none_or(|factor| indexed.factors[factor].values.is_some()))
    }

    /// Calls `visit` with the row, the cell within this pair's and the two values of each product.
    #[inline(always)]
    pub(super) fn for_each_term(
        &self,
        indexed: &Indexed,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, usize, [f64; 2]),
    ) {
        let (factor, width) = (&indexed.factors[self.factor], self.across(indexed).len());
        let codes = rows.clone().zip(&factor.codes[rows.clone()]);
        let listed = self.listed.as_ref().map(|listed| &*listed.cell_of_term);
        match self.other {
            Other::Itself => {
                codes.for_each(|(row, &code)| visit(row, code as usize, [factor.value(row); 2]))
            }
            Other::Factor(other) => {
                let other = &indexed.factors[other];
                // A listed cell is a code that the factor's own adds nothing to.
                let (width, others) = listed.map_or((width, &*other.codes), |listed| (0, listed));
                let cells = codes
                    .zip(&others[rows])
                    .map(|((row, &a), &b)| (row, a as usize * width + b as usize));
                match self.has_values(indexed) {
                    false => cells.for_each(|(row, cell)| visit(row, cell, [1.0; 2])),
                    true => cells.for_each(|(row, cell)| {
                        visit(row, cell, [factor.value(row), other.value(row)])
                    }),
                }
            }
            Other::Sparse => {
                let (width, others) =
                    listed.map_or((width, &*indexed.sparse.indices), |listed| (0, listed));
                for (row, &code) in codes {
                    let (entries, value) =
                        (indexed.sparse.entries_of(row..row + 1), factor.value(row));
                    for (&other, &entry) in
                        others[entries.clone()].iter().zip(&indexed.sparse.values[entries])
                    {
                        visit(row, code as usize * width + other as usize, [value, entry]);
                    }
                }
            }
        }
    }
}
