//! cuSOLVER's symmetric eigendecomposition.

use super::handles::Call;
use super::matrix::{Matrix, Triangle};
use super::solver::Info;
use crate::Library::Cusolver;
use crate::call::{Out, stand_ins};
use crate::error::{Result, require};
use crate::machine::{Handle, Machine};

const WITH_VECTORS: u32 = 1;
const MAX_SWEEPS: usize = 60;

stand_ins!(
    fn cusolverDnDsyevd_bufferSize(
        machine: &mut Machine,
        handle: Handle,
        job: u32,
        fill_mode: u32,
        n: i32,
        _a: u64,
        lda: i32,
        _values: u64,
        workspace_len: Out<i32>,
    ) -> Result {
        Call::new(machine, Cusolver, handle)?;
        Triangle::new(fill_mode)?;
        require!(job == WITH_VECTORS, "job {job}; only eigenvectors are simulated");
        require!(n >= 0 && lda >= n.max(1), "order {n}, and a leading dimension of {lda}");
        require!(workspace_for(n) < i32::MAX, "the workspace of order {n} passes 32 bits");
        workspace_len.set(workspace_for(n))
    }

    /// A NaN gives a positive `info`, as a failure to converge does.
    fn cusolverDnDsyevd(
        machine: &mut Machine,
        handle: Handle,
        job: u32,
        fill_mode: u32,
        n: i32,
        a: u64,
        lda: i32,
        values: u64,
        workspace: u64,
        workspace_len: i32,
        info: u64,
    ) -> Result {
        let mut call = Call::new(machine, Cusolver, handle)?;
        let info = Info(call.span::<i32>("info", info, 1)?);
        let checks = [
            (1, "the job", job == WITH_VECTORS),
            (2, "the fill mode", fill_mode <= 1),
            (3, "the order", n >= 0),
            (5, "the leading dimension", lda >= n.max(1)),
            (8, "the workspace's size", workspace_len >= workspace_for(n)),
        ];
        let mut call = info.check_parameters(call, &checks)?;
        let a = call.matrix("A", a, [n, n], lda)?;
        let lower = a.transposed_if(Triangle::new(fill_mode)? == Triangle::Upper);
        let values = call.vector("W", values, n, 1)?;
        let workspace = call.span::<f64>("the workspace", workspace, workspace_len as usize)?;
        call.submit(move || {
            // SAFETY: the call lists the block.
            unsafe { workspace.poison() };
            info.set(i32::from(!decompose(lower, values, a)));
        })
    }
);

/// The least formula that covers what cuSOLVER asks for in CUDA 12.1 and 13.0, floor included.
fn workspace_for(n: i32) -> i32 {
    n.saturating_mul(4).saturating_add(800).saturating_mul(n).saturating_add(66_000)
}

/// Jacobi's method, by columns. Tells whether it converged.
fn decompose(lower: Matrix, values: Matrix, vectors: Matrix) -> bool {
    let n = lower.rows;
    let table = |entry: &dyn Fn(usize, usize) -> f64| -> Vec<Vec<f64>> {
        (0..n).map(|j| (0..n).map(|i| entry(i, j)).collect()).collect()
    };
    let mut a = table(&|i, j| lower.get(i.max(j), i.min(j)));
    let mut v = table(&|i, j| f64::from(i == j));
    if !a.iter().flatten().all(|entry| entry.is_finite()) {
        return false;
    }
    let largest = a.iter().flatten().fold(0.0, |largest, entry| entry.abs().max(largest));
    let negligible = largest * f64::EPSILON / (4 * n) as f64;
    let converged = (0..MAX_SWEEPS).any(|_| {
        let pairs = (0..n).flat_map(|q| (0..q).map(move |p| (p, q)));
        pairs.filter(|&(p, q)| rotate(&mut a, &mut v, p, q, negligible)).count() == 0
    });
    let mut ascending: Vec<usize> = (0..n).collect();
    ascending.sort_by(|&i, &j| a[i][i].total_cmp(&a[j][j]));
    for (j, &from) in ascending.iter().enumerate() {
        values.set(j, 0, a[from][from]);
        (0..n).for_each(|i| vectors.set(i, j, v[from][i]));
    }
    converged
}

/// Zeroes entry (p, q) unless it is negligible, and tells whether it did.
fn rotate(a: &mut [Vec<f64>], v: &mut [Vec<f64>], p: usize, q: usize, negligible: f64) -> bool {
    let (first, last, between) = (a[p][p], a[q][q], a[q][p]);
    if between.abs() <= negligible {
        return false;
    }
    let cotangent = (last - first) / (2.0 * between);
    let tangent = cotangent.signum() / (cotangent.abs() + cotangent.hypot(1.0));
    let cosine = 1.0 / tangent.hypot(1.0);
    let sine = tangent * cosine;
    for columns in [&mut *a, v] {
        let (left, right) = columns.split_at_mut(q);
        for (x, y) in left[p].iter_mut().zip(&mut right[0]) {
            (*x, *y) = (cosine * *x - sine * *y, sine * *x + cosine * *y);
        }
    }
    (a[p][p], a[q][q]) = (first - tangent * between, last + tangent * between);
    (a[p][q], a[q][p]) = (0.0, 0.0);
    let (row_p, row_q) = (a[p].clone(), a[q].clone());
    for (k, column) in a.iter_mut().enumerate() {
        (column[p], column[q]) = (row_p[k], row_q[k]);
    }
    true
}
