//! `cooperative_lu.cuh` inside a user's kernels: those of `kernels/fixtures/header_fixture.cu`.

use crate::lu_entry_points::solver;
use crate::lu_matrices::{Entries, Float, at_the_noise_limit};
use crate::lu_oracle::{Case, Failures, conventions, failures, interleaved};
use bytemuck::{Pod, Zeroable};
use gramlin_batched_lu::{Executor, Layout};
use gramlin_cpu_reference::{LuFailure, PlainLu};
use gramlin_device_runtime::internal::{ExecutorInternals, Launch, Ptx};
use gramlin_testkit::device;

static FIXTURE: Ptx = Ptx::new("header_fixture", include_str!("../ptx/header_fixture.ptx"));

const WARP: usize = 32;

#[derive(Clone, Copy, Debug)]
enum Entry {
    Factorize,
    Substitute,
    SubstituteInplace,
    /// Of the last column.
    SubstituteCanonical,
    Solve,
    SolveInplace,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Request {
    /// Entry, column, order, rows per thread, systems, interleaved, row-major and logical.
    integers: [i32; 8],
    relative_pivot_threshold: f64,
    refuse_noise_pivots: i64,
}

#[derive(Clone, Copy, Debug)]
struct Kernel {
    name: &'static str,
    order: usize,
    rows_per_thread: usize,
    interleaved: bool,
}

/// Packed operands after a launch.
struct Output<T> {
    a: Vec<T>,
    pivots: Vec<i32>,
    x: Vec<T>,
    failures: Failures,
}

impl Kernel {
    fn new(name: &'static str, order: usize, rows_per_thread: usize) -> Self {
        Self { name, order, rows_per_thread, interleaved: false }
    }

    /// Seven systems, of which one is singular, one has a NaN and one an infinite right-hand side.
    /// Two more have a pivot on either side of the limit of noise.
    fn case<T: Float>(self, plain: PlainLu<T>) -> Case<T> {
        let n = self.order;
        let mut case = Case::random(plain, 7, 1, &[Entries::Uniform, Entries::Ties]);
        case.matrix_mut(2)[n..2 * n].fill(T::nearest(0.0));
        case.matrix_mut(4)[n + 1] = T::nearest(f64::NAN);
        case.matrix_mut(3).copy_from_slice(&at_the_noise_limit(n, n - 1, 1.0, 0));
        case.matrix_mut(5).copy_from_slice(&at_the_noise_limit(n, n - 1, 1.0, 1));
        case.b[6 * n] = T::nearest(f64::INFINITY);
        case
    }

    /// x starts as b, unless the entry point must not read it.
    fn run<T: Float>(
        self,
        exec: &Executor,
        case: &Case<T>,
        entry: Entry,
        a: &[T],
        pivots: &[i32],
    ) -> Output<T> {
        let (n, systems, plain) = (self.order, case.systems, case.plain);
        let threads = n.div_ceil(self.rows_per_thread);
        let (block, groups) =
            if self.name.contains("supplied") { (threads, 1) } else { (WARP, WARP / threads) };
        // The most that the header may ask for.
        let workspace = (2 + 3 * n).min(2 * n + 2 * threads + 7);
        let shape = Launch {
            grid: [systems.div_ceil(groups) as u32, 1, 1],
            block: [block as u32, 1, 1],
            shared_bytes: groups * workspace * size_of::<T>(),
        };
        let flags =
            [self.interleaved, plain.layout == Layout::RowMajor, plain.logical].map(usize::from);
        let integers =
            [entry as usize, n - 1, n, self.rows_per_thread, systems, flags[0], flags[1], flags[2]];
        let request = Request {
            integers: integers.map(|value| value as i32),
            relative_pivot_threshold: plain.relative_pivot_threshold.into(),
            refuse_noise_pivots: plain.refuse_noise_pivots.into(),
        };

        let across = |count| if self.interleaved { count } else { 1 };
        let (mut a, b) = (interleaved(a, across(systems)), interleaved(&case.b, across(systems)));
        let mut pivots = interleaved(pivots, across(systems));
        let in_place = matches!(entry, Entry::SubstituteInplace | Entry::SolveInplace);
        let mut x = if in_place { b.clone() } else { vec![T::nearest(77.0); b.len()] };
        let mut codes = vec![0_u32; systems * threads];
        let launched = exec.start_gpu().unwrap().enter("fixture", |call| {
            let (mut a_there, mut pivots_there) = (call.alloc_from(&a)?, call.alloc_from(&pivots)?);
            let (b_there, mut x_there) = (call.alloc_from(&b)?, call.alloc_from(&x)?);
            let mut codes_there = call.alloc(codes.len())?;
            let operands = [
                a_there.slice_mut().address_mut(),
                pivots_there.slice_mut().address_mut(),
                b_there.slice().address(),
                x_there.slice_mut().address_mut(),
                codes_there.slice_mut().address_mut(),
            ];
            // SAFETY: these are the kernel's `Request` and `Operands`, sized for the request.
            unsafe { call.launch(&FIXTURE, self.name, shape, (request, operands)) }?;
            call.download(a_there.slice(), &mut a)?;
            call.download(pivots_there.slice(), &mut pivots)?;
            call.download(x_there.slice(), &mut x)?;
            call.download(codes_there.slice(), &mut codes)
        });
        launched.unwrap_or_else(|error| panic!("{self:?}, {entry:?}: {error}"));
        Output {
            a: interleaved(&a, across(n * n)),
            pivots: interleaved(&pivots, across(n)),
            x: interleaved(&x, across(n)),
            failures: codes.chunks(threads).enumerate().filter_map(decode).collect(),
        }
    }

    fn check_entry_points<T: Float>(self, exec: &Executor) {
        for (index, mut plain) in conventions::<T>(self.order).into_iter().enumerate() {
            plain.relative_pivot_threshold = T::nearest([1.0, 1.0, 0.1, 0.1][index]);
            plain.refuse_noise_pivots = index != 1;
            let kernel = Self { interleaved: index % 3 == 0, ..self };
            let case = kernel.case(plain);
            let (oracle, unset) = (case.oracle(), vec![-1; case.b.len()]);
            let what = |entry| format!("{kernel:?}, {entry:?}");

            let factored = kernel.run(exec, &case, Entry::Factorize, &case.a, &unset);
            oracle.assert_factors(&factored.a, &factored.pivots, &what(Entry::Factorize));
            assert_eq!(factored.failures, oracle.factor_failures(), "{kernel:?}");
            for entry in [Entry::Solve, Entry::SolveInplace] {
                let found = kernel.run(exec, &case, entry, &case.a, &unset);
                oracle.assert_factors(&found.a, &found.pivots, &what(entry));
                oracle.assert_solutions(&found.x, found.failures, &what(entry));
            }
            let canonical = case.with_canonical(self.order - 1..self.order);
            for (entry, oracle) in [
                (Entry::Substitute, &oracle),
                (Entry::SubstituteInplace, &oracle),
                (Entry::SubstituteCanonical, &canonical.oracle()),
            ] {
                let found = kernel.run(exec, &case, entry, &factored.a, &factored.pivots);
                oracle.assert_solutions(&found.x, found.failures, &what(entry));
            }
        }
    }
}

/// A system's failure from the codes of its threads, which must agree.
fn decode((system, codes): (usize, &[u32])) -> Option<(usize, LuFailure)> {
    assert!(codes.iter().all(|&code| code == codes[0]), "system {system}: {codes:?}");
    let failure = match (codes[0] & 7, codes[0] as usize >> 3) {
        (0, 0) => return None,
        (1, column) => LuFailure::Singular(column),
        (2, column) => LuFailure::NonFiniteMatrix(column),
        (3, 0) => LuFailure::NonFiniteSolution,
        (4, 0) => LuFailure::InvalidPivots,
        other => panic!("system {system} has the status {other:?}"),
    };
    Some((system, failure))
}

#[test]
fn the_dynamic_solver_with_the_deduced_barrier() {
    let exec = device();
    for (order, rows) in [(2, 2), (5, 1), (11, 4), (33, 2)] {
        Kernel::new("dynamic_deduced_f64", order, rows).check_entry_points::<f64>(&exec);
    }
}

#[test]
fn the_dynamic_solver_with_a_supplied_barrier_across_warps() {
    Kernel::new("dynamic_supplied_f32", 35, 1).check_entry_points::<f32>(&device());
}

#[test]
fn the_static_solver_alone_and_with_each_barrier() {
    let exec = device();
    Kernel::new("static_3_alone_f64", 3, 3).check_entry_points::<f64>(&exec);
    Kernel::new("static_5_deduced_f64", 5, 2).check_entry_points::<f64>(&exec);
    Kernel::new("static_4_supplied_f32", 4, 1).check_entry_points::<f32>(&exec);
}

#[test]
fn the_static_solver_on_registers() {
    let (exec, kernel) = (device(), Kernel::new("registers_5_f64", 5, 2));
    let case = kernel.case(PlainLu::<f64>::new(5, Layout::ColMajor));
    for (entry, case) in [
        (Entry::SolveInplace, &case),
        (Entry::SubstituteInplace, &case),
        (Entry::SubstituteCanonical, &case.with_canonical(4..5)),
    ] {
        let found = kernel.run(&exec, case, entry, &case.a, &[0; 35]);
        case.oracle().assert_solutions(&found.x, found.failures, &format!("{entry:?}"));
    }
}

#[test]
fn factors_pass_between_the_static_solver_the_dynamic_one_and_the_cpu() {
    let exec = device();
    let kernels =
        [Kernel::new("static_5_deduced_f64", 5, 2), Kernel::new("dynamic_deduced_f64", 5, 1)];
    for plain in conventions::<f64>(5) {
        let case = kernels[0].case(plain);
        let (oracle, cpu) = (case.oracle(), solver(&Executor::cpu(), &case));
        let (mut a, mut pivots) = (case.a.clone(), vec![-1; 35]);
        let on_device =
            kernels.map(|kernel| kernel.run(&exec, &case, Entry::Factorize, &a, &pivots));
        assert_eq!(failures(cpu.factorize(&mut a, &mut pivots).unwrap()), oracle.factor_failures());

        for (a, pivots) in
            on_device.map(|found| (found.a, found.pivots)).into_iter().chain([(a, pivots)])
        {
            for kernel in kernels {
                let found = kernel.run(&exec, &case, Entry::Substitute, &a, &pivots);
                oracle.assert_solutions(&found.x, found.failures, kernel.name);
            }
            let mut x = case.b.clone();
            let status = cpu.substitute_inplace(&a, &pivots, &mut x).unwrap();
            oracle.assert_solutions(&x, failures(status), "the CPU");
        }
    }
}

#[test]
fn pivots_are_not_trusted() {
    let exec = device();
    for kernel in
        [Kernel::new("static_5_deduced_f64", 5, 2), Kernel::new("dynamic_deduced_f64", 5, 1)]
    {
        for plain in conventions::<f64>(5) {
            let case = Case::random(plain, 5, 1, &[Entries::Uniform]);
            let mut oracle = case.oracle();
            for (system, bad) in [(0, i32::MIN), (1, oracle.pivots[5]), (3, 5), (4, i32::MAX)] {
                oracle.pivots[5 * system + 3] = bad;
                oracle.x[5 * system..][..5].fill(f64::NAN);
                oracle.failures.push((system, LuFailure::InvalidPivots));
            }
            let found =
                kernel.run(&exec, &case, Entry::Substitute, &oracle.factors, &oracle.pivots);
            oracle.assert_solutions(&found.x, found.failures, kernel.name);
        }
    }
}
