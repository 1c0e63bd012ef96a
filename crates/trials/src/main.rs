//! A user's program, for the tests that need a `main` of their own. Its argument picks what it does.

use faer::Mat;
use gramlin_batched_lu::{CooperativeLUpp, Layout};
use gramlin_linalg_gpu::{Design, DeviceVector, Executor, Penalty, PinnedVector, Result};
use gramlin_testkit::{device, gpu_always_wins};
use std::any::Any;
use std::cell::RefCell;
use std::sync::OnceLock;

type Handles = Box<dyn Any + Send + Sync>;

static IN_STATIC: OnceLock<Handles> = OnceLock::new();
thread_local!(static IN_THREAD: RefCell<Option<Handles>> = const { RefCell::new(None) });

fn main() -> Result<()> {
    // As under `panic = "abort"`, even a panic that would be caught ends the program.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));
    match std::env::args().nth(1).as_deref() {
        Some("solve") => solve(),
        Some("return") => leave_handles_alive(),
        Some("exit") => leave_handles_alive().map(|()| std::process::exit(0)),
        Some("exit-from-worker") => leave_handles_alive().map(|()| {
            rayon::broadcast(|worker| (worker.index() == 0).then(|| std::process::exit(0)));
            unreachable!("a worker has ended the process");
        }),
        other => panic!("{other:?} is not solve, return, exit or exit-from-worker"),
    }
}

/// Prints an answer from the machine's own libraries, and where it was found.
fn solve() -> Result<()> {
    let executor = Executor::builder().policy(gpu_always_wins()).build()?;
    let design = Design::from_owned(&executor, Mat::ones(8, 1))?;
    println!("{:?}", design.solve_normal_equations(&[2.0; 8], &[48.0], 0.0)?);
    println!("{}", design.placement());
    Ok(())
}

fn leave_handles_alive() -> Result<()> {
    let executor = device();
    let keep_in_thread = || {
        // Touched first, so that it is destroyed after the runtime's own thread-locals.
        IN_THREAD.set(None);
        used_handles(&executor).map(|handles| IN_THREAD.set(Some(handles)))
    };
    keep_in_thread()?;
    rayon::broadcast(|_| keep_in_thread()).into_iter().collect::<Result<()>>()?;
    let handles = used_handles(&device())?;
    IN_STATIC.get_or_init(|| handles);
    println!("done");
    Ok(())
}

/// Memory of each kind, with modules and both libraries started.
fn used_handles(executor: &Executor) -> Result<Handles> {
    let design = Design::from_owned(executor, Mat::identity(2, 2))?;
    let weights = PinnedVector::from_slice(executor, &[2.0, 3.0])?;
    let gram = design.resident_gram(&weights)?;
    let (factor, eigen) = (gram.factor(&Penalty::None)?, gram.eigen()?);
    let vector =
        DeviceVector::from_slice(executor, &gramlin_linalg_gpu::gemv(executor, &gram, &weights)?)?;
    let factors = CooperativeLUpp::<f64>::new(executor, 1, Layout::ColMajor).factors(&vector)?;
    Ok(Box::new((design, weights, gram, factor, eigen, vector, factors)))
}
