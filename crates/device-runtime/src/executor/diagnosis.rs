//! What the machine offers, and how to mend what it lacks.

use super::{DeviceChoice, ExecutorBuilder};
use crate::Result;
use crate::driver::Source;
use crate::gpu::Call;
use crate::threads::Threads;

const BUILD_REMEDY: &str = "On Linux, turn on the `cuda` feature of the gramlin crates that you \
    use. With no CUDA toolkit installed, set CUDA_LIBRARY_PATH=/ for the build.";
const DRIVER_REMEDY: &str = "Install NVIDIA's driver, version 530 or later, and check that \
    `nvidia-smi` runs. Start a container with `--gpus all`.";
const CARD_REMEDY: &str = "Check that `nvidia-smi` lists a card of compute capability 7.0 or \
    later with free memory, and that CUDA_VISIBLE_DEVICES does not hide it.";
const BLAS_REMEDY: &str = "Put the folder of CUDA 12's or 13's cuBLAS on LD_LIBRARY_PATH, or \
    `pip install nvidia-cublas-cu12` and keep that Python environment active. Plain products, ridge \
    fits and leverages above 32 columns need it, and a Gram does on cards older than the A100.";
const SOLVER_REMEDY: &str = "Put the folder of CUDA 12's or 13's cuSOLVER on LD_LIBRARY_PATH, or \
    `pip install nvidia-cusolver-cu12` and keep that Python environment active. An \
    eigendecomposition needs it at any order, and a Cholesky factorization above order 128.";

/// One thing that the GPU path needs, found or not.
#[derive(Clone, Debug)]
pub struct Finding {
    subject: &'static str,
    outcome: Result<String>,
    remedy: &'static str,
}

impl Finding {
    /// What was looked for, such as `driver` or `cuBLAS`.
    pub fn subject(&self) -> &str {
        self.subject
    }

    /// What was found, or why it cannot be used.
    pub fn detail(&self) -> String {
        self.outcome.clone().unwrap_or_else(|error| error.to_string())
    }

    /// How to mend it; `None` when it works.
    pub fn remedy(&self) -> Option<&str> {
        self.outcome.is_err().then_some(self.remedy)
    }
}

impl ExecutorBuilder {
    /// Tries the driver, the card, cuBLAS and cuSOLVER in turn, which starts them and takes a
    /// second or two. The list stops where nothing further can be tried, and is empty for
    /// [`DeviceChoice::Cpu`]. It ignores `GRAMLIN_DEVICE`, so that a bad value hides nothing.
    pub fn diagnose(&self) -> Vec<Finding> {
        if self.device == DeviceChoice::Cpu {
            return Vec::new();
        }
        let (subject, remedy) =
            if Source::IS_BUILT { ("driver", DRIVER_REMEDY) } else { ("build", BUILD_REMEDY) };
        let driver = Finding { subject, outcome: self.source.check_driver(), remedy };
        if driver.outcome.is_err() {
            return vec![driver];
        }
        let executor = self.clone().assemble(self.device, Threads::ambient());
        let gpu = executor.start();
        let outcome = gpu.clone().map(|gpu| {
            let (card, (major, minor)) = (gpu.card(), gpu.card().compute_capability());
            let gibibytes = card.total_memory() as f64 / f64::from(1 << 30);
            format!("{card}, compute capability {major}.{minor}, {gibibytes:.0} GiB")
        });
        let mut findings = vec![driver, Finding { subject: "card", outcome, remedy: CARD_REMEDY }];
        if let Ok(gpu) = gpu {
            let outcome = gpu.enter("diagnose", blas_version);
            findings.push(Finding { subject: "cuBLAS", outcome, remedy: BLAS_REMEDY });
            let outcome = gpu.enter("diagnose", solver_version);
            findings.push(Finding { subject: "cuSOLVER", outcome, remedy: SOLVER_REMEDY });
        }
        findings
    }
}

fn blas_version(call: &Call) -> Result<String> {
    let mut version = 0;
    // SAFETY: the pointer is to a local.
    call.blas("cublasGetVersion_v2", |api, handle| unsafe {
        (api.get_version)(handle, &mut version)
    })?;
    Ok(format!("version {}.{}", version / 10_000, version / 100 % 100))
}

fn solver_version(call: &Call) -> Result<String> {
    let mut parts = [0; 2];
    for (property, part) in (0..).zip(&mut parts) {
        // SAFETY: the pointer is to a local.
        call.solver("cusolverGetProperty", |api, _| unsafe { (api.get_property)(property, part) })?;
    }
    Ok(format!("version {}.{}", parts[0], parts[1]))
}
