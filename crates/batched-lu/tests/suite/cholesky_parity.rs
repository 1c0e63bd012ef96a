//! Every route gives the plain Cholesky's bits and statuses.

use crate::cholesky_oracle::{Batch, Entry, Number, Spread, routes};
use gramlin_batched_lu::Layout::{ColMajor, RowMajor};
use gramlin_batched_lu::{DeviceChoice, Executor};
use gramlin_testkit::{Rng, device_generations};

/// One for each size class, and one past them.
const ORDERS: [usize; 10] = [3, 6, 7, 9, 16, 17, 23, 31, 40, 41];

fn every_order<T: Number>() {
    for exec in routes() {
        for order in (1..=34).chain([40, 41, 48, 65, 121]) {
            let systems = if order <= 8 { 67 } else { (170 / order).max(2) };
            Batch::<T>::random(order, systems, 1).check(&exec, &[Entry::SolveInplace]);
        }
    }
}

#[test]
fn every_order_in_f64() {
    every_order::<f64>();
}

#[test]
fn every_order_in_f32() {
    every_order::<f32>();
}

#[test]
fn every_entry_point() {
    for exec in routes() {
        for order in [1, 4, 9, 20] {
            Batch::<f64>::random(order, 5, 2).check(&exec, &Entry::ALL);
            Batch::<f32>::random(order, 3, 1).check(&exec, &Entry::ALL);
        }
    }
}

#[test]
fn every_class_fits_every_card() {
    for exec in device_generations() {
        for order in ORDERS {
            Batch::<f64>::random(order, 2, 3).check(&exec, &[Entry::Back]);
        }
    }
}

#[test]
fn triangles_too_large_for_shared_memory() {
    let [cpu, _, oldest] = routes();
    for exec in [cpu, oldest] {
        // More systems than the simulated card is given blocks, with most masked out for speed.
        let mut batch = Batch::<f64>::random(128, 14, 1);
        batch.active = (0..14).map(|system| system % 12 == 1).collect();
        batch.check(&exec, &[Entry::Solve]);
    }
}

#[test]
fn batches_that_do_not_fill_a_warp_or_a_block() {
    for exec in routes() {
        for systems in [1, 2, 7, 31, 33, 64, 65, 129] {
            Batch::<f64>::random(2, systems, 1).check(&exec, &[Entry::Solve]);
            Batch::<f32>::random(10, systems % 19, 1).check(&exec, &[Entry::Solve]);
        }
    }
}

#[test]
fn any_number_of_right_hand_sides() {
    for exec in routes() {
        for layout in [ColMajor, RowMajor] {
            for columns in [0, 5, 8, 9, 33, 64, 65, 1001] {
                let mut batch = Batch::<f64>::random(4, 3, columns);
                batch.layouts = [layout; 2];
                batch.check(&exec, &[Entry::Forward, Entry::SolveInplace]);
            }
        }
    }
}

#[test]
fn layouts_strides_masks_and_failures_together() {
    let (mut rng, routes) = (Rng::new(5), routes());
    for case in 0..60 {
        let mut pick = |count: usize| rng.bits() as usize % count;
        let order = [1, 2, 5, 8, 11, 18, 33][pick(7)];
        let systems = 1 + pick(if order < 9 { 70 } else { 6 });
        let columns = [1, 2, 7, 70][pick(if order * systems < 60 { 4 } else { 3 })];
        let mut batch = Batch::<f64>::random(order, systems, columns);
        batch.layouts = [(); 2].map(|()| [ColMajor, RowMajor][pick(2)]);
        let spreads = [Spread::Packed, Spread::Interleaved, Spread::Gapped];
        batch.spreads = [(); 3].map(|()| spreads[pick(3)]);
        for system in 0..systems {
            batch.active[system] = pick(4) > 0;
            let row = pick(order);
            match pick(10) {
                0 => batch.matrices[system][row * (order + 1)] = -1.0,
                1 => batch.matrices[system][row + pick(row + 1) * order] = f64::INFINITY,
                2 => batch.rhs[system][row + pick(columns) * order] = f64::NAN,
                _ => {}
            }
        }
        routes.iter().for_each(|exec| batch.check(exec, &[Entry::ALL[case % 10]]));
    }
}

#[test]
fn a_mask_may_skip_whole_blocks() {
    for exec in routes() {
        let mut batch = Batch::<f64>::random(3, 200, 1);
        batch.active = (0..200).map(|system| system == 70 || system == 199).collect();
        batch.matrices[0][0] = -1.0;
        batch.matrices[199][0] = -1.0;
        batch.check(&exec, &[Entry::Solve]);
    }
}

#[test]
fn signed_zeros_and_subnormals_survive() {
    for exec in routes() {
        for order in [3, 9] {
            let mut batch = Batch::<f32>::random(order, 3, 2);
            for at in (0..order * order).filter(|at| at % order > at / order) {
                batch.matrices[0][at] = if at % 2 == 0 { 0.0 } else { -0.0 };
            }
            batch.rhs[0].fill(-0.0);
            batch.matrices[1].iter_mut().for_each(|entry| *entry *= 1e-40);
            batch.rhs[1..].iter_mut().flatten().for_each(|entry| *entry *= 1e-40);
            batch.check(&exec, &[Entry::Solve, Entry::Forward, Entry::Back]);
        }
    }
}

#[test]
fn threads_change_no_bit() {
    let mut batch = Batch::<f64>::random(12, 3001, 2);
    batch.matrices[2999][13] = 0.0;
    batch.matrices[5][0] = f64::NAN;
    let exec = Executor::builder().threads(3);
    let exec = exec.device(DeviceChoice::Cpu).build().unwrap();
    batch.check(&exec, &[Entry::SolveInplace]);
}
