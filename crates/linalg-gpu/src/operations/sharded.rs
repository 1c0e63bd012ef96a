//! A design over all processes: it wraps the local rows, and sums what they give.

use super::{Collective, DesignMatrix, Operations};
use crate::doubled::Doubled;
use crate::gradient::{self, Model, Observed};
use crate::sweep::{Hessian, Sweep, SweepRoom, Swept, Totals, Wants};
use crate::symmetric::host::{mirror_lower, pack_lower, unpack_lower};
use crate::{DeviceVector, Result};
use faer::Mat;
use gramlin_device_runtime::internal::ExecutorInternals;

/// What every fit is written against, be there one process or many. All but the accessors are
/// collective.
#[derive(Clone, Copy)]
pub struct Sharded<'a> {
    local: &'a dyn Operations,
    team: &'a dyn Collective,
}

#[allow(missing_docs, reason = "those without a comment are as in Operations or Collective")]
impl<'a> Sharded<'a> {
    pub fn of(design: &'a impl DesignMatrix) -> Self {
        Self { local: design.local(), team: design }
    }

    /// These rows, with no regard to any other process.
    pub fn alone(local: &'a dyn Operations) -> Self {
        struct Alone;
        impl Collective for Alone {}
        Self { local, team: &Alone }
    }

    /// The same processes, each with another view of its rows.
    pub fn over(self, local: &'a dyn Operations) -> Self {
        Self { local, ..self }
    }

    pub fn local(self) -> &'a dyn Operations {
        self.local
    }

    pub fn is_whole(self) -> bool {
        self.team.is_whole()
    }

    pub fn rows_before(self) -> usize {
        self.team.rows_before()
    }

    pub fn transpose_mul(self, v: &[f64]) -> Result<Vec<f64>> {
        self.sum(self.local.transpose_mul(v)?)
    }

    pub fn gram(self, weights: &[f64]) -> Result<Mat<f64>> {
        self.sum_gram(self.local.gram(weights)?)
    }

    /// The sums cancel, so they are added in doubled precision too.
    pub fn gradient(self, observed: Observed, model: Model) -> Result<Vec<Doubled>> {
        let local = bytemuck::cast_slice(&self.local.gradient(observed, model)?).to_vec();
        let sums = self.combine(local, |sums, terms| {
            gradient::add(bytemuck::cast_slice_mut(sums), bytemuck::cast_slice(terms));
            Ok(())
        })?;
        Ok(bytemuck::cast_slice(&sums).to_vec())
    }

    /// Where several processes share the rows, a step is answered with the Gram.
    pub fn sweep(self, mut sweep: Sweep, room: &mut SweepRoom) -> Result<Swept> {
        if self.is_whole() {
            return self.local.sweep(sweep, room);
        }
        if matches!(sweep.wants, Wants::Step(_)) {
            sweep.wants = Wants::Gram;
        }
        let Swept { totals, hessian, coupling } = self.local.sweep(sweep, room)?;
        let totals = Totals::from_values(self.combine(totals.into_values(), |totals, other| {
            Totals::merge(totals, other);
            Ok(())
        })?);
        let hessian = match hessian {
            // Then every process's own totals were finite, and it has its Gram.
            Hessian::Gram(gram) if totals.is_finite() => Hessian::Gram(self.sum_gram(gram)?),
            _ => Hessian::Unformed,
        };
        let coupling =
            coupling.filter(|_| totals.is_finite()).map(|own| own.summed(self)).transpose()?;
        Ok(Swept { totals, hessian, coupling })
    }

    /// What `work` makes of the `hessian` of the latest `sweep`. If that lies on a device which then
    /// fails, and the executor falls back, the sweep is made again for a Gram on the host.
    pub fn with_hessian<R>(
        self,
        (sweep, room): (Sweep, &mut SweepRoom),
        hessian: Hessian,
        mut work: impl FnMut(Hessian) -> Result<R>,
    ) -> Result<R> {
        if !matches!(hessian, Hessian::Solved(..)) {
            return work(hessian);
        }
        self.local.executor().or_on_cpu(work(hessian), || {
            room.release_device();
            work(self.sweep(Sweep { wants: Wants::Gram, ..sweep }, room)?.hessian)
        })
    }

    /// The local weights of the latest `sweep`, on the device if they had room there. This one is
    /// not collective.
    pub fn into_weights(self, sweep: Sweep, mut room: SweepRoom) -> Result<DeviceVector> {
        loop {
            if let Some(weights) = room.take_weights() {
                return Ok(weights);
            }
            self.local.sweep(Sweep { wants: Wants::Weights, ..sweep }, &mut room)?;
        }
    }

    pub fn check_same(self, call: &'static str, options: impl Fn() -> Vec<f64>) -> Result<()> {
        self.team.check_same(call, &options)
    }

    pub fn sum(self, values: Vec<f64>) -> Result<Vec<f64>> {
        self.team.sum(values)
    }

    /// Only one triangle travels.
    fn sum_gram(self, mut gram: Mat<f64>) -> Result<Mat<f64>> {
        if !self.is_whole() {
            unpack_lower(&self.sum(pack_lower(gram.as_ref())?)?, &mut gram);
            mirror_lower(gram.as_mut());
        }
        Ok(gram)
    }

    pub fn combine(
        self,
        values: Vec<f64>,
        merge: impl Fn(&mut [f64], &[f64]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        self.team.combine(values, &merge)
    }

    pub fn gather(self, values: Vec<f64>) -> Result<Vec<f64>> {
        self.team.gather(values)
    }

    pub fn broadcast(self, work: impl FnOnce() -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        let mut work = Some(work);
        self.team.broadcast(&mut || work.take().expect("a broadcast works once")())
    }

    #[track_caller]
    pub fn agree<T>(self, outcome: Result<T>) -> Result<T> {
        self.team.agree(outcome.as_ref().map(drop).map_err(Clone::clone))?;
        outcome
    }
}
