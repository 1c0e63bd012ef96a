//! NumPy and tabmat, in a Python process that takes its turns with the other contenders.

use crate::problem::{Layout, Problem};
use anyhow::{Context, Result};
use faer::{Mat, MatRef};
use std::cell::RefCell;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// Built in, so that the program runs away from its sources.
const SCRIPT: &str = include_str!("../../peers/gram.py");

const STOPPED: &str = "Python stopped early; it needs numpy and tabmat";

pub struct Python {
    child: RefCell<Child>,
    columns: usize,
}

impl Python {
    pub fn start(program: &Path, problem: &Problem, threads: usize) -> Result<Self> {
        let (n, p) = problem.shape;
        let child = Command::new(program)
            .args(["-c", SCRIPT, &n.to_string(), &p.to_string()])
            .envs(
                ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"].map(|name| (name, threads.to_string())),
            )
            // Either one can hold OpenBLAS to a slower kernel.
            .env_remove("OPENBLAS_CORETYPE")
            .env_remove("OPENBLAS_L2_SIZE")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;
        let python = Self { child: RefCell::new(child), columns: p };
        python.send(bytemuck::cast_slice(problem.entries(Layout::RowMajor)))?;
        python.send(bytemuck::cast_slice(&problem.weights))?;
        Ok(python)
    }

    /// The Gram, and the time that Python measured for it.
    pub fn gram(&self, peer: &str, layout: Layout) -> Result<(Mat<f64>, Duration)> {
        self.send(format!("{peer} {layout}\n").as_bytes())?;
        let p = self.columns;
        let mut reply = vec![0.0; 1 + p * p];
        let mut child = self.child.borrow_mut();
        let output = child.stdout.as_mut().context(STOPPED)?;
        output.read_exact(bytemuck::cast_slice_mut(&mut reply)).context(STOPPED)?;
        let gram = MatRef::from_row_major_slice(&reply[1..], p, p).to_owned();
        Ok((gram, Duration::try_from_secs_f64(reply[0])?))
    }

    fn send(&self, bytes: &[u8]) -> Result<()> {
        self.child.borrow_mut().stdin.as_mut().context(STOPPED)?.write_all(bytes).context(STOPPED)
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // With both pipes closed the script ends, whether it is reading or writing.
        let child = self.child.get_mut();
        drop((child.stdin.take(), child.stdout.take()));
        let _ = child.wait();
    }
}
