//! Pieces that flow through the card.

use gramlin_device_runtime::internal::{
    Call, DeviceSlice, ExecutorInternals, Pipeline, Sender, Stages,
};
use gramlin_device_runtime::{Executor, PinnedVector, Result};
use gramlin_simulator::{Card, Failure, Live, Simulator};
use gramlin_testkit::{device, simulated};
use std::ops::Range;

const HALF: usize = 100;

/// Sends half of each piece staged and half directly, and brings back a copy made on the device.
struct Echo<'a> {
    call: &'a Call<'a>,
    input: &'a [u8],
    output: Vec<u8>,
    most_under_way: usize,
}

impl<'a> Stages<'a> for Echo<'a> {
    fn send(&mut self, piece: usize, sender: &mut Sender<'_, 'a>) -> Result<()> {
        self.most_under_way = self.most_under_way.max(piece + 1 - self.output.len() / (2 * HALF));
        let (first, second) = self.input[piece * 2 * HALF..][..2 * HALF].split_at(HALF);
        sender.stage(0..HALF, |mirror| mirror.copy_from_slice(first))?;
        sender.direct(HALF, second)
    }

    fn work(&mut self, _: usize, slot: &mut DeviceSlice<u8>) -> Result<()> {
        let [from, to] = slot.split_mut([2 * HALF; 2]);
        self.call.copy(to, from)
    }

    fn results(&self, _: usize) -> impl Iterator<Item = Range<usize>> {
        std::iter::once(2 * HALF..4 * HALF)
    }

    fn receive(&mut self, _: usize, mirror: &[u8], _: &DeviceSlice<u8>) -> Result<()> {
        self.output.extend(&mirror[2 * HALF..]);
        Ok(())
    }
}

fn input(exec: &Executor, pieces: usize) -> PinnedVector<u8> {
    let bytes: Vec<u8> = (0..pieces * 2 * HALF).map(|k| (k % 251) as u8).collect();
    PinnedVector::from_slice(exec, &bytes).unwrap()
}

/// Checks whatever came back, and returns the most pieces that were under way at once.
fn echo(exec: &Executor, input: &[u8], slots: usize) -> Result<usize> {
    exec.start_gpu()?.enter("echo", |call| {
        let mut stages = Echo { call, input, output: Vec::new(), most_under_way: 0 };
        let shape = Pipeline { pieces: input.len() / (2 * HALF), slot_bytes: 4 * HALF, slots };
        let outcome = call.pipeline(shape, &mut stages);
        let whole = if outcome.is_ok() { input.len() } else { stages.output.len() };
        assert_eq!(stages.output, input[..whole]);
        outcome.map(|()| stages.most_under_way)
    })
}

#[test]
fn pieces_overlap_and_come_back_in_order() {
    let exec = device();
    for (pieces, slots) in [0, 1, 2, 3, 10].into_iter().flat_map(|n| [(n, 1), (n, 2), (n, 3)]) {
        assert_eq!(echo(&exec, &input(&exec, pieces), slots).unwrap(), pieces.min(slots));
    }
}

#[test]
fn a_warm_run_allocates_nothing_and_one_piece_waits_once() {
    let exec = device();
    let input = input(&exec, 10);
    echo(&exec, &input, 3).unwrap();
    for (pieces, waits) in [(10, 11), (1, 1)] {
        let (before, bytes) = (exec.stats(), pieces * 2 * HALF);
        echo(&exec, &input[..bytes], 3).unwrap();
        let stats = exec.stats().since(&before);
        assert_eq!(
            (stats.waits, stats.device_allocations, stats.pinned_allocations),
            (waits, 0, 0)
        );
        assert_eq!((stats.bytes_to_device, stats.bytes_to_host), (bytes as u64, bytes as u64));
    }
    drop(input);
    exec.trim();
    assert_eq!((exec.stats().device_bytes, exec.stats().pinned_bytes), (0, 0));
}

#[test]
fn a_failure_at_any_call_leaves_nothing_under_way() {
    let simulator = Simulator::new(Card::h100());
    let exec = simulated(&simulator);
    let (whole, before) = (input(&exec, 5), simulator.call_count());
    echo(&exec, &whole, 3).unwrap();
    for call in 1..=simulator.call_count() - before {
        exec.trim();
        let doomed = input(&exec, 5);
        simulator.fail_call(call, Failure::LaunchFailed);
        assert!(echo(&exec, &doomed, 3).is_err(), "call {call}");
        // Freeing memory that a queued copy reads would be a violation.
        drop(doomed);
        assert_eq!(echo(&exec, &whole, 3), Ok(3));
    }
    drop((whole, exec));
    assert_eq!((simulator.violations(), simulator.live()), (vec![], Live::default()));
}
