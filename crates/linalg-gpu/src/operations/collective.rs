//! What crosses between the processes that share a design's rows.

use crate::Result;

/// Takes the values of later rows into those of earlier ones.
pub type Merge<'m> = &'m dyn Fn(&mut [f64], &[f64]) -> Result<()>;

/// The collective calls of a design whose rows lie in several processes. In one they do nothing.
///
/// Every process makes the same calls in the same order, so a fit branches only on what they return.
/// Before each call the processes exchange an error flag, so when one fails, the others stop at their
/// next call. A fit may therefore return early, as long as its outcome goes through [`Self::agree`].
pub trait Collective {
    /// Whether this is the only process.
    fn is_whole(&self) -> bool {
        true
    }

    /// The number of rows in the processes before this one.
    fn rows_before(&self) -> usize {
        0
    }

    /// An error unless every process is in `call` with the same `options`. A fit starts with this,
    /// since what the first process computes from its own options is taken on trust afterwards.
    fn check_same(&self, _call: &'static str, _options: &dyn Fn() -> Vec<f64>) -> Result<()> {
        Ok(())
    }

    /// The sum of every process's `values`, with the same bits on all.
    fn sum(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        Ok(values)
    }

    /// Every process's `values`, of one length, merged in a fixed order, with the same bits on all.
    fn combine(&self, mut values: Vec<f64>, merge: Merge) -> Result<Vec<f64>> {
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

    /// What `work` returns on the first process, which alone runs it, once. Its error reaches all as
    /// it is if the numbers are at fault, so that a fit can act on it.
    fn broadcast(&self, work: &mut dyn FnMut() -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        work()
    }

    /// An error on every process if there is one on any.
    #[track_caller]
    fn agree(&self, outcome: Result<()>) -> Result<()> {
        outcome
    }
}
