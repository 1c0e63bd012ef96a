//! Loading PTX, and finding its kernels.

use super::write_text;
use crate::call::{Out, stand_ins};
use crate::card::DEFAULT_SHARED_BYTES;
use crate::error::{Code, Error, Result, require};
use crate::machine::{Handle, Machine};
use crate::ptx::{Kernel, Module};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

const JIT_INFO_LOG: u32 = 3;
const JIT_ERROR_LOG: u32 = 5;

pub(crate) struct LoadedModule {
    code: Arc<Module>,
    functions: BTreeMap<String, Handle>,
}

pub(crate) struct Function {
    pub(super) module: Handle,
    pub(super) kernel: Arc<Kernel>,
    pub(super) max_dynamic_shared_bytes: usize,
}

stand_ins!(
    fn cuModuleLoadData(machine: &mut Machine, out: Out<Handle>, image: *const c_char) -> Result {
        // SAFETY: PTX is passed as a C string.
        out.set(load(machine, unsafe { text_at(image) }?)?)
    }

    fn cuModuleLoadDataEx(
        machine: &mut Machine,
        out: Out<Handle>,
        image: *const c_char,
        count: u32,
        options: *const u32,
        values: *mut usize,
    ) -> Result {
        // SAFETY: PTX is passed as a C string.
        let module = load(machine, unsafe { text_at(image) }?);
        if count > 0 {
            require!(!options.is_null() && !values.is_null(), "the options are null");
            let errors = module.as_ref().err().map_or("", |error| &error.detail);
            // SAFETY: the caller passes `count` options, each with a value of its kind.
            unsafe {
                let options = std::slice::from_raw_parts(options, count as usize);
                let values = std::slice::from_raw_parts_mut(values, count as usize);
                write_log(options, values, JIT_INFO_LOG, "");
                write_log(options, values, JIT_ERROR_LOG, errors);
            }
        }
        out.set(module?)
    }

    fn cuModuleGetFunction(
        machine: &mut Machine,
        out: Out<Handle>,
        module: Handle,
        name: *const c_char,
    ) -> Result {
        let context = machine.working_context()?;
        // SAFETY: the name is a C string.
        let name = unsafe { text_at(name) }?;
        let loaded = machine.modules.get(context, module)?;
        let missing = || Error::because(Code::NOT_FOUND, format!("no kernel is named {name}"));
        let kernel = loaded.code.kernel(name).ok_or_else(missing)?;
        out.set(*loaded.functions.entry(name.to_owned()).or_insert_with(|| {
            let max_dynamic_shared_bytes =
                DEFAULT_SHARED_BYTES.saturating_sub(kernel.static_shared_bytes());
            machine.functions.insert(context, Function { module, kernel, max_dynamic_shared_bytes })
        }))
    }

    fn cuModuleUnload(machine: &mut Machine, module: Handle) -> Result {
        let context = machine.current_context()?;
        machine.require_unused("module", module)?;
        for &function in machine.modules.get(context, module)?.functions.values() {
            machine.functions.remove(context, function)?;
        }
        machine.modules.remove(context, module)
    }
);

fn load(machine: &mut Machine, text: &str) -> Result<Handle> {
    let context = machine.working_context()?;
    let rewritten = machine.setup.rewrite_ptx.map(|rewrite| rewrite(text));
    let code = parse(rewritten.as_deref().unwrap_or(text))?;
    let (version, newest) = (code.isa_version(), newest_isa(machine.setup.driver_version));
    if version > newest {
        let detail = format!("PTX ISA {version:?} is newer than this driver's {newest:?}");
        return Err(Error::because(Code::UNSUPPORTED_PTX_VERSION, detail));
    }
    let (target, card) = (code.target(), machine.card_of(context).architecture);
    if target > card {
        let detail = format!("the PTX is for sm_{target}, and the card is sm_{card}");
        return Err(Error::because(Code::NO_BINARY_FOR_GPU, detail));
    }
    Ok(machine.modules.insert(context, LoadedModule { code, functions: BTreeMap::new() }))
}

/// Each text is parsed once in a process, because every test has a machine of its own.
fn parse(text: &str) -> Result<Arc<Module>> {
    type Slot = Arc<OnceLock<Result<Arc<Module>>>>;
    static PARSED: Mutex<BTreeMap<String, Slot>> = Mutex::new(BTreeMap::new());
    let mut parsed = PARSED.lock().unwrap_or_else(PoisonError::into_inner);
    let slot = parsed.get(text).cloned();
    let slot = slot.unwrap_or_else(|| parsed.entry(text.to_owned()).or_default().clone());
    drop(parsed);
    let parse = || match Module::parse(text) {
        Ok(module) => Ok(Arc::new(module)),
        Err(error) => Err(Error::because(Code::INVALID_PTX, error.to_string())),
    };
    slot.get_or_init(parse).clone()
}

/// CUDA 11.0 came with ISA 7.0, and the numbers have kept step but for 12.6, which added none.
fn newest_isa([major, minor]: [u32; 2]) -> (u32, u32) {
    (major.saturating_sub(4), minor - u32::from(major == 12 && minor >= 6))
}

/// # Safety
/// `start` must be null, or a C string that lives for `'a`.
unsafe fn text_at<'a>(start: *const c_char) -> Result<&'a str> {
    require!(!start.is_null(), "the text is null");
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(start) }.to_str().map_err(|_| Error::invalid("the text is not UTF-8"))
}

/// Fills the buffer of option `log`, whose size is the value of option `log + 1`.
///
/// # Safety
/// Those values, where present, must describe a buffer.
unsafe fn write_log(options: &[u32], values: &mut [usize], log: u32, text: &str) {
    let position = |wanted| options.iter().position(|&option| option == wanted);
    if let (Some(buffer), Some(size)) = (position(log), position(log + 1)) {
        // SAFETY: the caller's promise.
        values[size] = unsafe { write_text(text, values[buffer] as *mut u8, values[size]) };
    }
}
