//! Taking rows, and cutting their cross blocks into terms.

use super::ArrowProblem;
use super::atoms::Atoms;
use super::named_atoms::NamedAtoms;
use crate::checks::{check_matrix, check_symmetric, mirrored};
use crate::memory::{collect, reserve};
use crate::packed::{MAX_ROW_ORDER, Row, Term};
use crate::{Place, Result};
use gramlin_core::internal::{invalid_entry, non_finite};
use std::ops::Range;

const A_PHI: &str = "list of basis weights";
const CROSS: &str = "cross block";

/// As in the packed layout, but in the caller's order.
#[derive(Clone, Default)]
pub(crate) struct Rows {
    pub list: Vec<Row>,
    pub blocks: Vec<f64>,
    pub gradient: Vec<f64>,
    pub jacobians: Vec<f64>,
    term_ends: Vec<u32>,
    terms: Vec<Term>,
    pub term_values: Vec<f64>,
    pub named: NamedAtoms,
}

impl Rows {
    pub fn term_count(&self) -> usize {
        self.terms.len()
    }

    fn term_range(&self, row: usize) -> Range<usize> {
        let start = row.checked_sub(1).map_or(0, |before| self.term_ends[before]);
        start as usize..self.term_ends[row] as usize
    }

    pub fn terms_of(&self, row: usize) -> &[Term] {
        &self.terms[self.term_range(row)]
    }

    /// The place of all its terms in `term_values`.
    pub fn value_range(&self, row: usize) -> Range<usize> {
        let end = self.term_values.len();
        let start_of = |term: usize| self.terms.get(term).map_or(end, |term| term.values as usize);
        let terms = self.term_range(row);
        start_of(terms.start)..start_of(terms.end)
    }

    /// Adds a checked row whose terms `add_terms` starts, or nothing if that fails.
    fn push(
        &mut self,
        [block, gradient, jacobian]: [&[f64]; 3],
        add_terms: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        reserve(&mut self.list, 1)?;
        reserve(&mut self.term_ends, 1)?;
        reserve(&mut self.named.ends, 1)?;
        reserve(&mut self.blocks, block.len())?;
        reserve(&mut self.gradient, gradient.len())?;
        reserve(&mut self.jacobians, jacobian.len())?;
        let (terms, values, named) =
            (self.terms.len(), self.term_values.len(), self.named.list.len());
        if !gradient.is_empty() {
            add_terms(self).inspect_err(|_| {
                self.terms.truncate(terms);
                self.term_values.truncate(values);
                self.named.list.truncate(named);
            })?;
        }
        let [order, start, block_start, original] =
            [gradient.len(), self.gradient.len(), self.blocks.len(), self.list.len()]
                .map(|size| size as u32);
        self.list.push(Row { order, start, block: block_start, original });
        self.term_ends.push(self.terms.len() as u32);
        self.named.ends.push(self.named.list.len() as u32);
        self.blocks.extend(mirrored(gradient.len(), block));
        self.gradient.extend_from_slice(gradient);
        self.jacobians.extend_from_slice(jacobian);
        Ok(())
    }

    /// Adds a term of `len` zeros, and lends them.
    fn start_term(&mut self, tile: usize, len: usize) -> Result<&mut [f64]> {
        reserve(&mut self.terms, 1)?;
        reserve(&mut self.term_values, len)?;
        let start = self.term_values.len();
        self.terms.push(Term { tile: tile as u32, values: start as u32 });
        self.term_values.resize(start + len, 0.0);
        Ok(&mut self.term_values[start..])
    }

    /// Adds the terms of `atom` that are not zero. Its part of `cross` starts at `column`.
    fn add_atom(
        &mut self,
        atoms: &Atoms,
        (atom, column): (usize, usize),
        cross: &[f64],
        order: usize,
    ) -> Result<()> {
        let atom = &atoms.list[atom];
        for index in atom.tiles.clone() {
            let tile = atoms.tiles[index];
            let first = column + tile.start as usize - atom.start;
            let lines = cross.chunks(cross.len() / order).map(|line| &line[first..][..tile.len()]);
            if lines.clone().flatten().any(|&entry| entry != 0.0) {
                let term = self.start_term(index, order * tile.len())?;
                term.chunks_mut(tile.len())
                    .zip(lines)
                    .for_each(|(to, line)| to.copy_from_slice(line));
            }
        }
        Ok(())
    }
}

fn sorted(pairs: impl ExactSizeIterator<Item = (usize, usize)>) -> Result<Vec<(usize, usize)>> {
    let mut pairs = collect(pairs)?;
    // A stable sort allocates, and aborts if that fails.
    pairs.sort_unstable();
    Ok(pairs)
}

impl ArrowProblem {
    /// Adds a row in the sparse lane, with B = ψᵀ ⊗ L.
    ///
    /// q, from 0 to 1,024, is the length of `gradient`. `block` is the symmetric D, q × q, and
    /// `local_jac` is L, q × p. `a_phi` holds ψ as (base, weight) pairs in any order, where the base
    /// of basis function μ is μ · p. The weights of a repeated base add.
    ///
    /// # Errors
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a wrong length, a base out of range
    /// or between multiples of p, a D that is not symmetric, or the wrong lane.
    /// [`Error::NonFinite`](crate::Error::NonFinite) for a NaN or an infinity. Both name the row.
    pub fn push_sparse_row(
        &mut self,
        block: &[f64],
        gradient: &[f64],
        a_phi: &[(usize, f64)],
        local_jac: &[f64],
    ) -> Result<()> {
        let place = self.check_row(block, gradient)?;
        let (channels, k) = (self.sparse_channels(A_PHI, place)?, self.beta_dim());
        check_matrix("local Jacobian", place, (gradient.len(), channels), local_jac)?;
        for &(base, weight) in a_phi {
            if base >= k || base % channels != 0 {
                let reason = format!("base {base}; it must be a multiple of {channels} below {k}");
                return Err(invalid_entry(A_PHI, place, reason));
            }
            check_matrix(A_PHI, place, (1, 1), &[weight])?;
        }
        let order = sorted(a_phi.iter().enumerate().map(|(index, &(base, _))| (base, index)))?;
        let atoms = &self.atoms;
        self.rows.push([block, gradient, local_jac], |rows| {
            let mut pairs = order.iter().map(|&(_, index)| a_phi[index]).peekable();
            while let Some(&(first, _)) = pairs.peek() {
                let index = atoms.tile_at(first);
                let tile = atoms.tiles[index];
                rows.named.add(atoms.atom_of(index))?;
                let weights = rows.start_term(index, tile.basis as usize)?;
                while let Some((base, weight)) = pairs.next_if(|pair| pair.0 < tile.range().end) {
                    weights[(base - tile.start as usize) / channels] += weight;
                }
                if !weights.iter().all(|weight| weight.is_finite()) {
                    return Err(non_finite(A_PHI, Some(place)));
                }
            }
            Ok(())
        })?;
        self.counts.a_phi_pairs += a_phi.len();
        self.counts.local_jac_elems += local_jac.len();
        Ok(())
    }

    /// Adds a row in the framed lane from its whole B: `row_htbeta` is q × k, or empty for no
    /// coupling. Only the atoms on which it is not zero are kept.
    ///
    /// q, from 0 to 1,024, is the length of `gradient`, and `block` is the symmetric D, q × q.
    ///
    /// # Errors
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a wrong length, a D that is not
    /// symmetric, or the wrong lane. [`Error::NonFinite`](crate::Error::NonFinite) for a NaN or an
    /// infinity. Both name the row.
    pub fn push_dense_row(
        &mut self,
        block: &[f64],
        gradient: &[f64],
        row_htbeta: &[f64],
    ) -> Result<()> {
        let place = self.check_row(block, gradient)?;
        self.check_framed(CROSS, place)?;
        let atoms = if row_htbeta.is_empty() { &[] } else { &self.atoms.list[..] };
        let width = if row_htbeta.is_empty() { 0 } else { self.beta_dim() };
        check_matrix(CROSS, place, (gradient.len(), width), row_htbeta)?;
        let columns = sorted(atoms.iter().map(|atom| atom.start).enumerate())?;
        self.push_framed_row(block, gradient, &columns, row_htbeta, false)
    }

    /// Adds a row in the framed lane from its active `atoms` alone, in any order. `cross` is their
    /// columns of B, side by side in that order: q × Σ M_a r_a.
    ///
    /// # Errors
    /// Those of [`push_dense_row`](Self::push_dense_row), and
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) for an atom out of range or repeated.
    pub fn push_active_row(
        &mut self,
        block: &[f64],
        gradient: &[f64],
        atoms: &[usize],
        cross: &[f64],
    ) -> Result<()> {
        const ATOMS: &str = "list of active atoms";
        let place = self.check_row(block, gradient)?;
        self.check_framed(ATOMS, place)?;
        atoms.iter().try_for_each(|&atom| self.atoms.get(ATOMS, place, atom).map(drop))?;
        let mut width = 0_usize;
        let columns = sorted(atoms.iter().map(|&atom| {
            let column = width;
            width = width.saturating_add(self.atoms.list[atom].len());
            (atom, column)
        }))?;
        if let Some(pair) = columns.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(invalid_entry(ATOMS, place, format!("atom {} comes twice", pair[0].0)));
        }
        check_matrix(CROSS, place, (gradient.len(), width), cross)?;
        self.push_framed_row(block, gradient, &columns, cross, true)
    }

    /// `columns` has each atom in order, with its first column in `cross`.
    fn push_framed_row(
        &mut self,
        block: &[f64],
        gradient: &[f64],
        columns: &[(usize, usize)],
        cross: &[f64],
        are_named: bool,
    ) -> Result<()> {
        self.rows.push([block, gradient, &[]], |rows| {
            if are_named {
                columns.iter().try_for_each(|&(atom, _)| rows.named.add(atom))?;
            }
            columns.iter().try_for_each(|&at| rows.add_atom(&self.atoms, at, cross, gradient.len()))
        })?;
        self.counts.row_htbeta_bytes += size_of_val(cross);
        self.counts.row_htbeta_rows += usize::from(!cross.is_empty());
        Ok(())
    }

    /// Checks what every row has, and gives the place that errors name.
    fn check_row(&self, block: &[f64], gradient: &[f64]) -> Result<Place> {
        let (place, order) = (Place::Row(self.nrows()), gradient.len());
        if order > MAX_ROW_ORDER {
            let reason = format!("its length is {order}, but the limit is {MAX_ROW_ORDER}");
            return Err(invalid_entry("row gradient", place, reason));
        }
        check_matrix("row gradient", place, (order, 1), gradient)?;
        check_symmetric("row block", place, order, block).map(|()| place)
    }
}
