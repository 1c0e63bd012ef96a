//! The joint Hessian of two designs: two Grams, and the weighted product between them.

use super::cross::{FIRST, SECOND, check_second_rows};
use super::gpu::{self, Source};
use super::sums::Sums;
use super::{ResidentGram, cpu, resident};
use crate::blocks::Blocks;
use crate::cholesky::check_order;
use crate::design::{OnDevice, OnHost};
use crate::matrix::{check_finite, check_finite_vector, zeros};
use crate::{AsVector, Design, Result};
use faer::Mat;
use gramlin_core::internal::{check_len, non_finite};
use gramlin_device_runtime::internal::{
    Call, DeviceSlice, ExecutorInternals, Operand, Scratch, Threads,
};

const WEIGHTS: [&str; 3] = ["the weights w_aa", "the weights w_ab", "the weights w_bb"];
const COUNTS: [&str; 3] =
    ["the number of weights w_aa", "the number of weights w_ab", "the number of weights w_bb"];
const HESSIAN: &str = "the joint Hessian";

/// w_aa, w_ab and w_bb.
type Weights<'a> = [Operand<'a, f64>; 3];

impl Design<'_> {
    /// The Hessian of a model with two linear predictors, Aα and Bβ, where A is this design:
    ///
    /// ```text
    /// ⎡ Aᵀ diag(w_aa) A   Aᵀ diag(w_ab) B ⎤
    /// ⎣ Bᵀ diag(w_ab) A   Bᵀ diag(w_bb) B ⎦
    /// ```
    ///
    /// It is exactly symmetric, and runs where [`Design::xt_diag_y`] would. Weights may be zero or
    /// negative.
    ///
    /// ```
    /// use gramlin_linalg_gpu::{Design, Executor, faer::mat};
    ///
    /// let exec = Executor::auto()?;
    /// let a = Design::from_owned(&exec, mat![[1.0], [2.0]])?;
    /// let b = Design::from_owned(&exec, mat![[3.0], [4.0]])?;
    /// let hessian = a.joint_hessian(&b, &[1.0, 1.0], &[1.0, -1.0], &[2.0, 1.0])?;
    /// assert_eq!(hessian, mat![[5.0, -5.0], [-5.0, 34.0]]);
    /// # Ok::<(), gramlin_linalg_gpu::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Design::xt_diag_y`], for each of the weights, and
    /// [`Error::TooLarge`](crate::Error::TooLarge) above 46,340 columns in all.
    pub fn joint_hessian(
        &self,
        b: &Design,
        w_aa: &(impl AsVector + ?Sized),
        w_ab: &(impl AsVector + ?Sized),
        w_bb: &(impl AsVector + ?Sized),
    ) -> Result<Mat<f64>> {
        let weights = [w_aa.operand(), w_ab.operand(), w_bb.operand()];
        let (order, threads) = (self.joint_order(b, &weights)?, self.executor().threads());
        if self.blocks().is_some() || b.blocks().is_some() {
            return of_blocks(self, b, &weights);
        }
        let on_device = |call: &Call, a: OnDevice, b_rows: OnDevice| {
            let mut hessian = call.scratch(order * order)?;
            let fetch = |hessian: &DeviceSlice<f64>| resident::download(call, hessian, order);
            let designs = [(a, self.ncols()), (b_rows, b.ncols())];
            on_device(call, designs, &weights, hessian.slice_mut(), fetch)
        };
        self.run_with(b, "joint_hessian", |a, b| on_host(threads, a, b, &weights), on_device)
    }

    /// [`Design::joint_hessian`], left where it was made, to factor under any number of penalties.
    ///
    /// ```
    /// use gramlin_linalg_gpu::{Design, Executor, Penalty, faer::mat};
    ///
    /// let exec = Executor::auto()?;
    /// let a = Design::from_owned(&exec, mat![[1.0], [2.0]])?;
    /// let b = Design::from_owned(&exec, mat![[3.0], [4.0]])?;
    /// let hessian = a.resident_joint_hessian(&b, &[1.0, 1.0], &[1.0, -1.0], &[2.0, 1.0])?;
    /// let step = hessian.factor(&Penalty::None)?.solve(&[0.0, 29.0])?;
    /// assert!(step.iter().all(|entry| (entry - 1.0).abs() < 1e-14));
    /// # Ok::<(), gramlin_linalg_gpu::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Design::joint_hessian`].
    pub fn resident_joint_hessian(
        &self,
        b: &Design,
        w_aa: &(impl AsVector + ?Sized),
        w_ab: &(impl AsVector + ?Sized),
        w_bb: &(impl AsVector + ?Sized),
    ) -> Result<ResidentGram> {
        let weights = [w_aa.operand(), w_ab.operand(), w_bb.operand()];
        let (order, executor) = (self.joint_order(b, &weights)?, self.executor());
        if self.blocks().is_some() || b.blocks().is_some() {
            return ResidentGram::beside(self, of_blocks(self, b, &weights)?);
        }
        let on_host = |a: OnHost, b: OnHost| {
            Ok(ResidentGram::on_host(executor, on_host(executor.threads(), a, b, &weights)?))
        };
        let on_device = |call: &Call, a: OnDevice, b_rows: OnDevice| {
            let mut hessian = call.alloc(order * order)?;
            let designs = [(a, self.ncols()), (b_rows, b.ncols())];
            on_device(call, designs, &weights, hessian.slice_mut(), |_| Ok(()))?;
            Ok(ResidentGram::on_device(executor, hessian, order))
        };
        self.run_with(b, "resident_joint_hessian", on_host, on_device)
    }

    /// Checks the shapes.
    fn joint_order(&self, b: &Design, weights: &Weights) -> Result<usize> {
        check_second_rows(self.nrows(), b.nrows())?;
        for (what, weights) in COUNTS.into_iter().zip(weights) {
            check_len(what, self.nrows(), weights.len())?;
        }
        let order = self.ncols() + b.ncols();
        check_order("the order of the joint Hessian", order).map(|()| order)
    }
}

fn check_finite_weights(weights: &Weights) -> Result<()> {
    let mut named = WEIGHTS.into_iter().zip(weights);
    named.try_for_each(|(what, weights)| check_finite_vector(what, &weights.to_host()?))
}

/// Where either design has factors or sparse columns.
fn of_blocks(a: &Design, b: &Design, weights @ [w_aa, w_ab, w_bb]: &Weights) -> Result<Mat<f64>> {
    check_finite_weights(weights)?;
    let (pa, order) = (a.ncols(), a.ncols() + b.ncols());
    let (between, mut hessian) = (Blocks::cross(a, (WEIGHTS[1], w_ab), b)?, zeros(order, order)?);
    let (mut aa, mut ab, mut ba, mut bb) = hessian.split_at_mut(pa, pa);
    aa.copy_from(a.gram(&*w_aa.to_host()?)?);
    ab.copy_from(&between);
    ba.copy_from(between.transpose());
    bb.copy_from(b.gram(&*w_bb.to_host()?)?);
    Ok(hessian)
}

fn on_host(threads: &Threads, a: OnHost, b: OnHost, weights: &Weights) -> Result<Mat<f64>> {
    let (pa, order) = (a.x.ncols(), a.x.ncols() + b.x.ncols());
    let ([w_aa, w_ab, w_bb], mut hessian) = (weights, zeros(order, order)?);
    let (aa, mut ab, mut ba, bb) = hessian.split_at_mut(pa, pa);
    cpu::gram(threads, a.x, a.shift, &w_aa.to_host()?, aa)?;
    cpu::xt_diag_y(threads, a, &w_ab.to_host()?, b, ab.as_mut())?;
    cpu::gram(threads, b.x, b.shift, &w_bb.to_host()?, bb)?;
    ba.copy_from(ab.transpose());
    if hessian.is_all_finite() {
        return Ok(hessian);
    }
    check_finite_weights(weights)?;
    check_finite(FIRST, a.x)?;
    check_finite(SECOND, b.x)?;
    Err(non_finite(HESSIAN, None))
}

/// Forms `hessian` from two designs, each with its number of columns, in one walk over their rows.
/// What `fetch` queues shares the one wait.
fn on_device<R>(
    call: &Call,
    [(a, pa), (b, pb)]: [(OnDevice, usize); 2],
    weights: &Weights,
    hessian: &mut DeviceSlice<f64>,
    fetch: impl FnOnce(&DeviceSlice<f64>) -> Result<R>,
) -> Result<R> {
    let ([w_aa, w_ab, w_bb], mut flag) = (weights, call.mapped_output(1)?);
    let mut blocks = [call.scratch(pa * pa)?, call.scratch(pa * pb)?, call.scratch(pb * pb)?];
    let ([aa, ab, bb], raised) = (blocks.each_mut().map(Scratch::slice_mut), flag.slice_mut());
    a.for_each_panel_with(b, call, |rows, a_panel, b_panel| {
        let a = Source { panel: a_panel, shift: a.shift };
        let b = Source { panel: b_panel, shift: b.shift };
        Sums { weights: w_aa, product: aa, non_finite: raised }.add_gram_rows(
            call,
            rows.clone(),
            a,
        )?;
        Sums { weights: w_ab, product: ab, non_finite: raised }.add_rows(
            call,
            rows.clone(),
            a,
            b,
        )?;
        Sums { weights: w_bb, product: bb, non_finite: raised }.add_gram_rows(call, rows, b)
    })?;
    gpu::cross::join(call, [aa, ab, bb], (pa, pb), hessian)?;
    let fetched = fetch(hessian)?;
    if flag.read()? == [0] {
        return Ok(fetched);
    }
    check_finite_weights(weights)?;
    a.check_finite(call, FIRST)?;
    b.check_finite(call, SECOND)?;
    Err(non_finite(HESSIAN, None))
}
