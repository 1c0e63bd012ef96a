//! Vectors that live with an executor, and the one way to pass any vector.

mod device;
#[cfg(feature = "nalgebra")]
mod nalgebra_support;
mod operand;
mod pinned;
mod storage;

pub use device::{DeviceVector, VectorInternals, device_vector_in, device_vector_on_host};
pub use operand::{AsVector, Operand, Staged};
pub use pinned::{PinnedVector, pinning_gpu};
pub use storage::{AsVectorMut, Storage};

use crate::Result;
use gramlin_core::Element;
use gramlin_core::internal::zeroed_vec;

/// `to_vec`, with an error in place of an abort.
fn copy_of<T: Element>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = zeroed_vec(values.len())?;
    copy.copy_from_slice(values);
    Ok(copy)
}
