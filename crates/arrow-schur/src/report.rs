//! The size of a problem's operands.

use std::fmt;

/// What one upload of the operands costs as the caller gave them, by category.
///
/// It is arithmetic on lengths, from [`ArrowProblem::report`](crate::ArrowProblem::report), and
/// needs no device. It leaves out the row blocks and the gradients. What really crossed the bus is
/// [`ArrowSystem::bytes_uploaded`](crate::ArrowSystem::bytes_uploaded).
#[derive(Clone, Debug, Default)]
pub struct SaePcgOperandReport {
    /// Whether the framed lane is in use.
    pub framed: bool,
    /// k, the length of β.
    pub beta_dim: usize,
    /// The (base, weight) pairs of all rows.
    pub a_phi_pairs: usize,
    /// 16 bytes for each of those pairs.
    pub a_phi_bytes: usize,
    /// The entries of all local Jacobians.
    pub local_jac_elems: usize,
    /// 8 bytes for each of those entries.
    pub local_jac_bytes: usize,
    /// 8 Σ m² over the smooth blocks.
    pub smooth_bytes: usize,
    /// 8 Σ m_r m_c over the sparse G blocks.
    pub sparse_g_bytes: usize,
    /// 8 bytes for each entry given of the rows' cross blocks; 0 in the sparse lane.
    pub row_htbeta_bytes: usize,
    /// The rows whose cross block is not empty; 0 in the sparse lane.
    pub row_htbeta_rows: usize,
    /// 8 Σ (M_a M_b + r_a r_b) over the frame blocks; 0 in the sparse lane.
    pub frame_blocks_bytes: usize,
    /// The sum of the six byte counts.
    pub total_bytes: usize,
}

impl SaePcgOperandReport {
    fn categories(&self) -> [(&'static str, usize); 6] {
        [
            ("a_phi", self.a_phi_bytes),
            ("local_jac", self.local_jac_bytes),
            ("smooth", self.smooth_bytes),
            ("sparse_g", self.sparse_g_bytes),
            ("row_htbeta", self.row_htbeta_bytes),
            ("frame_blocks", self.frame_blocks_bytes),
        ]
    }

    /// Fills in the fields that follow from the others.
    pub(crate) fn completed(mut self) -> Self {
        self.a_phi_bytes = self.a_phi_pairs.saturating_mul(16);
        self.local_jac_bytes = self.local_jac_elems.saturating_mul(8);
        let bytes = self.categories().map(|(_, bytes)| bytes);
        Self { total_bytes: bytes.into_iter().fold(0, usize::saturating_add), ..self }
    }
}

/// One line: the lane, the total, k, and each category in MiB.
impl fmt::Display for SaePcgOperandReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mib = |bytes: usize| bytes as f64 / f64::from(1 << 20);
        let lane = if self.framed { "framed dense" } else { "legacy sparse" };
        write!(f, "{lane}: total {:.3} MiB, k = {}", mib(self.total_bytes), self.beta_dim)?;
        let mut categories = self.categories().into_iter();
        categories.try_for_each(|(name, bytes)| write!(f, ", {name} {:.3} MiB", mib(bytes)))
    }
}
