//! A choice of side, with its reason.

use std::fmt;

/// Whether an operation is enough work to be considered for a GPU. `Display` gives the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision(pub(crate) Rule);

/// The comparison that settled a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    Empty,
    Flops { flops: u128, minimum: u128 },
    Resident,
    Order { order: usize, minimum: usize },
    SmallBatch { order: usize, max_order: usize, batch: usize, min_batch: usize },
}

impl Decision {
    /// Whether the operation reaches its threshold.
    #[inline(always)]
    pub const fn use_gpu(&self) -> bool {
        match self.0 {
            Rule::Empty => false,
            Rule::Flops { flops, minimum } => flops >= minimum,
            Rule::Resident => true,
            Rule::Order { order, minimum } => order >= minimum,
            Rule::SmallBatch { order, max_order, batch, min_batch } => {
                order <= max_order && batch >= min_batch
            }
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (they, it) =
            if self.use_gpu() { ("reach", "reaches") } else { ("are below", "is below") };
        match self.0 {
            Rule::Empty => f.write_str("the operation is empty"),
            Rule::Flops { flops, minimum } => {
                write!(f, "{flops} flops {they} the GPU threshold of {minimum}")
            }
            Rule::Resident => f.write_str("an operand is on the GPU already"),
            Rule::Order { order, minimum } => {
                write!(f, "order {order} {it} the GPU threshold of {minimum}")
            }
            Rule::SmallBatch { order, max_order, .. } if order > max_order => {
                write!(f, "order {order} is above the limit of {max_order} for small batches")
            }
            Rule::SmallBatch { batch, min_batch, .. } => {
                write!(f, "a batch of {batch} {it} the GPU threshold of {min_batch}")
            }
        }
    }
}
