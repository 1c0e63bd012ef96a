//! What a call asks of each side.

use crate::decision::Rule;
use crate::{Decision, DispatchOp, GpuDispatchPolicy};

/// How many Grams a design is expected to serve when its maker does not say.
pub const DEFAULT_DESIGN_USES: usize = 50;

/// What an eigendecomposition holds on the card: its vectors, and cuSOLVER's workspace. In CUDA
/// 12.1 and 13.0 that is at most 4n² + 800n + 66,000 entries, up to order 20,000.
pub const fn eigen_bytes(order: usize) -> usize {
    let each_column = order.saturating_mul(5).saturating_add(800);
    order.saturating_mul(each_column).saturating_add(66_000).saturating_mul(size_of::<f64>())
}

/// Kernels that are compiled together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernels {
    /// Below 64.
    pub group: u32,
    /// Their compile time, in typical modules. It is 0 for the few lines around a library call.
    pub(crate) size: f64,
}

/// A vendor library, which must start before its first use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// cuBLAS.
    Blas,
    /// cuSOLVER.
    Solver,
}

/// An operation, with where its operands lie and what it needs. Byte counts add up, and saturate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Demand {
    pub(crate) op: DispatchOp,
    pub(crate) follow_up: Option<DispatchOp>,
    pub(crate) ordinary_bytes: usize,
    pub(crate) pinned_bytes: usize,
    pub(crate) resident_bytes: usize,
    pub(crate) one_off_bytes: usize,
    pub(crate) uses: usize,
    room: usize,
    pub(crate) libraries: [bool; 2],
    pub(crate) is_single_precision: bool,
    is_dual_solve: bool,
}

impl Demand {
    /// One use of `op` in `f64`, which moves nothing and needs no library.
    #[inline]
    pub const fn new(op: DispatchOp) -> Self {
        Self {
            op,
            follow_up: None,
            ordinary_bytes: 0,
            pinned_bytes: 0,
            resident_bytes: 0,
            one_off_bytes: 0,
            uses: 1,
            room: 0,
            libraries: [false; 2],
            is_single_precision: false,
            is_dual_solve: false,
        }
    }

    /// Whether this is enough work for time to be predicted at all.
    #[inline(always)]
    pub fn floor(&self, policy: &GpuDispatchPolicy) -> Decision {
        let first = policy.floor(self.op, self.is_dual_solve);
        match self.follow_up {
            _ if first.use_gpu() || first.0 == Rule::Empty => first,
            _ if self.resident_bytes > 0 => Decision(Rule::Resident),
            Some(op) => Some(policy.floor(op, false)).filter(Decision::use_gpu).unwrap_or(first),
            None => first,
        }
    }

    /// The kernels that a GPU run launches.
    pub fn kernels(&self) -> Kernels {
        use DispatchOp::*;
        // Each class of small orders is unrolled: ptxas takes ten times as long at 48 as at 15.
        let class = |first: u32, order: usize| {
            let class = if order <= 9 { order } else { 8 + order.div_ceil(8).min(7) };
            let size = if order <= 48 { (order as f64 / 15.0).powi(2).max(1.0) } else { 1.0 };
            (first + class as u32, size)
        };
        let (group, size) = match self.op {
            Gemm { .. } | BatchedGemm { .. } | Gemv { .. } | Trsm { .. } => (0, 0.0),
            SymmetricEigen { .. } => (0, 0.0),
            Potrf { .. } if self.libraries[Library::Solver as usize] => (0, 0.0),
            Potrf { .. } => (1, 1.0),
            XtDiagX { p: ..=64, .. } => (2, 1.0),
            XtDiagX { .. } => (3, 1.0),
            BlockXtDiagX { .. } => (6, 2.0),
            XtDiagY { .. } => (4, 1.0),
            JointHessian2x2 { .. } => (5, 2.0),
            SmallDenseBatchedPotrf { p, .. } => class(16, p),
            BatchedLuFactor { n, .. } | BatchedLuSubstitute { n, .. } => {
                class(if self.is_single_precision { 32 } else { 48 }, n)
            }
        };
        Kernels { group, size }
    }

    /// A second operation on the same side, such as the solves after a factorization. Either may
    /// reach the floor.
    #[inline]
    pub const fn followed_by(self, op: DispatchOp) -> Self {
        Self { follow_up: Some(op), ..self }
    }

    /// Bytes of ordinary host memory that a GPU run reads, at each use.
    #[inline]
    pub const fn upload(self, bytes: usize) -> Self {
        Self { ordinary_bytes: self.ordinary_bytes.saturating_add(bytes), ..self }
    }

    /// Bytes of ordinary host memory that a GPU run writes, at each use.
    #[inline]
    pub const fn download(self, bytes: usize) -> Self {
        self.upload(bytes)
    }

    /// Bytes of pinned host memory that a GPU run reads or writes, at each use.
    #[inline]
    pub const fn pinned(self, bytes: usize) -> Self {
        Self { pinned_bytes: self.pinned_bytes.saturating_add(bytes), ..self }
    }

    /// Bytes on the executor's GPU that a CPU run would have to fetch or write back, at each use.
    /// With any, the floors do not apply.
    #[inline]
    pub const fn resident(self, bytes: usize) -> Self {
        Self { resident_bytes: self.resident_bytes.saturating_add(bytes), ..self }
    }

    /// Bytes of ordinary host memory that go up once and serve every use.
    #[inline]
    pub const fn one_off_upload(self, bytes: usize) -> Self {
        Self { one_off_bytes: self.one_off_bytes.saturating_add(bytes), ..self }
    }

    /// Bytes that a GPU run must allocate at once, since it cannot take them in pieces.
    #[inline]
    pub const fn occupies(self, bytes: usize) -> Self {
        Self { room: self.room.saturating_add(bytes), ..self }
    }

    /// The sum of what it [occupies](Self::occupies).
    pub const fn room(&self) -> usize {
        self.room
    }

    /// How many uses share the start-up and the one-off upload. 0 counts as 1.
    #[inline]
    pub const fn expected_uses(self, uses: usize) -> Self {
        Self { uses: if uses == 0 { 1 } else { uses }, ..self }
    }

    /// A library that a GPU run calls. A Gram's need for cuBLAS on older cards is known already.
    #[inline]
    pub const fn needs(mut self, library: Library) -> Self {
        self.libraries[library as usize] = true;
        self
    }

    /// Whether the entries are `f32`.
    #[inline]
    pub const fn single_precision(self, is_single_precision: bool) -> Self {
        Self { is_single_precision, ..self }
    }

    /// Whether the factorization is that of a ridge fit's dual form, which has a floor of its own.
    #[inline]
    pub const fn dual_solve(self, is_dual_solve: bool) -> Self {
        Self { is_dual_solve, ..self }
    }
}

/// `op` as most callers run it: `f64` operands and results in ordinary host memory, and any design
/// uploaded once for [`DEFAULT_DESIGN_USES`] uses.
impl From<DispatchOp> for Demand {
    #[inline(always)]
    fn from(op: DispatchOp) -> Self {
        use DispatchOp::*;
        /// The largest order that gramlin's own Cholesky kernel takes.
        const OWN_CHOLESKY: usize = 128;
        let bytes = |dimensions: [usize; 3]| dimensions.into_iter().fold(8, usize::saturating_mul);
        let demand = Self::new(op);
        let whole = |demand: Self, bytes| demand.upload(bytes).occupies(bytes);
        let product = |batch, m, n, k| {
            let operands = [[batch, m, k], [batch, k, n], [batch, m, n]].map(bytes);
            operands.into_iter().fold(demand, whole).needs(Library::Blas)
        };
        let designs = |n, columns, weights, [rows_out, columns_out]: [usize; 2]| {
            let each_use = demand.upload(bytes([weights, n, 1]));
            let each_use = each_use.download(bytes([1, rows_out, columns_out]));
            each_use.one_off_upload(bytes([1, n, columns])).expected_uses(DEFAULT_DESIGN_USES)
        };
        let in_place = |demand: Self, bytes| demand.upload(bytes).download(bytes);
        match op {
            Gemm { m, n, k } => product(1, m, n, k),
            BatchedGemm { batch, m, n, k } => product(batch, m, n, k),
            Gemv { m, k } => product(1, m, 1, k),
            Trsm { m, n } => {
                let b = bytes([1, m, n]);
                whole(whole(demand, bytes([1, m, m])), b).download(b).needs(Library::Blas)
            }
            Potrf { p, batch } if p > OWN_CHOLESKY => {
                let a = bytes([batch, p, p]);
                whole(demand, a).download(a).needs(Library::Solver)
            }
            Potrf { p, batch } | SmallDenseBatchedPotrf { p, batch } => {
                in_place(demand, bytes([batch, p, p]))
            }
            SymmetricEigen { p } => {
                in_place(demand, bytes([1, p, p])).occupies(eigen_bytes(p)).needs(Library::Solver)
            }
            XtDiagX { n, p } => designs(n, p, 1, [p, p]),
            BlockXtDiagX { n, dense, entries, products } => designs(n, dense, 1, [dense; 2])
                .one_off_upload(bytes([1, 1, entries.saturating_add(products)])),
            XtDiagY { n, px, q } => designs(n, px.saturating_add(q), 1, [px, q]),
            JointHessian2x2 { n, pa, pb } => {
                let p = pa.saturating_add(pb);
                designs(n, p, 3, [p, p])
            }
            BatchedLuFactor { n, batch, rhs } => {
                in_place(demand, bytes([batch, n, n.saturating_add(rhs)]))
            }
            BatchedLuSubstitute { n, batch, rhs } => {
                in_place(demand.upload(bytes([batch, n, n])), bytes([batch, n, rhs]))
            }
        }
    }
}
