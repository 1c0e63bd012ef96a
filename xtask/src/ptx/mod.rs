//! `cargo xtask ptx`: builds `kernels/` into the committed PTX, or checks that it is current and
//! passes the gates.

mod assemble;
mod card;
mod compile;
mod gates;
mod module;
mod report;
mod sass;
mod usage;

use crate::shell;
use crate::tools::Tools;
use anyhow::{Context, Result, ensure};
use assemble::Assembly;
use compile::Compiler;
use gates::Gate;
use module::{Module, Output};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

#[derive(clap::Args, Default)]
pub struct Options {
    /// Write nothing. Fail on stale or orphaned PTX, a broken gate, or unformatted source.
    #[arg(long)]
    pub check: bool,
    /// Print the gates' readings and each loop's opcodes for these kernels. `*` is any text.
    #[arg(long, value_name = "KERNEL", requires = "modules")]
    pub sass: Option<String>,
    /// Assemble for sm_NN alone, and not for every card that loads the module.
    #[arg(long, value_name = "NN", requires = "modules", conflicts_with = "check")]
    pub card: Option<u32>,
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

    let (tools, table) = (Tools::get()?, gates::table());
    let compiler = Compiler::new(&tools, source_folders()?)?;
    let results =
        in_parallel(&jobs, |(module, output)| build(&compiler, &table, module, output, options));

    let (mut problems, mut broken_gates, mut assemblies) = (Vec::new(), Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(built) => {
                broken_gates.extend(built.broken_gates);
                assemblies.extend(built.assemblies);
            }
            Err(error) => problems.push(format!("{error:#}")),
        }
    }
    if problems.is_empty() {
        if everything {
            broken_gates.extend(gates::unmatched(&table, &assemblies));
        }
        if let Some(card) = options.card {
            ensure!(!assemblies.is_empty(), "none of these modules is assembled for sm_{card}");
        }
        if let Some(pattern) = &options.sass {
            let mut kernels = assemblies.iter().flat_map(|assembly| &assembly.kernels);
            let is_found = kernels.any(|usage| gates::matches(pattern, &usage.kernel));
            ensure!(is_found, "these modules have no kernel `{pattern}`");
        }
    }
    if options.check {
        problems.extend(broken_gates);
        for path in shell::files_under(Path::new("crates"), &["ptx"])? {
            if !declared.contains(&path) {
                problems.push(format!("{} comes from no file in kernels/", path.display()));
            }
        }
        let sources = jobs.iter().map(|(module, _)| module.source.clone()).collect();
        problems.extend(check_format(&tools, sources).err().map(|error| format!("{error:#}")));
    } else {
        broken_gates.iter().for_each(|line| eprintln!("--check would fail: {line}"));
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

struct Built {
    assemblies: Vec<Assembly>,
    broken_gates: Vec<String>,
}

fn build(
    compiler: &Compiler,
    table: &[Gate],
    module: &Module,
    output: &Output,
    options: &Options,
) -> Result<Built> {
    let (name, mut cards) = (output.path.display(), module.cards(output));
    ensure!(!cards.is_empty(), "no card in xtask/src/ptx/card.rs loads {name}");
    cards.retain(|card| options.card.is_none_or(|chosen| chosen == card.architecture));

    let (fresh, committed) = (compiler.compile(module, output)?, shell::root().join(&output.path));
    let assemblies: Vec<_> =
        cards.into_iter().map(|card| Assembly::new(&fresh, card)).collect::<Result<_>>()?;
    let text = fs::read(fresh)?;
    if !fs::read(&committed).is_ok_and(|old| old == text) {
        ensure!(!options.check, "{name} is stale: run `cargo xtask ptx`");
        fs::create_dir_all(committed.parent().context("an output has a folder")?)?;
        fs::write(committed, &text)?;
    }

    let table = if output.is_fixture() { &[] } else { table };
    let mut printed = format!("{name} ({} KiB), registers:\n", text.len().div_ceil(1024));
    printed += &report::registers(&assemblies);
    let mut broken_gates = Vec::new();
    for assembly in &assemblies {
        broken_gates.extend(gates::failures(table, assembly)?);
        if let Some(pattern) = &options.sass {
            printed += &report::sass_counts(assembly, pattern, table)?;
        }
    }
    print!("{printed}");
    Ok(Built { assemblies, broken_gates })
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
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(|w| w.join().expect("a build thread panicked")).collect()
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
