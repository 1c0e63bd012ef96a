//! Updating the R of a QR decomposition with more rows, by blocked Householder reflections.
//!
//! faer's QR is not used because it drops columns that look dependent by a rule of its own, and
//! cannot skip the zeros of a triangle.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, Par, unzip, zip};

/// This many reflections reach the later columns as one product, I − V·T·Vᵀ.
const PANEL_COLUMNS: usize = 16;

/// Makes `upper` the R of itself stacked on `rows`, which are destroyed.
pub(super) fn absorb(mut upper: MatMut<f64>, mut rows: MatMut<f64>, par: Par) {
    let order = upper.ncols();
    let mut room = Mat::zeros(PANEL_COLUMNS, 2 * order);
    for first in (0..order).step_by(PANEL_COLUMNS) {
        let width = PANEL_COLUMNS.min(order - first);
        let (corner, mut beside) =
            upper.as_mut().get_mut(first..first + width, first..).split_at_col_mut(width);
        let (mut panel, later) = rows.as_mut().get_mut(.., first..).split_at_col_mut(width);
        let t = reflect_panel(corner, panel.as_mut());

        let count = later.ncols();
        let (mut products, mut change) = room.get_mut(..width, ..2 * count).split_at_col_mut(count);
        products.copy_from(&beside);
        matmul(products.as_mut(), Accum::Add, panel.as_ref().transpose(), &later, 1.0, par);
        matmul(change.as_mut(), Accum::Replace, t.transpose(), &products, 1.0, par);
        beside -= &change;
        matmul(later, Accum::Add, &panel, &change, -1.0, par);
    }
}

/// Reflects `panel` into the triangular `corner`, leaves V in its place, and returns T. The part of
/// V beside the corner is the identity.
fn reflect_panel(mut corner: MatMut<f64>, mut panel: MatMut<f64>) -> Mat<f64> {
    let width = corner.ncols();
    let (mut t, mut products) = (Mat::zeros(width, width), Mat::zeros(1, width));
    for j in 0..width {
        let (pivot, tail) = (corner[(j, j)], panel.as_ref().col(j).norm_l2());
        if tail < f64::MIN_POSITIVE {
            continue;
        }
        let reflected = -pivot.hypot(tail).copysign(pivot);
        let (tau, scale) = ((reflected - pivot) / reflected, (pivot - reflected).recip());
        zip!(panel.as_mut().col_mut(j)).for_each(|unzip!(entry)| *entry *= scale);
        corner[(j, j)] = reflected;

        let vector = panel.as_ref().subcols(j, 1).transpose();
        matmul(products.as_mut(), Accum::Replace, vector, &panel, 1.0, Par::Seq);
        t[(j, j)] = tau;
        for i in 0..j {
            t[(i, j)] = -tau * (i..j).map(|k| t[(i, k)] * products[(0, k)]).sum::<f64>();
        }
        for k in j + 1..width {
            products[(0, k)] = tau * (corner[(j, k)] + products[(0, k)]);
            corner[(j, k)] -= products[(0, k)];
        }
        let (done, later) = panel.as_mut().split_at_col_mut(j + 1);
        let change = products.get(.., j + 1..);
        matmul(later, Accum::Add, done.as_ref().subcols(j, 1), change, -1.0, Par::Seq);
    }
    t
}
