//! The ways that one operand of many systems can lie in a vector.

use gramlin_core::Element;
use gramlin_device_runtime::internal::{Operand, Storage};
use gramlin_device_runtime::{AsVector, AsVectorMut};

/// One operand of every system of a batch. The trait is sealed.
///
/// A slice, an array, a `Vec`, a [`PinnedVector`](crate::PinnedVector) or a
/// [`DeviceVector`](crate::DeviceVector) is a packed batch: one system after another. Wrap it in
/// [`Interleaved`] or [`Strided`] for other arrangements. Each operand of a call has its own place
/// and its own arrangement.
///
/// With the `nalgebra` feature, a slice, an array or a `Vec` of fixed-size matrices or vectors is a
/// packed batch too, with no copy. Each item is one system's. A call refuses items of another shape than
/// the solver's, and matrices under [`Layout::RowMajor`](crate::Layout::RowMajor).
pub trait AsBatch<T: Element>: Sealed<T> {}

/// An [`AsBatch`] that can be written. The trait is sealed.
pub trait AsBatchMut<T: Element>: AsBatch<T> + SealedMut<T> {}

/// A batch in which element `e` of system `s` is at `e · systems + s`.
///
/// ```
/// use gramlin_batched_lu::{CooperativeLUpp, Executor, Interleaved, Layout};
///
/// // diag(2, 4) and diag(10, 20)
/// let a = Interleaved([2.0, 10.0, 0.0, 0.0, 0.0, 0.0, 4.0, 20.0]);
/// let b = Interleaved([2.0, 30.0, 8.0, 80.0]);
/// let mut x = [0.0; 4];
/// let lu = CooperativeLUpp::<f64>::new(&Executor::cpu(), 2, Layout::ColMajor);
/// assert!(lu.solve_once(&a, &b, &mut x)?.is_ok());
/// assert_eq!(x, [1.0, 2.0, 3.0, 4.0]);
/// # Ok::<(), gramlin_batched_lu::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Interleaved<V>(
    /// The vector, or a reference to it.
    pub V,
);

/// A batch in which element `e` of system `s` is at `s · system_stride + e · element_stride`.
///
/// The vector may go on past the last element, and whatever lies between elements is left alone.
/// A call refuses strides that give two elements one place, or that reach past the vector's end.
///
/// ```
/// use gramlin_batched_lu::{CooperativeLUpp, Executor, Layout, Strided};
///
/// // Two records, each a right-hand side and then a temperature.
/// let mut records = [2.0, 8.0, 293.0, 30.0, 80.0, 310.0];
/// let mut a = [2.0, 0.0, 0.0, 4.0, 10.0, 0.0, 0.0, 20.0];
/// let mut b = Strided::new(&mut records, 2, 3, 1);
/// let lu = CooperativeLUpp::<f64>::new(&Executor::cpu(), 2, Layout::ColMajor);
/// assert!(lu.solve_inplace(&mut a, &mut [0; 4], &mut b)?.is_ok());
/// assert_eq!(records, [1.0, 2.0, 293.0, 3.0, 4.0, 310.0]);
/// # Ok::<(), gramlin_batched_lu::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Strided<V> {
    vector: V,
    arrangement: Arrangement,
}

impl<V> Strided<V> {
    /// `systems` operands in `vector`, which may be a reference. Strides count elements, not bytes.
    pub fn new(vector: V, systems: usize, system_stride: usize, element_stride: usize) -> Self {
        Self {
            vector,
            arrangement: Arrangement::Strided { systems, system_stride, element_stride },
        }
    }

    /// The vector.
    pub fn into_inner(self) -> V {
        self.vector
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Arrangement {
    Packed,
    Interleaved,
    Strided { systems: usize, system_stride: usize, element_stride: usize },
}

pub trait Sealed<T: Element> {
    fn batch_parts(&self) -> (Operand<'_, T>, Arrangement);
    fn batch_items(&self) -> Option<[usize; 2]>;
}

pub trait SealedMut<T: Element> {
    fn batch_storage(&mut self) -> Storage<'_, T>;
}

macro_rules! batches {
    ($($batch:ty $(where ?$sized:ident)?: $this:ident => $vector:expr, $arrangement:expr;)*) => {$(
        impl<T: Element, V: AsVector<T> $(+ ?$sized)?> AsBatch<T> for $batch {}
        impl<T: Element, V: AsVectorMut<T> $(+ ?$sized)?> AsBatchMut<T> for $batch {}

        impl<T: Element, V: AsVector<T> $(+ ?$sized)?> Sealed<T> for $batch {
            fn batch_parts(&$this) -> (Operand<'_, T>, Arrangement) {
                ($vector.operand(), $arrangement)
            }

            fn batch_items(&$this) -> Option<[usize; 2]> {
                $vector.item_shape()
            }
        }

        impl<T: Element, V: AsVectorMut<T> $(+ ?$sized)?> SealedMut<T> for $batch {
            fn batch_storage(&mut $this) -> Storage<'_, T> {
                $vector.writable()
            }
        }
    )*};
}

batches! {
    V where ?Sized: self => self, Arrangement::Packed;
    Interleaved<V>: self => self.0, Arrangement::Interleaved;
    Strided<V>: self => self.vector, self.arrangement;
}
