//! One interface to pulp's vectors of `f32` and `f64`. Every operation rounds as IEEE 754 says.

use bytemuck::{Pod, Zeroable, cast, cast_slice, cast_slice_mut};
use gramlin_core::Scalar;
use pulp::{Simd, WithSimd};
use std::ops::{Add, Div, Mul, Neg};
use std::slice;

/// A [`Scalar`] with its arithmetic.
pub(crate) trait Float:
    Scalar + Neg<Output = Self> + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const ZERO: Self;
    const ONE: Self;
    const MAX: Self;
    const NAN: Self;

    type Lanes<S: Simd>: Lanes<Scalar = Self>;

    fn lanes<S: Simd>(simd: S) -> Self::Lanes<S>;
    fn abs(self) -> Self;
    fn is_finite(self) -> bool;
    /// `self − a·b`, rounded once.
    fn sub_product(self, a: Self, b: Self) -> Self;
    /// The number whose bits are `index`: fit to be moved and compared by bits, and no more.
    fn from_index(index: usize) -> Self;
    /// The bits. Those of magnitudes are in the magnitudes' order, with NaN above infinity.
    fn bits(self) -> u64;
}

/// Proof that an instruction set is there, and its operations on vectors of one type.
pub(crate) trait Lanes: Copy {
    type Scalar: Float;
    type Vector: Pod;
    type Mask: Copy;

    const COUNT: usize = size_of::<Self::Vector>() / size_of::<Self::Scalar>();

    /// Compiles `work`, which must be `#[inline(always)]`, as a function with these instructions.
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R;

    fn splat(self, value: Self::Scalar) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sqrt(self, a: Self::Vector) -> Self::Vector;
    fn abs(self, a: Self::Vector) -> Self::Vector;
    /// `c + a·b`, rounded once.
    fn add_product(self, c: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `c − a·b`, rounded once.
    fn sub_product(self, c: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a ≥ b`, which is false for a NaN.
    fn at_least(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    /// `a > b` for their bits as signed integers. Among magnitudes, NaN is above infinity.
    fn bits_above(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    fn bits_equal(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    fn and(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn select(self, mask: Self::Mask, yes: Self::Vector, no: Self::Vector) -> Self::Vector;

    /// [`Float::from_index`] in every lane.
    #[inline(always)]
    fn index(self, index: usize) -> Self::Vector {
        self.splat(Self::Scalar::from_index(index))
    }

    #[inline(always)]
    fn reciprocal(self, a: Self::Vector) -> Self::Vector {
        self.div(self.splat(Self::Scalar::ONE), a)
    }

    #[inline(always)]
    fn finite(self, a: Self::Vector) -> Self::Mask {
        self.at_least(self.splat(Self::Scalar::MAX), self.abs(a))
    }

    #[inline(always)]
    fn all(self, mask: Self::Mask) -> bool {
        let unset = self.select(mask, self.index(0), self.index(usize::MAX));
        Self::scalars(&unset).iter().fold(0, |any, lane| any | lane.bits()) == 0
    }

    #[inline(always)]
    fn scalars(vector: &Self::Vector) -> &[Self::Scalar] {
        cast_slice(slice::from_ref(vector))
    }

    /// The vector whose lanes are `lane(0)`, `lane(1)` and so on.
    #[inline(always)]
    fn from_fn(mut lane: impl FnMut(usize) -> Self::Scalar) -> Self::Vector {
        let mut vector = Self::Vector::zeroed();
        let scalars: &mut [Self::Scalar] = cast_slice_mut(slice::from_mut(&mut vector));
        for (index, scalar) in scalars.iter_mut().enumerate() {
            *scalar = lane(index);
        }
        vector
    }
}

/// A closure as pulp takes it.
struct Work<F>(F);

impl<R, F: FnOnce() -> R> WithSimd for Work<F> {
    type Output = R;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> R {
        self.0()
    }
}

/// Methods that are one pulp call each.
macro_rules! forward {
    ($($name:ident($($argument:ident: $kind:ident),*) -> $output:ident = $pulp:ident;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: Self::$kind),*) -> Self::$output {
            self.0.$pulp($($argument),*)
        }
    )*};
}

macro_rules! precision {
    (
        $lanes:ident, $float:ident, $vector:ident, $mask:ident, $splat:ident, $add:ident,
        $mul:ident, $div:ident, $sqrt:ident, $abs:ident, $mul_add:ident, $negate_mul_add:ident,
        $at_least:ident, $bits_above:ident, $bits_equal:ident, $and:ident, $select:ident
    ) => {
        #[derive(Clone, Copy)]
        pub(crate) struct $lanes<S>(S);

        impl Float for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const MAX: Self = $float::MAX;
            const NAN: Self = $float::NAN;

            type Lanes<S: Simd> = $lanes<S>;

            #[inline(always)]
            fn lanes<S: Simd>(simd: S) -> $lanes<S> {
                $lanes(simd)
            }

            #[inline(always)]
            fn abs(self) -> Self {
                $float::abs(self)
            }

            #[inline(always)]
            fn is_finite(self) -> bool {
                $float::is_finite(self)
            }

            #[inline(always)]
            fn sub_product(self, a: Self, b: Self) -> Self {
                (-a).mul_add(b, self)
            }

            #[inline(always)]
            fn from_index(index: usize) -> Self {
                $float::from_bits(index as _)
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }
        }

        impl<S: Simd> Lanes for $lanes<S> {
            type Scalar = $float;
            type Vector = S::$vector;
            type Mask = S::$mask;

            forward! {
                splat(value: Scalar) -> Vector = $splat;
                add(a: Vector, b: Vector) -> Vector = $add;
                mul(a: Vector, b: Vector) -> Vector = $mul;
                div(a: Vector, b: Vector) -> Vector = $div;
                sqrt(a: Vector) -> Vector = $sqrt;
                abs(a: Vector) -> Vector = $abs;
                at_least(a: Vector, b: Vector) -> Mask = $at_least;
                and(a: Mask, b: Mask) -> Mask = $and;
                select(mask: Mask, yes: Vector, no: Vector) -> Vector = $select;
            }

            #[inline(always)]
            fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
                self.0.vectorize(Work(work))
            }

            #[inline(always)]
            fn add_product(self, c: S::$vector, a: S::$vector, b: S::$vector) -> S::$vector {
                self.0.$mul_add(a, b, c)
            }

            #[inline(always)]
            fn sub_product(self, c: S::$vector, a: S::$vector, b: S::$vector) -> S::$vector {
                self.0.$negate_mul_add(a, b, c)
            }

            #[inline(always)]
            fn bits_above(self, a: S::$vector, b: S::$vector) -> S::$mask {
                self.0.$bits_above(cast(a), cast(b))
            }

            #[inline(always)]
            fn bits_equal(self, a: S::$vector, b: S::$vector) -> S::$mask {
                self.0.$bits_equal(cast(a), cast(b))
            }
        }
    };
}

precision! {
    F32s, f32, f32s, m32s, splat_f32s, add_f32s, mul_f32s, div_f32s, sqrt_f32s, abs_f32s,
    mul_add_f32s, negate_mul_add_f32s, greater_than_or_equal_f32s, greater_than_i32s, equal_u32s,
    and_m32s, select_f32s
}

precision! {
    F64s, f64, f64s, m64s, splat_f64s, add_f64s, mul_f64s, div_f64s, sqrt_f64s, abs_f64s,
    mul_add_f64s, negate_mul_add_f64s, greater_than_or_equal_f64s, greater_than_i64s, equal_u64s,
    and_m64s, select_f64s
}
