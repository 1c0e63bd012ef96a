//! The steps of conjugate gradients on the device.

use super::Settings;
use super::cpu::HostSteps;
use crate::Result;
use crate::packed::Packed;
use crate::resident::Resident;
use gramlin_core::internal::gpu_unavailable;
use gramlin_device_runtime::internal::Call;

pub(crate) struct DeviceSteps;

impl DeviceSteps {
    pub fn new<'a>(_: &Call, _: &Packed, _: &Resident, _: Settings<'a>) -> Result<HostSteps<'a>> {
        Err(gpu_unavailable("conjugate gradients have no device twin"))
    }
}
