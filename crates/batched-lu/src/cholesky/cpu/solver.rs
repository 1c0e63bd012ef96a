//! Moves groups of systems in and out of vectors, and finds out which of them failed.

use super::arithmetic::{backward, factor, forward, positive};
use super::{Work, check_diagonal};
use crate::job::code;
use crate::simd::{Failures, Float, Group, Groups, Kernel, Lanes};
use bytemuck::Zeroable;
use gramlin_core::internal::zeroed_vec;
use gramlin_core::{Layout, Result};
use std::ops::Range;

/// The right-hand sides that are moved at a time.
const CHUNK: usize = 8;

/// Orders up to this are compiled one by one, and allocate nothing.
const MAX_FIXED_ORDER: usize = 6;

/// A matrix, the reciprocals of its diagonal, and a chunk.
const fn room_for(order: usize) -> usize {
    order * (order + 1 + CHUNK)
}

pub(super) struct Solver<'a, T> {
    pub(super) work: &'a Work<T>,
    pub(super) systems: Range<usize>,
    pub(super) failures: &'a mut Failures,
}

impl<T: Float> Kernel<T> for Solver<'_, T> {
    type Output = Result<()>;

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) -> Result<()> {
        let room = &mut [L::Vector::zeroed(); room_for(MAX_FIXED_ORDER)];
        match self.work.job.order {
            2 => self.run_order(lanes, 2, room),
            3 => self.run_order(lanes, 3, room),
            4 => self.run_order(lanes, 4, room),
            5 => self.run_order(lanes, 5, room),
            MAX_FIXED_ORDER => self.run_order(lanes, MAX_FIXED_ORDER, room),
            n => self.run_order(lanes, n, &mut zeroed_vec(room_for(n))?),
        }
    }
}

impl<T: Float> Solver<'_, T> {
    #[inline(always)]
    fn run_order<L: Lanes<Scalar = T>>(
        self,
        lanes: L,
        n: usize,
        room: &mut [L::Vector],
    ) -> Result<()> {
        let work @ Work { job, task, .. } = self.work;
        let (l, rest) = room[..room_for(n)].split_at_mut(n * n);
        let (reciprocals, chunk) = rest.split_at_mut(n);
        let tolerance = work.settings.pivot_tolerance(n);
        // SAFETY: a `Work`'s job is valid for its task, and these systems are ours alone.
        for group in unsafe { Groups::<L>::new(self.systems, job.active) } {
            work.load_matrix(&group, n, l);
            if task.factors() {
                factor(lanes, n, tolerance, l, reciprocals);
            } else {
                for i in 0..n {
                    reciprocals[i] = lanes.reciprocal(l[i * n + i]);
                }
            }
            if task.keeps_factor() {
                work.store_factor(&group, n, l);
            }
            let mut finite = lanes.finite(L::Vector::zeroed());
            for first in (0..job.rhs_count).step_by(CHUNK) {
                let columns = CHUNK.min(job.rhs_count - first);
                work.load_chunk(&group, n, first, columns, chunk);
                for column in 0..columns {
                    let x = &mut chunk[column * n..][..n];
                    if task.sweeps_forward() {
                        forward(lanes, l, reciprocals, x);
                    }
                    if task.sweeps_backward() {
                        backward(lanes, l, reciprocals, x);
                    }
                    // Whatever is not finite spreads to every later step.
                    let last_solved = if task.sweeps_backward() { x[0] } else { x[n - 1] };
                    finite = lanes.and(finite, lanes.finite(last_solved));
                }
                work.store_chunk(&group, n, first, columns, chunk);
            }
            let mut good = finite;
            for i in 0..n {
                let entry = l[i * n + i];
                good = lanes.and(good, lanes.and(positive(lanes, entry), lanes.finite(entry)));
            }
            if !lanes.all(good) {
                let overflowed = lanes.select(finite, lanes.index(0), lanes.index(1));
                work.fail(&group, l, &overflowed, self.failures)?;
            }
        }
        Ok(())
    }
}

/// The groups must be of this job's systems, and no other thread's. `n` is the job's order.
impl<T: Float> Work<T> {
    /// Leaves the triangle column-major.
    #[inline(always)]
    fn load_matrix<L: Lanes<Scalar = T>>(&self, group: &Group<L>, n: usize, l: &mut [L::Vector]) {
        // SAFETY: the job's matrices have n² elements, as the slice has.
        unsafe { group.load(self.job.matrices, 0, l[..n * n].as_mut_ptr(), n * n) };
        if self.settings.layout == Layout::RowMajor {
            for j in 0..n {
                for i in j + 1..n {
                    l[i + j * n] = l[j + i * n];
                }
            }
        }
    }

    /// Leaves the triangle as it was.
    #[inline(always)]
    fn store_factor<L: Lanes<Scalar = T>>(&self, group: &Group<L>, n: usize, l: &mut [L::Vector]) {
        let by_rows = self.settings.layout == Layout::RowMajor;
        for j in 0..n {
            for i in j + 1..n {
                l[j + i * n] = L::Vector::zeroed();
            }
        }
        if by_rows {
            transpose(n, l);
        }
        // SAFETY: this task may write the job's matrices, which have n² elements.
        unsafe { group.store(self.job.matrices, 0, &l[..n * n]) };
        if by_rows {
            transpose(n, l);
        }
    }

    /// Lays `columns` right-hand sides from `first` on one after another.
    #[inline(always)]
    fn load_chunk<L: Lanes<Scalar = T>>(
        &self,
        group: &Group<L>,
        n: usize,
        first: usize,
        columns: usize,
        chunk: &mut [L::Vector],
    ) {
        let (count, chunk) = (self.job.rhs_count, &mut chunk[..n * columns]);
        if self.rhs_by_columns() {
            // SAFETY: these columns are within the job's right-hand sides.
            return unsafe { group.load(self.rhs, first * n, chunk.as_mut_ptr(), chunk.len()) };
        }
        let mut line = [L::Vector::zeroed(); CHUNK];
        let line = &mut line[..columns];
        for row in 0..n {
            // SAFETY: likewise.
            unsafe { group.load(self.rhs, row * count + first, line.as_mut_ptr(), columns) };
            for (column, &entry) in line.iter().enumerate() {
                chunk[column * n + row] = entry;
            }
        }
    }

    #[inline(always)]
    fn store_chunk<L: Lanes<Scalar = T>>(
        &self,
        group: &Group<L>,
        n: usize,
        first: usize,
        columns: usize,
        chunk: &[L::Vector],
    ) {
        let (count, chunk) = (self.job.rhs_count, &chunk[..n * columns]);
        if self.rhs_by_columns() {
            // SAFETY: these columns are within the job's solutions.
            return unsafe { group.store(self.job.solutions, first * n, chunk) };
        }
        let mut line = [L::Vector::zeroed(); CHUNK];
        let line = &mut line[..columns];
        for row in 0..n {
            for (column, entry) in line.iter_mut().enumerate() {
                *entry = chunk[column * n + row];
            }
            // SAFETY: likewise.
            unsafe { group.store(self.job.solutions, row * count + first, line) };
        }
    }

    #[inline(always)]
    fn rhs_by_columns(&self) -> bool {
        self.settings.rhs_layout == Layout::ColMajor || self.job.rhs_count == 1
    }

    /// Records the group's failures, and overwrites their solutions with NaN.
    #[cold]
    fn fail<L: Lanes<Scalar = T>>(
        &self,
        group: &Group<L>,
        l: &[L::Vector],
        overflowed: &L::Vector,
        failures: &mut Failures,
    ) -> Result<()> {
        let job = &self.job;
        for (lane, &system) in group.systems().iter().enumerate() {
            let diagonal = l.iter().step_by(job.order + 1).map(|entry| L::scalars(entry)[lane]);
            let code = match check_diagonal(diagonal) {
                code::SOLVED if L::scalars(overflowed)[lane].bits() == 0 => continue,
                code::SOLVED => code::NON_FINITE_SOLUTION,
                code => code,
            };
            for element in 0..job.order * job.rhs_count {
                // SAFETY: the element is within this system's solutions.
                unsafe { *group.address(job.solutions, lane, element) = T::NAN };
            }
            failures.push(system, code)?;
        }
        Ok(())
    }
}

#[inline(always)]
fn transpose<V>(n: usize, matrix: &mut [V]) {
    for j in 0..n {
        for i in j + 1..n {
            matrix.swap(i + j * n, j + i * n);
        }
    }
}
