//! cuSOLVER, with the quirks seen on hardware.

use crate::rig::{P, Rig};

const LOWER: u32 = 0;
const UPPER: u32 = 1;

struct Solver {
    rig: Rig,
    handle: P,
    info: P,
}

impl Solver {
    fn new() -> Self {
        let rig = Rig::new();
        let handle = rig.get(|out| rig.cusolverDnCreate(out));
        rig.ok(rig.cusolverDnSetStream(handle, rig.stream));
        Self { info: rig.alloc(4), rig, handle }
    }

    /// The status and `info`, with `shortfall` less workspace than was asked for.
    fn potrf(&self, fill: u32, a: P, n: i32, lda: i32, shortfall: i32) -> (u32, i32) {
        let Self { rig, handle, info } = self;
        let len =
            rig.get(|out| rig.cusolverDnDpotrf_bufferSize(*handle, fill, n, a, n.max(1), out));
        let work = rig.alloc(8 * len as usize);
        let status = rig.cusolverDnDpotrf(*handle, fill, n, a, lda, work, len - shortfall, *info);
        (status, rig.download(*info, 1)[0])
    }

    /// The solution, after a call that reports success.
    fn potrs(&self, fill: u32, factor: P, b: &[f64]) -> Vec<f64> {
        let (rig, n, x) = (&self.rig, b.len() as i32, self.rig.upload(b));
        rig.ok(rig.cusolverDnDpotrs(self.handle, fill, n, 1, factor, n, x, n, self.info));
        assert_eq!(rig.download::<i32>(self.info, 1), [0]);
        rig.download(x, b.len())
    }

    /// The status and `info` for the identity with one diagonal entry changed.
    fn potrf_with(&self, n: usize, index: usize, entry: f64) -> (u32, i32) {
        let mut a: Vec<_> = (0..n * n).map(|e| f64::from(e % (n + 1) == 0)).collect();
        a[index * (n + 1)] = entry;
        self.potrf(LOWER, self.rig.upload(&a), n as i32, n as i32, 0)
    }
}

#[test]
fn it_factors_and_solves_in_the_named_triangle_alone() {
    let solver = Solver::new();
    let lower = [4.0, 2.0, -2.0, 99.0, 10.0, 5.0, 99.0, 99.0, 6.0];
    let factor = [2.0, 1.0, -1.0, 99.0, 3.0, 2.0, 99.0, 99.0, 1.0];
    let transposed = |a: [f64; 9]| std::array::from_fn(|e| a[e % 3 * 3 + e / 3]);
    for (fill, a, factor) in
        [(LOWER, lower, factor), (UPPER, transposed(lower), transposed(factor))]
    {
        let a = solver.rig.upload(&a);
        assert_eq!(solver.potrf(fill, a, 3, 3, 0), (0, 0));
        assert_eq!(solver.rig.download::<f64>(a, 9), factor);
        assert_eq!(solver.potrs(fill, a, &[2.0, 37.0, 26.0]), [1.0, 2.0, 3.0]);
    }
}

#[test]
fn a_bad_pivot_is_reported_in_info_alone() {
    let solver = Solver::new();
    for entry in [-1.0, 0.0, f64::NAN] {
        assert_eq!(solver.potrf_with(5, 2, entry), (0, 3));
    }
}

#[test]
fn an_infinite_pivot_is_missed_or_misplaced() {
    let solver = Solver::new();
    assert_eq!([3, 40, 300].map(|n| solver.potrf_with(n, 1, f64::INFINITY).1), [0, 0, 65]);
}

#[test]
fn a_singular_factor_solves_without_complaint() {
    let solver = Solver::new();
    let factor = solver.rig.upload(&[1.0, 0.0, 0.0, 0.0]);
    assert!(solver.potrs(LOWER, factor, &[1.0, 0.0]).iter().all(|value| value.is_nan()));
}

#[test]
fn parameters_are_checked_and_order_zero_succeeds() {
    let solver = Solver::new();
    let a = solver.rig.upload(&[1.0, 0.0, 0.0, 1.0]);
    assert_eq!(solver.potrf(LOWER, a, 2, 1, 0), (3, -4));
    assert_eq!(solver.potrf(LOWER, a, 2, 2, 1), (3, -6));
    assert_eq!(solver.potrf(LOWER, 0, 0, 1, 0), (0, 0));
    solver.rig.rejects(solver.potrf(LOWER, a, 2, 2, -1).0, 3, "the workspace is out of bounds");
    solver.rig.rejects(solver.potrf(LOWER, a, 2, 3, 0).0, 3, "A is out of bounds");
}
