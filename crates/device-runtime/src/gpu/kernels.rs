//! PTX modules, loaded one at a time at first use, and launches.

use super::context::Context;
use super::{Call, DeviceSlice, lock};
use crate::Result;
use crate::driver::{Launch, RawHandle};
use gramlin_core::internal::{checked_i32, invalid_argument};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{CString, c_void};
use std::sync::Arc;

/// A module's text. Its name must be unique among gramlin's modules.
#[derive(Debug)]
pub struct Ptx {
    name: &'static str,
    text: &'static str,
}

impl Ptx {
    pub const fn new(name: &'static str, text: &'static str) -> Self {
        Self { name, text }
    }
}

pub(super) type Modules = HashMap<&'static str, Module>;

pub(super) struct Module {
    context: Arc<Context>,
    handle: RawHandle,
    kernels: HashMap<String, Kernel>,
}

struct Kernel {
    handle: RawHandle,
    allowed_shared_bytes: usize,
}

impl Module {
    fn load(context: &Arc<Context>, ptx: &Ptx) -> Result<Self> {
        let _span = tracing::info_span!("load PTX", module = ptx.name).entered();
        let handle = context.driver().load_module(&c_string(ptx.text)?)?;
        Ok(Self { context: context.clone(), handle, kernels: HashMap::new() })
    }

    fn kernel(&mut self, name: &str, shared_bytes: usize) -> Result<RawHandle> {
        let driver = self.context.driver();
        let kernel = match self.kernels.get_mut(name) {
            Some(kernel) => kernel,
            None => {
                // SAFETY: the module is loaded.
                let handle = unsafe { driver.find_kernel(self.handle, &c_string(name)?) }?;
                let kernel = Kernel { handle, allowed_shared_bytes: 0 };
                self.kernels.entry(name.to_owned()).or_insert(kernel)
            }
        };
        if shared_bytes > kernel.allowed_shared_bytes {
            let bytes = checked_i32("a kernel's shared memory", shared_bytes)?;
            // SAFETY: the kernel is one of this module's.
            unsafe { driver.allow_shared_memory(kernel.handle, bytes) }?;
            kernel.allowed_shared_bytes = shared_bytes;
        }
        Ok(kernel.handle)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the handle is this module's own.
        self.context.release(|driver| unsafe { driver.unload_module(self.handle) });
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| invalid_argument("PTX", error.to_string()))
}

/// A value whose leading bytes are a kernel parameter.
pub trait KernelArgument {}

impl<T: bytemuck::Pod> KernelArgument for T {}
impl<T> KernelArgument for DeviceSlice<'_, T> {}

/// A tuple of a kernel's parameters.
pub trait KernelArguments {
    fn with_pointers<R>(&self, work: impl FnOnce(&mut [*mut c_void]) -> R) -> R;
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: KernelArgument, $($rest: KernelArgument),*> KernelArguments
            for ($first, $($rest),*)
        {
            #[allow(non_snake_case)]
            fn with_pointers<R>(&self, work: impl FnOnce(&mut [*mut c_void]) -> R) -> R {
                let ($first, $($rest),*) = self;
                work(&mut [erase($first), $(erase($rest)),*])
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L M N O P);

fn erase<T>(argument: &T) -> *mut c_void {
    std::ptr::from_ref(argument).cast_mut().cast()
}

impl Call<'_> {
    /// Queues the kernel `name`.
    ///
    /// # Safety
    /// The arguments must match its parameters, and it must stay within the memory they give it.
    pub unsafe fn launch(
        &self,
        ptx: &Ptx,
        name: &str,
        shape: Launch,
        arguments: impl KernelArguments,
    ) -> Result<()> {
        let kernel = match lock(&self.gpu().0.modules).entry(ptx.name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Module::load(self.context(), ptx)?),
        }
        .kernel(name, shape.shared_bytes)?;
        tracing::trace!(kernel = name, ?shape, "launch");
        let context = self.queue();
        context.counters.launches.add(1);
        // SAFETY: modules stay loaded for the GPU's life, and the caller vouches for the rest.
        arguments.with_pointers(|pointers| unsafe {
            context.driver().launch(kernel, shape, pointers, context.stream)
        })
    }
}
