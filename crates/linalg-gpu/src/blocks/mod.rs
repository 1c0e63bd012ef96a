//! A design of column blocks.
//!
//! Whatever their order, it is stored as one dense design and the `indexed` columns, with a map from
//! those to its own columns. A shift is taken off a dense column before any product, and an indexed
//! column's products are corrected afterwards. That cancels only if the column has nearly all the
//! rows, and such a column is made dense.

mod absent;
mod assembly;
mod block;
mod cpu;
mod gpu;
mod gram;
mod indexed;
mod levels;
mod pairs;
mod products;
mod rows;
mod schema;
mod sorting;
mod sparse;
mod sweep;

pub use block::Block;
pub use levels::{Coupling, Levels};
pub(crate) use rows::Multiplier;
pub use schema::{Kind, Part, Schema, Term};
pub use sparse::IntoSparse;

use crate::design::{OnDevice, OnHost, X};
use crate::matrix::first_non_finite;
use crate::{Design, Error, Place, Result};
use gramlin_core::internal::{non_finite, zeroed_vec};
use gramlin_device_runtime::internal::{Call, ExecutorInternals, Threads};
use indexed::Indexed;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Blocks<'a> {
    /// With its share of the shift. The host always has its rows.
    dense: Design<'a>,
    indexed: Arc<Indexed<'a>>,
    /// The indexed columns as kernels read them, if the design is on a GPU.
    index: Option<Arc<gpu::Index>>,
    columns: Arc<Columns>,
    shift: Option<Arc<[f64]>>,
    /// A factor that has no columns here, because a fit eliminates it.
    set_aside: Option<levels::SetAside>,
}

/// A *source* is a slot, or past the slots, a dense column.
struct Columns {
    /// For each column.
    sources: Vec<u32>,
    /// For each source, its column or `NOWHERE`.
    places: Vec<u32>,
}

const NOWHERE: u32 = u32::MAX;

impl Columns {
    fn new(sources: Vec<u32>, source_count: usize) -> Result<Self> {
        let mut places = zeroed_vec(source_count)?;
        places.fill(NOWHERE);
        sources
            .iter()
            .enumerate()
            .for_each(|(column, &source)| places[source as usize] = column as u32);
        Ok(Self { sources, places })
    }

    #[inline(always)]
    fn place(&self, source: usize) -> Option<usize> {
        Some(self.places[source]).filter(|&place| place != NOWHERE).map(|place| place as usize)
    }
}

impl<'a> Blocks<'a> {
    pub(crate) fn ncols(&self) -> usize {
        self.columns.sources.len()
    }

    pub(crate) fn shift(&self) -> Option<&[f64]> {
        self.shift.as_deref()
    }

    pub(crate) fn dense(&self) -> &Design<'a> {
        &self.dense
    }

    fn threads(&self) -> &Threads {
        self.dense.executor().threads()
    }

    /// A number for each slot and each dense column, from one for each column.
    fn spread(&self, values: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
        let mut spread = zeroed_vec(self.columns.places.len())?;
        self.columns
            .sources
            .iter()
            .zip(values)
            .for_each(|(&source, &value)| spread[source as usize] = value);
        let dense = spread.split_off(self.indexed.slots());
        Ok((spread, dense))
    }

    /// The reverse of [`Self::spread`].
    fn collect<T>(&self, of_slot: impl Fn(usize) -> T, of_dense: impl Fn(usize) -> T) -> Vec<T> {
        let slots = self.indexed.slots();
        let of_source =
            |source: usize| if source < slots { of_slot(source) } else { of_dense(source - slots) };
        self.columns.sources.iter().map(|&source| of_source(source as usize)).collect()
    }

    pub(crate) fn are_dense(&self) -> Vec<bool> {
        self.collect(|_| false, |_| true)
    }

    pub(crate) fn unshifted(&self) -> Self {
        Self { dense: self.dense.unshifted(), shift: None, ..self.clone() }
    }

    /// The stored rows less a finite `shift`.
    pub(crate) fn with_shift(&self, shift: Option<&[f64]>) -> Result<Self> {
        let Some(shift) = shift else { return Ok(self.unshifted()) };
        let dense = self.dense.unshifted().shifted(&self.spread(shift)?.1)?;
        Ok(Self { dense, shift: Some(shift.into()), ..self.clone() })
    }

    /// The shift of the indexed columns, with 0 for the dense, unless it is all 0.
    fn correction(&self) -> Option<Vec<f64>> {
        let is_indexed = |source: u32| (source as usize) < self.indexed.slots();
        let shifts = self.shift()?.iter().zip(&self.columns.sources);
        let correction: Vec<f64> =
            shifts.map(|(&shift, &source)| if is_indexed(source) { shift } else { 0.0 }).collect();
        correction.iter().any(|&shift| shift != 0.0).then_some(correction)
    }

    /// As [`Design::run`], with the dense columns.
    fn run<R>(
        &self,
        name: &'static str,
        cpu: impl FnOnce(OnHost) -> Result<R>,
        gpu: impl FnOnce(&Call, OnDevice, &gpu::Index) -> Result<R>,
    ) -> Result<R> {
        match &self.index {
            Some(index) => self.dense.run(name, cpu, |call, x| gpu(call, x, index)),
            None => self.dense.lend_on_host(cpu),
        }
    }

    /// Names the first NaN or infinity as an entry of `what`.
    pub(crate) fn check_finite(&self, what: &'static str) -> Result<()> {
        let (slots, mut first) = (self.indexed.slots(), None);
        let mut note = |row: usize, source: usize| {
            first = first
                .into_iter()
                .chain(self.columns.place(source).map(|column| (row, column)))
                .min();
        };
        self.indexed.for_each_entry(0..self.indexed.rows, |row, slot, value| {
            if !value.is_finite() {
                note(row, slot);
            }
        });
        let in_dense = self.dense.lend_on_host(|dense| Ok(first_non_finite(dense.x)))?;
        in_dense.inspect(|&(row, column)| note(row, slots + column));
        first.map_or(Ok(()), |(row, column)| Err(non_finite(what, Some(Place::Entry(row, column)))))
    }

    /// The error for a `result` that is not finite though the other operands are.
    pub(crate) fn blame(&self, result: &'static str) -> Error {
        self.check_finite(X).err().unwrap_or_else(|| non_finite(result, None))
    }
}
