//! Jobs on several copies of the same rows, scaled so that the answer does not depend on how many.

use crate::lu::all_solved;
use anyhow::{Context, Result};
use faer::{Mat, MatRef};
use gramlin_arrow_schur::{ArrowProblem, ArrowSystem, Method, Pcg, Ridges};
use gramlin_batched_lu::{BatchedCholesky, CooperativeLUpp, Layout};
use gramlin_linalg_gpu::{Block, Design, Executor};
use gramlin_regression::{Criterion, Family, Glm, LeastSquares, Ridge};
use gramlin_testkit::{Answer, Rng};

type Work = Box<dyn FnMut() -> Result<Vec<f64>>>;

#[derive(Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    /// Or systems.
    pub rows: usize,
    /// The columns, the order or the channels.
    pub width: usize,
    /// An upper bound on the entries held for each row, operands included.
    pub entries: usize,
    pub prepare: Prepare,
}

type Prepare = fn(&Executor, &Case, usize) -> Result<Work>;

const fn tall(name: &'static str, rows: usize, width: usize, prepare: Prepare) -> Case {
    Case { name, rows, width, entries: width + 12, prepare }
}

const fn batch(name: &'static str, entries: usize, order: usize, prepare: Prepare) -> Case {
    Case {
        name,
        rows: entries / (order * order),
        width: order,
        entries: order * (order + 3),
        prepare,
    }
}

pub const CASES: &[Case] = &[
    tall("gram", 2_000_000, 16, gram),
    tall("gram", 500_000, 64, gram),
    tall("gram", 100_000, 256, gram),
    tall("gram", 20_000, 1024, gram),
    tall("xt_diag_y", 500_000, 64, xt_diag_y),
    tall("least squares", 500_000, 64, least_squares),
    tall("ridge path", 100_000, 256, ridge),
    tall("glm", 500_000, 64, glm),
    tall("glm on a factor", 1_000_000, 10, glm_on_levels::<false>),
    tall("glm, levels too", 1_000_000, 10, glm_on_levels::<true>),
    batch("lu", 1 << 23, 3, lu),
    batch("lu", 1 << 23, 16, lu),
    batch("lu", 1 << 23, 121, lu),
    batch("cholesky", 1 << 20, 3, cholesky),
    batch("cholesky", 1 << 20, 32, cholesky),
    Case { name: "arrow pcg", rows: 100_000, width: 64, entries: 1000, prepare: arrow_pcg },
    Case { name: "arrow direct", rows: 10_000, width: 8, entries: 400, prepare: arrow_direct },
];

impl Case {
    pub fn bytes(&self) -> usize {
        self.rows * self.entries * size_of::<f64>()
    }

    /// X, and a positive value for each row.
    fn design(&self, exec: &Executor, copies: usize) -> Result<(Design<'static>, Vec<f64>)> {
        let mut rng = Rng::new(1);
        let (block, mut x) =
            (rng.matrix(self.rows, self.width), Mat::zeros(copies * self.rows, self.width));
        (0..copies).for_each(|copy| x.subrows_mut(copy * self.rows, self.rows).copy_from(&block));
        Ok((Design::from_owned(exec, x)?, rng.weights(self.rows).repeat(copies)))
    }

    /// Definite matrices, right-hand sides, and room for the solutions.
    fn systems(&self, copies: usize) -> [Vec<f64>; 3] {
        let (n, mut rng) = (self.width, Rng::new(2));
        let mut a = rng.vector(self.rows * n * n);
        a.chunks_mut(n * n)
            .for_each(|a| a.iter_mut().step_by(n + 1).for_each(|entry| *entry += n as f64));
        let b = rng.vector(self.rows * n).repeat(copies);
        [a.repeat(copies), b.clone(), b]
    }
}

fn for_one_copy(sums: MatRef<f64>, copies: usize) -> Vec<f64> {
    (sums / copies as f64).numbers()
}

fn gram(exec: &Executor, case: &Case, copies: usize) -> Result<Work> {
    let (design, w) = case.design(exec, copies)?;
    Ok(Box::new(move || Ok(for_one_copy(design.gram(&w)?.as_ref(), copies))))
}

fn xt_diag_y(exec: &Executor, case: &Case, copies: usize) -> Result<Work> {
    let (design, w) = case.design(exec, copies)?;
    Ok(Box::new(move || Ok(for_one_copy(design.xt_diag_y(&design, &w)?.as_ref(), copies))))
}

fn least_squares(exec: &Executor, case: &Case, copies: usize) -> Result<Work> {
    let (design, y) = case.design(exec, copies)?;
    Ok(Box::new(move || Ok(LeastSquares::new().fit(&design, &y)?.coefficients().to_vec())))
}

fn ridge(exec: &Executor, case: &Case, copies: usize) -> Result<Work> {
    let (design, y) = case.design(exec, copies)?;
    let lambdas: Vec<f64> = (0..100).map(|k| copies as f64 * 1e-3 * 1.15_f64.powi(k)).collect();
    Ok(Box::new(move || {
        let path = Ridge::new(&lambdas).fit(&design, &y)?;
        path.best(Criterion::LeaveOneOut)?.context("no score is defined")?;
        Ok(path.model(99, 0)?.coefficients().to_vec())
    }))
}

/// A fit's tolerance bounds the absolute error of a slope, which is the relative error of these.
fn rate_ratios(slopes: &[f64]) -> Vec<f64> {
    slopes.iter().map(|slope| slope.exp()).collect()
}

fn glm(exec: &Executor, case: &Case, copies: usize) -> Result<Work> {
    let (design, y) = case.design(exec, copies)?;
    Ok(Box::new(move || Ok(rate_ratios(Glm::new(Family::Poisson).fit(&design, &y)?.parameters()))))
}

/// A level has ten rows of each copy, or with `GROWS`, each copy has levels of its own. The answer is
/// the slopes.
fn glm_on_levels<const GROWS: bool>(exec: &Executor, case: &Case, copies: usize) -> Result<Work> {
    let (mut rng, rows, width, exec) = (Rng::new(1), case.rows, case.width, exec.clone());
    let (x, y) = (rng.vector(rows * width).repeat(copies), rng.weights(rows).repeat(copies));
    let levels = rows.div_ceil(10);
    let code = |row: usize| {
        (row % rows * 7919 % levels + if GROWS { row / rows * levels } else { 0 }) as u32
    };
    let codes: Vec<u32> = (0..y.len()).map(code).collect();
    Ok(Box::new(move || {
        let factor =
            Block::factor(&codes, if GROWS { copies * levels } else { levels }).with_reference(0);
        let design = Design::from_blocks(
            &exec,
            [Block::dense(MatRef::from_row_major_slice(&x, y.len(), width)), factor],
        )?;
        Ok(rate_ratios(&Glm::new(Family::Poisson).fit(&design, &y)?.coefficients()[..width]))
    }))
}

/// The answer is the last system's, which lies furthest into the batch.
fn lu(exec: &Executor, case: &Case, copies: usize) -> Result<Work> {
    let (n, [a, b, mut x]) = (case.width, case.systems(copies));
    let lu = CooperativeLUpp::new(exec, n, Layout::ColMajor);
    Ok(Box::new(move || {
        all_solved(&lu.solve_once(&a, &b, &mut x)?).map(|()| x[x.len() - n..].to_vec())
    }))
}

fn cholesky(exec: &Executor, case: &Case, copies: usize) -> Result<Work> {
    let (n, [a, b, mut x]) = (case.width, case.systems(copies));
    let solver = BatchedCholesky::new(exec, n, Layout::ColMajor);
    Ok(Box::new(move || {
        all_solved(&solver.solve_once(&a, &b, &mut x)?).map(|()| x[x.len() - n..].to_vec())
    }))
}

fn arrow_pcg(exec: &Executor, case: &Case, copies: usize) -> Result<Work> {
    arrow(exec, case, copies, 4 * case.width, Method::Pcg(Pcg::new().tolerance(1e-12)))
}

fn arrow_direct(exec: &Executor, case: &Case, copies: usize) -> Result<Work> {
    arrow(exec, case, copies, 2 * case.width, Method::Direct)
}

/// Rows of order 4, each on four atoms of eight basis functions. The ridge on β stands for C.
fn arrow(
    exec: &Executor,
    case: &Case,
    copies: usize,
    atoms: usize,
    method: Method,
) -> Result<Work> {
    const ORDER: usize = 4;
    const BASIS: usize = 8;
    let (channels, mut problem) =
        (case.width, ArrowProblem::sparse(&vec![BASIS; atoms], case.width)?);
    let block = (Mat::<f64>::identity(ORDER, ORDER) * channels as f64).numbers();
    for _ in 0..copies {
        let mut rng = Rng::new(3);
        for _ in 0..case.rows {
            let firsts = [(); 4].map(|()| BASIS * (rng.bits() as usize % atoms));
            let functions = firsts.into_iter().flat_map(|first| first..first + BASIS);
            let weights: Vec<_> = functions.map(|mu| (mu * channels, rng.signed())).collect();
            problem.push_sparse_row(
                &block,
                &rng.vector(ORDER),
                &weights,
                &rng.vector(ORDER * channels),
            )?;
        }
    }
    let system = ArrowSystem::new(exec, &problem)?;
    let ridges = Ridges::new(0.0, (copies * case.rows) as f64);
    Ok(Box::new(move || Ok(system.solve(ridges, &method)?.into_solution()?.beta().to_vec())))
}
