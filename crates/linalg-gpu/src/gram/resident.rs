//! A Gram matrix that stays where it was made.

use crate::design::OnDevice;
use crate::matrix::{AsMatrix, Matrices, Sealed, Strided, download_matrix, upload_matrix, zeros};
use crate::{
    CholeskyFactor, Design, Executor, Layout, Penalty, Result, SymmetricEigen, cholesky, eigen,
};
use faer::Mat;
use gramlin_device_runtime::internal::{Call, DeviceBuffer, DeviceSlice, ExecutorInternals};
use std::fmt;

/// Xᵀ diag(w) X from [`Design::resident_gram`](crate::Design::resident_gram). It outlives the design.
///
/// ```
/// use gramlin_linalg_gpu::{Design, Executor, Penalty, faer::mat};
///
/// let x = mat![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]];
/// let gram = Design::new(&Executor::auto()?, &x)?.resident_gram(&[1.0, 2.0, 3.0])?;
/// for ridge in [0.1, 1.0, 10.0] {
///     let factor = gram.factor(&Penalty::Ridge(ridge))?;
///     println!("{ridge}: log det {}, β {:?}", factor.log_det(), factor.solve(&[1.0, 2.0])?);
/// }
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub struct ResidentGram {
    executor: Executor,
    order: usize,
    entries: Entries,
}

enum Entries {
    Host(Mat<f64>),
    Device(DeviceBuffer<f64>),
}

impl ResidentGram {
    pub(crate) fn on_host(executor: &Executor, gram: Mat<f64>) -> Self {
        Self { executor: executor.clone(), order: gram.nrows(), entries: Entries::Host(gram) }
    }

    pub(crate) fn on_device(executor: &Executor, gram: DeviceBuffer<f64>, order: usize) -> Self {
        Self { executor: executor.clone(), order, entries: Entries::Device(gram) }
    }

    /// A `gram` that the host has put together, moved to where `design` lies.
    pub(crate) fn beside(design: &Design, gram: Mat<f64>) -> Result<Self> {
        let (executor, order) = (design.executor(), gram.nrows());
        let upload = |call: &Call, _: OnDevice| {
            let mut buffer = call.alloc(order * order)?;
            upload_matrix(call, buffer.slice_mut(), gram.as_ref()).map(|()| Some(buffer))
        };
        let dense = design.blocks().map_or(design, |blocks| blocks.dense());
        Ok(match dense.run("upload", |_| Ok(None), upload)? {
            Some(buffer) => Self::on_device(executor, buffer, order),
            None => Self::on_host(executor, gram),
        })
    }

    /// p, the number of rows and of columns.
    pub fn order(&self) -> usize {
        self.order
    }

    /// A copy on the host.
    ///
    /// # Errors
    /// When memory runs out or the device fails.
    pub fn to_mat(&self) -> Result<Mat<f64>> {
        match &self.entries {
            Entries::Host(gram) => {
                let mut copy = zeros(self.order, self.order)?;
                copy.copy_from(gram);
                Ok(copy)
            }
            Entries::Device(gram) => {
                gram.gpu().enter("download", |call| download(call, gram.slice(), self.order))
            }
        }
    }

    /// The Cholesky factor of this matrix plus `penalty`. The Gram itself is left as it is.
    ///
    /// # Errors
    /// [`Error::NotPositiveDefinite`](crate::Error::NotPositiveDefinite), with the pivot; the errors
    /// of a bad [`Penalty`]; and the device's. [`Executor::auto`] factors on the CPU after a device
    /// failure, if the Gram can still be read.
    pub fn factor(&self, penalty: &Penalty) -> Result<CholeskyFactor> {
        let (executor, order) = (&self.executor, self.order);
        penalty.check(order)?;
        let gram = match &self.entries {
            Entries::Host(gram) => return cholesky::cpu::factor(executor, gram.as_ref(), penalty),
            Entries::Device(gram) => gram,
        };
        let factor =
            |call: &Call| cholesky::gpu::factor(executor, call, gram.slice(), order, penalty);
        executor.or_on_cpu(gram.gpu().enter("factor", factor), || {
            cholesky::cpu::factor(executor, self.to_mat()?.as_ref(), penalty)
        })
    }

    /// The eigendecomposition, made where the Gram lies. The Gram itself is left as it is.
    ///
    /// # Errors
    /// As [`symmetric_eigen`](crate::symmetric_eigen). [`Executor::auto`] works on the CPU after a
    /// device failure, if the Gram can still be read.
    pub fn eigen(&self) -> Result<SymmetricEigen> {
        eigen::where_it_lies(&self.executor, self.matrices())
    }
}

impl Sealed for ResidentGram {}

impl AsMatrix for ResidentGram {
    fn matrices(&self) -> Matrices<'_> {
        match &self.entries {
            Entries::Host(gram) => gram.matrices(),
            Entries::Device(gram) => {
                let shape = [1, self.order, self.order];
                Matrices::on_gpu(gram.gpu(), Strided::packed(gram.slice(), shape, Layout::ColMajor))
            }
        }
    }
}

pub(super) fn download(call: &Call, gram: &DeviceSlice<f64>, order: usize) -> Result<Mat<f64>> {
    let mut copy = zeros(order, order)?;
    download_matrix(call, gram, copy.as_mut()).map(|()| copy)
}

impl fmt::Debug for ResidentGram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResidentGram")
            .field("order", &self.order)
            .field("on_gpu", &matches!(self.entries, Entries::Device(_)))
            .finish()
    }
}
