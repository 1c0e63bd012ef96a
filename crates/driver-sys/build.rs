//! cust asks the linker for `-lcuda`. An empty linker script answers, so a program needs no driver
//! to start.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let out = std::env::var("OUT_DIR")?;
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-search=native={out}");
    Ok(std::fs::write(format!("{out}/libcuda.so"), "/* resolved at run time */")?)
}
