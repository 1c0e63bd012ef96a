//! Chooses the kernel and its launch shape. The sizes here mirror `kernels/batched/lu_*.cu`.

use crate::job::Job;
use crate::lu::settings::{Settings, Task};
use gramlin_core::internal::checked_i32;
use gramlin_core::{Layout, Result};
use gramlin_device_runtime::internal::{Card, Launch};

pub(super) const WARP: usize = 32;
pub(super) const LARGEST_FOR_A_THREAD: usize = 9;
/// The largest order of each class, and its lanes to a system.
pub(super) const GROUP_CLASSES: [(usize, usize); 6] =
    [(12, 4), (16, 8), (24, 8), (32, 32), (40, 32), (48, 32)];

const REGISTER_BLOCK: usize = 64;
const LARGEST_SHARED_BLOCK: usize = 256;
const LARGEST_GLOBAL_BLOCK: usize = 1024;
const LARGE_BLOCK: usize = 512;
/// With fewer tiles on a multiprocessor, nothing hides one's copy behind another's substitution.
const TILES_TO_STREAM: usize = 4;
/// Leaves room for several warps on a multiprocessor of any card.
const WORKSPACE_BYTES_OF_A_WARP: usize = 16 << 10;
const THREADS_OF_A_MULTIPROCESSOR: usize = 1024;
/// SolveOnce's copies take at most this fraction of the card's memory.
const SCRATCH_SHARE: usize = 64;

/// What a plan needs to know of the card.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    has_async_copies: bool,
    multiprocessors: usize,
    pub(super) shared_bytes: usize,
    scratch_bytes: usize,
}

impl Limits {
    pub(super) fn of(card: &Card) -> Self {
        Self {
            has_async_copies: card.compute_capability() >= (8, 0),
            multiprocessors: card.multiprocessors() as usize,
            shared_bytes: card.shared_memory_per_block(),
            scratch_bytes: card.total_memory() / SCRATCH_SHARE,
        }
    }
}

/// What a plan needs to know of the job.
#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    order: usize,
    systems: usize,
    scalar_bytes: usize,
    task: Task,
    layout: Layout,
    rows_per_thread: Option<usize>,
    /// Whether one pass down the packed columns of each matrix is all that a solve needs.
    reads_columns_once: bool,
}

impl Request {
    pub(super) fn new<T>(settings: &Settings<T>, task: Task, job: &Job<T>) -> Self {
        Self {
            order: job.order,
            systems: job.systems,
            scalar_bytes: size_of::<T>(),
            task,
            layout: settings.layout,
            rows_per_thread: settings.rows_per_thread,
            reads_columns_once: task == Task::Substitute
                && settings.layout == Layout::ColMajor
                && job.rhs_count <= 1
                && job.matrices.element_stride == 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// A thread has a whole system in its registers.
    Thread { order: usize },
    /// Lanes of a warp have the rows in their registers, and `tile_size` shared elements.
    Group { class: usize, tile_size: u32 },
    /// A block has the matrix in shared memory.
    Shared,
    /// `threads` work on the matrix in global memory, or on a copy among `scratch` elements.
    Global { threads: u32, scratch: usize },
    /// The same with a block to a system, whose workspace is among the `scratch` elements too.
    Large { threads: u32, scratch: usize },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub(super) route: Route,
    pub(super) shape: Launch,
}

impl Plan {
    pub(super) fn new(limits: &Limits, request: &Request) -> Result<Self> {
        let &Request { order, systems, .. } = request;
        if request.rows_per_thread.is_some() || !limits.has_async_copies {
            return Self::global(limits, request);
        }
        if order <= LARGEST_FOR_A_THREAD {
            let blocks = systems.div_ceil(REGISTER_BLOCK);
            return Self::with(Route::Thread { order }, blocks, REGISTER_BLOCK, 0);
        }
        if let Some(class) = GROUP_CLASSES.iter().position(|&(largest, _)| order <= largest) {
            return Self::group(class, request);
        }
        let block = order.next_multiple_of(WARP);
        let bytes = (order * (order | 1) + workspace(order, block / WARP)) * request.scalar_bytes;
        let tiles_needed = if request.reads_columns_once { TILES_TO_STREAM } else { 1 };
        if block <= LARGEST_SHARED_BLOCK && tiles_needed * bytes <= limits.shared_bytes {
            return Self::with(Route::Shared, systems, block, bytes);
        }
        Self::global(limits, request)
    }

    fn group(class: usize, request: &Request) -> Result<Self> {
        let (largest, lanes) = GROUP_CLASSES[class];
        let groups = REGISTER_BLOCK / lanes;
        let tile_size = if request.task == Task::SolveOnce && request.layout == Layout::ColMajor {
            0
        } else {
            // Each group starts in the banks after those of its neighbour.
            let banks = 128 / request.scalar_bytes;
            ((request.order + 1) * (largest | 1)).next_multiple_of(banks) + lanes % banks
        };
        let route = Route::Group { class, tile_size: tile_size as u32 };
        let bytes = groups * tile_size * request.scalar_bytes;
        Self::with(route, request.systems.div_ceil(groups), REGISTER_BLOCK, bytes)
    }

    fn global(limits: &Limits, request: &Request) -> Result<Self> {
        let &Request { order, scalar_bytes, .. } = request;
        let threads =
            order.div_ceil(request.rows_per_thread.unwrap_or(1)).min(LARGEST_GLOBAL_BLOCK);
        let workspace_bytes = workspace(order, threads) * scalar_bytes;
        let copy = if request.task == Task::SolveOnce { order * order } else { 0 };
        if workspace_bytes > limits.shared_bytes {
            return Self::large(limits, request, threads.min(LARGE_BLOCK), copy);
        }
        let copies = limits.scratch_bytes.checked_div(copy * scalar_bytes).unwrap_or(usize::MAX);
        let groups = (WARP / threads).min(WORKSPACE_BYTES_OF_A_WARP / workspace_bytes);
        let groups = groups.min(copies).min(request.systems).max(1);
        let block = if threads <= WARP { groups * threads } else { threads.next_multiple_of(WARP) };

        let mut blocks = request.systems.div_ceil(groups).min(i32::MAX as usize);
        if copy > 0 {
            let resident = limits.multiprocessors * (THREADS_OF_A_MULTIPROCESSOR / block.max(WARP));
            blocks = blocks.min(resident).min(copies / groups).max(1);
        }
        let route = Route::Global { threads: threads as u32, scratch: blocks * groups * copy };
        Self::with(route, blocks, block, groups * workspace_bytes)
    }

    fn large(limits: &Limits, request: &Request, threads: usize, copy: usize) -> Result<Self> {
        let each = workspace(request.order, threads) + copy;
        let affordable = limits.scratch_bytes / request.scalar_bytes / each;
        let blocks = request.systems.min(limits.multiprocessors).min(affordable).max(1);
        let route = Route::Large { threads: threads as u32, scratch: blocks * each };
        Self::with(route, blocks, threads.next_multiple_of(WARP), 0)
    }

    fn with(route: Route, blocks: usize, threads: usize, shared_bytes: usize) -> Result<Self> {
        let grid = [checked_i32("the blocks of a batch", blocks)? as u32, 1, 1];
        Ok(Self { route, shape: Launch { grid, block: [threads as u32, 1, 1], shared_bytes } })
    }
}

/// The header's `team_workspace`, in elements.
fn workspace(order: usize, threads: usize) -> usize {
    order + order.max(2 * threads + 2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::MAX_ORDER;

    const H100: Limits = Limits {
        has_async_copies: true,
        multiprocessors: 132,
        shared_bytes: 227 << 10,
        scratch_bytes: (80 << 30) / SCRATCH_SHARE,
    };
    const RTX3090: Limits = Limits { shared_bytes: 99 << 10, ..H100 };
    const T4: Limits = Limits {
        has_async_copies: false,
        multiprocessors: 40,
        shared_bytes: 64 << 10,
        scratch_bytes: (16 << 30) / SCRATCH_SHARE,
    };

    fn request(order: usize, task: Task) -> Request {
        Request {
            order,
            systems: 100_000,
            scalar_bytes: 8,
            task,
            layout: Layout::ColMajor,
            rows_per_thread: None,
            reads_columns_once: task == Task::Substitute,
        }
    }

    fn route(limits: &Limits, request: Request) -> Route {
        Plan::new(limits, &request).unwrap().route
    }

    #[test]
    fn routes_follow_the_order_and_the_card() {
        let once = |limits, order| route(limits, request(order, Task::SolveOnce));
        assert_eq!(once(&H100, 9), Route::Thread { order: 9 });
        assert_eq!(once(&H100, 10), Route::Group { class: 0, tile_size: 0 });
        assert_eq!(once(&H100, 48), Route::Group { class: 5, tile_size: 0 });
        assert_eq!([49, 121, 169].map(|order| once(&H100, order)), [Route::Shared; 3]);
        assert!(matches!(once(&H100, 170), Route::Global { threads: 170, .. }));
        assert!(matches!(once(&RTX3090, 121), Route::Global { threads: 121, .. }));
        assert!(matches!(once(&T4, 3), Route::Global { threads: 3, .. }));
        assert!(matches!(once(&T4, 4096), Route::Global { threads: 1024, .. }));
        assert!(matches!(once(&T4, 4097), Route::Large { threads: 512, .. }));
    }

    #[test]
    fn one_solve_with_large_factors_streams_from_global_memory() {
        assert_eq!(route(&H100, request(64, Task::Substitute)), Route::Shared);
        let streamed = Route::Global { threads: 121, scratch: 0 };
        assert_eq!(route(&H100, request(121, Task::Substitute)), streamed);
    }

    #[test]
    fn explicit_rows_set_the_group() {
        for (rows, threads) in [(1, 40), (3, 14), (40, 1), (usize::MAX, 1)] {
            let request = Request { rows_per_thread: Some(rows), ..request(40, Task::Factorize) };
            assert_eq!(route(&H100, request), Route::Global { threads, scratch: 0 });
        }
    }

    #[test]
    fn every_plan_fits_its_card() {
        for (limits, order) in
            [H100, RTX3090, T4].iter().flat_map(|l| (1..=MAX_ORDER).map(move |n| (l, n)))
        {
            for task in [Task::Factorize, Task::Substitute, Task::SolveOnce] {
                for rows_per_thread in [None, Some(1), Some(7), Some(1024)] {
                    let request = Request { rows_per_thread, ..request(order, task) };
                    let Plan { route, shape } = Plan::new(limits, &request).unwrap();
                    assert!(shape.shared_bytes <= limits.shared_bytes, "{request:?}");
                    assert!((1..=1024).contains(&shape.block[0]), "{request:?}");
                    if let Route::Global { scratch, .. } | Route::Large { scratch, .. } = route {
                        let fits = 8 * scratch <= limits.scratch_bytes;
                        assert!(fits || shape.grid[0] == 1, "{request:?}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_batch_too_large_for_a_grid_is_an_error() {
        let request = Request { systems: 1 << 40, ..request(3, Task::SolveOnce) };
        assert!(Plan::new(&H100, &request).is_err());
    }
}
