//! Sending arrays to the device.

use crate::Result;
use bytemuck::Pod;
use gramlin_device_runtime::internal::{Call, DeviceBuffer, DeviceSlice};

/// Counts the bytes that it sends.
#[derive(Debug, Default)]
pub(crate) struct Uploads {
    pub bytes: usize,
}

impl Uploads {
    pub fn array<T: Pod + Send + Sync>(
        &mut self,
        call: &Call,
        values: &[T],
    ) -> Result<DeviceBuffer<T>> {
        let mut buffer = call.alloc(values.len())?;
        self.refill(call, buffer.slice_mut(), values).map(|()| buffer)
    }

    pub fn refill<T: Pod + Send + Sync>(
        &mut self,
        call: &Call,
        to: &mut DeviceSlice<T>,
        values: &[T],
    ) -> Result<()> {
        call.upload(to, values).map(|()| self.bytes += to.bytes())
    }
}
