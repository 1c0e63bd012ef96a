//! Every kind and arrangement of operand, masks, and what crosses the bus for them.

use crate::sample::{Sample, bits, cost, failed};
use gramlin_batched_lu::{
    BatchStatus, CooperativeLUpp, DeviceVector, Error, Executor, Failure, Interleaved, Layout,
    LuFactors, PinnedVector, Strided,
};
use gramlin_testkit::{device, device_builder, executors};

/// `packed` with these strides, in a vector that holds `filler` everywhere else.
fn spread<E: Copy>(
    packed: &[E],
    systems: usize,
    [between, within]: [usize; 2],
    filler: E,
) -> Vec<E> {
    let elements = packed.len() / systems;
    let mut vector = vec![filler; (systems - 1) * between + (elements - 1) * within + 3];
    for (k, &value) in packed.iter().enumerate() {
        vector[k / elements * between + k % elements * within] = value;
    }
    vector
}

fn interleave<E: Copy>(packed: &[E], systems: usize) -> Vec<E> {
    (0..packed.len())
        .map(|k| packed[k % systems * (packed.len() / systems) + k / systems])
        .collect()
}

#[test]
fn handles_cross_threads() {
    fn is_shared<H: Send + Sync + 'static>(_: &H) {}
    let lu = CooperativeLUpp::<f32>::new(&device(), 1, Layout::RowMajor);
    let factors: LuFactors<f32> = lu.factors(&[2.0, 0.0]).unwrap();
    is_shared(&lu);
    is_shared(&factors);
    is_shared::<BatchStatus>(factors.status());
    std::thread::scope(|scope| {
        for step in 1..5_u8 {
            let factors = &factors;
            scope.spawn(move || {
                let mut b = [2.0 * f32::from(step); 2];
                assert_eq!(failed(&factors.solve_inplace(&mut b).unwrap()), [1]);
                assert_eq!(b[0], f32::from(step));
            });
        }
    });
}

#[test]
fn a_status_names_each_failure() {
    for exec in executors() {
        let lu = CooperativeLUpp::<f64>::new(&exec, 1, Layout::ColMajor);
        let (a, b) = ([1.0, 0.0, f64::NAN, 1.0, 1.0], [1.0, 1.0, 1.0, f64::INFINITY, 1.0]);
        let status = lu.substitute(&a, &[0, 0, 0, 0, 1], &b, &mut [0.0; 5]).unwrap();
        let reasons: Vec<_> = status.failures().map(|(k, why)| format!("{k}: {why}")).collect();
        let expected = [
            "1: the matrix is singular at column 0",
            "2: NaN or infinity in the matrix reached the pivot of column 0",
            "3: NaN or infinity in a right-hand side or its solution",
            "4: the pivots are not a permutation",
        ];
        assert_eq!(reasons, expected);
        assert!(!status.is_ok());
        assert_eq!((status.failure(0), status.failure(4)), (None, Some(Failure::InvalidPivots)));
        assert_eq!(status.failure(1).unwrap().column(), Some(0));
    }
}

#[test]
fn each_operand_has_its_own_place() {
    let (sample, other) = (Sample::new(3, 37, 2, &[5, 36]), device());
    for exec in executors() {
        let lu = sample.solver(&exec);
        // The second executor's memory is foreign to the solver.
        for owner in [&exec, &other] {
            let (a, mut pivots, b) = sample.inputs();
            let mut a = DeviceVector::from_slice(owner, &a).unwrap();
            let mut b = PinnedVector::from_slice(owner, &b).unwrap();
            let status = lu.solve_inplace(&mut a, &mut pivots[..], &mut b).unwrap();
            sample.assert_solutions(&status, &b);
            sample.assert_factors(&a.to_vec().unwrap(), &pivots);

            let factors = PinnedVector::from_slice(owner, &sample.factors).unwrap();
            let pivots = DeviceVector::from_slice(owner, &pivots).unwrap();
            let mut x = DeviceVector::zeros(owner, b.len()).unwrap();
            let status = lu.substitute(&factors, &pivots, &sample.b, &mut x).unwrap();
            sample.assert_solutions(&status, &x.to_vec().unwrap());
        }
    }
}

#[test]
fn interleaved_operands_mix_with_packed_ones() {
    for (exec, systems) in executors().iter().flat_map(|exec| [(exec, 1), (exec, 37)]) {
        let sample = Sample::new(3, systems, 2, &[]);
        let (a, mut pivots, b) = sample.inputs();
        let mut a = Interleaved(interleave(&a, systems));
        let b = Interleaved(DeviceVector::from_slice(exec, &interleave(&b, systems)).unwrap());
        let mut x = vec![0.0; sample.x.len()];
        let status = sample.solver(exec).solve(&mut a, &mut Interleaved(&mut pivots), &b, &mut x);
        sample.assert_solutions(&status.unwrap(), &x);
        assert_eq!(a.0, interleave(&sample.factors, systems));
        assert_eq!(pivots, interleave(&sample.pivots, systems));
    }
}

#[test]
fn a_batch_of_several_megabytes_is_staged_by_several_threads() {
    const SYSTEMS: usize = 40_000;
    let exec = device_builder().threads(3).build().unwrap();
    let sample = Sample::new(3, SYSTEMS, 1, &[1, SYSTEMS - 1]);
    let active: Vec<bool> = (0..SYSTEMS).map(|k| k % 1000 != 500).collect();
    let (a, mut pivots, mut b) = sample.inputs();
    let mut a = Interleaved(interleave(&a, SYSTEMS));
    let status = sample.solver(&exec).only(&active).solve_inplace(&mut a, &mut pivots, &mut b);
    assert_eq!((failed(&status.unwrap()), exec.stats().launches), (sample.singular.clone(), 2));
    let factors = interleave(&sample.blend(&active, &sample.factors, &sample.a), SYSTEMS);
    assert!(bits(&a.0) == bits(&factors));
    assert!(bits(&b) == bits(&sample.blend(&active, &sample.x, &sample.b)));
}

#[test]
fn a_view_with_gaps_is_copied_only_once_its_length_is_right() {
    let (three, mut x) = (ndarray::arr1(&[3.0]), [0.0; 2]);
    for exec in executors() {
        let lu = CooperativeLUpp::<f64>::new(&exec, 1, Layout::ColMajor);
        assert!(lu.solve_once(&[2.0, 4.0], &three.broadcast(2).unwrap(), &mut x).unwrap().is_ok());
        assert_eq!(x, [1.5, 0.75]);
        let endless = lu.solve_once(&[2.0, 4.0], &three.broadcast(1 << 50).unwrap(), &mut x);
        assert!(matches!(endless, Err(Error::ShapeMismatch { expected: 2, .. })));
    }
}

#[test]
fn strides_leave_the_gaps_alone() {
    let (systems, sample) = (7, Sample::new(3, 7, 1, &[]));
    // Padded, interleaved and padded, spaced out, and woven so that neither stride spans the other.
    for strides in [[11, 1], [1, 9], [19, 2], [9, 7], [5, 7]] {
        for exec in executors() {
            let (a, pivots, b) = sample.inputs();
            let on_host = |packed: &[f64]| spread(packed, systems, strides, -7.0);
            let [between, within] = strides;
            let mut a = Strided::new(on_host(&a), systems, between, within);
            let mut pivots =
                Strided::new(spread(&pivots, systems, strides, -7), systems, between, within);
            let b = DeviceVector::from_slice(&exec, &on_host(&b)).unwrap();
            let mut b = Strided::new(b, systems, between, within);
            assert!(
                sample.solver(&exec).solve_inplace(&mut a, &mut pivots, &mut b).unwrap().is_ok()
            );
            assert_eq!(a.into_inner(), on_host(&sample.factors));
            assert_eq!(pivots.into_inner(), spread(&sample.pivots, systems, strides, -7));
            assert_eq!(b.into_inner().to_vec().unwrap(), on_host(&sample.x));
        }
    }
}

#[test]
fn a_mask_keeps_every_bit_of_skipped_systems_wherever_anything_lies() {
    let sample = Sample::new(3, 40, 2, &[3, 4, 39]);
    let patterns: [fn(usize) -> bool; 3] = [|k| k % 3 != 0 || k > 30, |_| false, |_| true];
    for (exec, pattern) in
        executors().iter().flat_map(|exec| patterns.map(|pattern| (exec, pattern)))
    {
        let active: Vec<bool> = (0..sample.systems).map(pattern).collect();
        let flags: Vec<u8> = active.iter().map(|&active| 200 * u8::from(active)).collect();
        let (lu, flags) = (sample.solver(exec), DeviceVector::from_slice(exec, &flags).unwrap());
        for (mask_on_device, a_on_device) in
            [(false, false), (false, true), (true, false), (true, true)]
        {
            let (mut a, mut pivots, mut b) = sample.inputs();
            let mut resident = DeviceVector::from_slice(exec, &a).unwrap();
            let status = match (mask_on_device, a_on_device) {
                (false, false) => lu.only(&active).solve_inplace(&mut a, &mut pivots, &mut b),
                (false, true) => lu.only(&active).solve_inplace(&mut resident, &mut pivots, &mut b),
                (true, false) => lu.only(&flags).solve_inplace(&mut a, &mut pivots, &mut b),
                (true, true) => lu.only(&flags).solve_inplace(&mut resident, &mut pivots, &mut b),
            };
            let a = if a_on_device { resident.to_vec().unwrap() } else { a };
            let (old_a, old_pivots, old_b) = sample.inputs();
            assert_eq!(bits(&a), bits(&sample.blend(&active, &sample.factors, &old_a)));
            assert_eq!(pivots, sample.blend(&active, &sample.pivots, &old_pivots));
            assert_eq!(bits(&b), bits(&sample.blend(&active, &sample.x, &old_b)));
            let singular: Vec<_> = sample.singular.iter().copied().filter(|&k| active[k]).collect();
            assert_eq!(failed(&status.unwrap()), singular);
        }
    }
}

#[test]
fn only_what_is_needed_crosses_the_bus() {
    const WORD: u64 = 4;
    let (exec, sample) = (device(), Sample::new(4, 10, 1, &[]));
    let (lu, [matrix, rows, vector]) = (sample.solver(&exec), [128, 16, 32]);
    let traffic = |work: &mut dyn FnMut() -> gramlin_batched_lu::Result<BatchStatus>| {
        let stats = cost(&exec, || assert!(work().unwrap().is_ok()));
        assert_eq!(stats.waits, 1);
        (stats.bytes_to_device, stats.bytes_to_host - WORD)
    };
    let (mut a, mut pivots, mut x) = sample.inputs();
    let once = (10 * (matrix + vector), 10 * vector);
    assert_eq!(traffic(&mut || lu.solve_once(&a, &sample.b, &mut x)), once);
    let padded = Strided::new(spread(&a, 10, [50, 2], 0.0), 10, 50, 2);
    assert_eq!(traffic(&mut || lu.solve_once(&padded, &sample.b, &mut x)), once);
    let active: Vec<_> = (0..10).map(|k| k % 4 == 0).collect();
    let three = (3 * (matrix + vector), 3 * vector);
    assert_eq!(traffic(&mut || lu.only(&active).solve_once(&a, &sample.b, &mut x)), three);
    assert_eq!(
        traffic(&mut || lu.factorize(&mut a, &mut pivots)),
        (10 * matrix, 10 * (matrix + rows))
    );
    let canonical = (10 * (matrix + rows), 10 * vector);
    assert_eq!(traffic(&mut || lu.substitute_canonical(&a, &pivots, 2..3, &mut x)), canonical);
}

#[test]
fn a_warm_step_on_the_device_waits_once_and_allocates_nothing() {
    let (exec, sample) = (device(), Sample::new(4, 50, 1, &[9]));
    let lu = sample.solver(&exec);
    let [a, b, mut x] =
        [&sample.a, &sample.b, &sample.b].map(|v| DeviceVector::from_slice(&exec, v).unwrap());
    let flags: Vec<u8> = (0..50).map(|k| u8::from(k != 9)).collect();
    let active = DeviceVector::from_slice(&exec, &flags).unwrap();
    let mut step = || assert!(lu.only(&active).solve_once(&a, &b, &mut x).unwrap().is_ok());
    step();
    let stats = cost(&exec, step);
    assert_eq!((stats.waits, stats.device_allocations, stats.pinned_allocations), (1, 0, 0));
    assert_eq!((stats.bytes_to_device, stats.bytes_to_host), (0, 4));

    // The codes come back only for a failure.
    let stats = cost(&exec, || assert_eq!(failed(&lu.solve_once(&a, &b, &mut x).unwrap()), [9]));
    assert_eq!(stats.bytes_to_host, 4 + 50 * 4);
}

#[test]
fn empty_batches_give_the_empty_answer() {
    let (none, no_pivots): ([f64; 0], [i32; 0]) = ([], []);
    for (exec, order) in [Executor::cpu(), device()].iter().flat_map(|exec| [(exec, 0), (exec, 5)])
    {
        let lu = CooperativeLUpp::<f64>::new(exec, order, Layout::ColMajor);
        let mut strided = Strided::new([1.0], 0, 0, 0);
        assert!(lu.solve_inplace(&mut { none }, &mut { no_pivots }, &mut strided).unwrap().is_ok());
        assert!(
            lu.substitute_canonical(&none, &no_pivots, 0..order, &mut { none }).unwrap().is_ok()
        );
        let factors = lu.factors(&none).unwrap();
        assert!(factors.inverse(&mut { none }).unwrap().is_ok());
        assert_eq!((factors.systems(), factors.determinants().unwrap()), (0, vec![]));
        assert_eq!(lu.pivots_to_lapack(&no_pivots).unwrap(), no_pivots);
        assert_eq!(exec.stats().launches, 0);
    }
}

#[test]
fn with_no_right_hand_sides_a_solve_only_factors() {
    let sample = Sample::new(3, 5, 1, &[2]);
    for exec in executors() {
        let (mut a, mut pivots, _) = sample.inputs();
        let lu = sample.solver(&exec).right_hand_sides(0);
        assert_eq!(failed(&lu.solve_inplace(&mut a, &mut pivots, &mut [0.0; 0]).unwrap()), [2]);
        sample.assert_factors(&a, &pivots);
    }
}

#[test]
fn a_groups_sizes_are_those_of_the_header() {
    let lu = |order| CooperativeLUpp::<f64>::new(&Executor::cpu(), order, Layout::ColMajor);
    let sizes =
        |lu: CooperativeLUpp<f64>| (lu.threads_per_system().unwrap(), lu.workspace_size().unwrap());
    assert_eq!(
        [0, 7, 33, 121].map(|order| sizes(lu(order))),
        [(1, 0), (7, 23), (17, 69), (31, 242)]
    );
    assert_eq!(sizes(lu(7).rows_per_thread(usize::MAX)), (1, 14));
    assert!(lu(7).rows_per_thread(0).workspace_size().is_err());
    // A kernel that got too little shared memory would corrupt its neighbours.
    let header = include_str!("../../include/cooperative_lu/team.cuh");
    assert!(header.contains("return n + (n > 2 * threads + 2 ? n : 2 * threads + 2);"));
}
