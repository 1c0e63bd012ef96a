//! cuBLAS's batched LU factorisation and solve.

use super::blas::transposes;
use super::handles::Call;
use super::matrix::{Matrix, Triangle};
use crate::Library::Cublas;
use crate::call::{Out, stand_ins};
use crate::error::{Result, require};
use crate::machine::{Handle, Machine, Span};

stand_ins!(
    /// A zero pivot is reported in `infos` alone, and a NaN not at all.
    fn cublasDgetrfBatched(
        machine: &mut Machine,
        handle: Handle,
        n: i32,
        a: u64,
        lda: i32,
        swaps: u64,
        infos: u64,
        batch: i32,
    ) -> Result {
        let mut call = Call::new(machine, Cublas, handle)?;
        let matrices = call.matrices("A", a, batch, [n, n], lda)?;
        let swaps = Integers::new(&mut call, "the pivots", swaps, batch, n)?;
        let infos = Integers::new(&mut call, "info", infos, batch, 1)?;
        call.submit(move || {
            for (item, a) in matrices.into_iter().enumerate() {
                infos.set(item, factor(a, |i, row| swaps.set(item * a.rows + i, row)));
            }
        })
    }

    /// `info` is on the host, and is only about the parameters.
    fn cublasDgetrsBatched(
        machine: &mut Machine,
        handle: Handle,
        operation: u32,
        n: i32,
        right_hand_sides: i32,
        a: u64,
        lda: i32,
        swaps: u64,
        b: u64,
        ldb: i32,
        info: Out<i32>,
        batch: i32,
    ) -> Result {
        let mut call = Call::new(machine, Cublas, handle)?;
        require!(!transposes(operation)?, "the simulator has no transposed getrsBatched");
        let factors = call.matrices("A", a, batch, [n, n], lda)?;
        let solutions = call.matrices("B", b, batch, [n, right_hand_sides], ldb)?;
        let swaps = Integers::new(&mut call, "the pivots", swaps, batch, n)?;
        info.set(0)?;
        call.submit(move || {
            for (item, (lu, b)) in factors.into_iter().zip(solutions).enumerate() {
                for i in 0..lu.rows {
                    match usize::try_from(swaps.get(item * lu.rows + i)) {
                        Ok(row @ 1..) if row <= lu.rows => swap_rows(b, i, row - 1),
                        // A card would read outside the system.
                        _ => b.positions().for_each(|(i, j)| b.set(i, j, f64::NAN)),
                    }
                }
                b.solve_triangular(lu, Triangle::Lower, true);
                b.solve_triangular(lu, Triangle::Upper, false);
            }
        })
    }
);

/// An array of `int` in device memory, indexed only below the length that it was checked for.
#[derive(Clone, Copy)]
struct Integers(Span);

impl Integers {
    fn new(call: &mut Call, name: &str, address: u64, batch: i32, each: i32) -> Result<Self> {
        require!(each >= 0, "order {each}");
        call.span::<i32>(name, address, batch as usize * each as usize).map(Self)
    }

    fn get(self, index: usize) -> i32 {
        // SAFETY: the call lists the block, and the index is within the span.
        unsafe { self.0.start.cast::<i32>().add(index).read() }
    }

    fn set(self, index: usize, value: usize) {
        // SAFETY: as above.
        unsafe { self.0.start.cast::<i32>().add(index).write(value as i32) }
    }
}

/// Tells `swapped` each step's partner, and returns the first zero pivot or 0. Both count from 1.
fn factor(a: Matrix, swapped: impl Fn(usize, usize)) -> usize {
    let n = a.rows;
    for i in 0..n {
        let size = |row| a.get(row, i).abs();
        let partner = (i..n).fold(i, |best, row| if size(row) > size(best) { row } else { best });
        swapped(i, partner + 1);
        swap_rows(a, i, partner);
        for row in (i + 1..n).filter(|_| a.get(i, i) != 0.0) {
            let l = a.get(row, i) / a.get(i, i);
            a.set(row, i, l);
            (i + 1..n).for_each(|j| a.set(row, j, a.get(row, j) - l * a.get(i, j)));
        }
    }
    (0..n).position(|i| a.get(i, i) == 0.0).map_or(0, |i| i + 1)
}

fn swap_rows(a: Matrix, first: usize, second: usize) {
    for j in 0..a.columns {
        let entry = a.get(first, j);
        a.set(first, j, a.get(second, j));
        a.set(second, j, entry);
    }
}
