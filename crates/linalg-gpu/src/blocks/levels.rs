//! The factor that a fit eliminates.
//!
//! With Z its indicators and X the other columns, ZᵀWZ is diagonal. So all that the fit needs beside
//! X's own Gram is the coupling ZᵀWX, which has a row for each level and is itself a design of blocks.

use super::assembly::Parts;
use super::gram::{Moments, Sums};
use super::indexed::Indexed;
use super::schema::Kind;
use super::sparse::Csr;
use super::{Blocks, Columns, Schema};
use crate::design::Host;
use crate::matrix::zeros;
use crate::operations::{Extended, Operations, Sharded};
use crate::{AsVector, Design, Result};
use faer::Mat;
use gramlin_core::internal::zeroed_vec;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct SetAside {
    /// Among the indexed columns' factors.
    pub(super) factor: usize,
    reference: Option<usize>,
    columns: Range<usize>,
}

/// A factor that stands beside a design's columns.
#[derive(Clone)]
pub struct Levels<'a> {
    /// One for each row.
    pub codes: &'a [u32],
    /// The reference counts too.
    pub count: usize,
    /// The level that had no column.
    pub reference: Option<usize>,
    /// Where the others' were, in the design that it was taken from.
    pub columns: Range<usize>,
}

impl Levels<'_> {
    /// Adds to each row's entry of `out` its level's entry of `effects`.
    pub fn add_effects(&self, effects: &[f64], out: &mut [f64]) {
        out.iter_mut().zip(self.codes).for_each(|(out, &code)| *out += effects[code as usize]);
    }

    /// For each level, the sum of `term` over its rows.
    pub fn sums(&self, term: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
        let mut sums = zeroed_vec(self.count)?;
        self.codes.iter().enumerate().for_each(|(row, &code)| sums[code as usize] += term(row));
        Ok(sums)
    }
}

impl<'a> Blocks<'a> {
    /// These columns but for those of the largest factor, and with no shift.
    pub(crate) fn without_largest_factor(&self, schema: &Schema) -> Result<Option<Self>> {
        let Some(at) = schema.largest_factor() else { return Ok(None) };
        let (term, sources) = (&schema.terms[at], &self.columns.sources);
        let factor = schema.terms[..at].iter().filter(|term| term.kind != Kind::Numbers).count();
        let others = [&sources[..term.first], &sources[term.range().end..]].concat();
        Ok(Some(Self {
            columns: Arc::new(Columns::new(others, self.columns.places.len())?),
            set_aside: Some(SetAside { factor, reference: term.reference, columns: term.range() }),
            ..self.unshifted()
        }))
    }

    pub(crate) fn levels(&self) -> Option<Levels<'_>> {
        let SetAside { factor, reference, columns } = self.set_aside.clone()?;
        let factor = &self.indexed.factors[factor];
        Some(Levels { codes: &factor.codes, count: factor.slots.len(), reference, columns })
    }

    pub(crate) fn coupling_under(&self, weights: &[f64]) -> Result<Option<Coupling>> {
        match self.set_aside {
            Some(_) => self.coupling(&self.weighted_sums(&weights.operand())?.1),
            None => Ok(None),
        }
    }

    /// `None` if no factor is set aside. Only the dense columns may be shifted.
    pub(super) fn coupling(&self, Sums { moments, cells }: &Sums) -> Result<Option<Coupling>> {
        let Some(SetAside { factor, .. }) = self.set_aside else { return Ok(None) };
        let (levels, slots) = (self.slots_set_aside(), self.indexed.slots() as u32);
        // The indexed columns keep their order as sparse ones, and the dense theirs.
        let (mut sources, mut taken) = (self.columns.sources.clone(), Vec::new());
        let (sparse_columns, mut next) =
            (sources.iter().filter(|&&source| source < slots).count(), 0);
        for source in &mut sources {
            if *source < slots {
                (*source, next) = (next, next + 1);
            } else {
                taken.push(Moments::DENSE + (*source - slots) as usize);
                *source = (sparse_columns + taken.len() - 1) as u32;
            }
        }
        let mut dense = zeros(taken.len(), levels.len())?;
        for (level, slot) in levels.clone().enumerate() {
            dense
                .col_as_slice_mut(level)
                .iter_mut()
                .zip(&taken)
                .for_each(|(to, &at)| *to = moments.of(slot)[at]);
        }
        let (pairs, has_levels) =
            (self.indexed.pairs()?, |factors: [Option<usize>; 2]| factors.contains(&Some(factor)));
        let sparse = Csr::new((levels.len(), sparse_columns), |visit| {
            pairs.for_each_sum(&self.indexed, cells, has_levels, |[a, b], sum| {
                let (level, other) = if levels.contains(&a) { (a, b) } else { (b, a) };
                if let Some(column) = self.columns.place(other) {
                    visit(level - levels.start, sources[column] as usize, sum);
                }
            });
        })?;
        let parts = Parts {
            dense: Host::transposed(dense),
            indexed: Indexed::new(levels.len(), Vec::new(), sparse),
            sources,
        };
        Ok(Some(Coupling {
            sums: parts.on_host(self.dense.executor())?.into_design(),
            more: zeros(levels.len(), 0)?,
        }))
    }
}

/// ZᵀWX, on the host.
#[derive(Clone)]
pub struct Coupling {
    sums: Design<'static>,
    /// Its columns for those that extend the design.
    pub more: Mat<f64>,
}

impl Coupling {
    /// Lends it to `work`, with all its columns.
    pub fn lend<R>(&self, work: impl FnOnce(&dyn Operations) -> R) -> R {
        match self.more.ncols() {
            0 => work(&self.sums),
            _ => work(&Extended::new(&self.sums, self.more.as_ref())),
        }
    }

    /// The sum over all processes, whose rows may have other entries.
    pub(crate) fn summed(mut self, design: Sharded) -> Result<Self> {
        let (blocks, shape @ (levels, p)) = (
            self.sums.blocks().expect("a coupling is made of blocks"),
            (self.sums.nrows(), self.sums.ncols()),
        );
        let mut entries = Vec::new();
        blocks.dense.lend_on_host(|dense| {
            for level in 0..levels {
                blocks.for_each_in_row(dense.x, level, |column, value| {
                    entries.extend([(level * p + column) as f64, value])
                });
            }
            Ok(())
        })?;
        let entries = design.gather(entries)?;
        let sparse = Csr::new(shape, |visit| {
            entries
                .chunks(2)
                .for_each(|entry| visit(entry[0] as usize / p, entry[0] as usize % p, entry[1]));
        })?;
        let (dense, indexed) =
            (Host::owned(zeros(levels, 0)?), Indexed::new(levels, Vec::new(), sparse));
        let parts = Parts { dense, indexed, sources: (0..p as u32).collect() };
        let sums = parts.with_full_columns_dense()?.on_host(self.sums.executor())?.into_design();
        for j in 0..self.more.ncols() {
            let sum = design.sum(self.more.col_as_slice(j).to_vec())?;
            self.more.col_as_slice_mut(j).copy_from_slice(&sum);
        }
        Ok(Self { sums, ..self })
    }
}
