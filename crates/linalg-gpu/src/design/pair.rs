//! Operations on two designs, which may lie on different sides or belong to different executors.

use super::{Copies, Design, OnDevice, OnHost};
use crate::Result;
use crate::matrix::zeros;
use faer::MatRef;
use gramlin_device_runtime::internal::{Call, ExecutorInternals, Gpu};

impl Design<'_> {
    /// Like [`Design::run`], for two designs whose numbers of rows the caller has found equal.
    ///
    /// This design's executor decides: the work runs on its GPU if either design lies there, and the
    /// other design is streamed there for the call. With no columns in either, it runs on the CPU.
    pub(crate) fn run_with<R>(
        &self,
        other: &Design,
        name: &'static str,
        cpu: impl FnOnce(OnHost, OnHost) -> Result<R>,
        gpu: impl FnOnce(&Call, OnDevice, OnDevice) -> Result<R>,
    ) -> Result<R> {
        let (n, p, q, executor) = (self.nrows(), self.ncols(), other.ncols(), self.executor());
        let _span = tracing::debug_span!("designs", name, n, p, q).entered();
        let on_host = || self.lend_on_host(|a| other.lend_on_host(|b| cpu(a, b)));
        let home = [self.gpu(), other.gpu()].into_iter().flatten().find(|gpu| executor.owns(gpu));
        let Some(home) = home.filter(|_| p > 0 && q > 0) else { return on_host() };
        let on_device = |call: &Call| {
            self.lend_on_device(call, |a| other.lend_on_device(call, |b| gpu(call, a, b)))
        };
        let are_on_host = self.data.copies.host().is_some() && other.data.copies.host().is_some();
        let outcome = home.enter(name, on_device);
        if are_on_host { executor.or_on_cpu(outcome, on_host) } else { outcome }
    }

    fn gpu(&self) -> Option<&Gpu> {
        self.on_device().map(|design| &design.panels.gpu)
    }

    /// Downloads the design for the length of `work`, if the host has no copy.
    pub(crate) fn lend_on_host<R>(&self, work: impl FnOnce(OnHost) -> Result<R>) -> Result<R> {
        let panels = match &self.data.copies {
            Copies::Host(host) | Copies::Device(_, Some(host)) => {
                // The driver may keep pinned pages out of a forked child.
                self.data.pinned_by.as_ref().map_or(Ok(()), Gpu::check_usable)?;
                return work(self.on_host(host.view()));
            }
            Copies::Device(panels, None) => panels,
        };
        let mut copy = zeros(self.nrows(), self.ncols())?;
        let keep = |first, piece: MatRef<f64>| {
            copy.as_mut().subrows_mut(first, piece.nrows()).copy_from(piece);
        };
        panels.gpu.enter("download", |call| panels.download(call, keep))?;
        work(self.on_host(copy.as_ref()))
    }

    /// Streams the design to the call's GPU for the length of `work`, if it lies elsewhere.
    fn lend_on_device<R>(
        &self,
        call: &Call,
        work: impl FnOnce(OnDevice) -> Result<R>,
    ) -> Result<R> {
        if let Some(design) = self.on_device().filter(|design| design.panels.gpu == *call.gpu()) {
            return work(design);
        }
        self.lend_on_host(|design| design.pass_through(call, &self.data.progress, work))
    }
}
