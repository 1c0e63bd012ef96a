use crate::attempt::Attempt;
use crate::packed::Packed;
use crate::{Executor, Result, Ridges};

pub(crate) fn solve(_: &Executor, _: &Packed, _: Ridges) -> Result<Attempt> {
    Err(gramlin_core::internal::invalid_argument("method", "the direct route is not built"))
}
