//! NVIDIA's libraries as pip installs them, which is all that many GPU machines have.

use std::env;
use std::path::{Path, PathBuf};

/// Each copy of `file` in the active Python environment, and then in those on `PATH`.
pub(crate) fn copies_of(file: &str) -> Vec<PathBuf> {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).filter_map(|bin| Some(bin.parent()?.to_owned()));
    let prefixes = active.map(PathBuf::from).chain(on_path).filter(|prefix| prefix.is_absolute());
    prefixes.flat_map(|prefix| copies_under(&prefix, file)).collect()
}

/// `lib/python*/{site,dist}-packages/nvidia/*/lib/FILE`. Each finds what it needs beside it.
fn copies_under(prefix: &Path, file: &str) -> Vec<PathBuf> {
    let is_python = |folder: &PathBuf| {
        folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"))
    };
    let pythons = entries(prefix.join("lib")).into_iter().filter(is_python);
    let sites =
        pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|s| python.join(s)));
    let wheels = sites.flat_map(|site| entries(site.join("nvidia")));
    wheels.map(|wheel| wheel.join("lib").join(file)).filter(|copy| copy.is_file()).collect()
}

fn entries(folder: PathBuf) -> Vec<PathBuf> {
    let listed = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = listed.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_layouts_of_cuda_12_and_13() {
        let prefix = env::temp_dir().join(format!("gramlin-wheels-{}", std::process::id()));
        let copies = [
            "lib/python3.11/site-packages/nvidia/cublas/lib/libcublas.so.12",
            "lib/python3.12/dist-packages/nvidia/cu13/lib/libcublas.so.13",
        ]
        .map(|copy| prefix.join(copy));
        for copy in &copies {
            std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
            std::fs::write(copy, "").unwrap();
        }
        assert_eq!(copies_under(&prefix, "libcublas.so.12"), copies[..1]);
        assert_eq!(copies_under(&prefix, "libcublas.so.13"), copies[1..]);
        assert!(copies_under(&prefix, "libcusolver.so.11").is_empty());
        std::fs::remove_dir_all(prefix).unwrap();
    }
}
