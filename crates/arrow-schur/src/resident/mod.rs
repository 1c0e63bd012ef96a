//! The packed arrays on the device.

mod index;
pub(crate) mod plan;
mod uploads;

use crate::Result;
use crate::normal::gpu::DevicePlan;
use crate::packed::{Block, Packed, Row, Term, Tile, Use};
use crate::schur::gpu::Target;
use gramlin_device_runtime::internal::{Call, DeviceBuffer, DeviceSlice, Gpu};
use index::Index;
use std::sync::OnceLock;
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
    /// From the first direct solve on: the blocks of S, and where each tile's uses start.
    pub targets: OnceLock<(DeviceBuffer<Target>, DeviceBuffer<u32>)>,
    /// Once residual blocks have been formed here.
    pub normal: Option<DevicePlan>,
    pub uploads: Uploads,
}

impl Resident {
    /// Without `has_values`, it only makes room for what residual blocks form.
    pub fn upload(call: &Call, packed: &Packed, has_values: bool) -> Result<Self> {
        let Packed { pattern, values, gradients, .. } = packed;
        let mut uploads = Uploads::default();
        let formed = |uploads: &mut Uploads, values: &[f64]| match has_values {
            true => uploads.array(call, values),
            false => call.alloc(values.len()),
        };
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
            row_blocks: formed(&mut uploads, &values.row_blocks)?,
            jacobians: uploads.array(call, &values.jacobians)?,
            term_values: formed(&mut uploads, &values.terms)?,
            couplings: uploads.array(call, &values.couplings)?,
            frames: formed(&mut uploads, &values.frames)?,
            row_gradient: formed(&mut uploads, &gradients.rows)?,
            beta_gradient: formed(&mut uploads, &gradients.beta)?,
            targets: OnceLock::new(),
            normal: None,
            uploads,
        })
    }

    pub fn gpu(&self) -> &Gpu {
        self.tiles.gpu()
    }

    /// Those of the rows and of β.
    pub fn gradients(&self) -> [&DeviceSlice<f64>; 2] {
        [self.row_gradient.slice(), self.beta_gradient.slice()]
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
