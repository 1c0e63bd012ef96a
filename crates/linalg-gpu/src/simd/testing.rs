//! Layouts, SIMD levels and data for the tests of the CPU twins.

use faer::{Mat, MatRef};
use gramlin_device_runtime::internal::Threads;
use pulp::{Arch, Scalar, Scalar128b, Scalar512b, Simd, WithSimd};

/// An instruction set. The emulated ones run NEON's and AVX-512's blocking on any machine.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    Native(Arch),
    TwoLanes,
    EightLanes,
}

impl Level {
    pub(crate) fn best() -> Self {
        Self::Native(Arch::new())
    }

    pub(crate) fn all() -> Vec<Self> {
        let mut levels =
            vec![Self::best(), Self::Native(Arch::Scalar), Self::TwoLanes, Self::EightLanes];
        #[cfg(target_arch = "x86_64")]
        if let Arch::V4(avx512) = Arch::new() {
            levels.push(Self::Native(Arch::V3(*avx512)));
        }
        levels
    }

    pub(crate) fn dispatch<Op: WithSimd>(self, op: Op) -> Op::Output {
        match self {
            Self::Native(Arch::Scalar) => Scalar.vectorize(op),
            Self::Native(arch) => arch.dispatch(op),
            Self::TwoLanes => Scalar128b.vectorize(op),
            Self::EightLanes => Scalar512b.vectorize(op),
        }
    }
}

pub(crate) fn threads(count: usize) -> Threads {
    Threads::new(Some(count)).unwrap()
}

/// Seeded numbers in [−1, 1) that use the whole mantissa, so that the order of a sum shows.
pub(crate) fn reals(seed: u64, len: usize) -> Vec<f64> {
    gramlin_testkit::Rng::new(seed).vector(len)
}

/// Seeded small integers, whose sums and products are exact in any order.
pub(crate) fn integers(seed: u64, len: usize) -> Vec<f64> {
    reals(seed, len).into_iter().map(|real| (9.0 * real).round()).collect()
}

pub(crate) fn matrix(entries: &[f64], n: usize, p: usize) -> Mat<f64> {
    MatRef::from_column_major_slice(entries, n, p).to_owned()
}

/// Shows `check` the matrix as dense, padded, stepped and reversed views in both orders.
/// Everything around and between the entries is NaN.
pub(crate) fn for_each_layout(x: MatRef<'_, f64>, mut check: impl FnMut(MatRef<'_, f64>)) {
    for transposed in [false, true] {
        let x = if transposed { x.transpose() } else { x };
        for (step, padding, reversed) in [(1, 0, false), (1, 3, false), (2, 1, false), (1, 1, true)]
        {
            let stored = if reversed { x.reverse_rows_and_cols() } else { x };
            let (rows, columns) = x.shape();
            let stride = rows * step + padding;
            let mut memory = vec![f64::NAN; stride * columns + 2];
            for j in 0..columns {
                (0..rows).for_each(|i| memory[1 + i * step + j * stride] = stored[(i, j)]);
            }
            let start = memory[1..].as_ptr();
            // SAFETY: the loop above indexed `memory` at every entry of this view.
            let view = unsafe {
                MatRef::from_raw_parts(start, rows, columns, step as isize, stride as isize)
            };
            let view = if reversed { view.reverse_rows_and_cols() } else { view };
            check(if transposed { view.transpose() } else { view });
        }
    }
}

/// Views with a stride of zero: `line` in every column, and in every row.
pub(crate) fn repeated(line: &[f64], times: usize) -> [MatRef<'_, f64>; 2] {
    // SAFETY: every column is `line` itself.
    let columns = unsafe { MatRef::from_raw_parts(line.as_ptr(), line.len(), times, 1, 0) };
    [columns, columns.transpose()]
}
