//! cuBLAS. Matrices are column-major, and 99 marks padding.

use crate::rig::{P, Rig, small_integers};

const NAN: f64 = f64::NAN;
/// [1 2 3; 4 5 6], with a leading dimension of 3.
const A: [f64; 8] = [1.0, 4.0, 99.0, 2.0, 5.0, 99.0, 3.0, 6.0];

fn start() -> (Rig, P, P) {
    let rig = Rig::new();
    let handle = rig.get(|out| rig.cublasCreate_v2(out));
    rig.ok(rig.cublasSetStream_v2(handle, rig.stream));
    let a = rig.upload(&A);
    (rig, handle, a)
}

/// What `call` makes of `values`.
#[track_caller]
fn after(rig: &Rig, values: &[f64], call: impl FnOnce(P) -> u32) -> Vec<f64> {
    let address = rig.upload(values);
    rig.ok(call(address));
    rig.download(address, values.len())
}

#[test]
fn gemm_multiplies_and_ignores_what_beta_zeroes() {
    let (rig, h, a) = start();
    let gemm = |op_a, op_b, k, beta, c: f64| {
        after(&rig, &[c; 4], |c| {
            rig.cublasDgemm_v2(h, op_a, op_b, 2, 2, k, &2.0, a, 3, a, 3, &beta, c, 2)
        })
    };
    assert_eq!(gemm(0, 1, 3, 0.0, NAN), [28.0, 64.0, 64.0, 154.0]);
    assert_eq!(gemm(1, 0, 2, 0.0, NAN), [34.0, 44.0, 44.0, 58.0]);
    assert_eq!(gemm(0, 0, 2, 3.0, 1.0), [21.0, 51.0, 27.0, 69.0]);
    assert_eq!(gemm(0, 0, 0, 0.0, NAN), [0.0; 4]);
}

#[test]
fn gemv_takes_steps_and_leaves_y_alone_when_there_are_no_columns() {
    let (rig, h, a) = start();
    let x = rig.upload(&[1.0, 10.0, 100.0]);
    let gemv = |op, columns, x_step, y_step| {
        after(&rig, &[7.0; 3], |y| {
            rig.cublasDgemv_v2(h, op, 2, columns, &1.0, a, 3, x, x_step, &0.0, y, y_step)
        })
    };
    assert_eq!(gemv(0, 3, 1, 2), [321.0, 7.0, 654.0]);
    assert_eq!(gemv(1, 3, -2, 1), [104.0, 205.0, 306.0]);
    assert_eq!(gemv(0, 0, 1, 1), [7.0; 3]);
}

#[test]
fn dgmm_scales_rows_or_columns() {
    let (rig, h, a) = start();
    let x = rig.upload(&[1.0, 10.0, 100.0]);
    let dgmm = |side| after(&rig, &[NAN; 6], |c| rig.cublasDdgmm(h, side, 2, 3, a, 3, x, 1, c, 2));
    assert_eq!(dgmm(0), [1.0, 40.0, 2.0, 50.0, 3.0, 60.0]);
    assert_eq!(dgmm(1), [1.0, 4.0, 20.0, 50.0, 300.0, 600.0]);
}

#[test]
fn rank_updates_write_one_triangle() {
    let (rig, h, a) = start();
    let syrk = |c| rig.cublasDsyrk_v2(h, 0, 0, 2, 3, &1.0, a, 3, &1.0, c, 2);
    assert_eq!(after(&rig, &[1.0; 4], syrk), [15.0, 33.0, 1.0, 78.0]);
    let b = rig.upload(&[1.0, 0.0, 0.0, 2.0]);
    let syrkx = |c| rig.cublasDsyrkx(h, 1, 1, 2, 2, &1.0, a, 3, b, 2, &0.0, c, 2);
    assert_eq!(after(&rig, &[7.0; 4], syrkx), [1.0, 7.0, 8.0, 10.0]);
}

#[test]
fn trsm_undoes_a_product_in_all_sixteen_forms() {
    let (rig, h, _) = start();
    let (x, entries) = (small_integers(3 * 4, 1), small_integers(16, 2));
    let x_there = rig.upload(&x);
    for form in 0..16 {
        let [side, fill, op, unit] = [0, 1, 2, 3].map(|bit| form >> bit & 1);
        let n = 3 + side as usize;
        let triangle = |diagonal, outside| {
            let entry = |e: usize| match (e % n, e / n) {
                (i, j) if i == j => diagonal,
                (i, j) if (i > j) == (fill == 0) => entries[e],
                _ => outside,
            };
            rig.upload(&(0..n * n).map(entry).collect::<Vec<_>>())
        };
        let (meant, stored) = if unit == 1 { (1.0, NAN) } else { (4.0, 4.0) };
        let (full, a, n) = (triangle(meant, 0.0), triangle(stored, NAN), n as i32);
        let solved = after(&rig, &[NAN; 12], |b| {
            rig.ok(match side {
                0 => rig.cublasDgemm_v2(h, op, 0, 3, 4, n, &0.5, full, n, x_there, 3, &0.0, b, 3),
                _ => rig.cublasDgemm_v2(h, 0, op, 3, 4, n, &0.5, x_there, 3, full, n, &0.0, b, 3),
            });
            rig.cublasDtrsm_v2(h, side, fill, op, unit, 3, 4, &2.0, a, n, b, 3)
        });
        assert_eq!(solved, x, "form {form}");
    }
}

#[test]
fn operands_are_checked() {
    let (rig, h, a) = start();
    let c = rig.alloc(32);
    let gemm = |m, k, lda, c| rig.cublasDgemm_v2(h, 0, 1, m, 2, k, &1.0, a, lda, a, 3, &0.0, c, 2);
    rig.rejects(gemm(2, 3, 1, c), 7, "leading dimension of 1");
    rig.rejects(gemm(0, 3, 0, c), 7, "leading dimension of 0");
    rig.rejects(gemm(-1, 3, 3, c), 7, "A is -1 x 3");
    rig.rejects(gemm(2, 4, 3, c), 7, "A is out of bounds");
    rig.rejects(gemm(2, 3, 3, c + 8), 7, "C is out of bounds");
    rig.rejects(gemm(2, 3, 3, c + 4), 7, "misaligned");
    rig.rejects(gemm(2, 3, 3, A.as_ptr() as P), 7, "no live allocation");
}

#[test]
fn a_handle_must_outlive_its_work_and_not_its_stream() {
    let (rig, h, a) = start();
    let square = rig.pinned_word();
    let gemv = || rig.cublasDgemv_v2(h, 1, 2, 1, &1.0, a, 3, a, 1, &0.0, square.0, 1);
    rig.ok(gemv());
    assert!(f64::from_bits(square.get()).is_nan());
    rig.rejects(rig.cublasDestroy_v2(h), 7, "pending work uses the handle");
    rig.ok(rig.cuStreamSynchronize(rig.stream));
    assert_eq!(f64::from_bits(square.get()), 17.0);

    rig.ok(rig.cuStreamDestroy_v2(rig.stream));
    rig.rejects(gemv(), 1, "cublasDgemv_v2: the handle has outlived its stream");
    rig.rejects(rig.cublasDestroy_v2(h), 1, "cublasDestroy_v2: the handle has outlived its stream");
    rig.ok(rig.cublasSetStream_v2(h, 0));
    rig.ok(rig.cublasDestroy_v2(h));
    rig.rejects(gemv(), 1, "handle was destroyed");
}
