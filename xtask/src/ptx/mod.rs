//! `cargo xtask ptx`: builds `kernels/` into the committed PTX, or checks that it is current.

mod compile;
mod module;
mod usage;

use crate::shell;
use crate::tools::Tools;
use anyhow::{Context, Result, ensure};
use compile::Compiler;
use module::{Module, Output};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};
use usage::Usage;

const PARALLEL_BUILDS: usize = 2;

#[derive(clap::Args, Default)]
pub struct Options {
    /// Write nothing. Fail on stale or orphaned PTX, a hot kernel that spills, or unformatted source.
    #[arg(long)]
    pub check: bool,
    /// Names of .cu or .ptx files, without folder or extension. All of them if none is given.
    #[arg(value_name = "MODULE")]
    pub modules: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let modules = read_modules()?;
    let all: Vec<_> = modules.iter().flat_map(|m| m.outputs.iter().map(move |o| (m, o))).collect();
    let mut declared = BTreeSet::new();
    for (_, output) in &all {
        ensure!(declared.insert(&output.path), "{} is declared twice", output.path.display());
    }
    for name in &options.modules {
        ensure!(all.iter().any(|(m, o)| m.is_named(o, name)), "kernels/ has no module `{name}`");
    }
    let everything = options.modules.is_empty();
    let mut jobs = all;
    jobs.retain(|(m, o)| everything || options.modules.iter().any(|name| m.is_named(o, name)));

    let tools = Tools::get()?;
    let compiler = Compiler::new(&tools, source_folders()?)?;
    let built = in_parallel(&jobs, |(module, output)| build(&compiler, module, output, options));

    let mut problems = Vec::new();
    let mut kernels = Vec::new();
    for ((module, _), result) in jobs.iter().zip(built) {
        match result {
            Ok(usages) => kernels.extend(usages.into_iter().map(|usage| (*module, usage))),
            Err(error) => problems.push(format!("{error:#}")),
        }
    }
    if options.check && everything {
        if problems.is_empty() {
            problems.extend(unused_hot_prefixes(&modules, &kernels));
        }
        for path in shell::files_under(Path::new("crates"), &["ptx"])? {
            if !declared.contains(&path) {
                problems.push(format!("{} comes from no file in kernels/", path.display()));
            }
        }
    }
    if options.check {
        let sources = jobs.iter().map(|(module, _)| module.source.clone()).collect();
        problems.extend(check_format(&tools, sources).err().map(|error| format!("{error:#}")));
    }
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(())
}

fn read_modules() -> Result<Vec<Module>> {
    let read = |source: PathBuf| {
        let text = fs::read_to_string(shell::root().join(&source))?;
        Module::parse(source.clone(), &text).with_context(|| source.display().to_string())
    };
    shell::files_under(Path::new("kernels"), &["cu"])?.into_iter().map(read).collect()
}

/// `kernels` and every `crates/*/include`.
fn source_folders() -> Result<Vec<PathBuf>> {
    let includes = shell::entries(Path::new("crates"))?.into_iter().map(|c| c.join("include"));
    let folders = [PathBuf::from("kernels")].into_iter().chain(includes);
    Ok(folders.filter(|folder| shell::root().join(folder).is_dir()).collect())
}

fn build(
    compiler: &Compiler,
    module: &Module,
    output: &Output,
    options: &Options,
) -> Result<Vec<Usage>> {
    let (text, usages) = compiler.build(module, output)?;
    let name = output.path.display();
    let path = shell::root().join(&output.path);
    let current = fs::read_to_string(&path).is_ok_and(|committed| committed == text);

    let mut table = format!("{name} ({}, {} KiB)", output.architecture, text.len().div_ceil(1024));
    let mut spilling = Vec::new();
    for usage in &usages {
        write!(table, "\n  {usage}")?;
        if usage.uses_local_memory() && module.hot.iter().any(|h| usage.kernel.starts_with(h)) {
            table.push_str("  <- hot, so --check fails");
            spilling.push(usage.kernel.as_str());
        }
    }
    println!("{table}");

    if options.check {
        ensure!(current, "{name} is stale: run `cargo xtask ptx`");
        ensure!(spilling.is_empty(), "{name}: hot kernels use local memory: {spilling:?}");
    } else if !current {
        fs::create_dir_all(path.parent().context("an output has a folder")?)?;
        fs::write(path, text)?;
    }
    Ok(usages)
}

/// A prefix that matches nothing would switch the spill check off unnoticed.
fn unused_hot_prefixes(modules: &[Module], kernels: &[(&Module, Usage)]) -> Vec<String> {
    let prefixes = modules.iter().flat_map(|m| m.hot.iter().map(move |prefix| (m, prefix)));
    prefixes
        .filter(|(m, prefix)| !kernels.iter().any(|(k, u)| k == m && u.kernel.starts_with(*prefix)))
        .map(|(m, prefix)| format!("{}: no kernel starts with `{prefix}`", m.source.display()))
        .collect()
}

/// Checks `files` and every header.
fn check_format(tools: &Tools, mut files: BTreeSet<PathBuf>) -> Result<()> {
    for folder in source_folders()? {
        files.extend(shell::files_under(&folder, &["cuh", "h", "hpp"])?);
    }
    if files.is_empty() {
        return Ok(());
    }
    shell::run(tools.command("clang-format").args(["--dry-run", "--Werror"]).args(files))
        .context("unformatted CUDA source: run that clang-format with -i")
}

/// The results of `work` on each job, in the jobs' order.
fn in_parallel<J: Sync, R: Send>(jobs: &[J], work: impl Fn(&J) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices.map_while(|index| Some((index, work(jobs.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let workers = [(); PARALLEL_BUILDS].map(|()| scope.spawn(worker));
        workers.into_iter().flat_map(|w| w.join().expect("a build thread panicked")).collect()
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
