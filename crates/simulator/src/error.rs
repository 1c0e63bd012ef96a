//! Why a call failed, and the status that each library gives for it.

use crate::Library;
use std::ffi::CStr;

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

/// A `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Code(pub u32);

macro_rules! codes {
    ($($name:ident = $value:literal, $text:literal;)*) => {
        impl Code {
            $(pub const $name: Self = Self($value);)*

            /// The name and the description that the driver gives this code.
            pub fn texts(self) -> Option<(&'static CStr, &'static CStr)> {
                let name = |text: &'static str| CStr::from_bytes_with_nul(text.as_bytes()).ok();
                match self {
                    Self(0) => Some((c"CUDA_SUCCESS", c"no error")),
                    $(Self::$name => {
                        Some((name(concat!("CUDA_ERROR_", stringify!($name), "\0"))?, $text))
                    })*
                    _ => None,
                }
            }
        }
    };
}

codes! {
    INVALID_VALUE = 1, c"invalid argument";
    OUT_OF_MEMORY = 2, c"out of memory";
    NOT_INITIALIZED = 3, c"initialization error";
    NO_DEVICE = 100, c"no CUDA-capable device is detected";
    INVALID_DEVICE = 101, c"invalid device ordinal";
    INVALID_CONTEXT = 201, c"invalid device context";
    NO_BINARY_FOR_GPU = 209, c"no kernel image is available for execution on the device";
    INVALID_PTX = 218, c"a PTX JIT compilation failed";
    UNSUPPORTED_PTX_VERSION = 222, c"the provided PTX was compiled with an unsupported toolchain";
    INVALID_HANDLE = 400, c"invalid resource handle";
    NOT_FOUND = 500, c"named symbol not found";
    NOT_READY = 600, c"device not ready";
    CONTEXT_IS_DESTROYED = 709, c"context is destroyed";
    LAUNCH_FAILED = 719, c"unspecified launch failure";
    SYSTEM_DRIVER_MISMATCH = 803, c"system has unsupported display driver / cuda driver combination";
    UNKNOWN = 999, c"unknown error";
}

impl Code {
    /// What a function of `library` returns for this trouble.
    pub fn status_in(self, library: Library) -> u32 {
        let (cublas, cusolver) = match self {
            Self::NOT_INITIALIZED
            | Self::INVALID_CONTEXT
            | Self::CONTEXT_IS_DESTROYED
            | Self::INVALID_HANDLE => (1, 1), // NOT_INITIALIZED
            Self::OUT_OF_MEMORY => (3, 2), // ALLOC_FAILED
            Self::INVALID_VALUE => (7, 3), // INVALID_VALUE
            _ => (13, 6),                  // EXECUTION_FAILED
        };
        match library {
            Library::Driver => self.0,
            Library::Cublas => cublas,
            Library::Cusolver => cusolver,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Error {
    pub code: Code,
    pub detail: String,
    /// Whether the caller is at fault, as opposed to the machine.
    pub is_violation: bool,
}

impl Error {
    /// Something that can happen to a correct program.
    pub fn new(code: Code) -> Self {
        Self::because(code, "")
    }

    /// Something that can happen to a correct program, with more to say about it.
    pub fn because(code: Code, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into(), is_violation: false }
    }

    /// Something that a correct program never does.
    pub fn violation(code: Code, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into(), is_violation: true }
    }

    /// An argument that a correct program never passes.
    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::violation(Code::INVALID_VALUE, detail)
    }
}

/// Returns [`Error::invalid`] with the formatted text unless the condition holds.
macro_rules! require {
    ($condition:expr, $($text:tt)+) => {
        if !$condition {
            return Err($crate::error::Error::invalid(format!($($text)+)));
        }
    };
}
pub(crate) use require;
