//! Factors that stay where they were made.

use super::repack::{self, Grid};
use super::shape::Shape;
use super::{AsBatch, Operand, Request, Twins};
use crate::BatchStatus;
use crate::float::is_f64;
use crate::job::{Array, Job, RightHandSides};
use gramlin_core::internal::zeroed_vec;
use gramlin_core::{Layout, Result, Scalar};
use gramlin_device_runtime::internal::{
    Call, Demand, DeviceSlice, ExecutorInternals, KernelArguments, Launch, Ptx, Threads,
    device_vector_in, device_vector_on_host,
};
use gramlin_device_runtime::{DeviceVector, Executor, Placement};
use gramlin_policy::DispatchOp;

pub(crate) static FACTORS: Ptx =
    Ptx::new("batched_factors", include_str!("../../ptx/batched_factors.ptx"));

/// A packed copy of some matrices, factored.
pub(crate) struct Stored<T: Scalar> {
    exec: Executor,
    pub(crate) order: usize,
    pub(crate) systems: usize,
    pub(crate) placement: Placement,
    pub(crate) status: BatchStatus,
    matrices: DeviceVector<T>,
    /// Empty for a factorization that has none.
    pivots: DeviceVector<i32>,
}

impl<T: Scalar> Stored<T> {
    /// Copies `a` to the side that it belongs on, and factors it there.
    ///
    /// # Safety
    /// `twins` must need no operand but the matrices and, if it `has_pivots`, pivots that it writes.
    pub(crate) unsafe fn factorize(
        exec: &Executor,
        (order, layout): (usize, Layout),
        a: &(impl AsBatch<T> + ?Sized),
        has_pivots: bool,
        twins: &impl Twins<T>,
    ) -> Result<Self> {
        let source =
            Request::new(order, Operand::read(a)).layouts(layout, Layout::ColMajor).check()?;
        let (systems, elements) = (source.systems, order * order);
        let (len, pivot_count) = (systems * elements, if has_pivots { systems * order } else { 0 });
        let fill =
            |call: Option<&Call>, mut matrices: DeviceVector<T>, mut pivots: DeviceVector<i32>| {
                let mut request = Request::new(order, Operand::read(a))
                    .results(elements, Operand::written(&mut matrices));
                if has_pivots {
                    request = request.pivots(Operand::written(&mut pivots));
                }
                // SAFETY: the twins get the copy in place of `a`, and the caller vouches for the rest.
                let status = unsafe {
                    match call {
                        Some(call) => request.check()?.run_on_gpu(call, &OnACopy(twins)),
                        None => request.check()?.run_on_cpu(exec, &OnACopy(twins)),
                    }
                }?;
                Ok((matrices, pivots, status))
            };
        let on_gpu = |call: &Call| {
            let matrices = device_vector_in(call.alloc(len)?);
            fill(Some(call), matrices, device_vector_in(call.alloc(pivot_count)?))
        };
        let (made, placement) = match source.present().find_map(Operand::gpu) {
            _ if systems == 0 => (None, exec.placement_of_empty()),
            Some(gpu) if exec.owns(gpu) => {
                (Some(gpu.enter("factors", on_gpu)?), exec.placement_on(gpu))
            }
            _ => {
                let bytes = len * size_of::<T>();
                let demand = Demand::new(twins.op(order, systems, 0)).upload(bytes).occupies(bytes);
                exec.place(demand.single_precision(!is_f64::<T>()), on_gpu)?
            }
        };
        let (matrices, pivots, status) = match made {
            Some(made) => made,
            None => {
                let matrices = device_vector_on_host(zeroed_vec(len)?);
                fill(None, matrices, device_vector_on_host(zeroed_vec(pivot_count)?))?
            }
        };
        Ok(Self { exec: exec.clone(), order, systems, placement, status, matrices, pivots })
    }

    /// A request that reads the factors, and the pivots if there are any.
    pub(crate) fn request(&self) -> Request<'_> {
        let request = Request::new(self.order, Operand::read(&self.matrices));
        if self.pivots.is_empty() { request } else { request.pivots(Operand::read(&self.pivots)) }
    }

    /// Runs a request from [`Self::request`] where the factors are.
    ///
    /// # Safety
    /// As [`Request::run`].
    pub(crate) unsafe fn run(
        &self,
        request: Request,
        twins: &impl Twins<T>,
    ) -> Result<BatchStatus> {
        let batch = request.check()?;
        // SAFETY: the caller vouches for the twins.
        unsafe {
            if self.placement.is_on_gpu() {
                batch.run(&self.exec, twins)
            } else {
                batch.run_on_cpu(&self.exec, twins)
            }
        }
    }
}

/// Copies the matrices to the solutions' place, and lets the twins work on that.
struct OnACopy<'a, W>(&'a W);

fn on_the_copy<T: Copy>(job: &Job<T>) -> Job<T> {
    let none = Array { address: std::ptr::null_mut(), ..job.solutions };
    Job { matrices: job.solutions, rhs: RightHandSides::Given(none), solutions: none, ..*job }
}

impl<T: Scalar, W: Twins<T>> Twins<T> for OnACopy<'_, W> {
    fn op(&self, order: usize, systems: usize, rhs_count: usize) -> DispatchOp {
        self.0.op(order, systems, rhs_count)
    }

    unsafe fn cpu(&self, threads: &Threads, job: &Job<T>) -> Result<Vec<(usize, u32)>> {
        let grid = |Array { address, system_stride, element_stride }: Array<T>| Grid {
            address: address.cast(),
            shape: Shape { elements: job.order * job.order, system_stride, element_stride },
            width: size_of::<T>(),
        };
        let (to, from) = (grid(job.solutions), grid(job.matrices));
        // SAFETY: both operands hold a matrix for each system, and only the copy is written.
        unsafe {
            repack::copy(threads, &to, &from, job.systems, |system| Some([system; 2]));
            self.0.cpu(threads, &on_the_copy(job))
        }
    }

    unsafe fn gpu(
        &self,
        call: &Call,
        job: &Job<T>,
        codes: &mut DeviceSlice<u32>,
        any_failed: &mut DeviceSlice<u32>,
    ) -> Result<()> {
        // SAFETY: the copy is packed, and holds every matrix.
        unsafe {
            pack_on_device(
                call,
                job.solutions.address,
                job.matrices,
                job.order * job.order,
                job.systems,
            )?;
            self.0.gpu(call, &on_the_copy(job), codes, any_failed)
        }
    }
}

/// Queues a packed copy of the first `elements` of each of `systems`.
///
/// # Safety
/// Both must be on the device, and hold as many.
pub(crate) unsafe fn pack_on_device<T: Scalar>(
    call: &Call,
    to: *mut T,
    from: Array<T>,
    elements: usize,
    systems: usize,
) -> Result<()> {
    let Array { address, system_stride, element_stride } = from;
    let arguments = (to.addr(), address.addr(), system_stride, element_stride, elements, systems);
    // SAFETY: the arguments are the kernel's, and the caller vouches for them.
    unsafe {
        launch_over::<T>(call, &FACTORS, ["pack_f32", "pack_f64"], systems * elements, arguments)
    }
}

/// Launches the `f32` or `f64` one of two kernels whose threads loop over `items`.
///
/// # Safety
/// As [`Call::launch`].
pub(crate) unsafe fn launch_over<T: Scalar>(
    call: &Call,
    module: &'static Ptx,
    names: [&str; 2],
    items: usize,
    arguments: impl KernelArguments,
) -> Result<()> {
    const THREADS: u32 = 256;
    const BLOCKS_PER_MULTIPROCESSOR: u32 = 16;
    let most = call.card().multiprocessors() * BLOCKS_PER_MULTIPROCESSOR;
    let blocks = items.div_ceil(THREADS as usize).min(most as usize) as u32;
    let shape = Launch { grid: [blocks, 1, 1], block: [THREADS, 1, 1], shared_bytes: 0 };
    // SAFETY: the caller vouches for the arguments.
    unsafe { call.launch(module, names[usize::from(is_f64::<T>())], shape, arguments) }
}
