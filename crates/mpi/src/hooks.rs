//! What lets the fits run on a sharded design.

use crate::team::Step;
use crate::{Design, DesignMatrix, Result, ShardedDesign};
use gramlin_linalg_gpu::internal::{Collective, Merge};

impl<'a> DesignMatrix for ShardedDesign<'a> {
    type Local = Design<'a>;

    fn local(&self) -> &Design<'a> {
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

    fn check_same(&self, call: &'static str, options: &dyn Fn() -> Vec<f64>) -> Result<()> {
        self.team.meet(self.step(call).with_numbers(&options()), Ok(()))
    }

    fn sum(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        self.team.sum(Step::new("a sum"), Ok(values))
    }

    fn combine(&self, values: Vec<f64>, merge: Merge) -> Result<Vec<f64>> {
        self.team.combine(Step::new("a merge"), values, merge)
    }

    fn gather(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        self.team.gather(Step::new("a gather"), values)
    }

    fn broadcast(&self, work: &mut dyn FnMut() -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        self.team.broadcast(Step::new("a broadcast"), Ok(()), |()| work())
    }

    #[track_caller]
    fn agree(&self, outcome: Result<()>) -> Result<()> {
        self.team.agree(outcome)
    }
}
