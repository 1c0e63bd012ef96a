//! PTX modules, loaded one at a time at first use, and launches.

use super::context::Context;
use super::{Call, DeviceSlice, lock};
use crate::Result;
use crate::driver::{Launch, RawHandle};
use gramlin_core::internal::{checked_i32, invalid_argument};
use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::sync::{Arc, Mutex};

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

pub(super) type Modules = HashMap<&'static str, Arc<Mutex<Option<Module>>>>;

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

/// What can be passed to a kernel: plain data, or device memory by its address.
pub trait KernelArgument {
    type Value;

    fn value(self) -> Self::Value;
}

impl<T: bytemuck::Pod> KernelArgument for T {
    type Value = T;

    fn value(self) -> T {
        self
    }
}

impl<T> KernelArgument for &DeviceSlice<T> {
    type Value = u64;

    fn value(self) -> u64 {
        self.address()
    }
}

impl<T> KernelArgument for &mut DeviceSlice<T> {
    type Value = u64;

    fn value(self) -> u64 {
        self.address_mut()
    }
}

/// A tuple of a kernel's parameters.
pub trait KernelArguments {
    fn with_pointers<R>(self, work: impl FnOnce(&mut [*mut c_void]) -> R) -> R;
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: KernelArgument, $($rest: KernelArgument),*> KernelArguments
            for ($first, $($rest),*)
        {
            #[allow(non_snake_case)]
            fn with_pointers<R>(self, work: impl FnOnce(&mut [*mut c_void]) -> R) -> R {
                let ($first, $($rest),*) = self;
                work(&mut [erase(&$first.value()), $(erase(&$rest.value())),*])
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
    /// The arguments must match its parameters. It must stay within the memory that they give it,
    /// and write only what is borrowed mutably.
    pub unsafe fn launch(
        &self,
        ptx: &Ptx,
        name: &str,
        shape: Launch,
        arguments: impl KernelArguments,
    ) -> Result<()> {
        // The table's lock is not held while a module compiles, which can take seconds.
        let slot = lock(&self.gpu().0.modules).entry(ptx.name).or_default().clone();
        let kernel = match &mut *lock(&slot) {
            Some(module) => module,
            empty => empty.insert(Module::load(self.context(), ptx)?),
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
