//! Library handles, each bound to a context and a stream.

use super::matrix::Matrix;
use crate::Library::{self, Cublas, Cusolver};
use crate::call::{Out, stand_ins};
use crate::error::{Code, Error, Result, require};
use crate::machine::{Handle, Machine, Objects, Span, Work};

stand_ins!(
    fn cublasCreate_v2(machine: &mut Machine, handle: Out<Handle>) -> Result {
        handle.set(create(machine, Cublas)?)
    }

    fn cublasDestroy_v2(machine: &mut Machine, handle: Handle) -> Result {
        destroy(machine, Cublas, handle)
    }

    fn cublasSetStream_v2(machine: &mut Machine, handle: Handle, stream: Handle) -> Result {
        set_stream(machine, Cublas, handle, stream)
    }

    /// The handle may be null.
    fn cublasGetVersion_v2(machine: &mut Machine, handle: Handle, version: Out<u32>) -> Result {
        if handle != Handle::NULL {
            stream_of(machine, Cublas, machine.current_context()?, handle)?;
        }
        let [major, minor, patch] = machine.setup.cublas_version;
        version.set(10_000 * major + 100 * minor + patch)
    }

    fn cusolverDnCreate(machine: &mut Machine, handle: Out<Handle>) -> Result {
        handle.set(create(machine, Cusolver)?)
    }

    fn cusolverDnDestroy(machine: &mut Machine, handle: Handle) -> Result {
        destroy(machine, Cusolver, handle)
    }

    fn cusolverDnSetStream(machine: &mut Machine, handle: Handle, stream: Handle) -> Result {
        set_stream(machine, Cusolver, handle, stream)
    }

    fn cusolverGetProperty(machine: &mut Machine, property: u32, value: Out<u32>) -> Result {
        let part = machine.setup.cusolver_version.get(property as usize);
        value.set(*part.ok_or_else(|| Error::invalid(format!("there is no property {property}")))?)
    }
);

fn handles(machine: &mut Machine, library: Library) -> &mut Objects<Handle> {
    if library == Cublas { &mut machine.blas_handles } else { &mut machine.solver_handles }
}

fn create(machine: &mut Machine, library: Library) -> Result<Handle> {
    let context = machine.working_context()?;
    Ok(handles(machine, library).insert(context, Handle::NULL))
}

fn destroy(machine: &mut Machine, library: Library, handle: Handle) -> Result {
    let context = machine.current_context()?;
    stream_of(machine, library, context, handle)?;
    machine.require_unused("handle", handle)?;
    handles(machine, library).remove(context, handle)
}

fn set_stream(machine: &mut Machine, library: Library, handle: Handle, stream: Handle) -> Result {
    let context = machine.working_context()?;
    machine.queue_of(context, stream)?;
    *handles(machine, library).get(context, handle)? = stream;
    Ok(())
}

fn stream_of(
    machine: &mut Machine,
    library: Library,
    context: Handle,
    handle: Handle,
) -> Result<Handle> {
    let stream = *handles(machine, library).get(context, handle)?;
    let gone = |_| Error::violation(Code::INVALID_HANDLE, "the handle has outlived its stream");
    machine.queue_of(context, stream).map(|_| stream).map_err(gone)
}

/// One library call: it checks each operand, and keeps it from being freed until the work has run.
pub(super) struct Call<'a> {
    machine: &'a mut Machine,
    context: Handle,
    stream: Handle,
    uses: Vec<Handle>,
}

impl<'a> Call<'a> {
    pub fn new(machine: &'a mut Machine, library: Library, handle: Handle) -> Result<Self> {
        let context = machine.working_context()?;
        let stream = stream_of(machine, library, context, handle)?;
        Ok(Self { machine, context, stream, uses: vec![handle] })
    }

    /// `count` values of type `T` at `address`.
    pub fn span<T>(&mut self, name: &str, address: u64, count: usize) -> Result<Span> {
        let is_aligned = count == 0 || address.is_multiple_of(size_of::<T>() as u64);
        require!(is_aligned, "{name} ({address:#x}) is misaligned");
        let len = count.saturating_mul(size_of::<T>());
        let span = self.machine.memory.seen_from(self.context).span(name, address, len)?;
        self.uses.push(span.block);
        Ok(span)
    }

    /// A column-major matrix. The leading dimension is checked even if the matrix is empty.
    pub fn matrix(&mut self, name: &str, address: u64, shape: [i32; 2], ld: i32) -> Result<Matrix> {
        let [rows, columns] = shape;
        require!(rows >= 0 && columns >= 0, "{name} is {rows} x {columns}");
        require!(ld >= rows.max(1), "{name} has {rows} rows, and a leading dimension of {ld}");
        let [rows, columns, ld] = [rows, columns, ld].map(|size| size as usize);
        let count = if rows == 0 || columns == 0 { 0 } else { (columns - 1) * ld + rows };
        let span = self.span::<f64>(name, address, count)?;
        // SAFETY: the span holds this shape, and the matrix is only used by this call's work.
        Ok(unsafe { Matrix::new(span.start.cast(), [rows, columns], [1, ld as isize]) })
    }

    /// The matrices of a batched call. Their addresses, an array on the device, are read at once,
    /// so the copy that put them there must have been waited for.
    pub fn matrices(
        &mut self,
        name: &str,
        addresses: u64,
        batch: i32,
        shape: [i32; 2],
        ld: i32,
    ) -> Result<Vec<Matrix>> {
        require!(batch >= 0, "a batch of {batch}");
        let addresses = self.span::<u64>(name, addresses, batch as usize)?.start.cast::<u64>();
        // SAFETY: the span is live and holds `batch` aligned addresses.
        let address = |item| unsafe { addresses.add(item).read() };
        (0..batch as usize).map(|item| self.matrix(name, address(item), shape, ld)).collect()
    }

    /// A vector, as one column. A negative step starts from the far end.
    pub fn vector(&mut self, name: &str, address: u64, len: i32, step: i32) -> Result<Matrix> {
        require!(len >= 0, "{name} has {len} entries");
        let last = (len as usize).saturating_sub(1) * step.unsigned_abs() as usize;
        let span = self.span::<f64>(name, address, if len == 0 { 0 } else { last + 1 })?;
        let first = span.start.cast::<f64>().wrapping_add(if step < 0 { last } else { 0 });
        // SAFETY: as for `matrix`.
        Ok(unsafe { Matrix::new(first, [len as usize, 1], [step as isize, 0]) })
    }

    pub fn submit(self, action: impl FnOnce() + Send + 'static) -> Result {
        self.machine.submit(self.context, self.stream, Work::new(self.uses, action)).map(|_| ())
    }
}
