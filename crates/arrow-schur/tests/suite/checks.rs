//! Seeded systems, and what every route must make of them.

use gramlin_arrow_schur::{
    ArrowProblem, ArrowSystem, Executor, Method, Pcg, Preconditioner, Ridges, Solution,
};
use gramlin_cpu_reference::PlainArrow;
use gramlin_testkit::arrow::{Form, SaeShape, describe};
use gramlin_testkit::{assert_close_vector, column, executors, expect};
use proptest::collection::vec;
use proptest::prelude::*;

pub fn with_each_preconditioner(pcg: &Pcg) -> [Method; 2] {
    [Preconditioner::ScalarJacobi, Preconditioner::BlockJacobi]
        .map(|preconditioner| Method::Pcg(pcg.clone().preconditioner(preconditioner)))
}

/// Conjugate gradients with each preconditioner, run to the end.
pub fn pcg_methods() -> [Method; 2] {
    with_each_preconditioner(&Pcg::new().tolerance(1e-12).max_iterations(1000))
}

pub fn every_method() -> [Method; 3] {
    let [scalar, block] = pcg_methods();
    [scalar, block, Method::Direct]
}

pub fn system(executor: &Executor, plain: &PlainArrow, form: Form) -> ArrowSystem {
    ArrowSystem::new(executor, &describe(plain, form).unwrap()).unwrap()
}

/// A system with no rows and atoms of size 1, whose S is `schur`: in each lane, on each executor.
pub fn borders(schur: &[f64], gradient: &[f64]) -> Vec<ArrowSystem> {
    let (k, mut systems) = (gradient.len(), Vec::new());
    let mut sparse = ArrowProblem::sparse(&vec![1; k], 1).unwrap();
    sparse.add_sparse_g_block((0, 0), (k, k), schur).unwrap();
    let mut plain = ArrowProblem::plain(&vec![1; k]).unwrap();
    plain.add_dense_border(schur).unwrap();
    for mut problem in [sparse, plain] {
        problem.set_beta_gradient(gradient).unwrap();
        systems.extend(executors().map(|executor| ArrowSystem::new(&executor, &problem).unwrap()));
    }
    systems
}

#[track_caller]
pub fn solve(system: &ArrowSystem, [t, beta]: [f64; 2], method: &Method) -> Solution {
    system.solve(Ridges::new(t, beta), method).unwrap().into_solution().unwrap()
}

/// Compares t, β and any log determinant with those of the whole system.
#[track_caller]
pub fn assert_solves(solution: &Solution, plain: &PlainArrow, ridges: [f64; 2]) {
    let (t, beta) = plain.solve(ridges).unwrap();
    assert_eq!(solution.beta().len(), beta.len());
    let whole = plain.whole(ridges);
    let expected = expect::solution(&whole, column(&[t, beta].concat()));
    // Conjugate gradients stop at this residual.
    assert_close_vector(&[solution.t(), solution.beta()].concat(), &expected, 1e-12);
    if let Some(found) = solution.log_det() {
        assert_close_vector(&[found], &expect::log_det(&whole), 1e-10);
    }
}

/// Compares `product` with Sx.
#[track_caller]
pub fn assert_schur_mul(product: &[f64], plain: &PlainArrow, ridges: [f64; 2], x: &[f64]) {
    let scales = plain.schur_mul_scales(ridges, x);
    let expected = expect::scaled_vector(&plain.schur_mul(ridges, x), |j| scales[j]);
    assert_close_vector(product, &expected, 1e-13);
}

/// Compares t with the one that goes with the solution's own β.
#[track_caller]
pub fn assert_back_substituted(solution: &Solution, plain: &PlainArrow, ridges: [f64; 2]) {
    let scales = plain.back_substitute_scales(ridges, solution.beta());
    let t = plain.back_substitute(ridges, solution.beta());
    assert_close_vector(solution.t(), &expect::scaled_vector(&t, |i| scales[i]), 1e-13);
}

/// Small models with ragged and empty rows, and rows with no atoms.
pub fn small_shapes() -> impl Strategy<Value = SaeShape> {
    (0..12_usize, 0..6_usize, 1..6_usize, vec(1..5_usize, 1..5), any::<u64>()).prop_map(
        |(rows, order, channels, basis, seed)| SaeShape {
            rows,
            orders: 0..=order,
            active: 0..=3,
            channels,
            basis,
            seed,
        },
    )
}

pub fn some_ridges() -> impl Strategy<Value = [f64; 2]> {
    proptest::array::uniform2(prop_oneof![Just(0.0), 0.0..2.0])
}

/// The model in the sparse lane, and in the framed one with ranks that differ among the atoms.
pub fn in_each_form(shape: &SaeShape) -> [(PlainArrow, Form); 3] {
    let rank = |atom: usize| shape.channels - (2 * atom) % shape.channels;
    let framed = shape.framed(&(0..shape.basis.len()).map(rank).collect::<Vec<_>>());
    [
        (shape.sparse(), Form::Sparse),
        (framed.clone(), Form::ActiveAtoms),
        (framed, Form::DenseSlabs),
    ]
}

/// Sizes on both sides of a vector's width, a warp, a tile and a block of the preconditioner.
pub fn awkward_shapes() -> Vec<SaeShape> {
    let shape = |rows, orders, channels, basis: &[usize]| SaeShape {
        rows,
        orders,
        active: 1..=4,
        channels,
        basis: basis.to_vec(),
        seed: 7,
    };
    vec![
        shape(9, 4..=4, 64, &[2, 1]),
        shape(7, 1..=9, 33, &[1, 3]),
        shape(5, 2..=3, 70, &[1, 1]),
        shape(12, 4..=4, 4, &[8; 5]),
        shape(10, 1..=3, 2, &[37, 16, 17]),
        shape(3, 31..=45, 3, &[2, 3]),
        shape(150, 0..=2, 1, &[1, 2, 3]),
    ]
}
