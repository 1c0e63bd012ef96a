//! Plain products and triangular solves against the reference.

use crate::placed::{Placed, arrangements, typical_arrangements};
use faer::{Mat, MatRef, Scale, concat, mat};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::ndarray::{Array2, array, s};
use gramlin_linalg_gpu::{
    DeviceChoice, DeviceVector, Executor, Layout, MatrixBatch, PinnedVector, Triangle,
    batched_gemm, batched_gemm_into, gemm, gemm_into, gemv, gemv_into, trsm, trsm_inplace,
};
use gramlin_testkit::{
    Rng, Scaled, assert_close, column, device_generations, executors, expect, for_all,
};
use proptest::prelude::*;

const TOLERANCE: f64 = 1e-14;

fn sizes() -> impl Strategy<Value = usize> {
    prop_oneof![1 => Just(0), 2 => Just(1), 6 => 2..20_usize]
}

fn scales() -> impl Strategy<Value = [f64; 2]> {
    [prop_oneof![Just(1.0), Just(-0.75), Just(0.0)], prop_oneof![Just(0.0), Just(1.0), Just(2.5)]]
}

/// What an output starts as, and must end as. It starts as NaN if it is not to be read.
fn old_and_new(
    rng: &mut Rng,
    [alpha, beta]: [f64; 2],
    a: &Mat<f64>,
    b: MatRef<f64>,
) -> (Mat<f64>, Scaled) {
    let (rows, columns) = (a.nrows(), b.ncols());
    let old = rng.matrix(rows, columns);
    // αAB + βC is one product of blocks.
    let left = concat![[Scale(alpha) * a, Scale(beta) * &old]];
    let new = expect::gemm(left, concat![[b], [Mat::<f64>::identity(columns, columns)]]);
    (if beta == 0.0 { Mat::full(rows, columns, f64::NAN) } else { old }, new)
}

/// T⁻¹B, at the scale M⁻¹|B|, where M has T's magnitudes and is negative off the diagonal.
fn substituted(t: MatRef<f64>, is_lower: bool, b: &Mat<f64>) -> Scaled {
    let sign = |i, j| if i == j { 1.0 } else { -1.0 };
    let m = Mat::from_fn(t.nrows(), t.ncols(), |i, j| sign(i, j) * t[(i, j)].abs());
    let sizes = Mat::from_fn(b.nrows(), b.ncols(), |i, j| b[(i, j)].abs());
    let scales = reference::trsm(m.as_ref(), is_lower, sizes.as_ref());
    expect::scaled(reference::trsm(t, is_lower, b.as_ref()), |i, j| scales[(i, j)])
}

/// Well conditioned, with NaN in the half that must not be read.
pub fn triangular(rng: &mut Rng, triangle: Triangle, order: usize) -> Mat<f64> {
    Mat::from_fn(order, order, |i, j| match triangle {
        _ if i == j => 2.0 + rng.unit(),
        Triangle::Lower if i < j => f64::NAN,
        Triangle::Upper if i > j => f64::NAN,
        _ => rng.signed() / order as f64,
    })
}

#[test]
fn gemm_agrees_for_any_shape_layout_and_place() {
    let (executors, how) = (executors(), [(); 3].map(|()| arrangements()));
    for_all(200, ([(); 3].map(|()| sizes()), scales(), how), |([m, n, k], scales, how)| {
        let mut rng = Rng::new(1);
        let (a, b) = (rng.matrix(m, k), rng.matrix(k, n));
        let product = expect::gemm(&a, &b);
        let ([alpha, beta], (old, new)) = (scales, old_and_new(&mut rng, scales, &a, b.as_ref()));
        for exec in &executors {
            let (a, b) = (Placed::one(exec, how[0], &a), Placed::one(exec, how[1], &b));
            assert_close(gemm(exec, a.view(), b.view()).unwrap(), &product, TOLERANCE);
            let mut c = Placed::one(exec, how[2], &old);
            gemm_into(exec, alpha, a.view(), b.view(), beta, c.view_mut()).unwrap();
            assert_close(&c.items()[0], &new, TOLERANCE);
        }
    });
}

#[test]
fn batched_gemm_agrees_strided_or_with_a_factor_shared() {
    let (executors, how) = (executors(), [(); 3].map(|()| arrangements()));
    let cases = (0..5_usize, [(); 3].map(|()| sizes()), scales(), how, 0..4_usize);
    for_all(200, cases, |(count, [m, n, k], scales, how, shared)| {
        let (mut rng, [alpha, beta]) = (Rng::new(2), scales);
        let [a, b] = [(0, m, k), (1, k, n)].map(|(side, rows, columns)| {
            let count = if side == shared { 1 } else { count };
            (0..count).map(|_| rng.matrix(rows, columns)).collect::<Vec<_>>()
        });
        let factors = (0..count).map(|item| (&a[item % a.len()], b[item % b.len()].as_ref()));
        let products: Vec<_> = factors.clone().map(|(a, b)| expect::gemm(a, b)).collect();
        let (old, new): (Vec<_>, Vec<_>) =
            factors.map(|(a, b)| old_and_new(&mut rng, scales, a, b)).unzip();
        for exec in &executors {
            let placed =
                [Placed::new(exec, how[0], (m, k), &a), Placed::new(exec, how[1], (k, n), &b)];
            let only = placed.get(shared).map(Placed::view);
            let [a, b] = [0, 1].map(|side| match &only {
                Some(only) if side == shared => MatrixBatch::shared(only),
                _ => placed[side].batch(),
            });
            let packed = batched_gemm(exec, a, b).unwrap();
            let packed = MatRef::from_column_major_slice(&packed, m, count * n);
            for (item, product) in products.iter().enumerate() {
                assert_close(packed.subcols(item * n, n), product, TOLERANCE);
            }

            let mut c = Placed::new(exec, how[2], (m, n), &old);
            batched_gemm_into(exec, alpha, a, b, beta, c.batch_mut()).unwrap();
            c.items().iter().zip(&new).for_each(|(c, new)| assert_close(c, new, TOLERANCE));
        }
    });
}

#[test]
fn gemv_agrees_for_any_shape_layout_and_place() {
    let executors = executors();
    for_all(100, (sizes(), sizes(), scales(), arrangements()), |(m, k, scales, how)| {
        let mut rng = Rng::new(3);
        let (a, x) = (rng.matrix(m, k), rng.vector(k));
        let product = expect::mul(&a, &x);
        let ([alpha, beta], (old, new)) = (scales, old_and_new(&mut rng, scales, &a, column(&x)));
        for exec in &executors {
            let (a, pinned) =
                (Placed::one(exec, how, &a), PinnedVector::from_slice(exec, &x).unwrap());
            assert_close(column(&gemv(exec, a.view(), &pinned).unwrap()), &product, TOLERANCE);

            let mut on_host = old.col_as_slice(0).to_vec();
            let mut resident = DeviceVector::from_slice(exec, &on_host).unwrap();
            let resident_x = DeviceVector::from_slice(exec, &x).unwrap();
            gemv_into(exec, alpha, a.view(), &resident_x, beta, &mut on_host).unwrap();
            gemv_into(exec, alpha, a.view(), &x, beta, &mut resident).unwrap();
            for y in [on_host, resident.to_vec().unwrap()] {
                assert_close(column(&y), &new, TOLERANCE);
            }
        }
    });
}

#[test]
fn trsm_agrees_and_reads_only_its_triangle() {
    let (executors, how) = (executors(), [(); 2].map(|()| arrangements()));
    for_all(150, (sizes(), sizes(), any::<bool>(), how), |(m, n, is_lower, how)| {
        let (mut rng, triangle) =
            (Rng::new(4), if is_lower { Triangle::Lower } else { Triangle::Upper });
        let (a, b) = (triangular(&mut rng, triangle, m), rng.matrix(m, n));
        let x = substituted(a.as_ref(), is_lower, &b);
        for exec in &executors {
            let (a, mut b) = (Placed::one(exec, how[0], &a), Placed::one(exec, how[1], &b));
            assert_close(trsm(exec, triangle, a.view(), b.view()).unwrap(), &x, TOLERANCE);
            trsm_inplace(exec, triangle, a.view(), b.view_mut()).unwrap();
            assert_close(&b.items()[0], &x, TOLERANCE);
        }
    });
}

#[test]
fn every_card_multiplies_and_solves() {
    let mut rng = Rng::new(5);
    let (l, x) = (triangular(&mut rng, Triangle::Lower, 70), rng.matrix(70, 9));
    let filled = Mat::from_fn(70, 70, |i, j| if i >= j { l[(i, j)] } else { 0.0 });
    // The diagonal dominates, so each unknown is as accurate as its equation, whose terms are below 1.
    let expected = expect::scaled(&x, |_, _| 1.0);
    for (exec, how) in device_generations().iter().zip(typical_arrangements().skip(2)) {
        let b = gemm(exec, Placed::one(exec, how, &filled).view().transpose(), &x).unwrap();
        let l = Placed::one(exec, how, &l);
        assert_close(
            trsm(exec, Triangle::Upper, l.view().transpose(), b).unwrap(),
            &expected,
            TOLERANCE,
        );
    }
}

#[test]
fn several_threads_share_large_matrices_and_long_batches() {
    let exec = Executor::builder().device(DeviceChoice::Cpu).threads(3).build().unwrap();
    let mut rng = Rng::new(6);
    for (count, order) in [(2, 130), (6, 130), (5001, 6)] {
        let (a, b) = (rng.matrix(order, order), rng.vector(count * order * order));
        let items = MatrixBatch::packed(&b, [count, order, order], Layout::RowMajor).unwrap();
        let found = batched_gemm(&exec, MatrixBatch::shared(&a), items.transpose()).unwrap();
        let wide = |values| MatRef::from_column_major_slice(values, order, count * order);
        assert_close(wide(&found), expect::gemm(&a, wide(&b)), TOLERANCE);
    }
    let (u, b) = (triangular(&mut rng, Triangle::Upper, 200), rng.matrix(200, 150));
    let expected = substituted(u.as_ref(), false, &b);
    assert_close(trsm(&exec, Triangle::Upper, &u, &b).unwrap(), expected, TOLERANCE);
}

#[test]
fn reversed_repeated_and_ndarray_operands_need_no_copy() {
    for exec in executors() {
        let (a, mut c) = (array![[1.0, 2.0], [3.0, 4.0]], Array2::<f64>::ones((2, 2)));
        let row = array![1.0, 10.0];
        let repeated = row.broadcast((2, 2)).unwrap();
        gemm_into(&exec, 1.0, a.t(), repeated, 1.0, c.slice_mut(s![..;-1, ..])).unwrap();
        assert_eq!(c, array![[7.0, 61.0], [5.0, 41.0]]);
        assert_eq!(gemv(&exec, &a, &row.slice(s![..;-1])).unwrap(), [12.0, 34.0]);

        let mut b = mat![[2.0, 6.0], [1.0, 3.0]];
        trsm_inplace(
            &exec,
            Triangle::Upper,
            a.slice(s![..;-1, ..;-1]),
            b.as_mut().reverse_rows_mut(),
        )
        .unwrap();
        assert_eq!(b, mat![[2.0, 6.0], [-1.25, -3.75]]);
    }
}
