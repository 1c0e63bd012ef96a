//! The operations, and how much work each is.

/// An operation and its shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc defines its dimensions")]
pub enum DispatchOp {
    /// An `m × k` matrix times a `k × n` matrix.
    Gemm { m: usize, n: usize, k: usize },
    /// `batch` such products.
    BatchedGemm { batch: usize, m: usize, n: usize, k: usize },
    /// `batch` Cholesky factorizations of order `p`, each large enough to fill a card.
    Potrf { p: usize, batch: usize },
    /// `batch` Cholesky factorizations of a small order `p`, side by side.
    SmallDenseBatchedPotrf { p: usize, batch: usize },
    /// A triangular solve of order `m` with `n` right-hand sides.
    Trsm { m: usize, n: usize },
    /// An `m × k` matrix times a vector.
    Gemv { m: usize, k: usize },
    /// Xᵀ diag(w) X, where X is `n × p`.
    XtDiagX { n: usize, p: usize },
    /// The same for `n` rows of `dense` columns, and of factors and sparse columns that have so many
    /// `entries`, and `products` of two entries of a row.
    BlockXtDiagX { n: usize, dense: usize, entries: usize, products: usize },
    /// Xᵀ diag(w) Y, where X is `n × px` and Y is `n × q`.
    XtDiagY { n: usize, px: usize, q: usize },
    /// The 2 × 2 block Hessian of two designs, `n × pa` and `n × pb`.
    JointHessian2x2 { n: usize, pa: usize, pb: usize },
    /// `batch` LU factorizations of a small order `n`, each followed by `rhs` solves.
    BatchedLuFactor { n: usize, batch: usize, rhs: usize },
    /// `rhs` solves with each of `batch` factorizations of a small order `n`.
    BatchedLuSubstitute { n: usize, batch: usize, rhs: usize },
    /// The eigenvalues and eigenvectors of a symmetric matrix of order `p`.
    SymmetricEigen { p: usize },
}

impl DispatchOp {
    /// The conventional count of floating-point operations, saturating at `u128::MAX`.
    ///
    /// A Gram counts as a full product, though only one triangle is computed.
    #[inline(always)]
    pub const fn flops(self) -> u128 {
        match self {
            Self::Gemm { m, n, k } => product(&[2, m, n, k]),
            Self::BatchedGemm { batch, m, n, k } => product(&[2, batch, m, n, k]),
            Self::Potrf { p, batch } | Self::SmallDenseBatchedPotrf { p, batch } => {
                third_of_product(product(&[batch, p]), product(&[p, p]))
            }
            Self::Trsm { m, n } => product(&[m, m, n]),
            Self::Gemv { m, k } => product(&[2, m, k]),
            Self::XtDiagX { n, p } => product(&[2, n, p, p]),
            Self::BlockXtDiagX { n, dense, entries, products } => {
                let with_dense = product(&[4, entries, dense.saturating_add(1)]);
                product(&[2, n, dense, dense])
                    .saturating_add(with_dense)
                    .saturating_add(product(&[4, products]))
            }
            Self::XtDiagY { n, px, q } => product(&[2, n, px, q]),
            Self::JointHessian2x2 { n, pa, pb } => {
                let p = pa as u128 + pb as u128;
                product(&[2, n]).saturating_mul(p).saturating_mul(p)
            }
            Self::BatchedLuFactor { n, batch, rhs } => {
                let factor = third_of_product(product(&[2, batch, n]), product(&[n, n]));
                factor.saturating_add(Self::BatchedLuSubstitute { n, batch, rhs }.flops())
            }
            Self::BatchedLuSubstitute { n, batch, rhs } => product(&[2, batch, n, n, rhs]),
            // 4p³/3 to reduce, as many to divide and conquer, and 2p³ to transform back.
            Self::SymmetricEigen { p } => third_of_product(product(&[14, p]), product(&[p, p])),
        }
    }
}

#[inline(always)]
const fn product(mut factors: &[usize]) -> u128 {
    let mut product: u128 = 1;
    while let [first, rest @ ..] = factors {
        (product, factors) = (product.saturating_mul(*first as u128), rest);
    }
    product
}

/// ⌊ab/3⌋, exact whenever that fits, even where ab does not.
#[inline(always)]
const fn third_of_product(a: u128, b: u128) -> u128 {
    let remainder = a % 3;
    (a / 3).saturating_mul(b).saturating_add(remainder * (b / 3) + remainder * (b % 3) / 3)
}
