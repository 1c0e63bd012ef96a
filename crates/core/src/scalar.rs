//! The floating-point types.

use std::fmt::{Debug, Display};

/// `f32` or `f64`. The trait is sealed.
pub trait Scalar: bytemuck::Pod + PartialOrd + Debug + Display + Send + Sync + Sealed {}

pub trait Sealed {}

impl Sealed for f32 {}
impl Sealed for f64 {}
impl Scalar for f32 {}
impl Scalar for f64 {}
