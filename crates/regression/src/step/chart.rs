//! The way from a frame's parameters to the caller's.

use super::basis::Basis;
use crate::data::elimination::Order;
use gramlin_linalg_gpu::internal::Doubled;

/// A frame's coordinates, apart from any rows.
#[derive(Clone)]
pub(super) struct Chart {
    pub(super) order: Order,
    pub(super) has_intercept: bool,
    /// The frame's, of the columns that are not eliminated.
    pub(super) shift: Vec<f64>,
    /// The caller's, of all the columns.
    pub(super) given_shift: Vec<f64>,
    pub(super) basis: Option<Basis>,
}

impl Chart {
    /// β, and then the intercept plus `origin`.
    pub(super) fn outward(&self, parameters: &[f64], origin: f64) -> Vec<f64> {
        let plain = self
            .basis
            .as_ref()
            .map_or_else(|| parameters.to_vec(), |basis| basis.plain(parameters));
        uncentred(
            (&self.order, self.has_intercept),
            [&self.shift, &self.given_shift],
            &plain,
            origin,
        )
    }
}

/// [`Chart::outward`], from the coefficients in the fit's order and then the level of η at `shift`.
pub(super) fn uncentred(
    (order, has_intercept): (&Order, bool),
    [shift, given_shift]: [&[f64]; 2],
    plain: &[f64],
    origin: f64,
) -> Vec<f64> {
    let (mut coefficients, level) = (order.outward(plain), plain[plain.len() - 1]);
    let moved = Doubled::dot(shift, plain) - Doubled::dot(given_shift, &coefficients);
    let intercept = (Doubled::from(level) + origin.into() - moved).rounded();
    coefficients.push(if has_intercept { intercept } else { 0.0 });
    coefficients
}
