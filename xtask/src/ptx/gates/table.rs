//! Every gate. `cargo xtask ptx MODULE --sass KERNEL` prints what a kernel has.

use super::Measure::*;
use super::{EVERY_CARD, Gate, gate};
use crate::ptx::sass::ANY;

/// A kernel must pass every row that matches it.
#[rustfmt::skip]
pub fn table() -> Vec<Gate> {
    let mut gates = vec![
        gate("*/*", EVERY_CARD, &[SpilledBytes.at_most(8)]),

        gate("gram_tiles_*/*", EVERY_CARD, &[SpilledBytes.exactly(0)]),
        gate("cross_tiles_*/*", EVERY_CARD, &[SpilledBytes.exactly(0)]),
        gate("gram_tiles_*sm90/gram_rectangle_128", &[90], &[InLoop("DMMA").exactly(32), InLoop("BAR").exactly(1)]),
        gate("gram_tiles_sm90/gram_rectangle_128", &[90], &[InLoop("LDS").at_most(28), InLoop(ANY).at_most(220)]),
        gate("gram_tiles_shifted_sm90/gram_rectangle_128", &[90], &[InLoop("LDS").at_most(36), InLoop(ANY).at_most(260)]),
        gate("gram_tiles_sm90/gram_triangle_128", &[90], &[PerDmma("LDS").at_most(1), PerDmma(ANY).at_most(6.6)]),
        gate("gram_tiles_shifted_sm90/gram_triangle_128", &[90], &[PerDmma("LDS").at_most(1.25), PerDmma(ANY).at_most(7.6)]),
        // The other cards take four DMMA for each of sm_90's. For sm_120, ptxas also fills the wait
        // after each with dozens of idle instructions, so only the loads are counted there.
        gate("gram_tiles_sm*/gram_triangle_128", &[80, 86, 89, 100, 120], &[PerDmma("LDS").at_most(1.0 / 4.0)]),
        gate("gram_tiles_shifted_*/gram_triangle_128", &[80, 86, 89, 100, 120], &[PerDmma("LDS").at_most(1.25 / 4.0)]),
        gate("gram_tiles_*/gram_triangle_128", &[80, 86, 89, 100], &[PerDmma(ANY).at_most(3.1)]),

        // Memory sets the pace of these, so all of a round's loads must be in flight at once.
        gate("gram_narrow_*/gram_narrow_16", EVERY_CARD, &[BeforeDmma("LDG.128").exactly(16), Registers.at_most(128)]),
        gate("gram_narrow_*/gram_narrow_32", EVERY_CARD, &[BeforeDmma("LDG.128").exactly(12), Registers.at_most(128)]),
        gate("gram_narrow_*sm90/gram_narrow_64", EVERY_CARD, &[BeforeDmma("LDG.128").exactly(16)]),
        gate("gram_narrow_*sm80/gram_narrow_64", EVERY_CARD, &[BeforeDmma("LDG.128").exactly(8)]),
        gate("gram_narrow_*/gram_slim_*", EVERY_CARD, &[Registers.at_most(128)]),

        // Gathers are bound by latency, so half of a multiprocessor's threads must be resident.
        gate("blocks/*", EVERY_CARD, &[SpilledBytes.exactly(0)]),
        gate("blocks/blocks_m*", EVERY_CARD, &[Registers.at_most(64)]),
        gate("blocks/blocks_sum", EVERY_CARD, &[Registers.at_most(64)]),
        gate("blocks/blocks_moments", &[80, 86, 89, 90, 100, 120], &[InKernel("LDG.128").exactly(4)]),
        gate("blocks/blocks_sparse_gram", EVERY_CARD, &[ResidentBlocks(128).at_least(2)]),
        // These wait on scattered loads, which only many resident warps hide.
        gate("direct/*", EVERY_CARD, &[SpilledBytes.exactly(0), Registers.at_most(80)]),
        gate("normal/*", EVERY_CARD, &[SpilledBytes.exactly(0), Registers.at_most(64)]),
        gate("factors/arrow_shifts", EVERY_CARD, &[SpilledBytes.exactly(0), Registers.at_most(32)]),
        gate("lu_accuracy/*", EVERY_CARD, &[SpilledBytes.exactly(0), Registers.at_most(64)]),

        gate("glm/sweep_pass*", EVERY_CARD, &[Registers.at_most(168)]),
        // A band is in registers before its products start, and its refill is under way beside them.
        gate("glm_*/sweep_narrow", EVERY_CARD, &[SpilledBytes.exactly(0)]),
        gate("glm_16_sm90/sweep_narrow", &[90], &[Registers.at_most(128), InKernel("DMMA").exactly(2)]),
        gate("glm_32_sm90/sweep_narrow", &[90], &[Registers.at_most(168), InKernel("DMMA").exactly(6)]),
        gate("glm_48_sm90/sweep_narrow", &[90], &[InKernel("DMMA").exactly(12)]),
        gate("glm_64_sm90/sweep_narrow", &[90], &[InKernel("DMMA").exactly(20), InLoop("LDGSTS.128").exactly(8), InLoop(ANY).at_most(220)]),
    ];
    gates.extend(LU_PROBE.into_iter().flat_map(beside_lu_probe));
    gates
}

const LU_PROBE_CARDS: [u32; 4] = [80, 89, 90, 120];

/// The order, the resident blocks on each of those cards, and the DFMA of the LU probe.
///
/// The probe is a bare f64 kernel for one order, with no status and no run-time options, whose speed
/// was measured on an H100. For these figures it kept its factors and had our threads to a system,
/// staged through shared memory where that is one thread. It was built, assembled and counted as
/// this command does ours.
const LU_PROBE: [(u32, [u32; 4], u32); 15] = [
    (1, [32, 24, 32, 24], 18),
    (2, [17, 10, 24, 10], 26),
    (3, [17, 10, 20, 10], 39),
    (4, [14, 10, 14, 10], 59),
    (5, [9, 5, 10, 5], 88),
    (6, [6, 3, 8, 3], 128),
    (7, [6, 3, 6, 3], 181),
    (8, [4, 2, 4, 2], 249),
    (9, [3, 2, 4, 2], 334),
    (12, [8, 8, 8, 8], 340),
    (16, [8, 8, 8, 10], 395),
    (24, [4, 4, 4, 4], 1102),
    (32, [8, 8, 8, 10], 732),
    (40, [4, 4, 4, 4], 1931),
    (48, [4, 4, 4, 4], 2699),
];

/// The order, card and resident blocks where we miss the probe's less one, and hold what we have.
/// Order 4 also stages its vectors and pivots. Orders 16 and 32 would spill in the probe's registers.
const LU_SHORTFALLS: [(u32, u32, u32); 5] =
    [(4, 80, 12), (4, 89, 7), (4, 120, 7), (16, 120, 8), (32, 120, 8)];

fn beside_lu_probe((order, probe_blocks, probe_dfma): (u32, [u32; 4], u32)) -> [Gate; 4] {
    std::array::from_fn(|index| {
        let card = LU_PROBE_CARDS[index];
        let shortfall = LU_SHORTFALLS.iter().find(|known| (known.0, known.1) == (order, card));
        let blocks = shortfall.map_or(probe_blocks[index] - 1, |known| known.2);
        let mut limits = vec![ResidentBlocks(64).at_least(blocks)];
        if order >= 8 {
            limits.push(InKernel("DFMA").at_most(1.25 * f64::from(probe_dfma)));
        }
        gate(&format!("lu_{order}_f64/*"), &[card], &limits)
    })
}
