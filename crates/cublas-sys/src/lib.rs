#![doc = include_str!("../README.md")]

use std::ffi::c_void;
use std::ptr::NonNull;

/// The library's file names, CUDA 13's first.
pub const FILE_NAMES: &[&str] = &["libcublas.so.13", "libcublas.so.12"];

/// `cublasHandle_t`.
pub type Handle = *mut c_void;
/// `cublasStatus_t`: 0 is success.
pub type Status = u32;

/// `CUBLAS_OP_N`.
pub const OP_N: u32 = 0;
/// `CUBLAS_OP_T`.
pub const OP_T: u32 = 1;
/// `CUBLAS_FILL_MODE_LOWER`.
pub const FILL_LOWER: u32 = 0;
/// `CUBLAS_FILL_MODE_UPPER`.
pub const FILL_UPPER: u32 = 1;
/// `CUBLAS_SIDE_LEFT`.
pub const SIDE_LEFT: u32 = 0;
/// `CUBLAS_SIDE_RIGHT`.
pub const SIDE_RIGHT: u32 = 1;
/// `CUBLAS_DIAG_NON_UNIT`.
pub const DIAG_NON_UNIT: u32 = 0;
/// `CUBLAS_STATUS_ALLOC_FAILED`.
pub const STATUS_ALLOC_FAILED: Status = 3;

/// What a status means.
pub fn describe(status: Status) -> &'static str {
    match status {
        0 => "success",
        1 => "cuBLAS could not start",
        STATUS_ALLOC_FAILED => "cuBLAS ran out of memory",
        7 => "an argument is invalid",
        8 => "the card lacks a feature that the call needs",
        11 => "an access to device memory failed",
        13 => "a kernel failed to run",
        14 => "an internal cuBLAS operation failed",
        15 => "the operation is not supported",
        _ => "an unknown cuBLAS status",
    }
}

macro_rules! table {
    ($($field:ident = $symbol:ident($($argument:ident: $kind:ty),*);)*) => {
        /// cuBLAS functions, with the signatures of `cublas_api.h`.
        #[derive(Clone, Copy, Debug)]
        #[non_exhaustive]
        pub struct Cublas {
            $(
                #[doc = concat!("`", stringify!($symbol), "`.")]
                pub $field: unsafe extern "C" fn($($argument: $kind),*) -> Status,
            )*
        }

        impl Cublas {
            /// Fills the table with the address that `find` gives for each name.
            ///
            /// # Errors
            /// The name of the first function that is missing.
            ///
            /// # Safety
            /// Each address must be the cuBLAS function of that name, and outlive the table.
            pub unsafe fn load(
                find: impl Fn(&str) -> Option<NonNull<c_void>>,
            ) -> Result<Self, &'static str> {
                Ok(Self {$($field: {
                    type Function = unsafe extern "C" fn($($kind),*) -> Status;
                    let address = find(stringify!($symbol)).ok_or(stringify!($symbol))?;
                    // SAFETY: the caller vouches for the address.
                    unsafe { std::mem::transmute::<NonNull<c_void>, Function>(address) }
                }),*})
            }
        }
    };
}

table! {
    create = cublasCreate_v2(handle: *mut Handle);
    destroy = cublasDestroy_v2(handle: Handle);
    set_stream = cublasSetStream_v2(handle: Handle, stream: *mut c_void);
    get_version = cublasGetVersion_v2(handle: Handle, version: *mut i32);
    dgemm = cublasDgemm_v2(
        handle: Handle, transa: u32, transb: u32, m: i32, n: i32, k: i32, alpha: *const f64,
        a: *const f64, lda: i32, b: *const f64, ldb: i32, beta: *const f64, c: *mut f64, ldc: i32
    );
    dgemm_strided_batched = cublasDgemmStridedBatched(
        handle: Handle, transa: u32, transb: u32, m: i32, n: i32, k: i32, alpha: *const f64,
        a: *const f64, lda: i32, stride_a: i64, b: *const f64, ldb: i32, stride_b: i64,
        beta: *const f64, c: *mut f64, ldc: i32, stride_c: i64, batch_count: i32
    );
    dgemv = cublasDgemv_v2(
        handle: Handle, trans: u32, m: i32, n: i32, alpha: *const f64, a: *const f64, lda: i32,
        x: *const f64, incx: i32, beta: *const f64, y: *mut f64, incy: i32
    );
    ddgmm = cublasDdgmm(
        handle: Handle, side: u32, m: i32, n: i32, a: *const f64, lda: i32, x: *const f64,
        incx: i32, c: *mut f64, ldc: i32
    );
    dsyrk = cublasDsyrk_v2(
        handle: Handle, uplo: u32, trans: u32, n: i32, k: i32, alpha: *const f64, a: *const f64,
        lda: i32, beta: *const f64, c: *mut f64, ldc: i32
    );
    dsyrkx = cublasDsyrkx(
        handle: Handle, uplo: u32, trans: u32, n: i32, k: i32, alpha: *const f64, a: *const f64,
        lda: i32, b: *const f64, ldb: i32, beta: *const f64, c: *mut f64, ldc: i32
    );
    dgetrf_batched = cublasDgetrfBatched(
        handle: Handle, n: i32, a: *const *mut f64, lda: i32, pivots: *mut i32, infos: *mut i32,
        batch: i32
    );
    dgetrs_batched = cublasDgetrsBatched(
        handle: Handle, trans: u32, n: i32, nrhs: i32, a: *const *const f64, lda: i32,
        pivots: *const i32, b: *const *mut f64, ldb: i32, info: *mut i32, batch: i32
    );
    dtrsm = cublasDtrsm_v2(
        handle: Handle, side: u32, uplo: u32, trans: u32, diag: u32, m: i32, n: i32,
        alpha: *const f64, a: *const f64, lda: i32, b: *mut f64, ldb: i32
    );
}
