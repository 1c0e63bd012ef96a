//! What rank 0 holds and works on for all.

use crate::Result;
use crate::faer::Mat;
use crate::team::{Step, Team};
use gramlin_linalg_gpu::internal::{mirror_lower, pack_lower, unpack_lower, zeros};
use std::rc::Rc;

/// A square matrix, or its factor, that only rank 0 holds.
pub(crate) struct OnFirst<T> {
    pub(crate) team: Rc<Team>,
    pub(crate) order: usize,
    value: Option<T>,
    /// Tells it from the others that the same ranks have made.
    serial: u64,
}

impl<T> OnFirst<T> {
    pub(crate) fn new(team: &Rc<Team>, order: usize, value: Option<T>) -> Self {
        Self { team: team.clone(), order, value, serial: team.serial() }
    }

    /// A whole call: every rank has checked its own arguments, and rank 0 does the `work`.
    pub(crate) fn ask<A>(
        &self,
        name: &'static str,
        arguments: Result<A>,
        digest: impl FnOnce(Step, &A) -> Step,
        work: impl FnOnce(&T, A) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let step = Step::new(name).with(self.serial);
        let step = arguments.as_ref().map_or(step, |arguments| digest(step, arguments));
        let work = |arguments| self.value.as_ref().map_or(Ok(Vec::new()), |v| work(v, arguments));
        self.team.end(self.team.broadcast(step, arguments, work))
    }

    /// A symmetric matrix, of which one triangle travels.
    pub(crate) fn ask_symmetric(
        &self,
        name: &'static str,
        work: impl FnOnce(&T) -> Result<Mat<f64>>,
    ) -> Result<Mat<f64>> {
        let mut matrix = self.ask_lower(name, work)?;
        mirror_lower(matrix.as_mut());
        Ok(matrix)
    }

    /// A lower triangular matrix.
    pub(crate) fn ask_lower(
        &self,
        name: &'static str,
        work: impl FnOnce(&T) -> Result<Mat<f64>>,
    ) -> Result<Mat<f64>> {
        let pack = |value: &T, ()| pack_lower(work(value)?.as_ref());
        let packed = self.ask(name, Ok(()), |step, ()| step, pack)?;
        let mut matrix = self.team.agree(zeros(self.order, self.order))?;
        unpack_lower(&packed, &mut matrix);
        Ok(matrix)
    }
}
