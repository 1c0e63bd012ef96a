//! Finds gramlin's CUDA header as any program can. One that builds its kernels here would pass the
//! folder to nvcc with `-I`; these examples ship their PTX, so that they need no toolkit.

use std::env::{self, VarError};

fn main() -> Result<(), VarError> {
    let include = env::var("DEP_GRAMLIN_BATCHED_LU_INCLUDE")?;
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=COOPERATIVE_LU_INCLUDE={include}");
    Ok(())
}
