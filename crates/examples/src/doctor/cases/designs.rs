//! Products with a design. The weights have either sign.

use super::{Answer, rows_for};
use anyhow::{Result, bail};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::faer::Mat;
use gramlin_linalg_gpu::{Design, DeviceVector, Error, Executor, Layout, PinnedVector, Place};
use gramlin_testkit::{Answer as _, Rng, blocks, column};

fn sample(columns: usize) -> (Mat<f64>, Vec<f64>, Rng) {
    let (mut rng, rows) = (Rng::new(columns as u64), rows_for(columns));
    (rng.matrix(rows, columns), rng.vector(rows), rng)
}

pub fn gram(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    let (x, w, _) = sample(columns);
    let found = Design::new(exec, &x)?.gram(&w)?;
    Ok(vec![Answer::product("XᵀWX", found, x.as_ref(), &w, x.as_ref())])
}

pub fn shifted_gram(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    let (x, w, mut rng) = sample(columns);
    let shift = rng.vector(columns);
    let found = Design::new(exec, &x)?.shifted(&shift)?.gram(&w)?;
    let x = reference::shifted(x.as_ref(), &shift);
    Ok(vec![Answer::product("XᵀWX", found, x.as_ref(), &w, x.as_ref())])
}

/// The kernels read such weights across the bus. X starts on the device, and is repacked there.
pub fn gram_from_pinned_weights(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    let (x, w, _) = sample(columns);
    let entries = DeviceVector::from_slice(exec, &x.numbers())?;
    let design = Design::from_device(exec, &entries, w.len(), columns, Layout::ColMajor)?;
    let found = design.gram(&PinnedVector::from_slice(exec, &w)?)?;
    Ok(vec![Answer::product("XᵀWX", found, x.as_ref(), &w, x.as_ref())])
}

/// The host has no copy of X, so the entry is found where the design lies.
pub fn planted_nan(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    let (mut x, w, _) = sample(columns);
    let planted = (w.len() - 2, columns / 2);
    x[planted] = f64::NAN;
    let entries = DeviceVector::from_slice(exec, &x.numbers())?;
    let design = Design::from_device(exec, &entries, w.len(), columns, Layout::ColMajor);
    match design.and_then(|design| design.gram(&w)) {
        Err(Error::NonFinite { place: Some(Place::Entry(row, column)), .. }) => {
            Ok(vec![Answer::within("the NaN's place", (row, column), planted, 0.0)])
        }
        Err(error) => Err(error.into()),
        Ok(_) => bail!("the NaN went unnoticed"),
    }
}

/// Y is as wide as X, and then about half as wide.
pub fn two_designs(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    let (x, w, mut rng) = sample(columns);
    let design = Design::new(exec, &x)?;
    let product = |width| {
        let y = rng.matrix(w.len(), width);
        let found = design.xt_diag_y(&Design::new(exec, &y)?, &w)?;
        Ok(Answer::product("XᵀWY", found, x.as_ref(), &w, y.as_ref()))
    };
    [columns, columns.div_ceil(2)].into_iter().map(product).collect()
}

/// With one set of weights, it is the Gram of both designs side by side.
pub fn joint_hessian(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    let (x, w, _) = sample(columns);
    let (a, b) = x.split_at_col(columns / 3);
    let found = Design::new(exec, a)?.joint_hessian(&Design::new(exec, b)?, &w, &w, &w)?;
    Ok(vec![Answer::product("the Hessian", found, x.as_ref(), &w, x.as_ref())])
}

/// With few levels, each has so many rows that its sum comes in parts.
pub fn of_blocks(exec: &Executor, levels: usize) -> Result<Vec<Answer>> {
    let (mut rng, rows) = (Rng::new(levels as u64), rows_for(levels));
    let columns = blocks::of_every_kind(&mut rng, rows, levels);
    let (x, design, w) =
        (blocks::expanded(&columns), blocks::design(exec, &columns)?, rng.vector(rows));
    let (beta, ones) = (rng.vector(x.ncols()), vec![1.0; rows]);
    Ok(vec![
        Answer::product("XᵀWX", design.gram(&w)?, x.as_ref(), &w, x.as_ref()),
        Answer::product(
            "Xβ",
            design.mul(&beta)?,
            x.transpose(),
            &ones[..beta.len()],
            column(&beta),
        ),
        Answer::product("Xᵀv", design.transpose_mul(&w)?, x.as_ref(), &ones, column(&w)),
    ])
}

pub fn times_vectors(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    let (x, v, mut rng) = sample(columns);
    let (design, beta, ones) = (Design::new(exec, &x)?, rng.vector(columns), vec![1.0; v.len()]);
    Ok(vec![
        Answer::product("Xβ", design.mul(&beta)?, x.transpose(), &ones[..columns], column(&beta)),
        Answer::product("Xᵀv", design.transpose_mul(&v)?, x.as_ref(), &ones, column(&v)),
    ])
}
