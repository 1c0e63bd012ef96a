//! Each operation as a program with its data on the host would run it, and a check by one vector.

use super::Case;
use crate::problem::check_close;
use anyhow::{Result, bail};
use faer::{Mat, MatRef};
use gramlin_batched_lu::{BatchedCholesky, CooperativeLUpp};
use gramlin_cpu_reference::{mul, transpose_mul};
use gramlin_device_runtime::internal::DEFAULT_DESIGN_USES;
use gramlin_linalg_gpu::{
    self as linalg, CholeskyFactor, Design, DispatchOp, Executor, Layout, MatrixBatch, Triangle,
};
use gramlin_testkit::Rng;

pub(super) fn race(case: &mut Case) -> Result<()> {
    use DispatchOp::*;
    let rng = &mut Rng::new(1);
    match case.op {
        Gemm { m, n, k } => {
            let (a, b) = (rng.matrix(m, k), rng.matrix(k, n));
            let check = |c: Mat<f64>| check_product(a.as_ref(), b.as_ref(), c.as_ref());
            case.race(|exec| linalg::gemm(exec, &a, &b), check)
        }
        BatchedGemm { batch, m, .. } => {
            let values = rng.vector(batch * m * m);
            let items = MatrixBatch::packed(&values, [batch, m, m], Layout::ColMajor)?;
            let check = |products: Vec<f64>| {
                let mut pairs = squares(&values, m).zip(squares(&products, m));
                pairs.try_for_each(|(a, c)| check_product(a, a, c))
            };
            case.race(|exec| linalg::batched_gemm(exec, items, items), check)
        }
        Gemv { m, k } => {
            let (a, x) = (rng.matrix(m, k), rng.vector(k));
            let expected = mul(a.as_ref(), &x);
            case.race(|exec| linalg::gemv(exec, &a, &x), |y| check_close("A·x", &y, &expected))
        }
        Trsm { m, n } => {
            let (full, b) = (positive_definite(rng, m), rng.matrix(m, n));
            let l = Mat::from_fn(m, m, |i, j| if i < j { 0.0 } else { full[(i, j)] });
            let check = |x: Mat<f64>| check_product(l.as_ref(), x.as_ref(), b.as_ref());
            case.race(|exec| linalg::trsm(exec, Triangle::Lower, &l, &b), check)
        }
        Potrf { p, batch } => {
            let (matrices, x) = (vec![positive_definite(rng, p); batch], rng.weights(p));
            let b = mul(matrices[0].as_ref(), &x);
            let check = |factors: Vec<linalg::Result<CholeskyFactor>>| {
                factors.into_iter().try_for_each(|l| check_close("a solution", &l?.solve(&b)?, &x))
            };
            case.race(|exec| linalg::cholesky_batch(exec, &matrices), check)
        }
        SymmetricEigen { p } => {
            let a = positive_definite(rng, p);
            let check = |eigen: linalg::SymmetricEigen| {
                let vectors = eigen.vectors().to_mat()?;
                let scaled = Mat::from_fn(p, p, |i, j| vectors[(i, j)] * eigen.values()[j]);
                check_product(scaled.as_ref(), vectors.transpose(), a.as_ref())
            };
            case.race(|exec| linalg::symmetric_eigen(exec, &a), check)
        }
        BatchedLuFactor { n, batch, .. } => small_systems(case, n, batch, |exec, a, b, x| {
            CooperativeLUpp::new(exec, n, Layout::ColMajor).solve_once(a, b, x).map(drop)
        }),
        SmallDenseBatchedPotrf { p, batch } => small_systems(case, p, batch, |exec, a, b, x| {
            BatchedCholesky::new(exec, p, Layout::ColMajor).solve_once(a, b, x).map(drop)
        }),
        XtDiagX { n, p } => {
            let (x, w) = (rng.matrix(n, p), rng.weights(n));
            let job = |exec: &Executor| {
                let design = Design::new(exec, &x)?;
                each_use(|| design.gram(&w))
            };
            case.race(job, |gram| check_weighted(&x, &w, &x, &gram))
        }
        XtDiagY { n, px, q } => {
            let (x, y, w) = (rng.matrix(n, px), rng.matrix(n, q), rng.weights(n));
            let check = |product| check_weighted(&x, &w, &y, &product);
            case.race(|exec| linalg::xt_diag_y(exec, &x, &y, &w), check)
        }
        JointHessian2x2 { n, pa, pb } => {
            let (x, w) = (rng.matrix(n, pa + pb), rng.weights(n));
            let job = |exec: &Executor| {
                let [a, b] = [x.subcols(0, pa), x.subcols(pa, pb)].map(|x| Design::new(exec, x));
                let (a, b) = (a?, b?);
                each_use(|| a.joint_hessian(&b, &w, &w, &w))
            };
            case.race(job, |hessian| check_weighted(&x, &w, &x, &hessian))
        }
        op => bail!("there is no job for {op:?}"),
    }
}

fn small_systems(
    case: &mut Case,
    order: usize,
    count: usize,
    solve: impl Fn(&Executor, &Vec<f64>, &Vec<f64>, &mut Vec<f64>) -> linalg::Result<()>,
) -> Result<()> {
    let rng = &mut Rng::new(1);
    let (one, x) = (positive_definite(rng, order), rng.weights(order));
    let entries: Vec<f64> = one.col_iter().flat_map(|column| column.iter().copied()).collect();
    let [a, b, expected] = [entries, mul(one.as_ref(), &x), x].map(|values| values.repeat(count));
    let job = |exec: &Executor| {
        let mut solutions = vec![0.0; b.len()];
        solve(exec, &a, &b, &mut solutions).map(|()| solutions)
    };
    case.race(job, |solutions| check_close("the solutions", &solutions, &expected))
}

/// As many uses as a design is placed for.
fn each_use<T>(work: impl Fn() -> linalg::Result<T>) -> linalg::Result<T> {
    (1..DEFAULT_DESIGN_USES).try_fold(work()?, |_, _| work())
}

fn squares(values: &[f64], order: usize) -> impl Iterator<Item = MatRef<'_, f64>> {
    values
        .chunks(order * order)
        .map(move |item| MatRef::from_column_major_slice(item, order, order))
}

fn positive_definite(rng: &mut Rng, order: usize) -> Mat<f64> {
    let a = rng.matrix(order, order);
    Mat::from_fn(
        order,
        order,
        |i, j| if i == j { 2.0 * order as f64 } else { a[(i.max(j), i.min(j))] },
    )
}

fn check_product(a: MatRef<f64>, b: MatRef<f64>, product: MatRef<f64>) -> Result<()> {
    let probe = Rng::new(2).weights(b.ncols());
    check_close("the product times a vector", &mul(product, &probe), &mul(a, &mul(b, &probe)))
}

fn check_weighted(x: &Mat<f64>, w: &[f64], y: &Mat<f64>, product: &Mat<f64>) -> Result<()> {
    let probe = Rng::new(2).weights(y.ncols());
    let weighted: Vec<f64> = mul(y.as_ref(), &probe).iter().zip(w).map(|(y, w)| y * w).collect();
    let expected = transpose_mul(x.as_ref(), &weighted);
    check_close("the product times a vector", &mul(product.as_ref(), &probe), &expected)
}
