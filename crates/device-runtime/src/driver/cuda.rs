//! The driver through cust. Its wrappers for memory, streams and modules bind no context when they
//! drop and use the null stream, so those go through `cust::sys`.

use super::status::{check, check_allocation, check_cust};
use super::{Driver, Launch, RawHandle, Transfer};
use crate::{Card, Error, Result};
use cust::device::Device;
use cust::sys::{self, CUdevice_attribute as Attribute, CUjit_option as JitOption};
use gramlin_core::Memory;
use gramlin_core::internal::{checked_i32, device_error, gpu_unavailable};
use gramlin_driver_sys::{DRIVER_FILE, SymbolSource, Symbols};
use gramlin_policy::internal::CardAttributes;
use std::ffi::{CStr, c_void};
use std::fmt;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

/// Where an executor's CUDA functions come from. The default is the machine's own libraries.
#[derive(Clone, Default)]
pub struct Source(Option<Arc<Symbols>>);

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").finish_non_exhaustive()
    }
}

impl Source {
    pub(crate) const IS_BUILT: bool = true;

    pub fn new(source: Arc<dyn SymbolSource>) -> Self {
        Self(Some(Symbols::new(source)))
    }

    /// The machine's own are set up under a lock, so only once CUDA is claimed.
    fn symbols(&self) -> Arc<Symbols> {
        self.0.clone().unwrap_or_else(Symbols::system)
    }

    pub(crate) fn cuda_version(&self) -> Result<u32> {
        self.symbols().source().open(DRIVER_FILE).map_err(|reason| {
            let missing = reason.starts_with(DRIVER_FILE) && reason.contains("No such file");
            let reason = if missing { format!("{DRIVER_FILE} not found") } else { reason };
            gpu_unavailable(format!("no CUDA driver ({reason})"))
        })?;
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        self.symbols().select(|| check(unsafe { sys::cuDriverGetVersion(&mut version) }))?;
        Ok(version.unsigned_abs())
    }

    pub(crate) fn card_count(&self) -> Result<u32> {
        self.symbols().select(|| {
            check_cust(cust::init(cust::CudaFlags::empty()))
                .map_err(|error| gpu_unavailable(format!("CUDA cannot start ({error})")))?;
            check_cust(Device::num_devices())
        })
    }

    pub(crate) fn card(&self, ordinal: usize) -> Result<Card> {
        let count = self.card_count()?;
        self.symbols().select(|| {
            let Some(index) = u32::try_from(ordinal).ok().filter(|&index| index < count) else {
                return Err(gpu_unavailable(format!("no GPU {ordinal}: the driver sees {count}")));
            };
            read_card(ordinal, check_cust(Device::get_device(index))?)
        })
    }

    /// cust's `Context::new` would replace the thread's current context, so this retains by hand.
    pub(crate) fn retain(&self, card: &Card) -> Result<Box<dyn Driver>> {
        self.symbols().select(|| {
            let device = check_cust(Device::get_device(card.ordinal as u32))?.as_raw();
            let mut context = null_mut();
            // SAFETY: the pointer is to a local.
            check(unsafe { sys::cuDevicePrimaryCtxRetain(&mut context, device) })?;
            let (symbols, context) = (self.symbols(), RawHandle(context.cast()));
            Ok(Box::new(PrimaryContext { symbols, device, context }) as Box<dyn Driver>)
        })
    }
}

fn read_card(ordinal: usize, device: Device) -> Result<Card> {
    let attribute = |which: Attribute| -> Result<u32> {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        check(unsafe { sys::cuDeviceGetAttribute(&mut value, which, device.as_raw()) })?;
        Ok(value.unsigned_abs())
    };
    Ok(Card {
        ordinal,
        name: check_cust(device.name())?,
        attributes: CardAttributes {
            compute_capability: (
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            clock_kilohertz: attribute(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
            single_to_double_ratio: attribute(
                Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
            )?,
            memory_clock_kilohertz: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?,
            memory_bus_bits: attribute(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
        },
        shared_memory_per_block: attribute(
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        )? as usize,
        shared_memory_per_multiprocessor: attribute(
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
        )? as usize,
        total_memory: check_cust(device.total_memory())?,
    })
}

struct PrimaryContext {
    symbols: Arc<Symbols>,
    device: sys::CUdevice,
    context: RawHandle,
}

impl Drop for PrimaryContext {
    fn drop(&mut self) {
        // SAFETY: it balances the retain that made this value.
        self.symbols.select(|| unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.device) });
    }
}

impl Driver for PrimaryContext {
    fn with_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        struct Pop;
        impl Drop for Pop {
            fn drop(&mut self) {
                // SAFETY: it balances the push below.
                unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
            }
        }
        self.symbols.select(|| {
            // SAFETY: the context is retained for as long as `self` lives.
            check(unsafe { sys::cuCtxPushCurrent_v2(self.context.0.cast()) })?;
            let _pop = Pop;
            work();
            Ok(())
        })
    }

    fn open_library(&self, file: &str) -> Result<(), String> {
        self.symbols.source().open(file)
    }

    fn library_symbol(&self, file: &str, name: &str) -> Option<NonNull<c_void>> {
        self.symbols.source().symbol(file, name)
    }

    fn create_stream(&self) -> Result<RawHandle> {
        let (mut stream, flags) = (null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the pointer is to a local.
        check(unsafe { sys::cuStreamCreate(&mut stream, flags) })?;
        Ok(RawHandle(stream.cast()))
    }

    unsafe fn destroy_stream(&self, stream: RawHandle) -> Result<()> {
        // SAFETY: the caller vouches for the handle.
        check(unsafe { sys::cuStreamDestroy_v2(stream.0.cast()) })
    }

    unsafe fn synchronize(&self, stream: RawHandle) -> Result<()> {
        // SAFETY: the caller vouches for the handle.
        check(unsafe { sys::cuStreamSynchronize(stream.0.cast()) })
    }

    fn create_event(&self) -> Result<RawHandle> {
        let (mut event, flags) = (null_mut(), sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32);
        // SAFETY: the pointer is to a local.
        check(unsafe { sys::cuEventCreate(&mut event, flags) })?;
        Ok(RawHandle(event.cast()))
    }

    unsafe fn destroy_event(&self, event: RawHandle) -> Result<()> {
        // SAFETY: the caller vouches for the handle.
        check(unsafe { sys::cuEventDestroy_v2(event.0.cast()) })
    }

    unsafe fn record(&self, event: RawHandle, stream: RawHandle) -> Result<()> {
        // SAFETY: the caller vouches for the handles.
        check(unsafe { sys::cuEventRecord(event.0.cast(), stream.0.cast()) })
    }

    unsafe fn queue_after(&self, event: RawHandle, stream: RawHandle) -> Result<()> {
        // SAFETY: the caller vouches for the handles.
        check(unsafe { sys::cuStreamWaitEvent(stream.0.cast(), event.0.cast(), 0) })
    }

    unsafe fn wait_for(&self, event: RawHandle) -> Result<()> {
        // SAFETY: the caller vouches for the handle.
        check(unsafe { sys::cuEventSynchronize(event.0.cast()) })
    }

    fn free_memory(&self) -> Result<usize> {
        let mut free = 0;
        // SAFETY: the pointers are to locals.
        check(unsafe { sys::cuMemGetInfo_v2(&mut free, &mut 0) }).map(|()| free)
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        let result = unsafe { sys::cuMemAlloc_v2(&mut address, bytes) };
        check_allocation(result, Memory::Device, bytes).map(|()| address)
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: the caller vouches for the address.
        check(unsafe { sys::cuMemFree_v2(address) })
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<(RawHandle, u64)> {
        let (mut host, mut address) = (null_mut(), 0);
        // SAFETY: the pointers are to locals, and `host` is used only once it is allocated.
        unsafe {
            let result = sys::cuMemHostAlloc(&mut host, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP);
            check_allocation(result, Memory::Pinned, bytes)?;
            check(sys::cuMemHostGetDevicePointer_v2(&mut address, host, 0))
                .inspect_err(|_| _ = sys::cuMemFreeHost(host))?;
        }
        Ok((RawHandle(host), address))
    }

    unsafe fn free_pinned(&self, host: RawHandle) -> Result<()> {
        // SAFETY: the caller vouches for the address.
        check(unsafe { sys::cuMemFreeHost(host.0) })
    }

    unsafe fn copy(&self, ends: Transfer, bytes: usize, stream: RawHandle) -> Result<()> {
        let stream = stream.0.cast();
        // SAFETY: the caller vouches for both ends.
        check(unsafe {
            match ends {
                Transfer::ToDevice { to, from } => {
                    sys::cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, stream)
                }
                Transfer::LinesToDevice { to, from, line_bytes, pitch } => {
                    let shape = sys::CUDA_MEMCPY2D {
                        srcXInBytes: 0,
                        srcY: 0,
                        srcMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_HOST,
                        srcHost: from.cast(),
                        srcDevice: 0,
                        srcArray: null_mut(),
                        srcPitch: pitch,
                        dstXInBytes: 0,
                        dstY: 0,
                        dstMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
                        dstHost: null_mut(),
                        dstDevice: to,
                        dstArray: null_mut(),
                        dstPitch: line_bytes,
                        WidthInBytes: line_bytes,
                        Height: bytes / line_bytes,
                    };
                    sys::cuMemcpy2DAsync_v2(&shape, stream)
                }
                Transfer::ToHost { to, from } => {
                    sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, stream)
                }
                Transfer::OnDevice { to, from } => {
                    sys::cuMemcpyDtoDAsync_v2(to, from, bytes, stream)
                }
            }
        })
    }

    unsafe fn fill_zero(&self, address: u64, bytes: usize, stream: RawHandle) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        check(unsafe { sys::cuMemsetD8Async(address, 0, bytes, stream.0.cast()) })
    }

    fn load_module(&self, ptx: &CStr) -> Result<RawHandle> {
        let (mut module, mut log) = (null_mut(), [0_u8; 2048]);
        let mut options =
            [JitOption::CU_JIT_ERROR_LOG_BUFFER, JitOption::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len())];
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: the image is a C string, and each of the two options has its value.
        let result = unsafe {
            sys::cuModuleLoadDataEx(&mut module, ptx.as_ptr().cast(), 2, options, values)
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        match check(result) {
            Ok(()) => Ok(RawHandle(module.cast())),
            Err(Error::Device { call, code, message, .. }) if !log.is_empty() => {
                Err(device_error(call, code, format!("{message} ({})", log.trim())))
            }
            Err(error) => Err(error),
        }
    }

    unsafe fn unload_module(&self, module: RawHandle) -> Result<()> {
        // SAFETY: the caller vouches for the handle.
        check(unsafe { sys::cuModuleUnload(module.0.cast()) })
    }

    unsafe fn find_kernel(&self, module: RawHandle, name: &CStr) -> Result<RawHandle> {
        let mut kernel = null_mut();
        // SAFETY: the caller vouches for the handle.
        check(unsafe { sys::cuModuleGetFunction(&mut kernel, module.0.cast(), name.as_ptr()) })?;
        Ok(RawHandle(kernel.cast()))
    }

    unsafe fn allow_shared_memory(&self, kernel: RawHandle, bytes: i32) -> Result<()> {
        let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the caller vouches for the handle.
        check(unsafe { sys::cuFuncSetAttribute(kernel.0.cast(), attribute, bytes) })
    }

    unsafe fn launch(
        &self,
        kernel: RawHandle,
        shape: Launch,
        arguments: &mut [*mut c_void],
        stream: RawHandle,
    ) -> Result<()> {
        let Launch { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes } = shape;
        let shared = checked_i32("a kernel's shared memory", shared_bytes)?.unsigned_abs();
        let (kernel, stream, values) = (kernel.0.cast(), stream.0.cast(), arguments.as_mut_ptr());
        // SAFETY: the caller vouches for the handles and the arguments.
        check(unsafe {
            sys::cuLaunchKernel(kernel, gx, gy, gz, bx, by, bz, shared, stream, values, null_mut())
        })
    }
}
