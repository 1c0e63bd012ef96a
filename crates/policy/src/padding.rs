//! The multiply-adds that the card spends on one row of a weighted product. Its kernels work in
//! whole tiles, which a card that is slow in `f64` pays for.

const TILE: f64 = 128.0;

fn padded(columns: f64, unit: f64) -> f64 {
    (columns / unit).ceil() * unit
}

/// A lower triangle in whole squares.
fn triangle(columns: f64, square: f64) -> f64 {
    padded(columns, square) * (padded(columns, square) + square) / 2.0
}

/// For a Gram of `columns` on a card of this compute capability.
pub fn gram_products(columns: f64, capability: (u32, u32)) -> f64 {
    let (square, widest) = match capability {
        // cuBLAS computes both triangles.
        (..=7, _) => return columns * columns,
        (9 | 10, _) => (16.0, 64.0),
        _ => (8.0, 72.0),
    };
    let whole = (padded(columns, TILE) - TILE).max(0.0);
    let corner = match columns - whole {
        rest @ ..=6.0 => triangle(if rest > 1.0 { padded(rest, 2.0) } else { rest }, 1.0),
        rest if rest <= widest => triangle(rest, square),
        rest => triangle(padded(rest, 32.0), 16.0),
    };
    triangle(whole, 16.0) + whole * padded(columns - whole, 32.0) + corner
}

/// The same for Xᵀ diag(w) Y, roughly: a tile is at least 16 × 16, and then 32 × 32.
pub(crate) fn cross_products(p: f64, q: f64, capability: (u32, u32)) -> f64 {
    match (p.min(q), p.max(q)) {
        _ if capability < (8, 0) => p * q,
        (..=4.0, _) => p * q,
        (_, ..=16.0) => 256.0,
        _ => padded(p, 32.0) * padded(q, 32.0),
    }
}
