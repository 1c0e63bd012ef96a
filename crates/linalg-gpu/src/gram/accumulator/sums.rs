//! The sums over some rows, from one pass on either side.

use crate::design::{OnDevice, OnHost, Reporter, X, sending};
use crate::gram::{GRAM, WEIGHTS, cpu, gpu};
use crate::matrix::{check_finite, check_finite_vector, download_matrix, zeros};
use crate::{AsVector, Executor, Result, matvec};
use faer::Mat;
use gramlin_core::internal::{non_finite, zeroed_vec};
use gramlin_device_runtime::internal::{Call, ExecutorInternals, Operand, Threads};
use gramlin_policy::DispatchOp;
use gramlin_policy::internal::Demand;

const RESPONSE_SUMS: &str = "the product with the response";

pub(super) struct Sums {
    pub(super) gram: Mat<f64>,
    /// Xᵀ diag(w) y, or zeros.
    pub(super) response: Vec<f64>,
}

impl Sums {
    pub(super) fn zeros(columns: usize) -> Result<Self> {
        Ok(Self { gram: zeros(columns, columns)?, response: zeroed_vec(columns)? })
    }

    /// Adds `more`, unless a sum would overflow.
    pub(super) fn add(&mut self, more: &Self) -> Result<()> {
        let check = |what, a: &[f64], b: &[f64]| {
            let is_finite = a.iter().zip(b).fold(true, |all, (a, b)| all & (a + b).is_finite());
            if is_finite { Ok(()) } else { Err(non_finite(what, None)) }
        };
        for j in 0..self.gram.ncols() {
            check(GRAM, self.gram.col_as_slice(j), more.gram.col_as_slice(j))?;
        }
        check(RESPONSE_SUMS, &self.response, &more.response)?;
        self.gram += &more.gram;
        self.response.iter_mut().zip(&more.response).for_each(|(sum, term)| *sum += term);
        Ok(())
    }
}

/// Rows whose shapes have been checked.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub(super) design: OnHost<'a>,
    pub(super) weights: &'a Operand<'a, f64>,
    pub(super) response: Option<&'a [f64]>,
}

impl Rows<'_> {
    /// An operand that is not finite is an error here. An overflow is left to [`Sums::add`].
    pub(super) fn sums(self, executor: &Executor, progress: &Reporter) -> Result<Sums> {
        let (n, p) = self.design.x.shape();
        if n == 0 {
            return Sums::zeros(p);
        }
        let weighted = self.weighted_response()?;
        let weighted = weighted.as_deref();
        let vectors = n.saturating_mul(size_of::<f64>() * (1 + usize::from(weighted.is_some())));
        let demand = Demand::new(DispatchOp::XtDiagX { n, p })
            .upload(vectors)
            .download(p * p * size_of::<f64>())
            .occupies(p * p * size_of::<f64>());
        let sums = executor.run(
            sending(demand, executor, self.design.x, n),
            || self.on_host(executor.threads(), weighted),
            |call| self.design.pass_through(call, progress, |x| self.on_device(call, x, weighted)),
        )?;
        if !sums.gram.is_all_finite() || sums.response.iter().any(|sum| !sum.is_finite()) {
            check_finite_vector(WEIGHTS, &self.weights.to_host()?)?;
            check_finite_vector("the response", self.response.unwrap_or_default())?;
            check_finite(X, self.design.x)?;
        }
        Ok(sums)
    }

    fn weighted_response(self) -> Result<Option<Vec<f64>>> {
        let Some(response) = self.response else { return Ok(None) };
        let (weights, mut weighted) = (self.weights.to_host()?, zeroed_vec(response.len())?);
        weighted.iter_mut().zip(weights.iter().zip(response)).for_each(|(to, (w, y))| *to = w * y);
        Ok(Some(weighted))
    }

    fn on_host(self, threads: &Threads, weighted: Option<&[f64]>) -> Result<Sums> {
        let OnHost { x, shift } = self.design;
        let mut sums = Sums::zeros(x.ncols())?;
        cpu::gram(threads, x, shift, &self.weights.to_host()?, sums.gram.as_mut())?;
        if let Some(weighted) = weighted {
            matvec::cpu::transpose_mul(threads, x, shift, weighted, &mut sums.response)?;
        }
        Ok(sums)
    }

    fn on_device(self, call: &Call, design: OnDevice, weighted: Option<&[f64]>) -> Result<Sums> {
        let (p, shift, weighted) =
            (self.design.x.ncols(), design.shift, weighted.map(<[f64]>::operand));
        let (mut gram, mut response, mut sums) =
            (call.scratch(p * p)?, call.scratch(p)?, Sums::zeros(p)?);
        // The kernels raise it, but the host looks at the sums themselves.
        let mut flag = call.scratch(1)?;
        let (gram, response, flag) = (gram.slice_mut(), response.slice_mut(), flag.slice_mut());
        design.for_each_panel(call, |rows, view| {
            let accumulate = rows.start > 0;
            let weights =
                self.weights.stage(call, rows.clone(), gpu::reads_weights_once(call.card(), p))?;
            gpu::add_panel(call, view, shift, weights.slice(), gram, accumulate, flag)?;
            let Some(weighted) = &weighted else { return Ok(()) };
            let v = weighted.stage(call, rows, true)?;
            matvec::gpu::add_transpose_mul(call, view, shift, v.slice(), response, accumulate, flag)
        })?;
        if weighted.is_some() {
            call.download(response, &mut sums.response)?;
        }
        download_matrix(call, gram, sums.gram.as_mut()).map(|()| sums)
    }
}
