//! The one trait that fits are written against.

use super::Design;
use crate::Result;
use crate::symmetric::host::{mirror_lower, pack_lower, unpack_lower};
use faer::Mat;

/// A design that a fit can take: a [`Design`], or one whose rows are shared among processes.
///
/// Vectors of length n cover the rows that this process holds, and sums cover all rows. The trait
/// is sealed.
pub trait DesignMatrix: Collective {
    /// The rows that this process holds.
    fn local(&self) -> &Design<'_>;
}

/// What a design whose rows lie in several processes must add. In one process it does nothing.
///
/// Every process calls the same hooks in the same order, so a fit branches only on what they
/// return. Each hook first learns whether a process has failed, and if so fails on all. A process
/// may therefore leave a fit early with an error, as long as the whole fit's outcome goes through
/// [`Self::agree`]: that call meets whichever hook the others have reached.
pub trait Collective {
    /// Whether this is the only process.
    fn is_whole(&self) -> bool {
        true
    }

    /// The number of rows in the processes before this one.
    fn rows_before(&self) -> usize {
        0
    }

    /// The number of rows in the other processes.
    fn rows_elsewhere(&self) -> usize {
        0
    }

    /// An error unless every process is in `call` with the same `options`. A fit starts with this,
    /// since what the first process computes from its own options is taken on trust afterwards.
    fn check_same(&self, _call: &'static str, _options: impl FnOnce() -> Vec<f64>) -> Result<()> {
        Ok(())
    }

    /// The sum of every process's `values`, with the same bits on all.
    fn sum(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        Ok(values)
    }

    /// The sum of every process's symmetric `gram`, of which one triangle travels.
    fn sum_gram(&self, mut gram: Mat<f64>) -> Result<Mat<f64>> {
        if !self.is_whole() {
            unpack_lower(&self.sum(pack_lower(gram.as_ref())?)?, &mut gram);
            mirror_lower(gram.as_mut());
        }
        Ok(gram)
    }

    /// Every process's `values`, of one length, merged into one in a fixed order, with the same bits
    /// on all. `merge` takes those of later rows into those of earlier ones.
    fn combine(
        &self,
        mut values: Vec<f64>,
        merge: impl Fn(&mut [f64], &[f64]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        if !self.is_whole() && !values.is_empty() {
            let (all, len) = (self.gather(values.clone())?, values.len());
            values.copy_from_slice(&all[..len]);
            all[len..].chunks(len).try_for_each(|later| merge(&mut values, later))?;
        }
        Ok(values)
    }

    /// Every process's `values`, of any lengths, in the order of the rows.
    fn gather(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        Ok(values)
    }

    /// What `work` returns on the first process, which alone runs it. Its error reaches all as it is
    /// if the numbers are at fault, so that a fit can act on it.
    fn broadcast(&self, work: impl FnOnce() -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        work()
    }

    /// An error on every process if there is one on any.
    fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome
    }
}

impl Collective for Design<'_> {}

impl DesignMatrix for Design<'_> {
    fn local(&self) -> &Design<'_> {
        self
    }
}
