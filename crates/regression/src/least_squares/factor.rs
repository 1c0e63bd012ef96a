//! What either route gives: a triangular R with RᵀR = H, the centred Gram plus the penalty.

use crate::Result;
use crate::inference::triangle::{pack_upper, unpack_upper};
use faer::Mat;
use gramlin_linalg_gpu::internal::Sharded;

#[derive(Clone)]
pub(super) struct Factor {
    /// R, with zeros below its diagonal.
    pub(super) upper: Mat<f64>,
    /// The norms of R's columns.
    pub(super) norms: Vec<f64>,
    /// The norms of the centred and weighted columns of X.
    pub(super) spreads: Vec<f64>,
    /// The coefficients that refinement starts from.
    pub(super) start: Vec<f64>,
    pub(super) condition: f64,
    /// The effective degrees of freedom of the coefficients.
    pub(super) degrees_of_freedom: f64,
}

impl Factor {
    /// What `work` makes on the first process, with the same bits on all.
    pub(super) fn broadcast(
        design: Sharded,
        work: impl FnOnce() -> Result<Option<Self>>,
    ) -> Result<Option<Self>> {
        if design.is_whole() {
            return work();
        }
        let packed = design.broadcast(|| work()?.map_or(Ok(Vec::new()), |own| own.pack()))?;
        let [condition, degrees_of_freedom, ref rest @ ..] = packed[..] else { return Ok(None) };
        let p = design.local().ncols();
        let [norms, spreads, start] = [0, 1, 2].map(|k| rest[k * p..][..p].to_vec());
        let upper = unpack_upper(&rest[3 * p..], p)?;
        Ok(Some(Self { upper, norms, spreads, start, condition, degrees_of_freedom }))
    }

    fn pack(&self) -> Result<Vec<f64>> {
        let (scalars, upper) =
            ([self.condition, self.degrees_of_freedom], pack_upper(self.upper.as_ref())?);
        Ok([&scalars[..], &self.norms, &self.spreads, &self.start, &upper].concat())
    }
}
