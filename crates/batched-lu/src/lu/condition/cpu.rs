//! Hager's method with Higham's last vector, as in LAPACK's `gecon`. The kernel rounds alike, step
//! for step.

use crate::float::{from_f64, to_f64};
use crate::simd::{Kernel, Lanes, Level};
use gramlin_core::internal::zeroed_vec;
use gramlin_core::{Result, Scalar};
use gramlin_device_runtime::internal::Threads;

const ENTRIES_A_TASK: usize = 1 << 15;
const ROUNDS: usize = 4;

pub(super) fn estimate<T: Scalar>(
    threads: &Threads,
    order: usize,
    is_transposed: bool,
    factors: &[T],
    estimates: &mut [T],
) -> Result<()> {
    let systems = ENTRIES_A_TASK.div_ceil(order * order);
    let tasks = estimates.chunks_mut(systems).zip(factors.chunks(systems * order * order));
    threads.try_for_each(tasks, |(estimates, factors)| {
        let (mut x, mut sums) = (zeroed_vec(order)?, zeroed_vec(order)?);
        for (estimate, lu) in estimates.iter_mut().zip(factors.chunks(order * order)) {
            let estimator = Estimator { lu, is_transposed, x: &mut x, sums: &mut sums };
            *estimate = from_f64(Level::best().dispatch_one_lane(estimator));
        }
        Ok(())
    })
}

struct Estimator<'a, T> {
    lu: &'a [T],
    is_transposed: bool,
    x: &'a mut [f64],
    sums: &'a mut [f64],
}

impl<T: Scalar> Kernel<f64> for Estimator<'_, T> {
    type Output = f64;

    #[inline(always)]
    fn run<L: Lanes>(mut self, _: L) -> f64 {
        let (order, norm, transposed) = (self.x.len(), self.norm(), self.is_transposed);
        // Right-hand sides of this size keep a small matrix's solutions in range.
        let scale = norm.min(1.0);
        let share = scale / order as f64;
        let mut best = self.growth(transposed, |_, _| share);
        for _ in 0..ROUNDS {
            self.growth(!transposed, |_, x| if x < 0.0 { -scale } else { scale });
            let steeper =
                |best: usize, i: usize| if self.x[i].abs() > self.x[best].abs() { i } else { best };
            let steepest = (1..order).fold(0, steeper);
            let found = self.growth(transposed, |i, _| if i == steepest { scale } else { 0.0 });
            if found <= best {
                break;
            }
            best = found;
        }
        let last = self.growth(transposed, |i, _| {
            (if i % 2 == 1 { -share } else { share }) * (1.0 + i as f64 / (order - 1).max(1) as f64)
        });
        (scale / norm / best.max(last / 1.5)).min(1.0)
    }
}

impl<T: Scalar> Estimator<'_, T> {
    /// ‖A‖₁, from each column of LU in turn.
    #[inline(always)]
    fn norm(&mut self) -> f64 {
        let order = self.x.len();
        self.sums.fill(0.0);
        for (j, upper) in self.lu.chunks(order).enumerate() {
            for (i, entry) in self.x.iter_mut().enumerate() {
                *entry = if i <= j { to_f64(upper[i]) } else { 0.0 };
            }
            for (k, lower) in self.lu.chunks(order).enumerate().take(j + 1) {
                for (entry, &l) in self.x.iter_mut().zip(lower).skip(k + 1) {
                    *entry = to_f64(l).mul_add(to_f64(upper[k]), *entry);
                }
            }
            for (i, entry) in self.x.iter().enumerate() {
                self.sums[if self.is_transposed { i } else { j }] += entry.abs();
            }
        }
        self.sums.iter().fold(0.0, |norm, sum| sum.max(norm))
    }

    /// The 1-norm of the solution for the right-hand side that `entry` makes of each index and the
    /// last solution's entry there. Overflow gives infinity.
    #[inline(always)]
    fn growth(&mut self, transposed: bool, entry: impl Fn(usize, f64) -> f64) -> f64 {
        let (order, lu, x) = (self.x.len(), self.lu, &mut *self.x);
        let (down, across) = if transposed { (order, 1) } else { (1, order) };
        for i in 0..order {
            let mut rest = entry(i, x[i]);
            for (j, &known) in x[..i].iter().enumerate() {
                rest = (-to_f64(lu[i * down + j * across])).mul_add(known, rest);
            }
            x[i] = if transposed { rest / to_f64(lu[i * (order + 1)]) } else { rest };
        }
        for i in (0..order).rev() {
            let mut rest = x[i];
            for j in (i + 1..order).rev() {
                rest = (-to_f64(lu[i * down + j * across])).mul_add(x[j], rest);
            }
            x[i] = if transposed { rest } else { rest / to_f64(lu[i * (order + 1)]) };
        }
        let sum = x.iter().fold(0.0, |sum, entry| sum + entry.abs());
        if sum.is_finite() { sum } else { f64::INFINITY }
    }
}
