//! cuSOLVER's Cholesky factorisation and solve.

use super::handles::Call;
use super::matrix::{Matrix, Triangle};
use crate::Library::Cusolver;
use crate::call::{Out, stand_ins};
use crate::error::{Error, Result, require};
use crate::machine::{Handle, Machine, Span};

/// From this order on, cuSOLVER was seen to blame an infinite pivot on the next block of columns.
/// Below, it was seen to report success.
const BLOCKED_ORDER: usize = 300;
const BLOCK: usize = 64;

stand_ins!(
    fn cusolverDnDpotrf_bufferSize(
        machine: &mut Machine,
        handle: Handle,
        fill_mode: u32,
        n: i32,
        _a: u64,
        lda: i32,
        workspace_len: Out<i32>,
    ) -> Result {
        Call::new(machine, Cusolver, handle)?;
        Triangle::new(fill_mode)?;
        require!(n >= 0 && lda >= n.max(1), "order {n}, and a leading dimension of {lda}");
        workspace_len.set(workspace_for(n))
    }

    fn cusolverDnDpotrf(
        machine: &mut Machine,
        handle: Handle,
        fill_mode: u32,
        n: i32,
        a: u64,
        lda: i32,
        workspace: u64,
        workspace_len: i32,
        info: u64,
    ) -> Result {
        let mut call = Call::new(machine, Cusolver, handle)?;
        let info = Info(call.span::<i32>("info", info, 1)?);
        let checks = [
            (1, "the fill mode", fill_mode <= 1),
            (2, "the order", n >= 0),
            (4, "the leading dimension", lda >= n.max(1)),
            (6, "the workspace's size", workspace_len >= workspace_for(n)),
        ];
        let mut call = info.check_parameters(call, &checks)?;
        let l = lower_factor(&mut call, fill_mode, a, n, lda)?;
        let workspace = call.span::<f64>("the workspace", workspace, workspace_len as usize)?;
        call.submit(move || {
            // SAFETY: the call lists the block.
            unsafe { workspace.poison() };
            info.set_failure(factor(l));
        })
    }

    /// A singular factor is no error: the solution is not finite.
    fn cusolverDnDpotrs(
        machine: &mut Machine,
        handle: Handle,
        fill_mode: u32,
        n: i32,
        right_hand_sides: i32,
        a: u64,
        lda: i32,
        b: u64,
        ldb: i32,
        info: u64,
    ) -> Result {
        let mut call = Call::new(machine, Cusolver, handle)?;
        let info = Info(call.span::<i32>("info", info, 1)?);
        let checks = [
            (1, "the fill mode", fill_mode <= 1),
            (2, "the order", n >= 0),
            (3, "the number of right-hand sides", right_hand_sides >= 0),
            (5, "A's leading dimension", lda >= n.max(1)),
            (7, "B's leading dimension", ldb >= n.max(1)),
        ];
        let mut call = info.check_parameters(call, &checks)?;
        let l = lower_factor(&mut call, fill_mode, a, n, lda)?;
        let b = call.matrix("B", b, [n, right_hand_sides], ldb)?;
        call.submit(move || {
            solve(l, b);
            info.set(0);
        })
    }

    fn cusolverDnDpotrfBatched(
        machine: &mut Machine,
        handle: Handle,
        fill_mode: u32,
        n: i32,
        a: u64,
        lda: i32,
        infos: u64,
        batch: i32,
    ) -> Result {
        let mut call = Call::new(machine, Cusolver, handle)?;
        let is_upper = Triangle::new(fill_mode)? == Triangle::Upper;
        let matrices = call.matrices("A", a, batch, [n, n], lda)?;
        let infos = (0..batch as u64).map(|item| call.span::<i32>("info", infos + 4 * item, 1));
        let infos = infos.collect::<Result<Vec<_>>>()?;
        call.submit(move || {
            for (a, info) in matrices.into_iter().zip(infos) {
                Info(info).set_failure(factor(a.transposed_if(is_upper)));
            }
        })
    }

    fn cusolverDnDpotrsBatched(
        machine: &mut Machine,
        handle: Handle,
        fill_mode: u32,
        n: i32,
        right_hand_sides: i32,
        a: u64,
        lda: i32,
        b: u64,
        ldb: i32,
        info: u64,
        batch: i32,
    ) -> Result {
        let mut call = Call::new(machine, Cusolver, handle)?;
        let info = Info(call.span::<i32>("info", info, 1)?);
        require!(right_hand_sides == 1, "{right_hand_sides} right-hand sides; only 1 is supported");
        let is_upper = Triangle::new(fill_mode)? == Triangle::Upper;
        let factors = call.matrices("A", a, batch, [n, n], lda)?;
        let vectors = call.matrices("B", b, batch, [n, 1], ldb)?;
        call.submit(move || {
            for (l, b) in factors.into_iter().zip(vectors) {
                solve(l.transposed_if(is_upper), b);
            }
            info.set(0);
        })
    }
);

/// The status that a call leaves in device memory.
#[derive(Clone, Copy)]
pub(super) struct Info(pub Span);

impl Info {
    pub fn set(self, value: i32) {
        // SAFETY: the span is one aligned `i32`, set only by the work of the call that lists it.
        unsafe { self.0.start.cast::<i32>().write(value) };
    }

    fn set_failure(self, column: Option<usize>) {
        self.set(column.map_or(0, |column| column as i32 + 1));
    }

    /// Rejects the first parameter that is not valid, and reports minus its position.
    pub fn check_parameters<'a>(
        self,
        call: Call<'a>,
        checks: &[(i32, &str, bool)],
    ) -> Result<Call<'a>> {
        let Some(&(position, name, _)) = checks.iter().find(|(_, _, is_valid)| !is_valid) else {
            return Ok(call);
        };
        call.submit(move || self.set(-position))?;
        Err(Error::invalid(format!("{name} is not valid")))
    }
}

/// Within 4 entries of what cuSOLVER asks for in CUDA 12.1.
fn workspace_for(n: i32) -> i32 {
    let blocks = n.saturating_add(31) / 32;
    blocks.saturating_mul(blocks) / 2 + 20
}

/// The named triangle, seen as a lower one.
fn lower_factor(call: &mut Call, fill_mode: u32, a: u64, n: i32, lda: i32) -> Result<Matrix> {
    let is_upper = Triangle::new(fill_mode)? == Triangle::Upper;
    Ok(call.matrix("A", a, [n, n], lda)?.transposed_if(is_upper))
}

fn solve(l: Matrix, b: Matrix) {
    b.solve_triangular(l, Triangle::Lower, false);
    b.solve_triangular(l.transposed_if(true), Triangle::Upper, false);
}

/// Factors in place, and returns the column at which that failed.
fn factor(l: Matrix) -> Option<usize> {
    let mut blamed = None;
    for j in 0..l.rows {
        let reduced = |i| (0..j).fold(l.get(i, j), |rest, k| rest - l.get(i, k) * l.get(j, k));
        let pivot = reduced(j);
        if pivot.is_nan() || pivot <= 0.0 || blamed == Some(j) {
            l.set(j, j, f64::NAN);
            return Some(j);
        }
        if pivot.is_infinite() && l.rows >= BLOCKED_ORDER {
            blamed = Some((j + 1).next_multiple_of(BLOCK));
        }
        l.set(j, j, pivot.sqrt());
        for i in j + 1..l.rows {
            l.set(i, j, reduced(i) / l.get(j, j));
        }
    }
    None
}
