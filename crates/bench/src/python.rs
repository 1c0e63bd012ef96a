//! Peers in a Python process that takes its turns with the other contenders.

use anyhow::{Context, Result};
use std::cell::RefCell;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// What every script starts with.
const PROTOCOL: &str = include_str!("../peers/protocol.py");

/// One of `peers/*.py`. They are built in, so that the program runs away from its sources.
#[derive(Clone, Copy)]
pub struct Script {
    pub text: &'static str,
    /// The packages that it imports.
    pub needs: &'static str,
}

pub struct Python {
    child: RefCell<Child>,
    script: Script,
}

impl Python {
    /// Starts `script` on a row-major X of this `shape`, and a vector with an entry for each row.
    pub fn start(
        program: &Path,
        script: Script,
        (n, p): (usize, usize),
        [x, vector]: [&[f64]; 2],
        threads: usize,
    ) -> Result<Self> {
        let child = Command::new(program)
            .args(["-c", &format!("{PROTOCOL}\n{}", script.text), &n.to_string(), &p.to_string()])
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
        let python = Self { child: RefCell::new(child), script };
        python.send(bytemuck::cast_slice(x))?;
        python.send(bytemuck::cast_slice(vector))?;
        Ok(python)
    }

    /// Runs the script's `peer`, for its `len` results and the time that Python measured.
    pub fn run(&self, peer: &str, len: usize) -> Result<(Vec<f64>, Duration)> {
        self.send(format!("{peer}\n").as_bytes())?;
        let mut reply = vec![0.0; 1 + len];
        let mut child = self.child.borrow_mut();
        let output = child.stdout.as_mut().with_context(|| self.stopped())?;
        output.read_exact(bytemuck::cast_slice_mut(&mut reply)).with_context(|| self.stopped())?;
        let time = Duration::try_from_secs_f64(reply.remove(0))?;
        Ok((reply, time))
    }

    fn send(&self, bytes: &[u8]) -> Result<()> {
        let mut child = self.child.borrow_mut();
        let input = child.stdin.as_mut().with_context(|| self.stopped())?;
        input.write_all(bytes).with_context(|| self.stopped())
    }

    fn stopped(&self) -> String {
        format!("Python stopped early; it needs {}", self.script.needs)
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
