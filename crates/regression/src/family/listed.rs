//! Enums whose variants are numbered by the list that the kernels are built from.

const LIST: &[u8] = include_bytes!("../../include/families.inc");

/// The line of the list that is `entry`, from 1.
pub(super) const fn line_of(entry: &str) -> isize {
    let (entry, mut line, mut matched, mut at) = (entry.as_bytes(), 1, 0, 0);
    while at < LIST.len() {
        matched = if LIST[at] == entry[matched] { matched + 1 } else { 0 };
        if matched == entry.len() {
            return line;
        }
        line += (LIST[at] == b'\n') as isize;
        at += 1;
    }
    panic!("include/families.inc must list every distribution and link")
}

macro_rules! listed {
    ($(#[$doc:meta])* $vis:vis enum $name:ident as $kind:literal { $($(#[$each:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $vis enum $name {
            $($(#[$each])* $variant = super::listed::line_of(concat!($kind, "(", stringify!($variant), ")"))),+
        }

        impl $name {
            /// Calls `work` in a branch for each variant, so that inlined, it sees a constant.
            #[inline(always)]
            #[allow(dead_code, reason = "not every enum is worth a loop for each variant")]
            pub(crate) fn as_constant<R>(self, work: impl FnOnce(Self) -> R) -> R {
                match self {
                    $(Self::$variant => work(Self::$variant)),+
                }
            }

            #[allow(dead_code, reason = "only tests go through the distributions")]
            pub(super) const ALL: &[Self] = &[$(Self::$variant),+];
        }
    };
}
pub(super) use listed;
