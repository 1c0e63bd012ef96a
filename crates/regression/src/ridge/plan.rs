//! Which matrix a fit forms, and how it solves with it. Pure arithmetic.

/// The matrix that a ridge fit works with. Both give the same fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RidgeForm {
    /// XᵀWX, p × p: for tall data.
    /// A design that processes share always takes it.
    Primal,
    /// XXᵀ, n × n: for wide data.
    /// Such data nearly interpolates, so residuals and 1 − hᵢᵢ are products with λ(XXᵀ + λI)⁻¹, and never differences.
    Dual,
}

/// How a ridge fit covers its grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RidgeRoute {
    /// One eigendecomposition serves every λ.
    Eigen,
    /// A Cholesky solve for each λ.
    /// An eigendecomposition counts as 24 of them. So this is chosen for 1 λ in a tall primal, whose leverages take
    /// a pass over X for each; for up to 7 in the dual; for up to 23 in a fold; and for any number above order 20,000.
    Solve,
}

/// Costs, in Cholesky solves of the same order.
const EIGEN_COST: f64 = 24.0;
const INVERSE_FACTOR_COST: f64 = 2.0;
/// Of the leverages of as many rows as there are columns.
const LEVERAGE_COST: f64 = 2.0;

pub(super) const MAX_EIGEN_ORDER: usize = 20_000;

impl RidgeForm {
    /// `free_rows` is what the intercept leaves of the rows. A square problem nearly interpolates,
    /// and only the dual finds its scores without cancellation.
    pub(super) fn for_shape(free_rows: usize, columns: usize) -> Self {
        if free_rows <= columns { Self::Dual } else { Self::Primal }
    }
}

/// The size of a fit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Work {
    pub(super) order: usize,
    pub(super) lambdas: usize,
    pub(super) is_scored: bool,
    /// The rows whose leverages take a pass over X for each decomposition.
    pub(super) leverage_rows: usize,
}

impl Work {
    pub(super) fn cheaper_route(self) -> RidgeRoute {
        let (inverse, leverages) = match self.is_scored {
            true => (INVERSE_FACTOR_COST, self.leverage_rows as f64 / self.order.max(1) as f64),
            false => (0.0, 0.0),
        };
        let solves = self.lambdas as f64 * (1.0 + inverse + LEVERAGE_COST * leverages);
        if solves < EIGEN_COST + LEVERAGE_COST * leverages || self.order > MAX_EIGEN_ORDER {
            RidgeRoute::Solve
        } else {
            RidgeRoute::Eigen
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The most λ that are solved one by one.
    fn most_solves(order: usize, is_scored: bool, leverage_rows: usize) -> usize {
        let route = |lambdas| Work { order, lambdas, is_scored, leverage_rows }.cheaper_route();
        (1..100).take_while(|&lambdas| route(lambdas) == RidgeRoute::Solve).count()
    }

    #[test]
    fn scores_make_the_eigendecomposition_pay_sooner() {
        assert_eq!(most_solves(2048, false, 100_000), 23);
        assert_eq!(most_solves(2048, true, 0), 7);
        assert_eq!(most_solves(2048, true, 4096), 3);
        assert_eq!(most_solves(256, true, 100_000), 1);
    }

    #[test]
    fn an_order_past_the_eigendecompositions_limit_is_solved() {
        assert_eq!(most_solves(MAX_EIGEN_ORDER + 1, true, 0), 99);
    }
}
