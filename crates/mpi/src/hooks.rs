//! What lets the fits run on a sharded design.

use crate::team::Step;
use crate::{Design, DesignMatrix, Result, ShardedDesign};
use gramlin_linalg_gpu::internal::Collective;

impl DesignMatrix for ShardedDesign<'_> {
    fn local(&self) -> &Design<'_> {
        &self.local
    }
}

impl Collective for ShardedDesign<'_> {
    fn is_whole(&self) -> bool {
        self.team.is_alone()
    }

    fn rows_before(&self) -> usize {
        self.local_rows().start
    }

    fn rows_elsewhere(&self) -> usize {
        self.nrows() - self.local.nrows()
    }

    fn check_same(&self, call: &'static str, options: impl FnOnce() -> Vec<f64>) -> Result<()> {
        self.team.meet(self.step(call).with_numbers(&options()), Ok(()))
    }

    fn sum(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        self.team.sum(Step::new("a sum"), Ok(values))
    }

    fn combine(
        &self,
        values: Vec<f64>,
        merge: impl Fn(&mut [f64], &[f64]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        self.team.combine(Step::new("a merge"), values, merge)
    }

    fn gather(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        self.team.gather(Step::new("a gather"), values)
    }

    fn broadcast(&self, work: impl FnOnce() -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        self.team.broadcast(Step::new("a broadcast"), Ok(()), |()| work())
    }

    #[track_caller]
    fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        self.team.agree(outcome)
    }
}
