//! Queued work runs as late as CUDA allows.

use crate::rig::{P, Rig};

const POISON: u64 = u64::MAX;
const NOT_READY: u32 = 600;

/// Zeroes a word on `producer`, calls `between`, and reads the word on `consumer`.
fn handed_over(rig: &Rig, producer: P, consumer: P, between: impl FnOnce()) -> u64 {
    let (word, seen) = (rig.alloc(8), rig.pinned_word());
    seen.set(1);
    rig.ok(rig.cuMemsetD8Async(word, 0, 8, producer));
    between();
    rig.ok(rig.cuMemcpyDtoHAsync_v2(seen.0, word, 8, consumer));
    rig.ok(rig.cuCtxSynchronize());
    seen.get()
}

#[test]
fn pinned_memory_is_touched_only_at_the_wait() {
    let rig = Rig::new();
    let (from, word, to) = (rig.pinned_word(), rig.alloc(8), rig.pinned_word());
    from.set(1);
    rig.ok(rig.cuMemcpyHtoDAsync_v2(word, from.0, 8, rig.stream));
    rig.ok(rig.cuMemcpyDtoHAsync_v2(to.0, word, 8, rig.stream));
    from.set(2);
    rig.ok(rig.cuStreamSynchronize(rig.new_stream()));
    assert_eq!(to.get(), POISON);
    rig.ok(rig.cuStreamSynchronize(rig.stream));
    assert_eq!(to.get(), 2);
}

#[test]
fn pageable_memory_is_read_at_the_call() {
    let rig = Rig::new();
    let mut values = [7_u64];
    let word = rig.upload(&values);
    values[0] = 8;
    assert_eq!([rig.download::<u64>(word, 1)[0], values[0]], [7, 8]);
}

#[test]
fn a_missing_wait_between_streams_shows() {
    let rig = Rig::new();
    let (a, b, event) = (rig.stream, rig.new_stream(), rig.get(|out| rig.cuEventCreate(out, 2)));
    assert_eq!(handed_over(&rig, a, b, || ()), POISON);
    assert_eq!(handed_over(&rig, b, a, || ()), POISON);

    let record = || rig.ok(rig.cuEventRecord(event, a));
    let wait = || rig.ok(rig.cuStreamWaitEvent(b, event, 0));
    let in_turn =
        |steps: [&dyn Fn(); 2]| handed_over(&rig, a, b, || steps.iter().for_each(|s| s()));
    assert_eq!(in_turn([&record, &wait]), 0);
    assert_eq!(in_turn([&wait, &record]), POISON);
}

#[test]
fn the_null_stream_takes_turns_with_blocking_streams_only() {
    let rig = Rig::new();
    let apart = rig.get(|out| rig.cuStreamCreateWithPriority(out, 1, 0));
    let pairs = [(0, rig.stream), (rig.stream, 0), (0, apart), (apart, 0)];
    assert_eq!(pairs.map(|(a, b)| handed_over(&rig, a, b, || ())), [0, 0, POISON, POISON]);
}

#[test]
fn an_event_covers_only_earlier_work_and_survives_its_stream() {
    let rig = Rig::new();
    let (word, event) = (rig.pinned_word(), rig.get(|out| rig.cuEventCreate(out, 0)));
    rig.ok(rig.cuMemsetD8Async(word.0, 0, 8, rig.stream));
    rig.ok(rig.cuEventRecord(event, rig.stream));
    rig.ok(rig.cuMemsetD8Async(word.0, 1, 1, rig.stream));
    rig.ok(rig.cuStreamDestroy_v2(rig.stream));
    assert_eq!((rig.cuEventQuery(event), word.get()), (NOT_READY, POISON));
    rig.ok(rig.cuEventSynchronize(event));
    assert_eq!((rig.cuEventQuery(event), word.get()), (0, 0));
    rig.ok(rig.cuCtxSynchronize());
    assert_eq!(word.get(), 1);

    rig.ok(rig.cuEventDestroy_v2(event));
    rig.rejects(rig.cuEventSynchronize(event), 400, "event was destroyed");
    rig.rejects(rig.cuStreamSynchronize(rig.stream), 400, "stream was destroyed");
}

#[test]
fn polling_ends() {
    let rig = Rig::new();
    let word = rig.pinned_word();
    rig.ok(rig.cuMemsetD8Async(word.0, 0, 8, rig.stream));
    let polls = [(); 3].map(|()| (rig.cuStreamQuery(rig.stream), word.get()));
    assert_eq!(polls, [(NOT_READY, POISON), (NOT_READY, POISON), (0, 0)]);
}
