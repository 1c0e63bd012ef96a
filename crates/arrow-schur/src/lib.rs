#![doc = include_str!("../README.md")]

mod attempt;
mod checks;
mod damping;
mod direct;
#[doc(hidden)]
pub mod internal;
mod ladder;
mod launch;
mod memory;
mod method;
mod normal;
mod outcome;
mod packed;
mod packing;
mod pcg;
mod problem;
mod report;
mod resident;
mod residuals;
mod schur;
mod shaped;
mod shares;
mod small;
mod system;

pub use damping::Damping;
pub use gramlin_device_runtime::{
    AsVector, AsVectorMut, DeviceChoice, DeviceVector, DispatchOp, Error, Executor,
    ExecutorBuilder, Finding, GpuDispatchPolicy, Memory, PinnedVector, Place, Placement, Rate,
    Rates, Result, Stats,
};
pub use method::{Method, Pcg, Preconditioner, Ridges};
pub use outcome::{Convergence, LadderOutcome, Outcome, Solution, Stop};
pub use problem::ArrowProblem;
pub use report::SaePcgOperandReport;
pub use residuals::{ResidualBlock, ResidualProblem};
pub use system::{ArrowFactor, ArrowSystem, ArrowSystemBuilder, Unknown};
