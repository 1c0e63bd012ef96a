//! Blocks whose rows of weight 0 hold nothing that could spoil a sum.

use super::Blocks;
use super::assembly::Parts;
use super::indexed::Indexed;
use crate::design::Host;
use crate::internal::copy_of;
use crate::operations::{Cleared, Operations, is_wild};
use crate::{Design, Result};

impl Blocks<'_> {
    /// As [`Operations::cleared`], for the `design` that these blocks are of.
    pub(crate) fn cleared(&self, design: &Design, weights: &[f64]) -> Result<Option<Cleared<'_>>> {
        let mut dense = self.dense.lend_on_host(|dense| copy_of(dense.x))?;
        let is_spoilt = |&row: &usize| {
            let mut has_wild = dense.row(row).iter().any(|&entry| is_wild(entry));
            self.indexed.for_each_entry(row..row + 1, |_, _, value| has_wild |= is_wild(value));
            has_wild
        };
        let rows: Vec<usize> =
            (0..weights.len()).filter(|&row| weights[row] == 0.0).filter(is_spoilt).collect();
        if rows.is_empty() {
            return Ok(None);
        }
        let mut factors: Vec<_> =
            self.indexed.factors.iter().map(|factor| factor.borrowed(0)).collect();
        let mut sparse = self.indexed.sparse.clone();
        for &row in &rows {
            let entries = sparse.entries_of(row..row + 1);
            sparse.values[entries].fill(0.0);
            dense.row_mut(row).fill(0.0);
            factors
                .iter_mut()
                .flat_map(|factor| &mut factor.values)
                .for_each(|values| values.to_mut()[row] = 0.0);
        }
        let indexed = Indexed::new(weights.len(), factors, sparse);
        let parts =
            Parts { dense: Host::owned(dense), indexed, sources: self.columns.sources.clone() };
        let mut copy = parts
            .place(Design::builder(design.executor()))?
            .with_shift(self.shift())?
            .into_design();
        if let Some(schema) = Operations::schema(design) {
            copy = copy.with_schema(schema.clone());
        }
        Ok(Some(Cleared { design: copy, rows }))
    }
}
