//! Cholesky factors of symmetric positive definite systems, and solves with them.
//!
//! Both twins do exactly this, with no other fusing or reordering:
//! - Step j: `L[j][j] = sqrt(A[j][j])`, `r[j] = 1 / L[j][j]` and `L[i][j] = A[i][j] · r[j]`; then
//!   `A[i][k] = fma(-L[i][j], L[k][j], A[i][k])` for j < k ≤ i.
//! - Forward, i ascending: `x[i] *= r[i]`, then `x[k] = fma(-L[k][i], x[i], x[k])` for k > i.
//! - Backward, i descending: `x[i] *= r[i]`, then `x[k] = fma(-L[i][k], x[i], x[k])` for k < i.
//!
//! A pivot at or below 4·n·ε times its entry of A leaves a zero on the diagonal, and a NaN or an
//! infinity anywhere in the triangle reaches it. So the diagonal alone gives a system's status, then
//! and in any later solve.

mod cpu;
mod gpu;
mod solver;
mod task;
mod twins;

pub use solver::BatchedCholesky;
