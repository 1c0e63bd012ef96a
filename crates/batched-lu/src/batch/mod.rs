//! What every batched operation shares: its operands, their checks, and the way to its twins.
//!
//! An entry point describes its operands in a [`Request`] and runs it with its [`Twins`].

mod arrangement;
mod checked;
mod mask;
mod operand;
mod repack;
mod request;
mod shape;
mod stored;
mod streamed;

pub use arrangement::{AsBatch, AsBatchMut, Interleaved, Strided};
pub use mask::{AllSystems, Mask};
pub(crate) use operand::Operand;
pub(crate) use request::Request;
pub(crate) use stored::{FACTORS, Stored, launch_over, pack_on_device};

use crate::job::Job;
use gramlin_core::Result;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Threads};
use gramlin_policy::DispatchOp;

/// One task, on either side. It may be given a batch in several jobs.
pub(crate) trait Twins<T> {
    /// The work, for the policy.
    fn op(&self, order: usize, systems: usize, rhs_count: usize) -> DispatchOp;

    /// Returns each failing system and its code, in ascending order.
    ///
    /// # Safety
    /// `job` must be valid on the host, with the operands that the task needs.
    unsafe fn cpu(&self, threads: &Threads, job: &Job<T>) -> Result<Vec<(usize, u32)>>;

    /// Only enqueues. If a system fails, `any_failed` becomes 1 and `codes` has every system's code.
    ///
    /// # Safety
    /// `job` must be valid on the call's device, with the operands that the task needs.
    unsafe fn gpu(
        &self,
        call: &Call,
        job: &Job<T>,
        codes: &mut DeviceSlice<u32>,
        any_failed: &mut DeviceSlice<u32>,
    ) -> Result<()>;
}
