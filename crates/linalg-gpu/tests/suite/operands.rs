//! The ways to pass a design and its vectors.

use faer::{Mat, MatRef, mat};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::ndarray::{Array1, Array2, array, s};
use gramlin_linalg_gpu::{
    Design, DeviceVector, Error, Executor, Layout, Penalty, PinnedVector, ToNdarray,
};
use gramlin_testkit::{
    Rng, assert_close, assert_close_vector, assert_same_bits, device, executors, expect, for_all,
};
use proptest::prelude::any;
use std::sync::Arc;

#[test]
fn views_of_a_nan_padded_array_read_only_their_own_entries() {
    let x = array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];
    let w = array![3.0, f64::NAN, 2.0, f64::NAN, 1.0];
    let slices = [s![1..4, 2..4], s![1..7;2, 0..6;3], s![2..5;-1, 1..3;-1], s![0..7;-3, 4..6]];
    for exec in executors() {
        for (slice, transposed) in slices.iter().flat_map(|slice| [(slice, false), (slice, true)]) {
            let padded = Array2::from_elem((7, 7), f64::NAN);
            let mut padded = if transposed { padded.reversed_axes() } else { padded };
            padded.slice_mut(slice).assign(&x);
            let design = Design::new(&exec, padded.slice(slice)).unwrap();
            let gram = design.gram(&w.slice(s![..;-2])).unwrap();
            assert_eq!(gram.to_ndarray(), array![[94.0, 116.0], [116.0, 144.0]]);
            assert_eq!(design.mul(&[1.0, -2.0]).unwrap(), [-3.0, -5.0, -7.0]);
        }
    }
}

#[test]
fn an_owning_design_outlives_its_scope() {
    for exec in executors() {
        let designs: [Design<'static>; 3] = [
            Design::from_owned(&exec, mat![[2.0], [3.0]]).unwrap(),
            Design::from_owned(&exec, array![[2.0], [3.0]]).unwrap(),
            Design::from_owned(&exec, Arc::new(mat![[2.0], [3.0]])).unwrap(),
        ];
        drop(exec);
        let grams = std::thread::spawn(|| designs.map(|design| design.gram(&[1.0, 2.0]).unwrap()));
        assert_eq!(grams.join().unwrap(), [mat![[22.0]], mat![[22.0]], mat![[22.0]]]);
    }
}

#[test]
fn vectors_give_the_same_bits_wherever_they_lie() {
    let other_device = device();
    for exec in executors() {
        for (n, p) in [(301, 7), (45, 70)] {
            let mut rng = Rng::new(1);
            let (x, w) = (rng.matrix(n, p), rng.vector(n));
            let design = Design::new(&exec, &x).unwrap();
            let (gram, sums) = (design.gram(&w).unwrap(), design.transpose_mul(&w).unwrap());
            let slice: &[f64] = &w;
            assert_same_bits(design.gram(&slice).unwrap(), &gram);
            assert_same_bits(design.gram(&Array1::from(w.clone())).unwrap(), &gram);
            for home in [&exec, &other_device] {
                let pinned = PinnedVector::from_slice(home, &w).unwrap();
                let mut resident = DeviceVector::from_slice(home, &w).unwrap();
                assert_same_bits(design.gram(&pinned).unwrap(), &gram);
                assert_same_bits(design.gram(&resident).unwrap(), &gram);
                assert_eq!(design.transpose_mul(&pinned).unwrap(), sums);
                assert_eq!(design.transpose_mul(&resident).unwrap(), sums);
                design.mul_into(&sums, &mut resident).unwrap();
                assert_eq!(resident.to_vec().unwrap(), design.mul(&sums).unwrap());
            }
        }
    }
}

#[test]
fn a_design_is_built_from_device_data_without_crossing_the_bus() {
    let mut rng = Rng::new(2);
    let (packed, w) = (rng.vector(37 * 5), rng.vector(37));
    for exec in executors() {
        let resident = DeviceVector::from_slice(&exec, &packed).unwrap();
        for (layout, x) in [
            (Layout::RowMajor, MatRef::from_row_major_slice(&packed, 37, 5)),
            (Layout::ColMajor, MatRef::from_column_major_slice(&packed, 37, 5)),
        ] {
            let before = exec.stats();
            let design = Design::from_device(&exec, &resident, 37, 5, layout).unwrap();
            let moved = exec.stats().since(&before);
            assert_eq!((moved.bytes_to_device, moved.bytes_to_host), (0, 0));
            assert_eq!(design.placement().is_on_gpu(), resident.is_on_gpu());
            assert_close(design.gram(&w).unwrap(), expect::gram(x, &w), 1e-14);
        }
        let short = Design::from_device(&exec, &resident, 38, 5, Layout::RowMajor);
        assert!(matches!(short, Err(Error::ShapeMismatch { expected: 190, found: 185, .. })));
    }
}

#[test]
fn normal_equations_agree_with_the_reference() {
    let executors = executors();
    let shapes = (1..140_usize, 0..150_usize, any::<u64>(), any::<bool>(), 0.5..4.0_f64);
    for_all(16, shapes, |(p, extra_rows, seed, row_major, ridge)| {
        let (n, mut rng) = (p + extra_rows, Rng::new(seed));
        let stored = if row_major { rng.matrix(p, n) } else { rng.matrix(n, p) };
        let x = if row_major { stored.transpose() } else { stored.as_ref() };
        let (w, rhs) = (rng.weights(n), rng.matrix(p, 1));
        let penalised = reference::gram(x, &w) + Mat::<f64>::identity(p, p) * ridge;
        let expected = expect::spd_solve(&penalised, &rhs);
        for exec in &executors {
            let design = Design::new(exec, x).unwrap();
            let beta = design.solve_normal_equations(&w, rhs.col_as_slice(0), ridge).unwrap();
            assert_close_vector(&beta, &expected, 1e-14);
            let beta = gramlin_testkit::column(&beta);
            assert!(reference::solve_ratio(penalised.as_ref(), beta, rhs.as_ref()) < 30.0);
        }
    });
}

#[test]
fn a_factor_takes_its_right_hand_side_from_anywhere() {
    for exec in executors() {
        let x = mat![[2.0, 0.0], [0.0, 4.0]];
        let gram = Design::new(&exec, &x).unwrap().resident_gram(&[1.0; 2]).unwrap();
        let (factor, rhs) = (gram.factor(&Penalty::None).unwrap(), [4.0, 32.0]);
        for solution in [
            factor.solve(&PinnedVector::from_slice(&exec, &rhs).unwrap()),
            factor.solve(&DeviceVector::from_slice(&exec, &rhs).unwrap()),
            factor.solve(&array![32.0, f64::NAN, 4.0].slice(s![..;-2])),
        ] {
            assert_close_vector(&solution.unwrap(), &[1.0, 2.0], 1e-15);
        }
    }
}

#[test]
fn a_broadcast_vector_is_measured_before_it_is_copied() {
    const HUGE: usize = 1 << 56;
    let one = array![1.0];
    let huge = one.broadcast(HUGE).unwrap();
    for exec in executors() {
        let design = Design::from_owned(&exec, mat![[1.0], [2.0]]).unwrap();
        assert_eq!(design.gram(&one.broadcast(2).unwrap()).unwrap(), mat![[5.0]]);
        for error in [
            design.gram(&huge).err(),
            design.mul(&huge).err(),
            design.solve_normal_equations(&[1.0; 2], &huge, 0.0).err(),
        ] {
            assert!(matches!(error, Some(Error::ShapeMismatch { found: HUGE, .. })), "{error:?}");
        }
        let tall = Design::new(&exec, MatRef::from_repeated_ref(&1.0, HUGE, 0)).unwrap();
        assert!(matches!(tall.gram(&huge), Err(Error::OutOfMemory { .. })));
    }
}

#[test]
fn a_borrowed_device_matrix_takes_no_copy_and_gives_the_copys_results() {
    let exec = gramlin_testkit::device_builder().memory_limit(4 << 20).build().unwrap();
    for (n, p) in [(1, 1), (70, 1), (1500, 10), (1500, 9)] {
        let mut rng = Rng::new(p as u64);
        let (mut entries, weights, shift) = (rng.vector(n * p), rng.weights(n), rng.vector(p));
        for layout in [Layout::RowMajor, Layout::ColMajor] {
            let x = match layout {
                Layout::RowMajor => faer::MatRef::from_row_major_slice(&entries, n, p),
                Layout::ColMajor => faer::MatRef::from_column_major_slice(&entries, n, p),
            };
            let (resident, before) =
                (DeviceVector::from_slice(&exec, &entries).unwrap(), exec.stats());
            let design = Design::borrow_device(&exec, &resident, n, p, layout).unwrap();
            let spent = exec.stats().since(&before);
            assert_eq!(
                (spent.device_allocations, spent.bytes_to_device, design.resident_rows()),
                (0, 0, n)
            );
            assert_close(design.gram(&weights).unwrap(), expect::gram(x, &weights), 1e-13);
            assert_close_vector(&design.mul(&shift).unwrap(), &expect::mul(x, &shift), 1e-14);
            let on_host = Design::new(&Executor::cpu(), x).unwrap();
            assert_close(
                on_host.xt_diag_y(&design, &weights).unwrap(),
                expect::gram(x, &weights),
                1e-13,
            );
            assert_close(
                design.xt_diag_y(&on_host, &weights).unwrap(),
                expect::gram(x, &weights),
                1e-13,
            );
        }
        entries[n * p - 1] = f64::NAN;
        for exec in [&exec, &Executor::cpu()] {
            let resident = DeviceVector::from_slice(exec, &entries).unwrap();
            let design = Design::borrow_device(exec, &resident, n, p, Layout::ColMajor).unwrap();
            let message = design.gram(&weights).unwrap_err().to_string();
            assert!(message.contains(&format!("row {}, column {}", n - 1, p - 1)), "{message}");
            assert!(Design::borrow_device(exec, &resident, n + 1, p, Layout::ColMajor).is_err());
        }
    }
}
