//! The entry points that use the default GPU or decline.

use gramlin_device_runtime::internal::with_default_gpu;
use gramlin_linalg_gpu::faer::MatRef;
use gramlin_linalg_gpu::ndarray::{Array1, Array2, s};
use gramlin_linalg_gpu::{Design, Executor, ResidentDesignGram, try_fast_xt_diag_x};
use gramlin_testkit::{Rng, assert_close, assert_close_vector, device, expect, in_own_process};

/// The fewest rows that pass the gate at this width.
const SHAPE: (usize, usize) = (3052, 128);

#[test]
fn both_entry_points_share_a_gate_and_their_bits() {
    let (mut rng, (n, p)) = (Rng::new(1), SHAPE);
    let x = Array2::from_shape_simple_fn(SHAPE, || rng.signed());
    let (w, rhs) = (Array1::from(rng.weights(n)), Array1::from(rng.vector(p)));
    let on_cpu = Design::new(&Executor::cpu(), &x).unwrap();
    with_default_gpu(&device(), || {
        let (fewer_rows, fewer_weights) = (x.slice(s![1.., ..]), w.slice(s![1..]));
        assert!(ResidentDesignGram::try_new(fewer_rows).is_none());
        assert_eq!(try_fast_xt_diag_x(fewer_rows, fewer_weights), None);

        let resident = ResidentDesignGram::try_new(x.view()).unwrap();
        assert_eq!(resident.dims(), SHAPE);
        let gram = resident.gram(w.view()).unwrap();
        assert_eq!(try_fast_xt_diag_x(x.view(), w.view()).unwrap(), gram);
        let found = MatRef::from_row_major_slice(gram.as_slice().unwrap(), p, p);
        assert_close(found, expect::covariance(on_cpu.gram(&w).unwrap()), 1e-13);
        let beta = resident.solve_normal_equations(w.view(), rhs.view(), 0.1).unwrap();
        let expected = on_cpu.solve_normal_equations(&w, &rhs, 0.1).unwrap();
        assert_close_vector(beta.as_slice().unwrap(), &expected, 1e-8);

        assert_eq!(resident.gram(fewer_weights), None);
        assert_eq!(try_fast_xt_diag_x(x.view(), fewer_weights), None);
        assert_eq!(resident.solve_normal_equations(w.view(), w.view(), 0.1), None);
        assert_eq!(resident.solve_normal_equations((-&w).view(), rhs.view(), 0.1), None);
    });
}

#[test]
fn the_kill_switch_declines_everything() {
    in_own_process(&[("GRAMLIN_DEVICE", "CPU")], || {
        let (x, w, exec) = (Array2::ones(SHAPE), Array1::ones(SHAPE.0), device());
        with_default_gpu(&exec, || {
            assert!(ResidentDesignGram::try_new(x.view()).is_none());
            assert_eq!(try_fast_xt_diag_x(x.view(), w.view()), None);
        });
        assert_eq!(exec.stats().bytes_to_device, 0);
        let design = Design::new(&Executor::auto().unwrap(), &x).unwrap();
        assert_eq!(design.placement().to_string(), "CPU: GRAMLIN_DEVICE=cpu");
    });
}
