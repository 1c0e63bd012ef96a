//! Blocks of the inverse of the whole matrix.
//!
//! The inverse is U S⁻¹ Uᵀ, with A⁻¹ added on each row's own block. An atom's lines of U are those
//! of the identity, and a row's are −A⁻¹B. So only the columns of S⁻¹ on their tiles are needed.

use super::Reduced;
use crate::damping::Shifts;
use crate::memory::{collect, group, reserve};
use crate::packed::{Packed, Row};
use crate::shaped::{mirror, refill};
use crate::{Place, Result, Ridges, Unknown, small};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use gramlin_core::internal::{checked_size, invalid_entry, non_finite, zeroed_vec};

/// About this many columns of S⁻¹ are held at once.
const COLUMNS: usize = 128;

/// A chosen unknown's lines of U.
struct Lines {
    len: usize,
    /// Each tile on which they are not zero, and the start of its row-major part in `values`.
    parts: Vec<(usize, usize)>,
    values: Vec<f64>,
    /// A⁻¹, for a row that is not held.
    own: Vec<f64>,
}

pub(crate) struct Covariance<'a> {
    packed: &'a Packed,
    chosen: &'a [Unknown],
    lines: Vec<Lines>,
}

impl<'a> Covariance<'a> {
    /// The rows must be positive definite at this damping.
    pub fn new(
        packed: &'a Packed,
        shifts: &Shifts,
        ridges: Ridges,
        chosen: &'a [Unknown],
    ) -> Result<Self> {
        let (pattern, mut lines) = (&packed.pattern, Vec::new());
        let mut indices = zeroed_vec::<u32>(pattern.rows.len())?;
        for (index, row) in pattern.rows.iter().enumerate() {
            indices[row.original as usize] = index as u32;
        }
        reserve(&mut lines, chosen.len())?;
        for (place, &unknown) in chosen.iter().enumerate() {
            let refuse = |kind: &str, index: usize, count: usize| {
                let reason = format!("{kind} {index}, but there are {count} {kind}s");
                Err(invalid_entry("list of unknowns", Place::Index(place), reason))
            };
            let atoms = pattern.numbering.atoms.len();
            lines.push(match unknown {
                Unknown::Atom(atom) if atom < atoms => Lines::of_atom(packed, atom)?,
                Unknown::Atom(atom) => return refuse("atom", atom, atoms),
                Unknown::Row(row) => match indices.get(row) {
                    Some(&index) => Lines::of_row(packed, index as usize, &shifts.rows, ridges.t)?,
                    None => return refuse("row", row, indices.len()),
                },
            });
        }
        Ok(Self { packed, chosen, lines })
    }

    /// One matrix for all the unknowns.
    pub fn joint(&self, reduced: &Reduced) -> Result<Vec<f64>> {
        let mut starts = zeroed_vec::<usize>(self.lines.len() + 1)?;
        self.lines.iter().enumerate().for_each(|(i, lines)| starts[i + 1] = starts[i] + lines.len);
        let order = starts[self.lines.len()];
        let mut joint = zeroed_vec(checked_size("the size of the covariance", order, order)?)?;
        let mut matrix = MatMut::from_row_major_slice_mut(&mut joint, order, order);
        let range = |index: usize| starts[index]..starts[index + 1];
        self.for_each_part(reduced, |j, part, inverse, spare| {
            self.lines.iter().enumerate().try_for_each(|(i, lines)| {
                let block = matrix.as_mut().get_mut(range(i), range(j));
                lines.add_product(self.packed, inverse, part, spare, block)
            })
        })?;
        for (i, lines) in self.lines.iter().enumerate().filter(|(_, lines)| !lines.own.is_empty()) {
            for j in (0..self.chosen.len()).filter(|&j| self.chosen[j] == self.chosen[i]) {
                let mut block = matrix.as_mut().get_mut(range(i), range(j));
                block += MatRef::from_row_major_slice(&lines.own, lines.len, lines.len);
            }
        }
        finish(&mut joint, order).map(|()| joint)
    }

    /// A matrix for each unknown.
    pub fn marginal(&self, reduced: &Reduced) -> Result<Vec<Vec<f64>>> {
        let mut blocks = collect(self.lines.iter().map(|_| Vec::new()))?;
        for (block, lines) in blocks.iter_mut().zip(&self.lines) {
            *block = zeroed_vec(lines.len * lines.len)?;
            block[..lines.own.len()].copy_from_slice(&lines.own);
        }
        self.for_each_part(reduced, |j, part, inverse, spare| {
            let lines = &self.lines[j];
            let block = MatMut::from_row_major_slice_mut(&mut blocks[j], lines.len, lines.len);
            lines.add_product(self.packed, inverse, part, spare, block)
        })?;
        let lens = self.lines.iter().map(|lines| lines.len);
        blocks.iter_mut().zip(lens).try_for_each(|(block, len)| finish(block, len))?;
        Ok(blocks)
    }

    /// Visits each part of U with the index of its unknown, and the columns of S⁻¹ on its tile.
    fn for_each_part(
        &self,
        reduced: &Reduced,
        mut visit: impl FnMut(usize, MatRef<f64>, MatRef<f64>, &mut Vec<f64>) -> Result<()>,
    ) -> Result<()> {
        let (tiles, k) = (&self.packed.pattern.tiles, self.packed.pattern.beta_dim);
        let parts = self.lines.iter().enumerate().flat_map(|(index, lines)| {
            lines.parts.iter().map(move |&(tile, start)| (tile, [index, start]))
        });
        let (starts, parts) = group(tiles.len(), parts)?;
        let mut needed = (0..tiles.len()).filter(|&tile| starts[tile] < starts[tile + 1]);
        let (mut batch, mut spare) = (Vec::new(), Vec::new());
        reserve(&mut batch, COLUMNS)?;
        loop {
            batch.clear();
            let mut count = 0;
            while let Some(tile) = (count < COLUMNS).then(|| needed.next()).flatten() {
                batch.push((tile, count));
                count += tiles[tile].len();
            }
            if batch.is_empty() {
                return Ok(());
            }
            let mut identity = zeroed_vec(k * count)?;
            let unknowns = batch.iter().flat_map(|&(tile, _)| tiles[tile].range());
            unknowns.enumerate().for_each(|(column, unknown)| identity[column * k + unknown] = 1.0);
            let inverse = reduced.solve_many(self.packed, &identity, count)?;
            for &(tile, first) in &batch {
                let width = tiles[tile].len();
                let inverse =
                    MatRef::from_column_major_slice(&inverse[first * k..][..width * k], k, width);
                for &[index, start] in &parts[starts[tile] as usize..starts[tile + 1] as usize] {
                    visit(index, self.lines[index].part(start, width), inverse, &mut spare)?;
                }
            }
        }
    }
}

impl Lines {
    fn of_atom(packed: &Packed, atom: usize) -> Result<Self> {
        let (pattern, place) = (&packed.pattern, &packed.pattern.numbering.atoms[atom]);
        let (len, first) = (place.range.len(), pattern.tile_start(place.tiles.start));
        let offset = |tile: usize| pattern.tile_start(tile) - first;
        let parts = collect(place.tiles.clone().map(|tile| (tile, offset(tile) * len)))?;
        let mut values = zeroed_vec(offset(place.tiles.end) * len)?;
        for &(tile, start) in &parts {
            let width = pattern.tiles[tile].len();
            (0..width).for_each(|j| values[start + (offset(tile) + j) * width + j] = 1.0);
        }
        Ok(Self { len, parts, values, own: Vec::new() })
    }

    fn of_row(packed: &Packed, index: usize, shifts: &[f64], ridge: f64) -> Result<Self> {
        let (pattern, row) = (&packed.pattern, packed.pattern.rows[index]);
        let (Row { start, original, .. }, order) = (row, row.order as usize);
        let starts = &pattern.numbering.row_starts[original as usize..];
        let (mut factor, mut column) = (zeroed_vec(order * order)?, zeroed_vec(order)?);
        let (block, shifts) =
            (&packed.values.row_blocks[row.block_range()], shifts.get(row.range()));
        if !small::factor_row(block, order, shifts.unwrap_or_default(), ridge, &mut factor) {
            let place = Place::Row(original as usize);
            return Err(invalid_entry("row block", place, "not positive definite"));
        }
        let mut solve = |matrix: &mut [f64], sign: f64| {
            let width = matrix.len() / order.max(1);
            for j in 0..width {
                (0..order).for_each(|i| column[i] = sign * matrix[i * width + j]);
                small::solve(&factor, &mut column);
                (0..order).for_each(|i| matrix[i * width + j] = column[i]);
            }
        };
        let mut own = zeroed_vec(order * order)?;
        own.iter_mut().step_by(order + 1).for_each(|entry| *entry = 1.0);
        solve(&mut own, 1.0);
        let (terms, mut end) = (pattern.terms_of(index), 0);
        let size = |tile: usize| order * pattern.tiles[tile].len();
        let parts = collect(terms.iter().map(|term| {
            end += size(term.tile as usize);
            (term.tile as usize, end - size(term.tile as usize))
        }))?;
        let mut values = zeroed_vec(end)?;
        for (&term, &(tile, first)) in terms.iter().zip(&parts) {
            let part = &mut values[first..][..size(tile)];
            packed.write_cross(start, term, part);
            solve(part, -1.0);
        }
        Ok(Self { len: starts[1] - starts[0], parts, values, own })
    }

    fn part(&self, start: usize, width: usize) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.values[start..][..self.len * width], self.len, width)
    }

    /// `block` += U · `inverse` · `other`ᵀ.
    fn add_product(
        &self,
        packed: &Packed,
        inverse: MatRef<f64>,
        other: MatRef<f64>,
        spare: &mut Vec<f64>,
        block: MatMut<f64>,
    ) -> Result<()> {
        refill(spare, self.len * inverse.ncols())?;
        let mut sum = MatMut::from_column_major_slice_mut(spare, self.len, inverse.ncols());
        for &(tile, start) in &self.parts {
            let range = packed.pattern.tiles[tile].range();
            let part = self.part(start, range.len());
            matmul(sum.as_mut(), Accum::Add, part, inverse.get(range, ..), 1.0, Par::Seq);
        }
        matmul(block, Accum::Add, sum.as_ref(), other.transpose(), 1.0, Par::Seq);
        Ok(())
    }
}

/// Makes a matrix exactly symmetric, unless it has overflowed.
fn finish(matrix: &mut [f64], order: usize) -> Result<()> {
    mirror(matrix, order);
    match matrix.iter().all(|entry| entry.is_finite()) {
        true => Ok(()),
        false => Err(non_finite("the covariance", None)),
    }
}
