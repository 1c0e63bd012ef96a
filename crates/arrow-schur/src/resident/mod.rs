//! The packed arrays on the device.

mod index;
pub(crate) mod plan;
mod uploads;

use crate::Result;
use crate::packed::{Block, Packed, Row, Term, Tile, Use};
use gramlin_device_runtime::internal::{Call, DeviceBuffer, Gpu};
use index::Index;
use uploads::Uploads;

pub(crate) struct Resident {
    pub tiles: DeviceBuffer<Tile>,
    pub rows: DeviceBuffer<Row>,
    pub term_starts: DeviceBuffer<u32>,
    pub terms: DeviceBuffer<Term>,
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
    pub index: Index,
    uploads: Uploads,
}

impl Resident {
    pub fn upload(call: &Call, packed: &Packed) -> Result<Self> {
        let Packed { pattern, values, gradients } = packed;
        let mut uploads = Uploads::default();
        let tiles = uploads.array(call, &pattern.tiles)?;
        let rows = uploads.array(call, &pattern.rows)?;
        let term_starts = uploads.array(call, &pattern.term_starts)?;
        let terms = uploads.array(call, &pattern.terms)?;
        let structure = (tiles.slice(), rows.slice(), term_starts.slice(), terms.slice());
        Ok(Self {
            index: Index::new(call, &mut uploads, packed, structure)?,
            tiles,
            rows,
            term_starts,
            terms,
            uses: uploads.array(call, &pattern.uses)?,
            block_starts: uploads.array(call, &pattern.block_starts)?,
            blocks: uploads.array(call, &pattern.blocks)?,
            row_blocks: uploads.array(call, &values.row_blocks)?,
            jacobians: uploads.array(call, &values.jacobians)?,
            term_values: uploads.array(call, &values.terms)?,
            couplings: uploads.array(call, &values.couplings)?,
            frames: uploads.array(call, &values.frames)?,
            row_gradient: uploads.array(call, &gradients.rows)?,
            beta_gradient: uploads.array(call, &gradients.beta)?,
            uploads,
        })
    }

    pub fn gpu(&self) -> &Gpu {
        self.tiles.gpu()
    }

    /// All that it has sent since it was made.
    pub fn bytes_uploaded(&self) -> usize {
        self.uploads.bytes
    }

    /// Sends the `changed` ones of `Values::arrays`, for the same pattern.
    pub fn replace_values(
        &mut self,
        call: &Call,
        packed: &Packed,
        changed: [bool; 5],
    ) -> Result<()> {
        let buffers = [
            &mut self.row_blocks,
            &mut self.jacobians,
            &mut self.term_values,
            &mut self.couplings,
            &mut self.frames,
        ];
        for ((buffer, values), changed) in
            buffers.into_iter().zip(packed.values.arrays()).zip(changed)
        {
            if changed {
                self.uploads.refill(call, buffer.slice_mut(), values)?;
            }
        }
        Ok(())
    }

    pub fn set_gradients(&mut self, call: &Call, packed: &Packed) -> Result<()> {
        self.uploads.refill(call, self.row_gradient.slice_mut(), &packed.gradients.rows)?;
        self.uploads.refill(call, self.beta_gradient.slice_mut(), &packed.gradients.beta)
    }
}
