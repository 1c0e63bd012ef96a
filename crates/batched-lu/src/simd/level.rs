//! The instruction set, chosen at run time.

use super::{Float, Lanes};
use pulp::Simd;

/// Work that is written once for every instruction set.
pub(crate) trait Kernel<T: Float> {
    type Output;

    /// Must be `#[inline(always)]`.
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) -> Self::Output;
}

/// An instruction set that this machine has. None changes a bit of any result.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    /// One lane, and whatever fused multiply-add the standard library has.
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    /// NEON's shape on any machine.
    #[cfg(test)]
    Emulated128,
}

impl Level {
    #[inline]
    pub(crate) fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V3::try_new() {
            return Self::Avx2(simd);
        }
        #[cfg(target_arch = "aarch64")]
        if let Some(simd) = pulp::aarch64::Neon::try_new() {
            return Self::Neon(simd);
        }
        Self::Portable
    }

    #[cfg(test)]
    pub(crate) fn all() -> [Self; 3] {
        [Self::best(), Self::Emulated128, Self::Portable]
    }

    /// Runs `kernel` on vectors of at most [`MAX_LANES`](super::MAX_LANES) lanes.
    #[inline]
    pub(crate) fn dispatch<T: Float, K: Kernel<T>>(self, kernel: K) -> K::Output {
        match self {
            Self::Portable => run(pulp::Scalar, pulp::Scalar, kernel),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => run(simd, simd, kernel),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => run(simd, simd, kernel),
            #[cfg(test)]
            Self::Emulated128 => run(pulp::Scalar, pulp::Scalar128b, kernel),
        }
    }

    /// Runs `kernel` on a single lane, with this level's fused multiply-add.
    #[inline]
    pub(crate) fn dispatch_one_lane<T: Float, K: Kernel<T>>(self, kernel: K) -> K::Output {
        #[cfg(target_arch = "x86_64")]
        if let Self::Avx2(simd) = self {
            return run(simd, pulp::Scalar, kernel);
        }
        run(pulp::Scalar, pulp::Scalar, kernel)
    }
}

#[inline(never)]
fn run<T: Float, K: Kernel<T>>(instructions: impl Simd, shape: impl Simd, kernel: K) -> K::Output {
    T::lanes(instructions).vectorize(
        #[inline(always)]
        || kernel.run(T::lanes(shape)),
    )
}
