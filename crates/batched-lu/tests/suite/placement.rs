//! Where a batch runs, how it flows through a small card, and what a failing card leaves.

use crate::sample::{Sample, bits, cost, failed};
use gramlin_batched_lu::{
    DeviceVector, Error, GpuDispatchPolicy, Interleaved, PinnedVector, Rate, Rates,
};
use gramlin_simulator::{Card, Failure, Simulator};
use gramlin_testkit::{device_builder, gpu_always_wins, on_simulator, simulated};

/// A few pieces' worth of [`Sample`]s of order 3.
const SMALL_CARD: usize = 12 << 10;

#[test]
fn the_policy_counts_bytes_as_well_as_flops() {
    let simulator = Simulator::new(Card::h100());
    let rates = Rates::default().with(Rate::Latency, 0.0).with(Rate::CudaStartUp, 0.0);
    let rates = rates.with(Rate::KernelStartUp, 0.0).with(Rate::OrdinaryBus, 3e9);
    let policy = GpuDispatchPolicy::default().gemm_min_flops(1000).rates(rates);
    let exec = on_simulator(&simulator).policy(policy).threads(1).build().unwrap();

    // At order 12 this bus beats the CPU only if the factors do not come back.
    let sample = Sample::new(12, 3, 1, &[]);
    let (lu, (mut a, mut pivots, mut x)) = (sample.solver(&exec), sample.inputs());
    sample.assert_solutions(&lu.solve_inplace(&mut a, &mut pivots, &mut x).unwrap(), &x);
    assert!(simulator.opened().is_empty());
    sample.assert_solutions(&lu.solve_once(&sample.a, &sample.b, &mut x).unwrap(), &x);
    assert_eq!(exec.stats().bytes_to_device, 3 * (144 + 12) * 8);

    // Too little work for the policy, but an operand is there already.
    let tiny = Sample::new(2, 1, 1, &[]);
    let (a, mut x) = (DeviceVector::from_slice(&exec, &tiny.a).unwrap(), [0.0; 2]);
    let solve =
        || tiny.assert_solutions(&tiny.solver(&exec).solve_once(&a, &tiny.b, &mut x).unwrap(), &x);
    assert_eq!(cost(&exec, solve).bytes_to_device, 2 * 8);
}

#[test]
fn a_batch_larger_than_the_limit_flows_through_in_pieces() {
    let exec = device_builder().memory_limit(SMALL_CARD).build().unwrap();
    let sample = Sample::new(3, 500, 2, &[0, 17, 18, 250, 499]);
    let lu = sample.solver(&exec);
    let solve = || {
        let (a, mut pivots, mut b) = sample.inputs();
        let mut a = PinnedVector::from_slice(&exec, &a).unwrap();
        let stats = cost(&exec, || {
            sample.assert_solutions(&lu.solve_inplace(&mut a, &mut pivots, &mut b).unwrap(), &b);
        });
        sample.assert_factors(&a, &pivots);
        stats
    };
    assert!(solve().launches > 20);
    let warm = solve();
    assert_eq!((warm.device_allocations, warm.pinned_allocations), (0, 0));
    assert_eq!(warm.bytes_to_device, 500 * (9 + 6) * 8);

    let active: Vec<bool> = (0..500).map(|k| k % 7 < 4).collect();
    let mut x = Interleaved(vec![0.0; sample.x.len()]);
    let status = lu.only(&active).solve_once(&sample.a, &sample.b, &mut x).unwrap();
    assert_eq!(failed(&status), [0, 17, 499]);
    let packed: Vec<f64> = (0..x.0.len()).map(|k| x.0[k % 6 * 500 + k / 6]).collect();
    assert_eq!(bits(&packed), bits(&sample.blend(&active, &sample.x, &vec![0.0; packed.len()])));
}

#[test]
fn pieces_shrink_to_the_room_that_resident_operands_leave() {
    let sample = Sample::new(3, 100, 1, &[64]);
    let exec = device_builder().memory_limit(100 * 9 * 8 + 2000).build().unwrap();
    let (a, mut pivots, mut b) = sample.inputs();
    let mut a = DeviceVector::from_slice(&exec, &a).unwrap();
    let status = sample.solver(&exec).solve_inplace(&mut a, &mut pivots, &mut b).unwrap();
    sample.assert_solutions(&status, &b);
    sample.assert_factors(&a.to_vec().unwrap(), &pivots);
}

#[test]
fn a_resident_batch_with_no_room_for_its_codes_is_solved_in_pieces() {
    const SYSTEMS: usize = 1000;
    let exec = device_builder().memory_limit(3 * SYSTEMS * 8 + 2000).build().unwrap();
    let sample = Sample::new(1, SYSTEMS, 1, &[999]);
    let [a, b, mut x] =
        [&sample.a, &sample.b, &sample.b].map(|v| DeviceVector::from_slice(&exec, v).unwrap());
    let status = sample.solver(&exec).solve_once(&a, &b, &mut x).unwrap();
    sample.assert_solutions(&status, &x.to_vec().unwrap());
}

#[test]
fn a_limit_below_one_system_is_an_error_or_a_fallback() {
    let sample = Sample::new(12, 2, 1, &[]);
    let (mut a, mut pivots, mut b) = sample.inputs();
    let exec = device_builder().memory_limit(1000).build().unwrap();
    let refused = sample.solver(&exec).solve_inplace(&mut a, &mut pivots, &mut b);
    assert!(matches!(refused, Err(Error::OutOfMemory { .. })));

    let simulator = Simulator::new(Card::h100());
    let exec =
        on_simulator(&simulator).policy(gpu_always_wins()).memory_limit(1000).build().unwrap();
    let status = sample.solver(&exec).solve_inplace(&mut a, &mut pivots, &mut b).unwrap();
    sample.assert_solutions(&status, &b);
    assert_eq!(exec.stats().fallbacks, 1);
}

#[test]
fn a_failure_is_an_error_when_the_cpu_may_not_or_cannot_answer() {
    let (sample, simulator) = (Sample::new(3, 4, 1, &[]), Simulator::new(Card::h100()));
    let (mut a, mut pivots, _) = sample.inputs();
    simulator.fail_next("cuLaunchKernel", Failure::LaunchFailed);
    let demanded = sample.solver(&simulated(&simulator)).factorize(&mut a, &mut pivots);
    assert!(matches!(demanded, Err(Error::Device { .. })));
    assert_eq!(a, sample.a);

    let exec = on_simulator(&simulator).policy(gpu_always_wins()).build().unwrap();
    assert!(sample.solver(&exec).factorize(&mut a, &mut pivots).unwrap().is_ok());
    let mut resident = DeviceVector::from_slice(&exec, &sample.a).unwrap();
    simulator.fail_next("cuLaunchKernel", Failure::LaunchFailed);
    let outcome = sample.solver(&exec).factorize(&mut resident, &mut pivots);
    assert!(matches!(outcome, Err(Error::Device { .. })));
    assert_eq!(exec.stats().fallbacks, 0);
}
