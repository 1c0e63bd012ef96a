//! Making a design, which is when it is placed.

mod builder;
mod from_device;

pub use builder::DesignBuilder;

use crate::cholesky::check_order;
use crate::design::panel::{PANEL_ROWS, row_bytes};
use crate::design::panels::Panels;
use crate::design::split::{Room, Split};
use crate::design::{Copies, Design, Host, OwnedMatrix, Reporter, sending};
use crate::gram::scratch_bytes;
use crate::matrix::IntoMatRef;
use crate::{Executor, Placement, Result};
use faer::MatRef;
use gramlin_core::Memory;
use gramlin_core::internal::{checked_size, out_of_memory};
use gramlin_device_runtime::internal::{Call, ExecutorInternals};
use gramlin_policy::DispatchOp;
use gramlin_policy::internal::Demand;

/// The device's limits hold on the CPU too, so that a shape gives the same error everywhere.
fn check_shape(rows: usize, columns: usize) -> Result<()> {
    check_order("the number of columns", columns)?;
    // With no columns there are still vectors of `rows` entries.
    checked_size("the design's size in bytes", rows, row_bytes(columns.max(1))).map(drop)
}

/// How a design that is not empty would share this card with what is there already. `scratch` gives
/// the bytes that the Gram of so many rows takes.
pub(crate) fn split_for(
    call: &Call,
    shape @ (rows, columns): (usize, usize),
    scratch: impl Fn(usize) -> usize,
) -> Result<Split> {
    let (capacity, reserved) = (call.gpu().memory_limit(), call.gpu().reserved());
    let split = || -> Result<_> {
        let room = Room { capacity, free: call.free_memory()?, reserved };
        Ok(Split::new(shape, room, &scratch))
    };
    if let Some(whole) = split()?.filter(|split| split.step == PANEL_ROWS) {
        return Ok(whole);
    }
    call.release_caches();
    let is_limited = capacity < call.card().total_memory();
    let memory = if is_limited { Memory::Limit(capacity) } else { Memory::Device };
    split()?.ok_or_else(|| out_of_memory(memory, rows * row_bytes(columns)))
}

impl DesignBuilder {
    pub(crate) fn place(self, host: Host<'_>) -> Result<Design<'_>> {
        let (x, executor) = (host.view(), &self.executor);
        let (n, p) = x.shape();
        check_shape(n, p)?;
        let (panels, placement) =
            if n == 0 || p == 0 { (None, executor.placement_of_empty()) } else { self.upload(x)? };
        let copies = match panels {
            Some(panels) => {
                let keeps_host = panels.streams() || executor.may_fall_back();
                Copies::Device(panels, keeps_host.then_some(host))
            }
            None => Copies::Host(host),
        };
        Ok(Design::assemble(self.executor, (n, p), copies, placement, self.progress))
    }

    fn upload(&self, x: MatRef<f64>) -> Result<(Option<Panels<'static>>, Placement)> {
        self.place_rows(
            x.nrows(),
            |resident_rows| self.demand(x, resident_rows),
            |call| split_for(call, x.shape(), |rows| scratch_bytes(call.card(), rows, x.ncols())),
            |call, split| Panels::upload(call, x, split, &self.progress),
        )
    }

    /// Only a started GPU can say how many of the `rows` fit. So the policy first hears the `demand` of
    /// the best case, and hears again if rows must stream.
    pub(crate) fn place_rows<R>(
        &self,
        rows: usize,
        demand: impl Fn(usize) -> Demand,
        split: impl FnOnce(&Call) -> Result<Split>,
        upload: impl Fn(&Call, Split) -> Result<R>,
    ) -> Result<(Option<R>, Placement)> {
        let mut streaming = None;
        let (whole, placement) = self.executor.place(demand(rows), |call| {
            let split = split(call)?;
            streaming = Some(split).filter(|split| split.resident_rows < rows);
            streaming.is_none().then(|| upload(call, split)).transpose()
        })?;
        let (Some(None), Some(split)) = (&whole, streaming) else {
            return Ok((whole.flatten(), placement));
        };
        self.executor.place(demand(split.resident_rows), |call| upload(call, split))
    }

    fn demand(&self, x: MatRef<f64>, resident_rows: usize) -> Demand {
        let (n, p) = x.shape();
        let gram = Demand::new(DispatchOp::XtDiagX { n, p })
            .upload(n * size_of::<f64>())
            .download(p * p * size_of::<f64>())
            .one_off_upload(resident_rows * row_bytes(p))
            .expected_uses(self.uses);
        sending(gram, &self.executor, x, n - resident_rows)
    }
}

impl<'a> Design<'a> {
    /// Borrows `x`, which may have any strides, and uploads it if it belongs on the GPU.
    ///
    /// On the device it takes n·p entries, with p rounded up to an even number. Rows that do not
    /// fit stay in `x`, and every operation streams them. A view of a
    /// [`PinnedVector`](crate::PinnedVector) of this executor goes up from where it lies. A design
    /// with no rows or no columns stays on the host on every executor.
    ///
    /// # Errors
    /// [`Error::TooLarge`](crate::Error::TooLarge) above 46,340 columns, or when the size in bytes
    /// overflows. On [`Executor::gpu`], also the device's errors, and
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if there is not even room to stream.
    pub fn new(executor: &Executor, x: impl IntoMatRef<'a>) -> Result<Self> {
        Self::builder(executor).build(x)
    }

    /// For a design with options: its expected uses, and a callback for progress.
    pub fn builder(executor: &Executor) -> DesignBuilder {
        DesignBuilder::new(executor)
    }

    fn resident(executor: &Executor, panels: Panels<'a>) -> Self {
        let (shape, placement) =
            ((panels.rows, panels.columns), executor.placement_on(&panels.gpu));
        let copies = Copies::Device(panels, None);
        Self::assemble(executor.clone(), shape, copies, placement, Reporter::default())
    }
}

impl Design<'static> {
    /// Like [`Design::new`], but it takes `x`, so that it can be stored or sent anywhere.
    ///
    /// [`Executor::gpu`] drops `x` after the upload, unless rows must stream from it.
    /// [`Executor::auto`] always keeps it, to fall back on.
    ///
    /// # Errors
    /// As [`Design::new`].
    pub fn from_owned(executor: &Executor, x: impl OwnedMatrix) -> Result<Self> {
        Self::builder(executor).build_owned(x)
    }

    /// Uploads all of `x`, which is not empty, and keeps no hold on it.
    #[cfg(feature = "ndarray")]
    pub(crate) fn upload(executor: &Executor, x: MatRef<f64>) -> Result<Self> {
        let ((n, p), gpu) = (x.shape(), executor.start_gpu()?);
        check_shape(n, p)?;
        let whole = Split::whole(n, p, usize::MAX);
        let panels = gpu.enter("upload", |call| Panels::upload(call, x, whole, &<_>::default()))?;
        Ok(Self::resident(executor, panels))
    }
}
