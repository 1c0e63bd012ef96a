//! The CPU and the device against the plain LU, bit for bit, over orders, batches and knobs.

use crate::lu_entry_points::{check_each_task, check_on};
use crate::lu_matrices::{Entries, Float};
use crate::lu_oracle::{Case, conventions};
use gramlin_batched_lu::Layout;
use gramlin_cpu_reference::PlainLu;
use gramlin_testkit::{Rng, device_generations, executors, for_all};
use proptest::option;
use proptest::sample::select;

const PIVOTING: [Entries; 3] = [Entries::Uniform, Entries::Ties, Entries::SignedZeros];

/// One order for each way that a back end works, most of them just past a size class.
const ORDERS: [usize; 9] = [1, 3, 4, 7, 9, 13, 19, 33, 50];

fn check_every_order<T: Float>() {
    let executors = executors();
    for plain in (1..=66).chain([121, 200]).flat_map(conventions::<T>) {
        let case = Case::random(plain, if plain.order <= 66 { 3 } else { 1 }, 1, &PIVOTING);
        let oracle = case.oracle();
        assert!(oracle.failures.iter().all(|&(system, _)| system > 0), "{case:?}");
        executors.iter().for_each(|exec| check_each_task(exec, &oracle));
    }
}

#[test]
fn every_order_in_f64() {
    check_every_order::<f64>();
}

#[test]
fn every_order_in_f32() {
    check_every_order::<f32>();
}

#[test]
#[ignore = "full size, for a real GPU"]
fn full_size_batches_of_every_order() {
    let executors = executors();
    for n in (1..=66).chain([121, 200]) {
        let systems = 200_000 / (n * n) + 1;
        for convention in 0..4 {
            let rhs_count = 1 + convention / 2;
            check_on(
                &executors,
                &Case::random(conventions::<f64>(n)[convention], systems, rhs_count, &Entries::ALL),
            );
            check_on(
                &executors,
                &Case::random(conventions::<f32>(n)[convention], systems, rhs_count, &Entries::ALL),
            );
        }
    }
}

/// With ties, signed zeros, subnormals and overflow among the entries.
fn check_every_convention<T: Float>() {
    let executors = executors();
    for n in ORDERS {
        for (index, plain) in conventions::<T>(n).into_iter().enumerate() {
            let systems = if n < 10 { 30 } else { Entries::ALL.len() };
            check_on(
                &executors,
                &Case::random(plain, systems, 1 + (index + n) % 4 / 2, &Entries::ALL),
            );
        }
    }
}

#[test]
fn every_entry_point_in_every_convention_in_f64() {
    check_every_convention::<f64>();
}

#[test]
fn every_entry_point_in_every_convention_in_f32() {
    check_every_convention::<f32>();
}

#[test]
fn batches_need_not_fill_a_warp_a_block_or_a_vector() {
    let executors = executors();
    let counts = [1, 2, 3, 5, 7, 8, 9, 15, 17, 31, 32, 33, 65, 127, 129, 257];
    for (n, most) in [(2, 257), (3, 257), (8, 129), (11, 33), (17, 17)] {
        for systems in counts.into_iter().filter(|&systems| systems <= most) {
            let case = Case::random(conventions::<f64>(n)[systems % 4], systems, 1, &PIVOTING);
            let narrow = Case::random(conventions::<f32>(n)[systems % 3], systems, 1, &PIVOTING);
            for exec in &executors {
                check_each_task(exec, &case.oracle());
                check_each_task(exec, &narrow.oracle());
            }
        }
    }
}

#[test]
fn thresholds_and_floors_change_pivots_and_failures_alike_everywhere() {
    let executors = executors();
    for n in [3, 7, 12, 33, 50] {
        let case =
            Case::random(PlainLu::<f64>::new(n, Layout::ColMajor), 120 / n + 1, 1, &PIVOTING[..2]);
        let (default, mut changed) = (case.oracle(), [false; 2]);
        let knobs = [(0.1, f64::MIN_POSITIVE), (0.5, 1e-3), (1e-300, 0.25), (1.0, 1.0)];
        for ((threshold, floor), plain) in knobs.into_iter().zip(conventions(n)) {
            let plain =
                PlainLu { relative_pivot_threshold: threshold, singular_floor: floor, ..plain };
            let case = Case { plain, ..case.clone() };
            let oracle = case.oracle();
            executors.iter().for_each(|exec| check_each_task(exec, &oracle));
            changed[0] |= !plain.logical && oracle.pivots != default.pivots;
            changed[1] |= oracle.failures != default.failures;
        }
        assert_eq!(changed, [true; 2], "the knobs must matter at order {n}");
    }
}

fn check_subnormal_pivots<T: Float>() {
    let executors = executors();
    for n in [2, 6, 17, 50] {
        let floor = T::nearest(T::MIN_POSITIVE.into() * 2.0 * T::UNIT_ROUNDOFF);
        let plain = PlainLu { singular_floor: floor, ..conventions(n)[n % 4] };
        let case = Case::random(plain, 100 / n, 1, &[Entries::Tiny]);
        let oracle = case.oracle();
        let is_subnormal = |&entry: &T| entry > T::nearest(0.0) && entry < T::MIN_POSITIVE;
        assert!(oracle.factors.iter().any(is_subnormal) && oracle.failures.len() < case.systems);
        executors.iter().for_each(|exec| check_each_task(exec, &oracle));
    }
}

#[test]
fn subnormals_are_not_flushed() {
    check_subnormal_pivots::<f64>();
    check_subnormal_pivots::<f32>();
}

#[test]
fn rows_per_thread_changes_no_bit() {
    let executors = executors();
    for n in [1, 7, 16, 35] {
        for (index, rows) in [1, 2, 3, 5, n, n + 1, usize::MAX].into_iter().enumerate() {
            let mut case =
                Case::random(conventions::<f64>(n)[index % 4], 40 / n + 2, 2, &Entries::ALL);
            let mut narrow = Case::random(conventions::<f32>(n)[index % 3], 2, 1, &PIVOTING);
            (case.rows_per_thread, narrow.rows_per_thread) = (Some(rows), Some(rows));
            check_on(&executors, &case);
            executors.iter().for_each(|exec| check_each_task(exec, &narrow.oracle()));
        }
    }
}

#[test]
fn every_generation_of_card_gives_the_same_bits() {
    let devices = device_generations();
    // The last two fit in the shared memory of only some of them.
    for (n, systems) in [(3, 70), (9, 9), (20, 3), (40, 2), (64, 1), (100, 1), (121, 1)] {
        let case = Case::random(conventions::<f64>(n)[n % 4], systems, 1, &PIVOTING);
        let narrow = Case::random(conventions::<f32>(n)[n % 3], systems, 2, &PIVOTING);
        let oracles = (case.oracle(), narrow.oracle());
        for exec in &devices {
            check_each_task(exec, &oracles.0);
            if n <= 40 {
                check_each_task(exec, &oracles.1);
            }
        }
    }
}

fn check_random_cases<T: Float>() {
    let executors = executors();
    let shape = (1..=24_usize, 1..=20_usize, 1..=5_usize, option::weighted(0.2, 1..=9_usize));
    let knobs = (0..4_usize, select(&[1.0, 0.9, 0.1, 1e-6][..]), select(&[1e-30, 1e-2][..]));
    for_all(40, (shape, knobs, 0..u64::MAX), |((n, systems, rhs_count, rows), knobs, seed)| {
        let mut plain = conventions::<T>(n)[knobs.0];
        (plain.relative_pivot_threshold, plain.singular_floor) =
            (T::nearest(knobs.1), T::nearest(knobs.2));
        let (mut case, mut rng) =
            (Case::random(plain, systems, rhs_count, &Entries::ALL), Rng::new(seed));
        case.rows_per_thread = rows;
        for special in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0] {
            let operand = if rng.unit() < 0.7 { &mut case.a } else { &mut case.b };
            let at = rng.bits() as usize % operand.len();
            operand[at] = T::nearest(special);
        }
        check_on(&executors, &case);
    });
}

#[test]
fn random_cases_agree() {
    check_random_cases::<f64>();
    check_random_cases::<f32>();
}
