//! The work of each entry point. Operands come as `T`, which is the lanes' scalar under another name.

use super::eliminate::{MAX_ORDER, Rows, unrolled};
use crate::lu::refinement::{corrected, residual};
use crate::lu::settings::Settings;
use crate::simd::{Float, Lanes, Level};
use bytemuck::cast;
use gramlin_core::{Layout, Scalar};

/// One on the stack aligns the frame, so that no spilled vector straddles two cache lines.
#[repr(align(32))]
struct Aligned {
    _bytes: [u8; 32],
}

pub(super) trait Kernel<T> {
    /// Whether it did its work. If not, it has written no operand that it reads.
    /// It must be `#[inline(always)]`.
    fn run<L: Lanes>(self, lanes: L, settings: &Settings<L::Scalar>) -> bool;
}

#[inline]
pub(super) fn run<T: Scalar, F: Float>(settings: &Settings<T>, kernel: impl Kernel<T>) -> bool {
    macro_rules! with {
        ($simd:expr) => {{
            let lanes = F::lanes($simd);
            lanes.vectorize(
                #[inline(always)]
                move || {
                    std::hint::black_box(&std::mem::MaybeUninit::<Aligned>::uninit());
                    kernel.run(lanes, &settings.cast())
                },
            )
        }};
    }
    match Level::best() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(simd) => with!(simd),
        #[cfg(target_arch = "aarch64")]
        Level::Neon(simd) => with!(simd),
        _ => with!(pulp::Scalar),
    }
}

/// Whether there is unrolled code for these lanes, this order and these settings.
#[inline(always)]
fn is_unrolled<L: Lanes, const N: usize>(settings: &Settings<L::Scalar>) -> bool {
    let fits = const { L::COUNT > 1 && N > 0 && N <= MAX_ORDER };
    fits && settings.relative_pivot_threshold == Float::ONE
}

pub(super) struct SolveOnce<'a, T, const N: usize> {
    pub a: &'a [[T; N]; N],
    pub b: &'a [T; N],
    pub x: &'a mut [T; N],
}

impl<T: Scalar, const N: usize> Kernel<T> for SolveOnce<'_, T, N> {
    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L, settings: &Settings<L::Scalar>) -> bool {
        let Self { a, b, x } = self;
        if !is_unrolled::<L, N>(settings) {
            return false;
        }
        if settings.layout == Layout::ColMajor {
            let mut rows = Rows::<L, N, false, true>::new(lanes, a, b);
            rows.eliminate(settings) & solve_carried(&rows, x)
        } else {
            let mut rows = Rows::<L, N, true, false>::new(lanes, a, b);
            let is_safe = rows.eliminate(settings);
            let factors = (&rows.reciprocals, &rows.origins());
            is_safe
                & substitute(
                    Layout::RowMajor,
                    factors,
                    #[inline(always)]
                    |i, j| rows.at(i, j),
                    b,
                    x,
                )
        }
    }
}

/// Solves with U for the b that the rows carried. Says whether x is finite.
#[inline(always)]
fn solve_carried<T: Scalar, L: Lanes, const N: usize>(
    rows: &Rows<L, N, false, true>,
    x: &mut [T; N],
) -> bool {
    let mut y = [Float::ZERO; N];
    unrolled!(r in 0..N => { y[r] = rows.at(r, N); });
    backward(
        &mut y,
        Some(&rows.reciprocals),
        #[inline(always)]
        |i, j| rows.at(i, j),
    );
    *x = y.map(cast);
    y[0].is_finite()
}

pub(super) struct Factorize<'a, T, const N: usize> {
    pub a: &'a mut [[T; N]; N],
    pub pivots: &'a mut [i32; N],
    /// b and x.
    pub solve: Option<(&'a [T; N], &'a mut [T; N])>,
}

impl<T: Scalar, const N: usize> Kernel<T> for Factorize<'_, T, N> {
    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L, settings: &Settings<L::Scalar>) -> bool {
        if !is_unrolled::<L, N>(settings) {
            return false;
        }
        let mut rows = Rows::<L, N, true, false>::new(lanes, self.a, &self.a[0]);
        let (mut is_done, origins) = (rows.eliminate(settings), rows.origins());
        if let Some((b, x)) = self.solve {
            let factors = (&rows.reciprocals, &origins);
            is_done &= substitute(
                settings.layout,
                factors,
                #[inline(always)]
                |i, j| rows.at(i, j),
                b,
                x,
            );
        }
        if is_done {
            unrolled!(j in 0..N => {
                unrolled!(i in 0..N => { self.a[j][i] = cast(rows.at(i, j)); });
            });
            *self.pivots = origins.map(|row| row as i32);
        }
        is_done
    }
}

pub(super) struct Substitute<'a, T, const N: usize> {
    pub factors: &'a [[T; N]; N],
    pub pivots: &'a [i32; N],
    pub b: &'a [T; N],
    pub x: &'a mut [T; N],
}

impl<T: Scalar, const N: usize> Kernel<T> for Substitute<'_, T, N> {
    #[inline(always)]
    fn run<L: Lanes>(self, _: L, settings: &Settings<L::Scalar>) -> bool {
        if !is_unrolled::<L, N>(settings) {
            return false;
        }
        let (mut seen, mut is_regular) = (0_u32, true);
        let (mut reciprocals, mut origins) = ([Float::ZERO; N], [0; N]);
        unrolled!(i in 0..N => {
            let pivot: L::Scalar = cast(self.factors[i][i]);
            is_regular &= pivot.is_finite() & (pivot.abs() >= settings.singular_floor);
            reciprocals[i] = <L::Scalar as Float>::ONE / pivot;
            origins[i] = (self.pivots[i] as usize).min(N);
            seen |= 1 << origins[i];
        });
        is_regular
            && seen.trailing_ones() as usize == N
            && substitute(
                settings.layout,
                (&reciprocals, &origins),
                #[inline(always)]
                |i, j| cast(self.factors[j][i]),
                self.b,
                self.x,
            )
    }
}

/// Solves from the reciprocals of the pivots, the rows' origins and the entries of L and U. Says
/// whether x is finite.
#[inline(always)]
fn substitute<T: Scalar, F: Float, const N: usize>(
    layout: Layout,
    (reciprocals, origins): (&[F; N], &[usize; N]),
    entry: impl Fn(usize, usize) -> F + Copy,
    b: &[T; N],
    x: &mut [T; N],
) -> bool {
    let mut y = [F::ZERO; N];
    if layout == Layout::ColMajor {
        unrolled!(i in 0..N => { y[i] = cast(b[origins[i].min(N - 1)]); });
        forward(&mut y, None, entry);
        backward(&mut y, Some(reciprocals), entry);
        *x = y.map(cast);
    } else {
        y = b.map(cast);
        forward(
            &mut y,
            Some(reciprocals),
            #[inline(always)]
            |i, j| entry(j, i),
        );
        backward(
            &mut y,
            None,
            #[inline(always)]
            |i, j| entry(j, i),
        );
        unrolled!(i in 0..N => { x[origins[i].min(N - 1)] = cast(y[i]); });
    }
    // The first entry is computed last and from all the others.
    y[0].is_finite()
}

/// Solves with a lower triangle, whose diagonal is ones or has these reciprocals.
#[inline(always)]
fn forward<F: Float, const N: usize>(
    y: &mut [F; N],
    reciprocals: Option<&[F; N]>,
    entry: impl Fn(usize, usize) -> F,
) {
    unrolled!(r in 0..N => {
        for i in 0..r {
            y[r] = y[r].sub_product(entry(r, i), y[i]);
        }
        y[r] = reciprocals.map_or(y[r], |reciprocals| y[r] * reciprocals[r]);
    });
}

/// The same with an upper triangle.
#[inline(always)]
fn backward<F: Float, const N: usize>(
    y: &mut [F; N],
    reciprocals: Option<&[F; N]>,
    entry: impl Fn(usize, usize) -> F,
) {
    unrolled!(done in 0..N => {
        let r = N - 1 - done;
        for i in (r + 1..N).rev() {
            y[r] = y[r].sub_product(entry(r, i), y[i]);
        }
        y[r] = reciprocals.map_or(y[r], |reciprocals| y[r] * reciprocals[r]);
    });
}

/// Takes Ax from b.
pub(super) struct Residual<'a, T, const N: usize> {
    pub a: &'a [[T; N]; N],
    pub x: &'a [T; N],
    pub b: &'a mut [T; N],
}

impl<T: Scalar, const N: usize> Kernel<T> for Residual<'_, T, N> {
    #[inline(always)]
    fn run<L: Lanes>(self, _: L, settings: &Settings<L::Scalar>) -> bool {
        let (a, b) =
            (bytemuck::cast_slice(self.a.as_flattened()), bytemuck::cast_slice_mut(self.b));
        residual::<L::Scalar>(settings.layout, a, |j| cast(self.x[j]), b);
        true
    }
}

pub(super) struct Correct<'a, T, const N: usize> {
    pub x: &'a mut [T; N],
    pub correction: &'a [T; N],
}

impl<T: Scalar, const N: usize> Kernel<T> for Correct<'_, T, N> {
    #[inline(always)]
    fn run<L: Lanes>(self, _: L, _: &Settings<L::Scalar>) -> bool {
        for (x, &correction) in self.x.iter_mut().zip(self.correction) {
            *x = cast(corrected::<L::Scalar>(cast(*x), cast(correction)));
        }
        true
    }
}
