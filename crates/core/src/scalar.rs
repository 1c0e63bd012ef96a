//! The floating-point types, and the other types that a vector can hold.

use std::fmt::{Debug, Display};

/// `f32` or `f64`. The trait is sealed.
pub trait Scalar: Element {}

/// What a vector can hold: a [`Scalar`], `i32` for pivots, or `u8` for masks. The trait is sealed.
pub trait Element: bytemuck::Pod + PartialOrd + Debug + Display + Send + Sync + Sealed {}

pub trait Sealed {}

impl Sealed for f32 {}
impl Sealed for f64 {}
impl Sealed for i32 {}
impl Sealed for u8 {}
impl Element for f32 {}
impl Element for f64 {}
impl Element for i32 {}
impl Element for u8 {}
impl Scalar for f32 {}
impl Scalar for f64 {}
