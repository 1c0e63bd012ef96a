//! Short messages as bytes.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

/// A value that can cross between ranks.
pub(super) trait Wire: Sized {
    fn write(&self, out: &mut Vec<u8>);

    /// Takes a value off the front of `bytes`; `None` if they do not start with one.
    fn read(bytes: &mut &[u8]) -> Option<Self>;

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        bytes
    }
}

/// Writes each field in turn.
macro_rules! write_all {
    ($out:expr, $($field:expr),+) => {{ $($field.write($out);)+ }};
}
pub(super) use write_all;

macro_rules! integers {
    ($($integer:ty),+) => {$(
        impl Wire for $integer {
            fn write(&self, out: &mut Vec<u8>) {
                out.extend(self.to_le_bytes());
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self::from_le_bytes(bytes.split_off(..size_of::<Self>())?.try_into().ok()?))
            }
        }
    )+};
}
integers!(u8, u64, i64);

impl Wire for usize {
    fn write(&self, out: &mut Vec<u8>) {
        (*self as u64).write(out);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        u64::read(bytes)?.try_into().ok()
    }
}

impl Wire for bool {
    fn write(&self, out: &mut Vec<u8>) {
        u8::from(*self).write(out);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(u8::read(bytes)? != 0)
    }
}

impl Wire for String {
    fn write(&self, out: &mut Vec<u8>) {
        self.len().write(out);
        out.extend(self.bytes());
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let len = usize::read(bytes)?;
        Self::from_utf8(bytes.split_off(..len)?.to_vec()).ok()
    }
}

impl Wire for &'static str {
    fn write(&self, out: &mut Vec<u8>) {
        String::from(*self).write(out);
    }

    /// Each is a literal in the sender's program, so keeping one copy of each takes bounded memory.
    fn read(bytes: &mut &[u8]) -> Option<Self> {
        static KEPT: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
        let text = String::read(bytes)?;
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        let text = kept.get(&*text).copied().unwrap_or_else(|| text.leak());
        kept.insert(text);
        Some(text)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.is_some().write(out);
        if let Some(value) = self {
            value.write(out);
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        if bool::read(bytes)? { T::read(bytes).map(Some) } else { Some(None) }
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn write(&self, out: &mut Vec<u8>) {
        write_all!(out, self.0, self.1);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::read(bytes)?, B::read(bytes)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_kept_once_however_often_it_arrives() {
        let bytes = "the weights".to_bytes();
        let [first, second] = [(); 2].map(|()| <&str>::read(&mut &*bytes).unwrap());
        assert_eq!((first, first.as_ptr()), ("the weights", second.as_ptr()));
    }
}
