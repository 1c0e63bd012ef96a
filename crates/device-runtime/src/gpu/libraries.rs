//! cuBLAS and cuSOLVER. Each takes half a second to start, so each does at its first use.

use super::context::Context;
use super::{Call, Gpu, lock};
use crate::driver::RawHandle;
use crate::{Error, Result};
use gramlin_core::internal::{device_error, gpu_unavailable};
use gramlin_cublas_sys::{self as cublas, Cublas};
use gramlin_cusolver_sys::{self as cusolver, Cusolver};
use gramlin_policy::internal::Service;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, OnceLock};

type Handle = *mut c_void;

/// cuSOLVER stands on cuBLAS, so it drops first. A lock gives each handle one user at a time.
#[derive(Default)]
pub(super) struct Libraries {
    solver: Slot<Cusolver>,
    blas: Slot<Cublas>,
}

struct Slot<L: Library> {
    started: Mutex<Option<Started<L>>>,
    /// That it has started or is not installed. A decision reads this and never waits for the lock.
    outcome: OnceLock<Result<()>>,
}

impl<L: Library> Default for Slot<L> {
    fn default() -> Self {
        Self { started: Mutex::default(), outcome: OnceLock::new() }
    }
}

impl<L: Library> Slot<L> {
    fn start(&self, context: &Arc<Context>) -> Result<Started<L>> {
        let started = Started::new(context);
        // Any other failure may pass.
        if matches!(started, Ok(_) | Err(Error::GpuUnavailable { .. })) {
            _ = self.outcome.set(started.as_ref().map(drop).map_err(Clone::clone));
        }
        started
    }
}

impl Gpu {
    /// The error if `service` is already known not to work here.
    pub(crate) fn has_started(&self, service: Service) -> Result<bool> {
        let outcome = match service {
            Service::Cuda => return self.check_usable().map(|()| true),
            Service::Kernels => return Ok(false),
            Service::Blas => &self.0.libraries.blas.outcome,
            Service::Solver => &self.0.libraries.solver.outcome,
        };
        Ok(outcome.get().cloned().transpose()?.is_some())
    }
}

/// The functions that manage a handle, each with its name for errors.
struct Lifecycle {
    create: (&'static str, unsafe extern "C" fn(*mut Handle) -> u32),
    set_stream: (&'static str, unsafe extern "C" fn(Handle, *mut c_void) -> u32),
    destroy: (&'static str, unsafe extern "C" fn(Handle) -> u32),
}

trait Library: Sized {
    const NAME: &str;
    const FILES: &[&str];
    const DESCRIBE: fn(u32) -> &'static str;

    /// # Safety
    /// `find` must give this library's functions.
    unsafe fn table(find: impl Fn(&str) -> Option<NonNull<c_void>>) -> Result<Self, &'static str>;
    fn lifecycle(&self) -> Lifecycle;

    fn check(call: &'static str, status: u32) -> Result<()> {
        match status {
            0 => Ok(()),
            _ => Err(device_error(call, status.into(), Self::DESCRIBE(status))),
        }
    }
}

impl Library for Cublas {
    const NAME: &str = "cuBLAS";
    const FILES: &[&str] = cublas::FILE_NAMES;
    const DESCRIBE: fn(u32) -> &'static str = cublas::describe;

    unsafe fn table(find: impl Fn(&str) -> Option<NonNull<c_void>>) -> Result<Self, &'static str> {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::load(find) }
    }

    fn lifecycle(&self) -> Lifecycle {
        Lifecycle {
            create: ("cublasCreate_v2", self.create),
            set_stream: ("cublasSetStream_v2", self.set_stream),
            destroy: ("cublasDestroy_v2", self.destroy),
        }
    }
}

impl Library for Cusolver {
    const NAME: &str = "cuSOLVER";
    const FILES: &[&str] = cusolver::FILE_NAMES;
    const DESCRIBE: fn(u32) -> &'static str = cusolver::describe;

    unsafe fn table(find: impl Fn(&str) -> Option<NonNull<c_void>>) -> Result<Self, &'static str> {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::load(find) }
    }

    fn lifecycle(&self) -> Lifecycle {
        Lifecycle {
            create: ("cusolverDnCreate", self.create),
            set_stream: ("cusolverDnSetStream", self.set_stream),
            destroy: ("cusolverDnDestroy", self.destroy),
        }
    }
}

struct Started<L: Library> {
    context: Arc<Context>,
    table: L,
    handle: RawHandle,
}

impl<L: Library> Started<L> {
    /// Tries each file in turn: CUDA 13's libraries load on a CUDA 12 driver, but cannot start.
    fn new(context: &Arc<Context>) -> Result<Self> {
        let _span = tracing::info_span!("start library", library = L::NAME).entered();
        let (mut missing, mut failure) = (Vec::new(), None);
        for file in L::FILES {
            match context.driver().open_library(file).map(|()| Self::from_file(context, file)) {
                Ok(Ok(started)) => return Ok(started),
                Ok(Err(error)) => failure = failure.or(Some(error)),
                Err(reason) => missing.push(reason),
            }
        }
        let absent = || gpu_unavailable(format!("no {} ({})", L::NAME, missing.join("; ")));
        Err(failure.unwrap_or_else(absent))
    }

    fn from_file(context: &Arc<Context>, file: &str) -> Result<Self> {
        // SAFETY: the context keeps its source of symbols alive.
        let table = unsafe { L::table(|name| context.driver().library_symbol(file, name)) }
            .map_err(|name| gpu_unavailable(format!("{file} lacks the function {name}")))?;
        let Lifecycle { create, set_stream, .. } = table.lifecycle();
        let mut handle = std::ptr::null_mut();
        // SAFETY: the context is current, and the pointer is to a local.
        L::check(create.0, unsafe { create.1(&mut handle) })?;
        // From here a failure drops `started`, which destroys the handle.
        let started = Self { context: context.clone(), table, handle: RawHandle(handle) };
        // SAFETY: the handle is new, and it keeps the stream's context alive.
        L::check(set_stream.0, unsafe { set_stream.1(handle, context.stream.0) })?;
        Ok(started)
    }
}

impl<L: Library> Drop for Started<L> {
    fn drop(&mut self) {
        let (name, destroy) = self.table.lifecycle().destroy;
        // SAFETY: the handle is this value's own.
        self.context.release(|_| L::check(name, unsafe { destroy(self.handle.0) }));
    }
}

impl Call<'_> {
    /// Makes the cuBLAS call `name` through `work`, and checks the status that it returns.
    pub fn blas(
        &self,
        name: &'static str,
        work: impl FnOnce(&Cublas, Handle) -> u32,
    ) -> Result<()> {
        self.library(&self.gpu().0.libraries.blas, name, work)
    }

    /// Makes the cuSOLVER call `name` through `work`, and checks the status that it returns.
    pub fn solver(
        &self,
        name: &'static str,
        work: impl FnOnce(&Cusolver, Handle) -> u32,
    ) -> Result<()> {
        self.library(&self.gpu().0.libraries.solver, name, work)
    }

    fn library<L: Library>(
        &self,
        slot: &Slot<L>,
        name: &'static str,
        work: impl FnOnce(&L, Handle) -> u32,
    ) -> Result<()> {
        let mut guard = lock(&slot.started);
        let started = match &mut *guard {
            Some(started) => started,
            empty => empty.insert(slot.start(self.context())?),
        };
        self.queue().counters.library_calls.add(1);
        L::check(name, work(&started.table, started.handle.0))
    }
}
