//! CUDA's functions as methods, and shorthand for the steps that every test takes.

use bytemuck::Pod;
use gramlin_core::internal::SplitMix;
use gramlin_driver_sys::{DRIVER_FILE, SymbolSource, Symbols};
use gramlin_simulator::{Card, Simulator};
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;
use std::sync::Arc;

pub const GRAM: &str = include_str!("../../ptx/gram_fixture.ptx");
pub const LU_3: &str = include_str!("../../ptx/lu_3_by_1.ptx");

pub const CUBLAS: &str = "libcublas.so.12";
pub const CUSOLVER: &str = "libcusolver.so.11";

/// A handle, or an address.
pub type P = u64;

#[derive(Clone)]
pub struct Rig {
    pub simulator: Arc<Simulator>,
    symbols: Arc<Symbols>,
    pub context: P,
    pub stream: P,
}

macro_rules! functions {
    ($file:expr => $($name:ident($($argument:ident: $kind:ty),*);)*) => {
        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Rig {$(
            #[must_use]
            pub fn $name(&self, $($argument: $kind),*) -> u32 {
                type Function = unsafe extern "C" fn($($kind),*) -> u32;
                let address = self.simulator.symbol($file, stringify!($name)).unwrap().as_ptr();
                // SAFETY: these are NVIDIA's signatures, and the tests pass live host memory.
                self.symbols.select(|| unsafe {
                    std::mem::transmute::<*mut c_void, Function>(address)($($argument),*)
                })
            }
        )*}
    };
}

functions! { DRIVER_FILE =>
    cuInit(flags: u32);
    cuDriverGetVersion(out: &mut i32);
    cuGetErrorName(code: u32, out: &mut *const c_char);
    cuGetErrorString(code: u32, out: &mut *const c_char);
    cuDeviceGet(out: &mut i32, ordinal: i32);
    cuDeviceGetCount(out: &mut i32);
    cuDeviceGetName(out: *mut u8, len: i32, device: i32);
    cuDeviceGetAttribute(out: &mut i32, attribute: u32, device: i32);
    cuDeviceTotalMem_v2(out: &mut usize, device: i32);
    cuDevicePrimaryCtxRetain(out: &mut P, device: i32);
    cuDevicePrimaryCtxRelease_v2(device: i32);
    cuCtxPushCurrent_v2(context: P);
    cuCtxPopCurrent_v2(out: &mut P);
    cuCtxGetCurrent(out: &mut P);
    cuCtxSetCurrent(context: P);
    cuCtxSynchronize();
    cuMemAlloc_v2(out: &mut P, len: usize);
    cuMemFree_v2(address: P);
    cuMemGetInfo_v2(free: &mut usize, total: &mut usize);
    cuMemHostAlloc(out: &mut P, len: usize, flags: u32);
    cuMemFreeHost(address: P);
    cuMemHostGetDevicePointer_v2(out: &mut P, host: P, flags: u32);
    cuMemcpyHtoDAsync_v2(to: P, from: P, len: usize, stream: P);
    cuMemcpyDtoHAsync_v2(to: P, from: P, len: usize, stream: P);
    cuMemcpyDtoDAsync_v2(to: P, from: P, len: usize, stream: P);
    cuMemcpy2DAsync_v2(fields: &[u64; 16], stream: P);
    cuMemsetD8Async(to: P, byte: u8, len: usize, stream: P);
    cuStreamCreate(out: &mut P, flags: u32);
    cuStreamCreateWithPriority(out: &mut P, flags: u32, priority: i32);
    cuStreamDestroy_v2(stream: P);
    cuStreamSynchronize(stream: P);
    cuStreamQuery(stream: P);
    cuStreamWaitEvent(stream: P, event: P, flags: u32);
    cuEventCreate(out: &mut P, flags: u32);
    cuEventRecord(event: P, stream: P);
    cuEventSynchronize(event: P);
    cuEventQuery(event: P);
    cuEventDestroy_v2(event: P);
    cuModuleLoadData(out: &mut P, text: *const c_char);
    cuModuleLoadDataEx(out: &mut P, text: *const c_char, n: u32, keys: *const u32, values: *mut P);
    cuModuleGetFunction(out: &mut P, module: P, name: *const c_char);
    cuModuleUnload(module: P);
    cuFuncSetAttribute(function: P, attribute: u32, value: i32);
    cuLaunchKernel(
        function: P, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, stream: P,
        arguments: *const *const u64, extra: P
    );
}

functions! { CUBLAS =>
    cublasCreate_v2(out: &mut P);
    cublasDestroy_v2(handle: P);
    cublasSetStream_v2(handle: P, stream: P);
    cublasGetVersion_v2(handle: P, out: &mut i32);
    cublasDgemm_v2(
        handle: P, op_a: u32, op_b: u32, m: i32, n: i32, k: i32, alpha: &f64, a: P, lda: i32, b: P,
        ldb: i32, beta: &f64, c: P, ldc: i32
    );
    cublasDgemv_v2(
        handle: P, op: u32, m: i32, n: i32, alpha: &f64, a: P, lda: i32, x: P, incx: i32,
        beta: &f64, y: P, incy: i32
    );
    cublasDdgmm(
        handle: P, side: u32, m: i32, n: i32, a: P, lda: i32, x: P, incx: i32, c: P, ldc: i32
    );
    cublasDsyrk_v2(
        handle: P, fill: u32, op: u32, n: i32, k: i32, alpha: &f64, a: P, lda: i32, beta: &f64,
        c: P, ldc: i32
    );
    cublasDsyrkx(
        handle: P, fill: u32, op: u32, n: i32, k: i32, alpha: &f64, a: P, lda: i32, b: P, ldb: i32,
        beta: &f64, c: P, ldc: i32
    );
    cublasDtrsm_v2(
        handle: P, side: u32, fill: u32, op: u32, diagonal: u32, m: i32, n: i32, alpha: &f64, a: P,
        lda: i32, b: P, ldb: i32
    );
}

functions! { CUSOLVER =>
    cusolverDnCreate(out: &mut P);
    cusolverDnDestroy(handle: P);
    cusolverDnSetStream(handle: P, stream: P);
    cusolverGetProperty(property: u32, out: &mut i32);
    cusolverDnDpotrf_bufferSize(handle: P, fill: u32, n: i32, a: P, lda: i32, out: &mut i32);
    cusolverDnDpotrf(handle: P, fill: u32, n: i32, a: P, lda: i32, work: P, len: i32, info: P);
    cusolverDnDpotrs(
        handle: P, fill: u32, n: i32, nrhs: i32, a: P, lda: i32, b: P, ldb: i32, info: P
    );
}

impl Rig {
    /// A machine on which nothing has been called.
    pub fn cold(simulator: Arc<Simulator>) -> Self {
        Self { symbols: Symbols::new(simulator.clone()), simulator, context: 0, stream: 0 }
    }

    /// A machine with the first card's context current, and one stream.
    pub fn on(simulator: Arc<Simulator>) -> Self {
        let mut rig = Self::cold(simulator);
        rig.ok(rig.cuInit(0));
        rig.context = rig.get(|out| rig.cuDevicePrimaryCtxRetain(out, 0));
        rig.ok(rig.cuCtxPushCurrent_v2(rig.context));
        rig.stream = rig.new_stream();
        rig
    }

    pub fn new() -> Self {
        Self::on(Simulator::new(Card::h100()))
    }

    #[track_caller]
    pub fn ok(&self, status: u32) {
        assert_eq!(status, 0, "{:?}", self.simulator.violations());
    }

    /// Asserts the status, and that the latest violation says `why`.
    #[track_caller]
    pub fn rejects(&self, status: u32, expected: u32, why: &str) {
        let violation = self.simulator.violations().pop().unwrap_or_default();
        assert!(status == expected && violation.contains(why), "status {status}: {violation:?}");
    }

    /// What a call that succeeds writes to its result.
    #[track_caller]
    pub fn get<T: Default>(&self, call: impl FnOnce(&mut T) -> u32) -> T {
        let mut value = T::default();
        self.ok(call(&mut value));
        value
    }

    /// What `cuGetErrorString` or `cuGetErrorName` gives.
    pub fn text(&self, call: impl FnOnce(&mut *const c_char) -> u32) -> String {
        // SAFETY: on success the result is a C string.
        unsafe { CStr::from_ptr(self.get(call)) }.to_str().unwrap().to_owned()
    }

    pub fn new_stream(&self) -> P {
        self.get(|out| self.cuStreamCreate(out, 0))
    }

    pub fn alloc(&self, bytes: usize) -> P {
        self.get(|out| self.cuMemAlloc_v2(out, bytes))
    }

    pub fn upload<T: Pod>(&self, values: &[T]) -> P {
        let (to, len) = (self.alloc(size_of_val(values)), size_of_val(values));
        self.ok(self.cuMemcpyHtoDAsync_v2(to, values.as_ptr() as P, len, self.stream));
        to
    }

    #[track_caller]
    pub fn download<T: Pod>(&self, from: P, len: usize) -> Vec<T> {
        self.try_download(from, len).unwrap_or_else(|why| panic!("{why}"))
    }

    pub fn try_download<T: Pod>(&self, from: P, len: usize) -> Result<Vec<T>, String> {
        let mut values = vec![T::zeroed(); len];
        let to = values.as_mut_ptr() as P;
        match self.cuMemcpyDtoHAsync_v2(to, from, len * size_of::<T>(), self.stream) {
            0 => Ok(values),
            code => Err(self.text(|out| self.cuGetErrorString(code, out))),
        }
    }

    pub fn pinned_word(&self) -> PinnedWord {
        PinnedWord(self.get(|out| self.cuMemHostAlloc(out, 8, 0)))
    }

    pub fn try_load(&self, module: &mut P, ptx: &str) -> u32 {
        self.cuModuleLoadData(module, CString::new(ptx).unwrap().as_ptr())
    }

    /// The module and the function.
    pub fn load(&self, ptx: &str, name: &str) -> (P, P) {
        let (mut module, name) = (0, CString::new(name).unwrap());
        let status = self.try_load(&mut module, ptx);
        assert_eq!(status, 0, "{}", self.text(|out| self.cuGetErrorString(status, out)));
        (module, self.get(|out| self.cuModuleGetFunction(out, module, name.as_ptr())))
    }

    /// A 32-bit parameter takes the low half of its argument.
    #[must_use]
    pub fn launch(&self, f: P, grid: [u32; 2], block: [u32; 2], shared: u32, with: &[u64]) -> u32 {
        let pointers: Vec<_> = with.iter().map(ptr::from_ref).collect();
        let ([gx, gy], [bx, by]) = (grid, block);
        self.cuLaunchKernel(f, gx, gy, 1, bx, by, 1, shared, self.stream, pointers.as_ptr(), 0)
    }
}

/// Eight bytes of pinned memory.
pub struct PinnedWord(pub P);

impl PinnedWord {
    pub fn get(&self) -> u64 {
        // SAFETY: the tests do not use a word after freeing it.
        unsafe { (self.0 as *const u64).read() }
    }

    pub fn set(&self, value: u64) {
        // SAFETY: as for `get`.
        unsafe { (self.0 as *mut u64).write(value) }
    }
}

/// Whole numbers from -8 to 8, so that sums of their products are exact in any order.
pub fn small_integers(len: usize, seed: u64) -> Vec<f64> {
    let mut random = SplitMix::new(seed);
    (0..len).map(|_| (random.bits() % 17) as f64 - 8.0).collect()
}
