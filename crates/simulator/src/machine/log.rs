//! What happened on a machine, in bounded space.

use crate::error::{Code, Error};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

const MAX_RECENT: usize = 65_536;
const MAX_VIOLATIONS: usize = 100;
const MAX_ERROR_TEXTS: usize = 1000;

/// The latest entries of a list.
#[derive(Default)]
pub(crate) struct Recent<T>(VecDeque<T>);

impl<T: Clone> Recent<T> {
    pub fn push(&mut self, entry: T) {
        if self.0.len() == MAX_RECENT {
            self.0.pop_front();
        }
        self.0.push_back(entry);
    }

    pub fn to_vec(&self) -> Vec<T> {
        self.0.iter().cloned().collect()
    }
}

#[derive(Default)]
pub(crate) struct Log {
    pub calls: Recent<&'static str>,
    pub launched: Recent<String>,
    pub launched_modules: Vec<Arc<str>>,
    /// Kernels add to it when they run, which is after their launch has returned.
    pub bytes_loaded: Arc<AtomicU64>,
    pub opened: Vec<String>,
    pub violations: Vec<String>,
    /// The detail of the latest error with each code.
    details: BTreeMap<Code, String>,
    /// Every text handed out. Callers may keep the pointers, so none is dropped.
    texts: BTreeSet<CString>,
}

impl Log {
    pub fn note_module(&mut self, text: &Arc<str>) {
        if !self.launched_modules.iter().any(|known| Arc::ptr_eq(known, text)) {
            self.launched_modules.push(text.clone());
        }
    }

    pub fn violation(&mut self, text: String) {
        if self.violations.len() < MAX_VIOLATIONS {
            self.violations.push(text);
        }
    }

    /// Notes that `function` failed.
    pub fn record(&mut self, function: &str, error: Error) -> Code {
        if error.is_violation {
            self.violation(format!("{function}: {}", error.detail));
        }
        self.details.insert(error.code, error.detail);
        error.code
    }

    /// The driver's description of `code`, followed by the detail of its latest occurrence.
    pub fn error_text(&mut self, code: Code) -> Option<&CStr> {
        let (_, plain) = code.texts()?;
        let Some(detail) = self.details.get(&code).filter(|detail| !detail.is_empty()) else {
            return Some(plain);
        };
        let text = CString::new(format!("{}: {detail}", plain.to_string_lossy())).ok()?;
        if self.texts.len() < MAX_ERROR_TEXTS {
            self.texts.insert(text.clone());
        }
        Some(self.texts.get(&text).map_or(plain, CString::as_c_str))
    }
}
