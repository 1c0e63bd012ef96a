#![doc = include_str!("../README.md")]

use std::ffi::c_void;
use std::ptr::NonNull;

/// The library's file names in CUDA 13 and CUDA 12, whose numbers they trail by one.
pub const FILE_NAMES: &[&str] = &["libcusolver.so.12", "libcusolver.so.11"];

/// `cusolverDnHandle_t`.
pub type Handle = *mut c_void;
/// `cusolverStatus_t`: 0 is success.
pub type Status = u32;

/// `CUBLAS_FILL_MODE_LOWER`.
pub const FILL_LOWER: u32 = 0;
/// `CUSOLVER_EIG_MODE_VECTOR`.
pub const EIG_MODE_VECTOR: u32 = 1;
/// `CUSOLVER_STATUS_ALLOC_FAILED`.
pub const STATUS_ALLOC_FAILED: Status = 2;

/// What a status means.
pub fn describe(status: Status) -> &'static str {
    match status {
        0 => "success",
        1 => "cuSOLVER could not start",
        STATUS_ALLOC_FAILED => "cuSOLVER ran out of memory",
        3 => "an argument is invalid",
        4 => "the card lacks a feature that the call needs",
        5 => "an access to device memory failed",
        6 => "a kernel failed to run",
        7 => "an internal cuSOLVER operation failed",
        9 => "the operation is not supported",
        _ => "an unknown cuSOLVER status",
    }
}

macro_rules! table {
    ($($field:ident = $symbol:ident($($argument:ident: $kind:ty),*);)*) => {
        /// cuSOLVER functions, with the signatures of `cusolverDn.h`.
        #[derive(Clone, Copy, Debug)]
        #[non_exhaustive]
        pub struct Cusolver {
            $(
                #[doc = concat!("`", stringify!($symbol), "`.")]
                pub $field: unsafe extern "C" fn($($argument: $kind),*) -> Status,
            )*
        }

        impl Cusolver {
            /// Fills the table with the address that `find` gives for each name.
            ///
            /// # Errors
            /// The name of the first function that is missing.
            ///
            /// # Safety
            /// Each address must be the cuSOLVER function of that name, and outlive the table.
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
    create = cusolverDnCreate(handle: *mut Handle);
    destroy = cusolverDnDestroy(handle: Handle);
    set_stream = cusolverDnSetStream(handle: Handle, stream: *mut c_void);
    get_property = cusolverGetProperty(property: u32, value: *mut i32);
    dpotrf_buffer_size = cusolverDnDpotrf_bufferSize(
        handle: Handle, uplo: u32, n: i32, a: *mut f64, lda: i32, lwork: *mut i32
    );
    dpotrf = cusolverDnDpotrf(
        handle: Handle, uplo: u32, n: i32, a: *mut f64, lda: i32, work: *mut f64, lwork: i32,
        info: *mut i32
    );
    dpotrs = cusolverDnDpotrs(
        handle: Handle, uplo: u32, n: i32, nrhs: i32, a: *const f64, lda: i32, b: *mut f64,
        ldb: i32, info: *mut i32
    );
    dsyevd_buffer_size = cusolverDnDsyevd_bufferSize(
        handle: Handle, jobz: u32, uplo: u32, n: i32, a: *const f64, lda: i32, w: *const f64,
        lwork: *mut i32
    );
    dsyevd = cusolverDnDsyevd(
        handle: Handle, jobz: u32, uplo: u32, n: i32, a: *mut f64, lda: i32, w: *mut f64,
        work: *mut f64, lwork: i32, info: *mut i32
    );
    dpotrf_batched = cusolverDnDpotrfBatched(
        handle: Handle, uplo: u32, n: i32, a: *mut *mut f64, lda: i32, infos: *mut i32, batch: i32
    );
    dpotrs_batched = cusolverDnDpotrsBatched(
        handle: Handle, uplo: u32, n: i32, nrhs: i32, a: *mut *mut f64, lda: i32,
        b: *mut *mut f64, ldb: i32, info: *mut i32, batch: i32
    );
}
