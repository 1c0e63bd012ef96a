//! What each operation really does, and how well each side takes to it.

use crate::DispatchOp;
use crate::machine::Speeds;
use crate::padding::{cross_products, gram_products};

/// Seconds for each row of a triangle, in which the steps of a vendor routine wait for one another.
const POTRF_STEP: f64 = 0.42e-6;
const TRSM_STEP: f64 = 0.07e-6;
const EIGEN_STEP: f64 = 10e-6;
/// The share of a card's `f32` rate that kernels for small systems reach.
const SMALL_SYSTEMS_SHARE: f64 = 0.06;
/// From this many right-hand sides for each row of each system, those kernels share them out.
const SHARED_OUT_FROM: f64 = 128.0;

/// A sum at a scattered place costs a CPU about so many flops of a large product,
const SCATTERED_FLOPS: f64 = 32.0;
/// and a card so many entries: a row's number, and a whole sector for its weight.
const GATHERED_ENTRIES: f64 = 4.5;

pub(crate) struct Work {
    /// Only one triangle of a symmetric result counts.
    flops: f64,
    /// The same with what the card pads.
    gpu_flops: f64,
    /// The entries that pass through memory.
    entries: f64,
    /// Those that a card reads as well.
    gathered: f64,
    /// The share of a thread's rate in a large product that it reaches.
    cpu_share: f64,
    /// The most threads that it keeps busy.
    most_threads: f64,
    /// The share of the card's `f32` rate that it could reach, were arithmetic no limit.
    gpu_share: f64,
    /// The most multiprocessors that it keeps busy.
    most_blocks: f64,
    /// Time on the card that no faster card shortens.
    serial_seconds: f64,
}

/// Rises from 0 to 1 with `size`, and is ½ at `half`.
fn ramp(size: f64, half: f64) -> f64 {
    size.max(1.0) / (size.max(1.0) + half)
}

impl Work {
    pub(crate) fn of(op: DispatchOp, capability: (u32, u32)) -> Self {
        use DispatchOp::*;
        let real = |size: usize| size as f64;
        let flops = op.flops() as f64;
        match op {
            Gemm { m, n, k } => Self::products([1, m, n, k].map(real)),
            BatchedGemm { batch, m, n, k } => Self::products([batch, m, n, k].map(real)),
            Gemv { m, k } => Self::plain(flops, real(m) * real(k), 1.0),
            Trsm { m, n } => {
                let [m, n] = [m, n].map(real);
                let solve = Self::plain(flops, m * (m / 2.0 + 2.0 * n), ramp(m, 64.0));
                Self { most_threads: n / 16.0, serial_seconds: m * TRSM_STEP, ..solve }
            }
            Potrf { p, batch } => {
                let [p, batch] = [p, batch].map(real);
                let factor = Self::plain(batch * p * p * p / 3.0, batch * p * p, ramp(p, 256.0));
                let most_threads = batch * (p / 256.0).max(1.0);
                Self {
                    most_threads,
                    gpu_share: ramp(p, 4096.0),
                    // The card takes the matrices one after another.
                    serial_seconds: batch * p * POTRF_STEP,
                    ..factor
                }
            }
            SymmetricEigen { p } => {
                let p = real(p);
                // The reduction reads what is left of the triangle for each column.
                let steps = Self::plain(flops, p * p * p / 6.0, 0.5 * ramp(p, 128.0));
                Self {
                    most_threads: p / 512.0,
                    gpu_share: 0.1,
                    serial_seconds: p * EIGEN_STEP,
                    ..steps
                }
            }
            XtDiagX { n, p } => Self::gram(real(n), real(p), gram_products(real(p), capability)),
            BlockXtDiagX { n, dense, entries, products } => {
                let [n, dense, entries, products] = [n, dense, entries, products].map(real);
                let gram = Self::gram(n, dense, gram_products(dense, capability));
                let scattered = entries * (1.0 + dense / 4.0) + products;
                Self {
                    flops: gram.flops + SCATTERED_FLOPS * scattered * gram.cpu_share,
                    entries: gram.entries + entries,
                    gathered: entries * dense + GATHERED_ENTRIES * (entries + products),
                    ..gram
                }
            }
            JointHessian2x2 { n, pa, pb } => {
                let [n, pa, pb] = [n, pa, pb].map(real);
                let grams = gram_products(pa, capability) + gram_products(pb, capability);
                Self::gram(n, pa + pb, grams + cross_products(pa, pb, capability))
            }
            XtDiagY { n, px, q } => {
                let [n, px, q] = [n, px, q].map(real);
                let product = Self::plain(flops, n * (px + q + 1.0), ramp(px.min(q), 8.0));
                Self { gpu_flops: 2.0 * n * cross_products(px, q, capability), ..product }
            }
            SmallDenseBatchedPotrf { p, batch } => {
                Self::small_systems(flops, [p, batch, 0].map(real))
            }
            BatchedLuFactor { n, batch, rhs } | BatchedLuSubstitute { n, batch, rhs } => {
                Self::small_systems(flops, [n, batch, rhs].map(real))
            }
        }
    }

    fn plain(flops: f64, entries: f64, cpu_share: f64) -> Self {
        Self {
            flops,
            gpu_flops: flops,
            entries,
            gathered: 0.0,
            cpu_share,
            most_threads: f64::INFINITY,
            gpu_share: 1.0,
            most_blocks: f64::INFINITY,
            serial_seconds: 0.0,
        }
    }

    fn products([batch, m, n, k]: [f64; 4]) -> Self {
        let (flops, entries) = (2.0 * batch * m * n * k, batch * (m * k + k * n + m * n));
        let shortest = m.min(n).min(k);
        Self { gpu_share: ramp(shortest, 16.0), ..Self::plain(flops, entries, ramp(shortest, 8.0)) }
    }

    fn gram(n: f64, p: f64, products_on_card: f64) -> Self {
        let gram = Self::plain(n * p * (p + 1.0), n * (p + 1.0), ramp(p, 32.0));
        Self { gpu_flops: 2.0 * n * products_on_card, ..gram }
    }

    /// A system gets at most one thread of the CPU, or one block of the card.
    fn small_systems(flops: f64, [order, batch, rhs]: [f64; 3]) -> Self {
        let systems = Self::plain(flops, batch * order * (order + rhs), ramp(order, 128.0));
        let is_shared_out = rhs >= SHARED_OUT_FROM * order * batch;
        let most_blocks = if is_shared_out { f64::INFINITY } else { batch };
        Self { most_threads: batch, most_blocks, gpu_share: SMALL_SYSTEMS_SHARE, ..systems }
    }

    /// Seconds on the CPU and on the card, each bound by its arithmetic or by its memory.
    pub(crate) fn seconds(&self, speeds: &Speeds, threads: usize, is_single: bool) -> [f64; 2] {
        let (entry_bytes, cpu_lanes, gpu_flops) = match is_single {
            true => (4.0, 2.0, speeds.gpu_single_flops),
            false => (8.0, 1.0, speeds.gpu_double_flops),
        };
        let bound = |(work, entries): (f64, f64), flops: f64, bandwidth: f64| {
            (work / flops).max(entries * entry_bytes / bandwidth)
        };
        let busy_threads = self.most_threads.min(threads as f64).max(1.0);
        let cpu_flops = busy_threads * speeds.flops_a_thread * cpu_lanes * self.cpu_share;
        let busy_share = (self.most_blocks.max(1.0) / speeds.multiprocessors).min(1.0);
        let gpu_flops = busy_share * gpu_flops.min(speeds.gpu_single_flops * self.gpu_share);
        let on_card = self.serial_seconds
            + bound(
                (self.gpu_flops, self.entries + self.gathered),
                gpu_flops,
                speeds.gpu_bandwidth,
            );
        [bound((self.flops, self.entries), cpu_flops, speeds.cpu_bandwidth), on_card]
    }
}
