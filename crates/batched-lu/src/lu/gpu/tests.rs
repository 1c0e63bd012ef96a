//! Every kernel against the CPU twin, bit for bit. The public API has the broad tests.

use super::plan::Limits;
use crate::float::{from_f64, smallest_normal, to_f64};
use crate::job::{Array, Job, RightHandSides};
use crate::lu::settings::{RowInterchange, Settings, Task};
use gramlin_core::{Layout, Scalar};
use gramlin_device_runtime::Executor;
use gramlin_device_runtime::internal::{Call, ExecutorInternals};
use gramlin_testkit::{Rng, device};

const RHS_COUNT: usize = 2;
const SINGULAR: usize = 1;
const MASKED: usize = 2;
const SPARSE: usize = 3;
/// Its last column is a third of its first, to rounding.
const NOISY: usize = 4;

#[derive(Clone, Copy, Debug)]
struct Case<T> {
    order: usize,
    systems: usize,
    interleaved: bool,
    canonical: bool,
    /// Whether to plan as if the card had no shared memory.
    cramped: bool,
    settings: Settings<T>,
}

#[derive(Clone)]
struct Operands<T> {
    matrices: Vec<T>,
    pivots: Vec<i32>,
    vectors: Vec<T>,
    codes: Vec<u32>,
}

impl<T: Scalar> Case<T> {
    fn array<E>(&self, address: *mut E, len: usize) -> Array<E> {
        let (system_stride, element_stride) =
            if self.interleaved { (1, self.systems) } else { (len, 1) };
        Array { address, system_stride, element_stride }
    }

    fn system_of(&self, index: usize, total: usize) -> usize {
        if self.interleaved { index % self.systems } else { index / (total / self.systems) }
    }

    fn rhs_count(&self) -> usize {
        RHS_COUNT.min(self.order)
    }

    fn job(&self, a: *mut T, pivots: *mut i32, x: *mut T, active: *const u8) -> Job<T> {
        let (order, rhs_count) = (self.order, self.rhs_count());
        let solutions = self.array(x, order * rhs_count);
        let rhs = match self.canonical {
            true => RightHandSides::Canonical { first: order - rhs_count },
            false => RightHandSides::Given(solutions),
        };
        let (matrices, pivots) = (self.array(a, order * order), self.array(pivots, order));
        Job { order, systems: self.systems, matrices, pivots, rhs_count, rhs, solutions, active }
    }

    /// One system is singular, and one is full of ties and of zeros of both signs.
    fn operands(&self, rng: &mut Rng) -> Operands<T> {
        let mut fill = |len: usize| {
            let total = len * self.systems;
            let entry = |index| match self.system_of(index, total) {
                SINGULAR => 0.0,
                SPARSE => (1.6 * rng.signed()).trunc(),
                _ => rng.signed(),
            };
            (0..total).map(entry).map(from_f64).collect()
        };
        let (n, mut matrices): (_, Vec<T>) = (self.order, fill(self.order * self.order));
        let Array { system_stride, element_stride, .. } = self.array(matrices.as_mut_ptr(), n * n);
        let at = |element| NOISY * system_stride + element * element_stride;
        for row in 0..n {
            matrices[at(n * n - n + row)] = from_f64(to_f64(matrices[at(row)]) / 3.0);
        }
        Operands {
            matrices,
            vectors: fill(self.order * self.rhs_count()),
            pivots: vec![-1; self.order * self.systems],
            codes: vec![0; self.systems],
        }
    }

    fn mask(&self) -> Vec<u8> {
        (0..self.systems).map(|system| (system != MASKED).into()).collect()
    }

    fn on_cpu(&self, exec: &Executor, task: Task, mut data: Operands<T>) -> Operands<T> {
        let (a, x, mask) = (data.matrices.as_mut_ptr(), data.vectors.as_mut_ptr(), self.mask());
        let job = self.job(a, data.pivots.as_mut_ptr(), x, mask.as_ptr());
        // SAFETY: the job describes these vectors.
        let failures = unsafe { crate::lu::cpu::run(exec.threads(), &self.settings, task, &job) };
        data.codes.fill(0);
        failures.unwrap().into_iter().for_each(|(system, code)| data.codes[system] = code);
        data
    }

    fn on_gpu(&self, exec: &Executor, task: Task, mut data: Operands<T>) -> Operands<T> {
        let work = |call: &Call| {
            let (mut a, mut x) =
                (call.alloc_from(&data.matrices)?, call.alloc_from(&data.vectors)?);
            let (mut pivots, mask) =
                (call.alloc_from(&data.pivots)?, call.alloc_from(&self.mask())?);
            let mut codes = call.alloc_from(&vec![u32::MAX; self.systems])?;
            let (a, pivots, x, codes) =
                (a.slice_mut(), pivots.slice_mut(), x.slice_mut(), codes.slice_mut());
            let mut any_failed = call.mapped_output(1)?;
            let job = self.job(
                a.as_mut_ptr(),
                pivots.as_mut_ptr(),
                x.as_mut_ptr(),
                mask.slice().as_ptr(),
            );
            let (mut limits, flag) = (Limits::of(call.card()), any_failed.slice_mut());
            if self.cramped {
                limits.shared_bytes = 0;
            }
            // SAFETY: the job describes these buffers.
            unsafe { super::run_within(&limits, call, &self.settings, task, &job, codes, flag) }?;
            call.download(a, &mut data.matrices)?;
            call.download(pivots, &mut data.pivots)?;
            call.download(x, &mut data.vectors)?;
            call.download(codes, &mut data.codes)?;
            assert_eq!(any_failed.read()?[0] != 0, data.codes.iter().any(|&code| code != 0));
            Ok(())
        };
        exec.start_gpu().unwrap().enter("test", work).unwrap();
        data
    }

    /// Returns the GPU's results.
    fn compare(&self, exec: &Executor, task: Task, data: &Operands<T>) -> Operands<T> {
        let cpu = self.on_cpu(exec, task, data.clone());
        let gpu = self.on_gpu(exec, task, data.clone());
        assert_eq!(gpu.codes, cpu.codes, "{task:?} of {self:?}");
        let floats = |values: &[T]| values.iter().map(|&v| to_f64(v)).collect::<Vec<_>>();
        let integers = |values: &[i32]| values.iter().map(|&v| v.into()).collect::<Vec<f64>>();
        for (what, found, expected) in [
            ("factors", floats(&gpu.matrices), floats(&cpu.matrices)),
            ("pivots", integers(&gpu.pivots), integers(&cpu.pivots)),
            ("solutions", floats(&gpu.vectors), floats(&cpu.vectors)),
        ] {
            for (index, (a, b)) in found.iter().zip(&expected).enumerate() {
                let agree = match cpu.codes[self.system_of(index, found.len())] {
                    0 => a.to_bits() == b.to_bits(),
                    _ => what != "solutions" || a.is_nan(),
                };
                assert!(agree, "{what}[{index}] is {a}, not {b}, in {task:?} of {self:?}");
            }
        }
        gpu
    }
}

/// Runs each task for each of `variants`, whose bits are the options and the arrangement.
fn check<T: Scalar>(
    exec: &Executor,
    order: usize,
    systems: usize,
    rows: Option<usize>,
    variants: &[u32],
) {
    for &variant in variants {
        let is_set = |bit: u32| variant >> bit & 1 == 1;
        let settings = Settings::<T> {
            layout: if is_set(0) { Layout::RowMajor } else { Layout::ColMajor },
            interchange: if is_set(1) { RowInterchange::Logical } else { RowInterchange::Physical },
            relative_pivot_threshold: from_f64(if is_set(2) { 0.3 } else { 1.0 }),
            singular_floor: smallest_normal(),
            refuse_noise_pivots: true,
            refines: false,
            rows_per_thread: rows,
        };

        let case = Case {
            order,
            systems,
            interleaved: is_set(3),
            canonical: is_set(4),
            cramped: is_set(5),
            settings,
        };
        let data = case.operands(&mut Rng::new(order as u64 + 100 * u64::from(variant)));
        case.compare(exec, Task::SolveOnce, &data);
        let mut factored = case.compare(exec, Task::Factorize, &data);
        assert_eq!([factored.codes[0], factored.codes[SINGULAR]], [0, 1], "{case:?}");
        factored.vectors = data.vectors;
        *factored.pivots.last_mut().unwrap() = order as i32;
        case.compare(exec, Task::Substitute, &factored);
    }
}

/// Both layouts with both interchanges, and every other bit both ways.
const VARIANTS: [u32; 4] = [0b00000, 0b01101, 0b10110, 0b11011];

fn check_both_types(orders: &[usize], rows: Option<usize>) {
    let exec = device();
    for &order in orders {
        let systems = (200 / order).clamp(6, 70);
        check::<f64>(&exec, order, systems, rows, &VARIANTS);
        check::<f32>(&exec, order, systems, rows, &VARIANTS.map(|variant| variant ^ 0b11100));
    }
}

#[test]
fn one_thread_matches_the_cpu() {
    check_both_types(&[1, 2, 3, 4, 5, 6, 7, 8, 9], None);
}

#[test]
fn each_size_class_matches_the_cpu_at_its_edges() {
    check_both_types(&[10, 12, 13, 16, 17, 24, 25, 32, 33, 40, 41, 48], None);
}

#[test]
fn shared_memory_matches_the_cpu() {
    check_both_types(&[49], None);
}

#[test]
fn groups_of_any_size_match_the_cpu() {
    check_both_types(&[1, 5, 35], Some(1));
    check_both_types(&[3, 8, 13], Some(3));
}

#[test]
fn workspaces_outside_shared_memory_match_the_cpu() {
    let (exec, variants) = (device(), VARIANTS.map(|variant| variant | 0b100000));
    check::<f64>(&exec, 35, 6, Some(1), &variants);
    check::<f32>(&exec, 8, 150, Some(3), &variants);
}

#[test]
fn groups_reuse_their_scratch_when_systems_outnumber_them() {
    check::<f64>(&device(), 17, 200, Some(1), &[0]);
    check::<f32>(&device(), 33, 100, Some(1), &[0]);
}
