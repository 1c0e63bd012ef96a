//! Designs that are larger than the card or the memory limit.

use faer::{Mat, MatMut, MatRef};
use gramlin_cpu_reference as reference;
use gramlin_device_runtime::internal::with_default_gpu;
use gramlin_linalg_gpu::ndarray::Array2;
use gramlin_linalg_gpu::{
    Design, DeviceVector, Error, Executor, GpuDispatchPolicy, Layout, Penalty, PinnedVector, Place,
    Rate, Rates, ResidentDesignGram,
};
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::{
    Rng, assert_close, assert_close_vector, assert_same_bits, column, device_builder, expect,
    for_all, on_simulator, simulated,
};
use proptest::prelude::any;
use std::sync::{Arc, Mutex};

/// About half of a design of this shape fits within the limit.
const SHAPE: (usize, usize) = (3001, 8);
const LIMIT: usize = 160_000;

fn limited(bytes: usize) -> Executor {
    device_builder().memory_limit(bytes).build().unwrap()
}

fn assert_partly_resident(design: &Design) {
    assert!((1..design.nrows()).contains(&design.resident_rows()), "{design:?}");
}

/// Every operation on `design`, which stands for `x`.
fn assert_operations(design: &Design, x: MatRef<f64>, rng: &mut Rng) {
    let (n, p) = x.shape();
    let (w, v, beta) = (rng.weights(n), rng.vector(n), rng.vector(p));
    let gram = reference::gram(x, &w);
    assert_close(design.gram(&w).unwrap(), expect::gram(x, &w), 1e-13);
    assert_close_vector(&design.transpose_mul(&v).unwrap(), &expect::mul(x.transpose(), &v), 1e-14);
    assert_close_vector(&design.mul(&beta).unwrap(), &expect::mul(x, &beta), 1e-14);
    let rhs = reference::mul(gram.as_ref(), &beta);
    assert_close_vector(
        &design.solve_normal_equations(&w, &rhs, 0.0).unwrap(),
        &expect::solution(&gram, column(&beta)),
        1e-13,
    );
}

#[test]
fn every_operation_agrees_with_the_reference_in_any_layout() {
    for_all(
        10,
        (1..12_usize, 0..4_u8, any::<bool>(), any::<u64>()),
        |(p, layout, shifts, seed)| {
            let (exec, mut rng) = (limited(100_000), Rng::new(seed));
            let n = 13_000 / p + seed as usize % 100;
            let (tall, wide) = (rng.matrix(n + 3, p + 1), rng.matrix(p, n));
            let x = match layout {
                0 => tall.submatrix(2, 1, n, p),
                1 => tall.submatrix(0, 0, n, p).reverse_rows(),
                2 => wide.transpose(),
                _ => wide.transpose().reverse_cols(),
            };
            let design = Design::new(&exec, x).unwrap();
            assert_partly_resident(&design);
            if shifts {
                let shift = rng.vector(p);
                let shifted = reference::shifted(x, &shift);
                assert_operations(&design.shifted(&shift).unwrap(), shifted.as_ref(), &mut rng);
            } else {
                assert_operations(&design, x, &mut rng);
            }
        },
    );
}

#[test]
fn small_cards_of_each_generation_stream_an_owned_design() {
    for (card, (n, p), bytes) in [
        (Card::h100(), (1100, 70), 600_000),
        (Card::rtx3090(), (1500, 21), 250_000),
        (Card::t4(), SHAPE, LIMIT),
    ] {
        let simulator = Simulator::new(card.with_multiprocessors(2).with_memory(bytes));
        let (exec, mut rng) = (simulated(&simulator), Rng::new(1));
        let x = rng.matrix(n, p);
        let design = Design::from_owned(&exec, x.clone()).unwrap();
        assert_partly_resident(&design);
        assert_operations(&design, x.as_ref(), &mut rng);
        assert_eq!(exec.stats().library_calls > 0, (n, p) == SHAPE);
        assert_eq!(simulator.violations(), [""; 0]);
    }
}

#[test]
fn only_the_streamed_rows_cross_again_and_the_bits_repeat() {
    let ((n, p), exec, mut rng) = (SHAPE, limited(LIMIT + 50_000), Rng::new(2));
    let w = DeviceVector::from_slice(&exec, &rng.weights(n)).unwrap();
    let (mut fitted, rhs) = (DeviceVector::zeros(&exec, n).unwrap(), rng.vector(p));
    let before = exec.stats();
    let design = Design::from_owned(&exec, rng.matrix(n, p)).unwrap();
    assert_partly_resident(&design);
    let resident = design.resident_rows();
    assert_eq!(exec.stats().since(&before).bytes_to_device, (8 * p * resident) as u64);

    let mut step = || {
        let beta = design.resident_gram(&w).unwrap().factor(&Penalty::None).unwrap().solve(&rhs);
        design.mul_into(&beta.unwrap(), &mut fitted).unwrap();
        design.transpose_mul(&fitted).unwrap()
    };
    let (first, before) = (step(), exec.stats());
    assert_eq!(step(), first);
    let cost = exec.stats().since(&before);
    assert_eq!(cost.bytes_to_device, (8 * p * (3 * (n - resident) + 2)) as u64);
    assert_eq!((cost.device_allocations, cost.pinned_allocations), (0, 0));
}

#[test]
fn the_bits_do_not_depend_on_how_many_rows_are_resident() {
    let mut rng = Rng::new(3);
    let (x, w) = (rng.matrix(SHAPE.0, SHAPE.1), rng.vector(SHAPE.0));
    let [roomy, crowded] = [0, 8000].map(|taken| {
        let exec = limited(LIMIT);
        let _taken = DeviceVector::<f64>::zeros(&exec, taken).unwrap();
        let design = Design::new(&exec, &x).unwrap();
        (design.resident_rows(), design.gram(&w).unwrap())
    });
    assert!(roomy.0 > crowded.0);
    assert_same_bits(&roomy.1, &crowded.1);
}

#[test]
fn a_bad_entry_is_named_by_its_row_in_the_design() {
    let ((n, p), exec) = (SHAPE, limited(LIMIT));
    for row in [40, n - 2] {
        let mut x = Mat::ones(n, p);
        (x[(row, 5)], x[(n - 1, 0)]) = (f64::NAN, f64::INFINITY);
        let (design, mut w) = (Design::new(&exec, &x).unwrap(), vec![1.0; n]);
        assert!((41..n - 2).contains(&design.resident_rows()));
        let place =
            |error| if let Some(Error::NonFinite { place, .. }) = error { place } else { None };
        for error in
            [design.gram(&w).err(), design.mul(&w[..p]).err(), design.transpose_mul(&w).err()]
        {
            assert_eq!(place(error), Some(Place::Entry(row, 5)));
        }
        w[n - 9] = f64::NAN;
        assert_eq!(place(design.gram(&w).err()), Some(Place::Index(n - 9)));
    }
}

#[test]
fn pinned_rows_and_columns_go_up_from_where_they_lie() {
    // Each is a shape within a larger matrix, whether that is row-major, and the room on the card.
    for ((n, p), (rows, columns), by_rows, bytes) in [
        ((900, 8), (900, 8), true, 60_000),
        ((900, 7), (900, 7), true, 60_000),
        ((900, 7), (905, 9), false, 60_000),
        ((7000, 1), (7000, 1), false, 50_000),
        ((900, 64), (901, 67), true, 450_000),
    ] {
        let simulator = Simulator::new(Card::h100().with_multiprocessors(2).with_memory(bytes));
        let (exec, mut rng) = (simulated(&simulator), Rng::new(4));
        let (x, w) = (rng.matrix(n, p), rng.weights(n));
        let mut pinned = PinnedVector::from_slice(&exec, &vec![f64::NAN; rows * columns]).unwrap();
        let all = match by_rows {
            true => MatMut::from_row_major_slice_mut(&mut pinned, rows, columns),
            false => MatMut::from_column_major_slice_mut(&mut pinned, rows, columns),
        };
        let mut view = all.submatrix_mut(rows - n, columns - p, n, p);
        view.copy_from(&x);

        let design = Design::new(&exec, view.as_ref()).unwrap();
        assert_partly_resident(&design);
        assert_eq!(exec.stats().pinned_allocations, 1, "the upload was staged");
        let (before, resident) = (exec.stats(), design.resident_rows());
        let gram = design.gram(&w).unwrap();
        // Staged rows would have their pad column.
        let sent = exec.stats().since(&before).bytes_to_device;
        assert_eq!(sent, (8 * (p * (n - resident) + n)) as u64);
        drop(design);
        assert_same_bits(&gram, Design::new(&exec, &x).unwrap().gram(&w).unwrap());
        assert_close(gram, expect::gram(&x, &w), 1e-13);
        assert_eq!(simulator.violations(), [""; 0]);
    }
}

#[test]
fn the_upload_and_each_stream_report_rising_progress() {
    let ((n, p), heard) = (SHAPE, Arc::new(Mutex::new(Vec::new())));
    let listener = heard.clone();
    let design = Design::builder(&limited(LIMIT))
        .progress(move |at| listener.lock().unwrap().push((at.rows_done, at.total_rows)))
        .build_owned(Mat::ones(n, p))
        .unwrap();
    let assert_heard = |total: usize| {
        let heard = std::mem::take(&mut *heard.lock().unwrap());
        assert!(heard.len() > 2 && heard.is_sorted_by(|a, b| a.0 < b.0 && a.1 == b.1), "{heard:?}");
        assert_eq!(heard.last(), Some(&(total, total)));
    };
    assert_heard(design.resident_rows());
    design.gram(&vec![1.0; n]).unwrap();
    assert_heard(n - design.resident_rows());
    design.mul(&vec![1.0; p]).unwrap();
    assert_heard(n - design.resident_rows());
}

#[test]
fn later_designs_and_other_threads_leave_a_stream_its_room() {
    let (exec, mut rng) = (limited(LIMIT), Rng::new(5));
    let x = rng.matrix(SHAPE.0, SHAPE.1);
    let parts = [x.as_ref(), x.subrows(0, 700), x.subrows(0, 400), x.subrows(0, 300)];
    let designs = parts.map(|x| Design::new(&exec, x).unwrap());
    for (design, x) in designs.iter().zip(parts).rev() {
        assert_operations(design, x, &mut rng);
    }

    let design = Design::new(&limited(LIMIT), &x).unwrap();
    std::thread::scope(|scope| {
        for seed in 0..3 {
            let (design, x) = (&design, x.as_ref());
            scope.spawn(move || assert_operations(design, x, &mut Rng::new(seed)));
        }
    });
}

#[test]
fn two_designs_are_walked_together_however_much_of_each_is_resident() {
    let (n, exec, mut rng) = (SHAPE.0, limited(LIMIT), Rng::new(9));
    let (narrow, a, b, w) = (rng.matrix(n, 1), rng.matrix(n, 8), rng.matrix(n, 3), rng.vector(n));
    let pinned = PinnedVector::from_slice(&exec, &rng.vector(5 * n)).unwrap();
    let pinned = MatRef::from_column_major_slice(&pinned, n, 5);
    let designs = [
        (&exec, narrow.as_ref()),
        (&exec, a.as_ref()),
        (&exec, pinned),
        (&Executor::cpu(), b.as_ref()),
    ]
    .map(|(exec, x)| (Design::new(exec, x).unwrap(), x));
    let resident = designs.each_ref().map(|(design, _)| design.resident_rows());
    assert!(resident[0] == n && n > resident[1] && resident[1] > resident[2], "{resident:?}");
    for (i, j) in [(0, 1), (1, 2), (2, 2), (1, 3), (3, 2)] {
        let ((first, x), (second, y)) = (&designs[i], &designs[j]);
        assert_close(first.xt_diag_y(second, &w).unwrap(), expect::xt_diag_y(x, &w, y), 1e-14);
    }
    let hessian = designs[2].0.joint_hessian(&designs[1].0, &w, &w, &w).unwrap();
    assert_close(hessian, expect::joint_hessian(pinned, &a, [&w; 3]), 1e-14);
}

#[test]
fn a_matrix_on_the_device_with_no_room_for_its_copy_streams() {
    let ((n, p), exec, mut rng) = (SHAPE, limited(2 * LIMIT), Rng::new(6));
    let entries = rng.vector(n * p);
    let packed = DeviceVector::from_slice(&exec, &entries).unwrap();
    let design = Design::from_device(&exec, &packed, n, p, Layout::RowMajor).unwrap();
    assert_partly_resident(&design);
    assert_operations(&design, MatRef::from_row_major_slice(&entries, n, p), &mut rng);
}

#[test]
fn auto_weighs_the_uses_and_the_bytes_that_would_stream() {
    // The CPU reads X about three times as fast as ordinary memory crosses the bus.
    let rates = [
        (Rate::CpuFlops, 1e15),
        (Rate::CpuBandwidth, 1e9),
        (Rate::OrdinaryBus, 3e8),
        (Rate::Latency, 0.0),
        (Rate::CudaStartUp, 0.0),
        (Rate::KernelStartUp, 0.0),
    ];
    let rates =
        rates.into_iter().fold(Rates::default(), |rates, (rate, value)| rates.with(rate, value));
    let auto = |limit| {
        let policy = GpuDispatchPolicy::default().gemm_min_flops(1).rates(rates);
        let builder = on_simulator(&Simulator::new(Card::h100())).policy(policy);
        builder.threads(1).memory_limit(limit).build().unwrap()
    };
    let ((n, p), mut rng) = (SHAPE, Rng::new(8));
    let entries = rng.vector(n * p);
    let x = MatRef::from_row_major_slice(&entries, n, p);
    let (roomy, tight) = (auto(100 * LIMIT), auto(LIMIT));
    assert_eq!(Design::new(&roomy, x).unwrap().resident_rows(), n);
    assert!(!Design::builder(&roomy).expected_uses(1).build(x).unwrap().placement().is_on_gpu());
    assert!(!Design::new(&tight, x).unwrap().placement().is_on_gpu());

    let pinned = PinnedVector::from_slice(&tight, &entries).unwrap();
    let design = Design::new(&tight, MatRef::from_row_major_slice(&pinned, n, p)).unwrap();
    assert_partly_resident(&design);
    assert_operations(&design, x, &mut rng);
    assert_eq!(tight.stats().fallbacks, 0);
}

#[test]
fn a_resident_design_gram_declines_what_does_not_fit() {
    let (exec, x) = (limited(2 << 20), Array2::ones((3052, 128)));
    assert!(with_default_gpu(&exec, || ResidentDesignGram::try_new(x.view())).is_none());
    assert_partly_resident(&Design::new(&exec, &x).unwrap());
}
