//! Executors, seeded inputs and assertions for gramlin's tests.

#[cfg(feature = "arrow")]
pub mod arrow;
mod assertions;
#[cfg(feature = "blocks")]
pub mod blocks;
mod executors;
pub mod expect;
pub mod heap;
mod process;
mod property;
mod rng;
mod sweep;

pub use assertions::{Scaled, assert_close, assert_close_vector, assert_same_bits, column};
pub use executors::{
    device, device_builder, device_generations, eager_auto, executors, gpu_always_wins,
    gpu_is_required, on_simulator, real_gpu, simulated,
};
#[cfg(unix)]
pub use process::in_forked_child;
pub use process::in_own_process;
pub use property::for_all;
pub use rng::Rng;
pub use sweep::{Answer, Sweep, Trial};
