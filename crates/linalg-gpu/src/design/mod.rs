//! A design matrix that stays where it was put.

mod host_runs;
mod owned;
mod pair;
pub(crate) mod panel;
pub(crate) mod panels;
mod progress;
pub(crate) mod repack;
mod source;
pub(crate) mod split;
mod stream;
mod walk;

pub use host_runs::RowRun;
pub use owned::OwnedMatrix;
pub use progress::Progress;
pub(crate) use progress::Reporter;
pub(crate) use source::sending;

use crate::blocks::{Blocks, Schema};
use crate::matrix::{check_finite, check_finite_vector};
use crate::{AsVector, Error, Executor, Placement, Result};
use faer::{Mat, MatRef};
use gramlin_core::internal::{check_len, non_finite};
use gramlin_device_runtime::internal::{
    Call, DeviceBuffer, DeviceSlice, ExecutorInternals, Gpu, pinning_gpu,
};
use panel::stride_for;
use panels::Panels;
use split::Split;
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

pub(crate) const X: &str = "the design matrix";

/// A matrix X, n × p, held fixed while a loop forms Xᵀ diag(w) X for one w after another.
///
/// It is placed once, when it is made: uploaded to the GPU, or used where it lies on the host with
/// no copy. Rows that the GPU has no room for cross the bus again in each operation. Clones share
/// the data, and any number of threads may use it at once.
///
/// X is a dense matrix, or [blocks](Design::from_blocks) of dense, categorical and sparse columns.
/// A NaN or infinity in X is reported by the first operation whose result it reaches.
///
/// # Example
/// Poisson regression by iteratively reweighted least squares:
/// ```
/// use gramlin_linalg_gpu::{Design, Executor, faer::mat};
///
/// let x = mat![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0], [1.0, 3.0]];
/// let y = [1.0, 2.0, 4.0, 8.0];
/// let design = Design::new(&Executor::auto()?, x.as_ref())?;
///
/// let mut beta = vec![1.0, 0.0];
/// for _ in 0..10 {
///     let mean: Vec<f64> = design.mul(&beta)?.into_iter().map(f64::exp).collect();
///     let residual: Vec<f64> = y.iter().zip(&mean).map(|(y, mean)| y - mean).collect();
///     let gradient = design.transpose_mul(&residual)?;
///     let step = design.solve_normal_equations(&mean, &gradient, 0.0)?;
///     beta.iter_mut().zip(step).for_each(|(beta, step)| *beta += step);
/// }
/// assert!((beta[1] - 2.0_f64.ln()).abs() < 1e-12);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
///
/// # Where the weights lie
/// For a narrow design, sending w can cost more than the Gram. The result has the same bits either way.
///
/// | w is | On a GPU |
/// |---|---|
/// | ordinary memory | the CPU's threads copy it through a pinned block, in pieces that overlap the transfer |
/// | a [`PinnedVector`](crate::PinnedVector) | up to 128 columns the kernel reads it in place; otherwise it is one direct copy |
/// | a [`DeviceVector`](crate::DeviceVector) | nothing moves |
///
/// After its first step a loop allocates no device memory, and each call waits for the device once. Transfers
/// from or to ordinary memory wait once more for each 32 MiB.
///
/// # Device memory
/// Weights from the host take up to 64 MiB of scratch, and from 8 columns up they and X together stay within
/// 1.25 times X. Other scratch does not grow with n: p² entries, and 128 KiB for each multiprocessor.
/// [`DesignBuilder`](crate::DesignBuilder) describes a design that does not fit.
#[derive(Clone)]
pub struct Design<'a> {
    data: Arc<Data<'a>>,
    shift: Option<Arc<Shift>>,
    /// With these, `data` is only their dense columns', and they hold the shift.
    blocks: Option<Arc<Blocks<'a>>>,
    schema: Option<Arc<Schema>>,
    pub(crate) takes_two_passes: bool,
}

struct Data<'a> {
    executor: Executor,
    rows: usize,
    columns: usize,
    copies: Copies<'a>,
    placement: Placement,
    progress: Reporter,
    /// The GPU that has pinned the host's copy.
    pinned_by: Option<Gpu>,
}

impl<'a> Data<'a> {
    fn new(
        executor: Executor,
        (rows, columns): (usize, usize),
        copies: Copies<'a>,
        placement: Placement,
    ) -> Self {
        Self {
            executor,
            rows,
            columns,
            copies,
            placement,
            progress: Reporter::default(),
            pinned_by: None,
        }
    }
}

pub(crate) enum Copies<'a> {
    Host(Host<'a>),
    /// With the host's copy too, if there is one to stream from or to fall back on.
    Device(Panels<'a>, Option<Host<'a>>),
}

pub(crate) enum Host<'a> {
    Borrowed(MatRef<'a, f64>),
    Owned(Box<dyn OwnedMatrix>),
}

struct Shift {
    host: Vec<f64>,
    /// Padded like a row of a panel. It is there whenever the design is on the device.
    device: Option<DeviceBuffer<f64>>,
}

/// A design as its CPU twins see it.
#[derive(Clone, Copy)]
pub(crate) struct OnHost<'a> {
    pub x: MatRef<'a, f64>,
    pub shift: Option<&'a [f64]>,
}

/// A design as its GPU twins see it. It has at least one row and one column.
#[derive(Clone, Copy)]
pub(crate) struct OnDevice<'a> {
    panels: &'a Panels<'a>,
    /// The whole matrix on the host, if not every row is resident.
    streamed: Option<MatRef<'a, f64>>,
    progress: &'a Reporter,
    pub shift: Option<&'a DeviceSlice<f64>>,
}

impl<'a> Design<'a> {
    pub(crate) fn assemble(
        executor: Executor,
        shape: (usize, usize),
        copies: Copies<'a>,
        placement: Placement,
        progress: Reporter,
    ) -> Self {
        let pinned_by = copies.host().and_then(|host| pinning_gpu(&executor, host.view().as_ptr()));
        let data = Data { progress, pinned_by, ..Data::new(executor, shape, copies, placement) };
        Self::of(Arc::new(data))
    }

    fn of(data: Arc<Data<'a>>) -> Self {
        Design { data, shift: None, blocks: None, schema: None, takes_two_passes: false }
    }

    /// It stays on the host, and works on the executor's threads.
    pub(crate) fn on_host_only(executor: &Executor, x: Host<'a>) -> Self {
        let (shape, placement) = (x.view().shape(), executor.placement_of_empty());
        Self::assemble(executor.clone(), shape, Copies::Host(x), placement, Reporter::default())
    }

    pub(crate) fn of_blocks(blocks: Blocks<'a>) -> Self {
        let dense = Self::of(blocks.dense().data.clone());
        Design { blocks: Some(Arc::new(blocks)), ..dense }
    }

    pub(crate) fn with_schema(self, schema: Arc<Schema>) -> Self {
        Design { schema: Some(schema), ..self }
    }

    /// `None` if every column is dense.
    pub(crate) fn blocks(&self) -> Option<&Blocks<'a>> {
        self.blocks.as_deref()
    }

    pub(crate) fn own_schema(&self) -> Option<&Arc<Schema>> {
        self.schema.as_ref()
    }

    /// The rows as they are stored.
    pub(crate) fn unshifted(&self) -> Self {
        let blocks = self.blocks().map(|blocks| Arc::new(blocks.unshifted()));
        Design { shift: None, blocks, ..self.clone() }
    }

    pub(crate) fn host_shift(&self) -> Option<&[f64]> {
        self.blocks().map_or(self.shift.as_ref().map(|shift| &*shift.host), Blocks::shift)
    }
    /// n, the number of rows.
    pub fn nrows(&self) -> usize {
        self.data.rows
    }

    /// p, the number of columns.
    pub fn ncols(&self) -> usize {
        self.blocks().map_or(self.data.columns, Blocks::ncols)
    }

    /// What a column is called, such as `carrier[UA]`, if its [`Block`](crate::Block) has a name or labels.
    pub fn column_name(&self, column: usize) -> Option<String> {
        self.schema.as_ref()?.name_of(column)
    }

    /// Where the design was put, and why. Later fallbacks show in [`Executor::stats`].
    pub fn placement(&self) -> &Placement {
        &self.data.placement
    }

    /// How many rows, from the first, are in GPU memory. It is 0 on the CPU. On the GPU the others
    /// are streamed from the host by every operation.
    pub fn resident_rows(&self) -> usize {
        match &self.data.copies {
            Copies::Host(_) => 0,
            Copies::Device(panels, _) => panels.split.resident_rows,
        }
    }

    /// The executor that it was made with.
    pub fn executor(&self) -> &Executor {
        &self.data.executor
    }

    /// This design with `shift[j]` subtracted from column j, sharing its data.
    ///
    /// The subtraction comes before every product, so centring by the column means keeps the digits
    /// that a large offset would cancel. Give a column of ones a shift of 0. Factors and sparse columns
    /// stay sparse. Shifts of shifts add up.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`] or [`Error::NonFinite`] for a bad shift, and the device's errors.
    pub fn shifted(&self, shift: &(impl AsVector + ?Sized)) -> Result<Design<'a>> {
        let shift = shift.operand();
        check_len("the length of the shift", self.ncols(), shift.len())?;
        let mut host = shift.to_host()?.into_owned();
        if let Some(earlier) = self.host_shift() {
            host.iter_mut().zip(earlier).for_each(|(sum, earlier)| *sum += earlier);
        }
        check_finite_vector("the shift", &host)?;
        if let Some(blocks) = self.blocks() {
            return Ok(Design {
                blocks: Some(Arc::new(blocks.with_shift(Some(&host))?)),
                ..self.clone()
            });
        }
        let upload = |call: &Call, _: OnDevice| upload_shift(call, &host).map(Some);
        let device = self.run("shift", |_| Ok(None), upload)?;
        Ok(Design { shift: Some(Arc::new(Shift { host, device })), ..self.clone() })
    }

    /// Runs the twin for the side that holds the design, and the CPU's if the executor falls back.
    pub(crate) fn run<R>(
        &self,
        name: &'static str,
        cpu: impl FnOnce(OnHost) -> Result<R>,
        gpu: impl FnOnce(&Call, OnDevice) -> Result<R>,
    ) -> Result<R> {
        let _span =
            tracing::debug_span!("design", name, n = self.nrows(), p = self.ncols()).entered();
        let host = self.data.copies.host();
        let Some(design) = self.on_device() else { return self.lend_on_host(cpu) };
        let outcome = design.panels.gpu.enter(name, |call| gpu(call, design));
        match host {
            Some(_) => self.executor().or_on_cpu(outcome, || self.lend_on_host(cpu)),
            None => outcome,
        }
    }

    fn on_host<'x>(&'x self, x: MatRef<'x, f64>) -> OnHost<'x> {
        assert!(self.blocks.is_none(), "blocks have operations of their own");
        OnHost { x, shift: self.host_shift() }
    }

    fn on_device(&self) -> Option<OnDevice<'_>> {
        assert!(self.blocks.is_none(), "blocks have operations of their own");
        let Copies::Device(panels, host) = &self.data.copies else { return None };
        let shift = match &self.shift {
            // If the shift's upload failed and fell back, this view stays on the CPU.
            Some(shift) => Some(shift.device.as_ref()?.slice()),
            None => None,
        };
        let streamed = host.as_ref().filter(|_| panels.streams()).map(Host::view);
        Some(OnDevice { panels, streamed, progress: &self.data.progress, shift })
    }
}

/// Pads `shift` like a row of a panel.
fn upload_shift(call: &Call, shift: &[f64]) -> Result<DeviceBuffer<f64>> {
    let mut padded = shift.to_vec();
    padded.resize(stride_for(shift.len()), 0.0);
    call.alloc_from(&padded)
}

impl Copies<'_> {
    fn host(&self) -> Option<&Host<'_>> {
        match self {
            Self::Host(host) => Some(host),
            Self::Device(_, host) => host.as_ref(),
        }
    }
}

impl<'a> Host<'a> {
    pub(crate) fn owned(x: Mat<f64>) -> Self {
        Self::Owned(Box::new(x))
    }

    /// The matrix whose rows are the columns of `x`.
    pub(crate) fn transposed(x: Mat<f64>) -> Self {
        Self::Owned(Box::new(owned::Transposed(x)))
    }

    pub(crate) fn column(values: Cow<'a, [f64]>) -> Self {
        match values {
            Cow::Borrowed(values) => {
                Self::Borrowed(MatRef::from_column_major_slice(values, values.len(), 1))
            }
            Cow::Owned(values) => Self::Owned(Box::new(owned::Column(values))),
        }
    }
    pub(crate) fn view(&self) -> MatRef<'_, f64> {
        match self {
            Self::Borrowed(x) => *x,
            Self::Owned(x) => x.view(),
        }
    }
}

impl OnDevice<'_> {
    pub(crate) fn columns(self) -> usize {
        self.panels.columns
    }
}

impl OnHost<'_> {
    /// Streams this matrix, which is not empty, to whatever `work` walks it with.
    pub(crate) fn pass_through<R>(
        self,
        call: &Call,
        progress: &Reporter,
        work: impl FnOnce(OnDevice) -> Result<R>,
    ) -> Result<R> {
        let split = Split::passing(self.x.ncols(), call.gpu().memory_limit());
        let panels = &Panels::allocate(call, self.x.shape(), split)?;
        let shift = self.shift.map(|shift| upload_shift(call, shift)).transpose()?;
        let shift = shift.as_ref().map(DeviceBuffer::slice);
        work(OnDevice { panels, streamed: Some(self.x), progress, shift })
    }

    /// The error for a `result` that is not finite though the other operands are.
    pub fn blame(self, result: &'static str) -> Error {
        check_finite(X, self.x).err().unwrap_or_else(|| non_finite(result, None))
    }
}

impl fmt::Debug for Design<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Design")
            .field("nrows", &self.nrows())
            .field("ncols", &self.ncols())
            .field("resident_rows", &self.resident_rows())
            .field("placement", &format_args!("{}", self.placement()))
            .finish_non_exhaustive()
    }
}
