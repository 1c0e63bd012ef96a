//! The packed arrays on the device.

use crate::Result;
use crate::packed::{Block, Packed, Row, Term, Tile, Use};
use bytemuck::Pod;
use gramlin_device_runtime::internal::{Call, DeviceBuffer, Gpu};

pub(crate) struct Resident {
    pub tiles: DeviceBuffer<Tile>,
    pub rows: DeviceBuffer<Row>,
    pub term_starts: DeviceBuffer<u32>,
    pub terms: DeviceBuffer<Term>,
    pub use_starts: DeviceBuffer<u32>,
    pub uses: DeviceBuffer<Use>,
    pub block_starts: DeviceBuffer<u32>,
    pub blocks: DeviceBuffer<Block>,
    pub row_blocks: DeviceBuffer<f64>,
    pub jacobians: DeviceBuffer<f64>,
    pub term_values: DeviceBuffer<f64>,
    pub couplings: DeviceBuffer<f64>,
    pub frames: DeviceBuffer<f64>,
    pub row_gradient: DeviceBuffer<f64>,
    pub beta_gradient: DeviceBuffer<f64>,
    bytes_uploaded: usize,
}

fn upload<T: Pod + Send + Sync>(call: &Call, values: &[T]) -> Result<DeviceBuffer<T>> {
    let buffer = call.alloc(values.len())?;
    call.upload(buffer.slice(), values).map(|()| buffer)
}

impl Resident {
    pub fn upload(call: &Call, packed: &Packed) -> Result<Self> {
        let Packed { pattern, values, gradients } = packed;
        Ok(Self {
            tiles: upload(call, &pattern.tiles)?,
            rows: upload(call, &pattern.rows)?,
            term_starts: upload(call, &pattern.term_starts)?,
            terms: upload(call, &pattern.terms)?,
            use_starts: upload(call, &pattern.use_starts)?,
            uses: upload(call, &pattern.uses)?,
            block_starts: upload(call, &pattern.block_starts)?,
            blocks: upload(call, &pattern.blocks)?,
            row_blocks: upload(call, &values.row_blocks)?,
            jacobians: upload(call, &values.jacobians)?,
            term_values: upload(call, &values.terms)?,
            couplings: upload(call, &values.couplings)?,
            frames: upload(call, &values.frames)?,
            row_gradient: upload(call, &gradients.rows)?,
            beta_gradient: upload(call, &gradients.beta)?,
            bytes_uploaded: packed.bytes(),
        })
    }

    pub fn gpu(&self) -> &Gpu {
        self.tiles.gpu()
    }

    /// All that it has sent since it was made.
    pub fn bytes_uploaded(&self) -> usize {
        self.bytes_uploaded
    }

    /// Sends the `changed` ones of `Values::arrays`, for the same pattern.
    pub fn replace_values(
        &mut self,
        call: &Call,
        packed: &Packed,
        changed: [bool; 5],
    ) -> Result<()> {
        let buffers =
            [&self.row_blocks, &self.jacobians, &self.term_values, &self.couplings, &self.frames];
        for ((buffer, values), changed) in buffers.iter().zip(packed.values.arrays()).zip(changed) {
            if changed {
                call.upload(buffer.slice(), values)?;
                self.bytes_uploaded += size_of_val(values);
            }
        }
        Ok(())
    }

    pub fn set_gradients(&mut self, call: &Call, packed: &Packed) -> Result<()> {
        let (rows, beta) = (self.row_gradient.slice(), self.beta_gradient.slice());
        call.upload(rows, &packed.gradients.rows)?;
        call.upload(beta, &packed.gradients.beta)?;
        self.bytes_uploaded += rows.bytes() + beta.bytes();
        Ok(())
    }
}
