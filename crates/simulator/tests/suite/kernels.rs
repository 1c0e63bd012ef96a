//! Kernels that are right on hardware are right here, and a bug planted in one is caught.

use crate::rig::{GRAM, LU_3, P, Rig, small_integers};
use gramlin_simulator::Simulator;

const LU_7: &str = include_str!("../../ptx/lu_7_by_4.ptx");
const LU_9: &str = include_str!("../../ptx/lu_9_by_32.ptx");

/// Runs the Gram fixture. `Err` holds the fault, and `Ok` whether the result is exactly right.
fn gram_is_right(rig: &Rig, ptx: &str, n: usize, p: usize) -> Result<bool, String> {
    const SPLITS: u32 = 2;
    let (x, w) = (small_integers(n * p, 1), small_integers(n, 2));
    let (x_there, w_there, gram) = (rig.upload(&x), rig.upload(&w), rig.alloc(8 * p * p));
    let gather = |partial, tiles, edge: usize, on_diagonal: bool| {
        let with = [partial, SPLITS.into(), edge as P, on_diagonal.into(), gram, p as P];
        let grid = [(edge * edge / 32) as u32, tiles];
        rig.ok(rig.launch(rig.load(ptx, "gather").1, grid, [32, 8], 0, &with));
    };
    if p <= 64 {
        let partial = rig.alloc(8 * SPLITS as usize * p * p);
        let narrow = rig.load(ptx, &format!("narrow_{p}")).1;
        rig.ok(rig.launch(narrow, [SPLITS, 1], [256, 1], 0, &[x_there, w_there, n as P, partial]));
        gather(partial, 1, p, true);
    }
    let side = p as u32 / 128;
    let passes = [("diagonal", side, 1), ("off_diagonal", side * side.saturating_sub(1) / 2, 2)];
    for (name, tiles, panels) in passes.into_iter().filter(|&(_, tiles, _)| tiles > 0) {
        let (kernel, shared) = (rig.load(ptx, name).1, 4 * (panels * 16 * 132 + 16) * 8);
        let partial = rig.alloc(8 * (tiles * SPLITS) as usize * 128 * 128);
        rig.ok(rig.cuFuncSetAttribute(kernel, 8, shared as i32));
        let with = [x_there, w_there, n as P, p as P, partial];
        rig.ok(rig.launch(kernel, [tiles, SPLITS], [256, 1], shared, &with));
        gather(partial, tiles, 128, panels == 1);
    }
    let expected =
        |e: usize| (0..n).map(|r| x[r * p + e / p] * w[r] * x[r * p + e % p]).sum::<f64>();
    Ok(rig.try_download::<f64>(gram, p * p)?.into_iter().eq((0..p * p).map(expected)))
}

/// Runs an LU fixture. `Err` holds the fault, and `Ok` whether LAPACK would accept every solution.
fn lu_is_right(rig: &Rig, ptx: &str, n: usize, threads_a_system: usize) -> Result<bool, String> {
    const BATCH: usize = 70;
    let fractions = small_integers(BATCH * n * n, 3).into_iter().map(|value| value / 19.0);
    let a: Vec<_> = fractions.zip(small_integers(BATCH * n * n, 4)).map(|(f, i)| f + i).collect();
    let b = small_integers(BATCH * n, 5);
    let [x, factors, rows] = [8, 8 * n, 4].map(|bytes| rig.alloc(BATCH * n * bytes));
    let with = [rig.upload(&a), rig.upload(&b), x, factors, rows, BATCH as P];
    let blocks = (BATCH * threads_a_system).div_ceil(64) as u32;
    rig.ok(rig.launch(rig.load(ptx, "solve").1, [blocks, 1], [64, 1], 0, &with));

    let x = rig.try_download::<f64>(x, BATCH * n)?;
    let norm = |values: &[f64]| values.iter().map(|value| value.abs()).sum::<f64>();
    Ok(a.chunks(n * n).zip(x.chunks(n)).zip(b.chunks(n)).all(|((a, x), b)| {
        let residual = |i: usize| b[i] - (0..n).map(|j| a[j * n + i] * x[j]).sum::<f64>();
        let a_norm = a.chunks(n).map(norm).fold(0.0, f64::max);
        let residuals: Vec<_> = (0..n).map(residual).collect();
        norm(&residuals) <= 30.0 * a_norm * norm(x) * f64::EPSILON / 2.0
    }))
}

/// `ptx` with every `from` replaced.
fn planted(ptx: &str, from: &str, to: &str) -> String {
    assert!(ptx.contains(from), "the fixture has no `{from}`");
    ptx.replace(from, to)
}

/// Whatever the seed, `run` must end in a fault that says `why`.
#[track_caller]
fn assert_caught(why: &str, run: impl Fn(&Rig) -> Result<bool, String>) {
    for seed in 0..3 {
        let fault = run(&Rig::on(Simulator::builder().seed(seed).build())).unwrap_err();
        assert!(fault.contains(why), "seed {seed}: {fault}");
    }
}

#[test]
fn the_narrow_gram_kernels_are_right() {
    for p in [16, 32, 48, 64] {
        assert_eq!(gram_is_right(&Rig::new(), GRAM, 304, p), Ok(true), "{p} columns");
    }
}

#[test]
fn the_tiled_gram_kernels_are_right() {
    let rig = Rig::new();
    assert_eq!(gram_is_right(&rig, GRAM, 176, 256), Ok(true));
    assert_eq!(rig.simulator.launched(), ["diagonal", "gather", "off_diagonal", "gather"]);
    assert!(rig.simulator.violations().is_empty());
}

#[test]
fn the_lu_kernels_are_right() {
    for (ptx, n, threads) in [(LU_3, 3, 1), (LU_7, 7, 4), (LU_9, 9, 32)] {
        assert_eq!(lu_is_right(&Rig::new(), ptx, n, threads), Ok(true), "order {n}");
    }
}

#[test]
fn a_missing_barrier_is_caught() {
    let narrow = planted(GRAM, "bar.sync \t0;", "");
    assert_caught("no barrier", |rig| gram_is_right(rig, &narrow, 304, 16));
    let ring = planted(GRAM, "barrier.sync 0;", "");
    assert_caught("no barrier", |rig| gram_is_right(rig, &ring, 176, 128));
    let staged = planted(LU_3, "bar.sync \t0;", "");
    assert_caught("no barrier", |rig| lu_is_right(rig, &staged, 3, 1));
}

#[test]
fn a_missing_warp_barrier_is_caught() {
    let ptx = planted(LU_7, "bar.warp.sync \t-1;", "");
    assert_caught("no barrier", |rig| lu_is_right(rig, &ptx, 7, 4));
}

#[test]
fn a_missing_or_lax_wait_for_asynchronous_copies_is_caught() {
    let missing = planted(LU_3, "cp.async.wait_all;", "");
    assert_caught("still in flight", |rig| lu_is_right(rig, &missing, 3, 1));
    let lax = planted(GRAM, "cp.async.wait_group 2;", "cp.async.wait_group 3;");
    assert_caught("still in flight", |rig| gram_is_right(rig, &lax, 176, 128));
}

#[test]
fn a_missing_wait_for_a_kernel_is_caught() {
    let rig = Rig::new();
    let (out, reader) = (rig.alloc(2048), Rig::on(rig.simulator.clone()));
    rig.ok(rig.launch(rig.load(GRAM, "narrow_16").1, [1, 1], [32, 1], 0, &[0, 0, 0, out]));
    assert!(reader.download::<f64>(out, 256).iter().all(|value| value.is_nan()));
    rig.ok(rig.cuStreamSynchronize(rig.stream));
    assert_eq!(reader.download::<f64>(out, 256), [0.0; 256]);
}

#[test]
fn a_read_out_of_bounds_is_caught() {
    // The weight four rows on becomes the one five rows on, which the last row does not have.
    let is_weight = |line: &&str| line.contains("ld.global.f64") && line.ends_with("+32];");
    let load = GRAM.lines().find(is_weight).unwrap();
    let ptx = planted(GRAM, load, &load.replace("+32]", "+40]"));
    let fault = gram_is_right(&Rig::new(), &ptx, 16, 16).unwrap_err();
    assert!(fault.contains("narrow_16") && fault.contains("bounds"), "{fault}");
}
