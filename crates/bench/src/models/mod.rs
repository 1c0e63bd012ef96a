//! The suites `models` and `rdatasets`: more families, paths and robust errors, beside Python's.

mod rdatasets;
mod speed;

pub use rdatasets::sweep;
pub use speed::run;
