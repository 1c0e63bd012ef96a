//! A module for each route, size class and type, so that the driver compiles only what is used.

use super::plan::{GROUP_CLASSES, LARGEST_FOR_A_THREAD, Route};
use crate::float::is_f64;
use gramlin_core::Scalar;
use gramlin_device_runtime::internal::Ptx;

macro_rules! module {
    ($name:literal, $scalar:literal) => {
        Ptx::new(
            concat!("lu_", $name, "_", $scalar),
            include_str!(concat!("../../../ptx/lu_", $name, "_", $scalar, ".ptx")),
        )
    };
}

macro_rules! modules {
    ($($name:literal)*) => {
        [$([module!($name, "f32"), module!($name, "f64")]),*]
    };
}

static THREAD: [[Ptx; 2]; LARGEST_FOR_A_THREAD] = modules!(1 2 3 4 5 6 7 8 9);
static GROUP: [[Ptx; 2]; GROUP_CLASSES.len()] = modules!(12 16 24 32 40 48);
static IN_MEMORY: [[Ptx; 2]; 2] = modules!("shared" "global");

/// Refinement, and estimates of the condition.
pub(in crate::lu) static ACCURACY: Ptx =
    Ptx::new("lu_accuracy", include_str!("../../../ptx/lu_accuracy.ptx"));

pub(super) fn of<T: Scalar>(route: Route) -> &'static Ptx {
    let types = match route {
        Route::Thread { order } => &THREAD[order - 1],
        Route::Group { class, .. } => &GROUP[class],
        Route::Shared => &IN_MEMORY[0],
        Route::Global { .. } | Route::Large { .. } => &IN_MEMORY[1],
    };
    &types[usize::from(is_f64::<T>())]
}
