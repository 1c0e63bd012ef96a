//! Tells a dependent's build script where `cooperative_lu.cuh` is. Cargo passes the folder on as
//! `DEP_GRAMLIN_BATCHED_LU_INCLUDE`.

use std::env::{self, VarError};
use std::path::Path;

fn main() -> Result<(), VarError> {
    let include = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("include");
    // By its full path, so that dependents are rebuilt when the header changes or moves.
    println!("cargo::rerun-if-changed={}", include.display());
    println!("cargo::metadata=include={}", include.display());
    Ok(())
}
