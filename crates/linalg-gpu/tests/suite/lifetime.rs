//! Threads, forks and the end of the process.

use faer::{Mat, mat};
use gramlin_linalg_gpu::{
    CholeskyFactor, Design, DeviceChoice, DeviceVector, Error, Executor, PinnedVector,
    ResidentDesignGram, ResidentGram,
};
use gramlin_testkit::{
    Rng, assert_close, device, device_builder, executors, expect, gpu_always_wins, in_forked_child,
    in_own_process,
};
use std::cell::RefCell;
use std::sync::OnceLock;

#[test]
fn a_design_is_made_on_one_thread_used_from_eight_and_dropped_on_another() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Executor, Design, ResidentGram, CholeskyFactor, ResidentDesignGram)>();
    shareable::<(DeviceVector, PinnedVector, Error)>();

    let x = Rng::new(1).matrix(120, 10);
    for exec in executors() {
        let (maker, owned) = (exec.clone(), x.clone());
        let design = std::thread::spawn(move || Design::from_owned(&maker, owned).unwrap());
        let design = design.join().unwrap();
        std::thread::scope(|scope| {
            let users = [0, 1, 2, 3, 4, 5, 6, 7].map(|seed| {
                let (design, x, mut rng) = (&design, &x, Rng::new(seed));
                scope.spawn(move || {
                    for w in (0..5).map(|_| rng.vector(120)) {
                        assert_close(design.gram(&w).unwrap(), expect::gram(x, &w), 1e-14);
                    }
                })
            });
            // Unlike the scope's end, a join waits until a thread has freed its scratch.
            users.into_iter().for_each(|user| user.join().unwrap());
        });
        std::thread::spawn(move || drop(design)).join().unwrap();
        exec.trim();
        assert_eq!(exec.stats().device_bytes, 0);
    }
}

#[test]
fn a_forked_child_gets_the_cpus_answer_or_an_error() {
    in_own_process(&[], || {
        let eager = gpu_always_wins();
        let auto = device_builder().device(DeviceChoice::Auto).policy(eager).build().unwrap();
        // The CPU's is large enough for the thread pool, whose workers the child lacks.
        for (exec, n, answers) in
            [(Executor::cpu(), 200_000, true), (auto, 50, true), (device(), 50, false)]
        {
            let (w, expected) = (vec![2.0; n], Mat::full(20, 20, 2.0 * n as f64));
            let mut design = Design::from_owned(&exec, Mat::ones(n, 20)).ok();
            let gram = |design: &Option<Design>| design.as_ref().unwrap().gram(&w);
            assert_eq!(gram(&design).unwrap(), expected);
            in_forked_child(|| {
                let outcome = gram(&design);
                design = None;
                exec.trim();
                match outcome {
                    Ok(gram) => answers && gram == expected,
                    Err(error) => !answers && matches!(error, Error::GpuUnavailable { .. }),
                }
            });
            assert_eq!(gram(&design).unwrap(), expected);
        }
    });
}

#[test]
fn a_forked_child_does_not_read_pinned_weights() {
    in_own_process(&[], || {
        let eager = gpu_always_wins();
        let exec = device_builder().device(DeviceChoice::Auto).policy(eager).build().unwrap();
        let design = Design::from_owned(&exec, mat![[3.0]]).unwrap();
        let pinned = PinnedVector::from_slice(&exec, &[2.0]).unwrap();
        in_forked_child(|| matches!(design.gram(&pinned), Err(Error::GpuUnavailable { .. })));
        assert_eq!(design.gram(&pinned).unwrap(), mat![[18.0]]);
    });
}

fn leave_handles_alive() {
    static IN_STATIC: OnceLock<Design<'static>> = OnceLock::new();
    thread_local!(static IN_THREAD: RefCell<Option<Design<'static>>> = const { RefCell::new(None) });
    let used_design = || {
        let design = Design::from_owned(&device(), mat![[3.0]]).unwrap();
        assert_eq!(design.gram(&[2.0]).unwrap(), mat![[18.0]]);
        design
    };
    IN_STATIC.get_or_init(used_design);
    // Touched first, so that it is destroyed after the runtime's own thread-locals.
    IN_THREAD.set(None);
    IN_THREAD.set(Some(used_design()));
    let (ready, worker_is_ready) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        IN_THREAD.set(Some(used_design()));
        ready.send(()).unwrap();
        loop {
            std::thread::park();
        }
    });
    worker_is_ready.recv().unwrap();
}

#[test]
fn handles_may_be_alive_when_main_returns() {
    in_own_process(&[], leave_handles_alive);
}

#[test]
fn handles_may_be_alive_at_exit() {
    in_own_process(&[], || {
        leave_handles_alive();
        std::process::exit(0);
    });
}
