#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

#[cfg(feature = "arrow-schur")]
pub use gramlin_arrow_schur as arrow_schur;
#[cfg(feature = "batched-lu")]
pub use gramlin_batched_lu as batched_lu;
pub use gramlin_core::Layout;
#[cfg(feature = "nalgebra")]
pub use gramlin_device_runtime::nalgebra;
#[cfg(feature = "ndarray")]
pub use gramlin_device_runtime::ndarray;
pub use gramlin_device_runtime::{
    AsVector, AsVectorMut, DeviceChoice, DeviceVector, DispatchOp, Element, Error, Executor,
    ExecutorBuilder, Finding, GpuDispatchPolicy, Memory, PinnedVector, Place, Placement, Rate,
    Rates, Result, Scalar, Stats,
};
#[cfg(feature = "linalg")]
pub use gramlin_linalg_gpu::{self as linalg, faer};
#[cfg(feature = "mpi")]
pub use gramlin_mpi as mpi;
#[cfg(feature = "regression")]
pub use gramlin_regression as regression;
#[cfg(feature = "arrow")]
pub use gramlin_table::{self as table, arrow_array};

/// The names that most programs use. It leaves out `Error` and `Result`, so that yours stay.
pub mod prelude {
    #[cfg(feature = "arrow-schur")]
    pub use crate::arrow_schur::{
        ArrowProblem, ArrowSystem, Damping, Method, Pcg, ResidualProblem, Ridges,
    };
    #[cfg(feature = "batched-lu")]
    pub use crate::batched_lu::{BatchedCholesky, CooperativeLUpp, FixedLu, SingleLu};
    #[cfg(feature = "linalg")]
    pub use crate::faer::{Mat, MatRef, mat};
    #[cfg(all(feature = "linalg", feature = "nalgebra"))]
    pub use crate::linalg::ToNalgebra;
    #[cfg(all(feature = "linalg", feature = "ndarray"))]
    pub use crate::linalg::ToNdarray;
    #[cfg(feature = "linalg")]
    pub use crate::linalg::{Block, Design, DeviceMatrix, GramAccumulator, IntoMatRef, Penalty};
    #[cfg(feature = "mpi")]
    pub use crate::mpi::{ShardedDesign, executor_for_rank};
    #[cfg(feature = "regression")]
    pub use crate::regression::{
        Covariance, Criterion, ElasticNet, Family, Folds, Glm, LeastSquares, Link, Model,
        PenaltyTerm, Ridge,
    };
    #[cfg(feature = "arrow")]
    pub use crate::table::Table;
    pub use crate::{DeviceVector, Executor, Layout, PinnedVector};
}
