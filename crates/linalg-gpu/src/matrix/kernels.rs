//! Strided matrices in a call's device memory, and the kernels that copy and check them.

use super::geometry::{Geometry, Part};
use gramlin_core::{Layout, Result};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Ptx, Readback};

static MODULE: Ptx = Ptx::new("strided", include_str!("../../ptx/strided.ptx"));

const THREADS: usize = 256;
const COLUMNS_PER_THREAD: usize = 4;
const MAX_BLOCKS_PER_AXIS: usize = 65_535;

/// Matrices that start at the first entry of `data`, and stay within it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strided<'a> {
    pub(crate) data: &'a DeviceSlice<f64>,
    pub(crate) geometry: Geometry,
}

/// A [`Strided`] with distinct entries, to be written.
#[derive(Debug)]
pub(crate) struct StridedMut<'a> {
    pub(crate) data: &'a mut DeviceSlice<f64>,
    pub(crate) geometry: Geometry,
}

impl<'a> StridedMut<'a> {
    /// As [`Strided::packed`].
    pub(crate) fn packed(
        data: &'a mut DeviceSlice<f64>,
        shape: [usize; 3],
        layout: Layout,
    ) -> Self {
        let geometry = Geometry::packed(shape, layout);
        Self { data: data.range_mut(0..geometry.bytes() / size_of::<f64>()), geometry }
    }

    pub(crate) fn as_ref(&self) -> Strided<'_> {
        Strided { data: self.data, geometry: self.geometry }
    }

    pub(crate) fn reborrow(&mut self) -> StridedMut<'_> {
        StridedMut { data: self.data, geometry: self.geometry }
    }

    /// As [`Strided::as_packed`].
    pub(crate) fn as_packed(&mut self) -> Option<&mut DeviceSlice<f64>> {
        let len = self.as_ref().as_packed()?.len();
        Some(self.data.range_mut(0..len))
    }
}

/// The outcome of a search that the device may still be making.
pub(crate) struct Search<'call> {
    complement_of_rank: Readback<'call, u64>,
    geometry: Geometry,
}

impl Search<'_> {
    /// The item, row and column of the first NaN or infinity. It waits.
    pub(crate) fn read(&self) -> Result<Option<[usize; 3]>> {
        let Geometry { rows, columns, .. } = self.geometry;
        let found = self.complement_of_rank.read()?.first().filter(|&&found| found != 0);
        let place = |rank: usize| [rank / columns / rows, rank / columns % rows, rank % columns];
        Ok(found.map(|&found| place(!found as usize)))
    }
}

impl<'a> Strided<'a> {
    /// `data` as `[count, rows, columns]` with no gaps.
    pub(crate) fn packed(data: &'a DeviceSlice<f64>, shape: [usize; 3], layout: Layout) -> Self {
        let geometry = Geometry::packed(shape, layout);
        Self { data: data.range(0..geometry.bytes() / size_of::<f64>()), geometry }
    }

    pub(crate) fn transpose(self) -> Self {
        Self { geometry: self.geometry.transpose(), ..self }
    }

    /// The entries as one range, if they are packed by columns.
    pub(crate) fn as_packed(self) -> Option<&'a DeviceSlice<f64>> {
        let whole = || Self::packed(self.data, self.geometry.shape(), Layout::ColMajor).data;
        self.geometry.is_packed().then(whole)
    }

    /// Queues a copy to `to`, which has the same shape.
    pub(crate) fn copy_to(self, call: &Call, to: StridedMut) -> Result<()> {
        assert_eq!(self.geometry.shape(), to.geometry.shape());
        if self.geometry.is_empty() {
            return Ok(());
        }
        let (from, mut to) = match to.geometry.nearest_layout() {
            Layout::ColMajor => (self, to),
            Layout::RowMajor => {
                (self.transpose(), StridedMut { geometry: to.geometry.transpose(), ..to })
            }
        };
        if let (Some(from), Some(to)) = (from.as_packed(), to.as_packed()) {
            return call.copy(to, from);
        }
        let strides = to.as_ref().strides();
        let arguments = (from.shape(), from.data, from.strides(), to.data, strides);
        // SAFETY: the arguments match the kernel's, and each geometry stays within its data.
        unsafe { call.launch(&MODULE, "strided_copy", from.launch(), arguments) }
    }

    /// Queues a check that sets `flag`, from `mapped_output`, at a NaN or an infinity in `part`.
    pub(crate) fn flag_non_finite(
        self,
        call: &Call,
        part: Part,
        flag: &mut DeviceSlice<u32>,
    ) -> Result<()> {
        self.flag(call, part, false, flag)
    }

    /// As [`Self::flag_non_finite`], and a zero on the diagonal sets the flag too.
    pub(crate) fn flag_bad_divisor(
        self,
        call: &Call,
        part: Part,
        flag: &mut DeviceSlice<u32>,
    ) -> Result<()> {
        self.flag(call, part, true, flag)
    }

    fn flag(
        self,
        call: &Call,
        part: Part,
        is_divisor: bool,
        flag: &mut DeviceSlice<u32>,
    ) -> Result<()> {
        if self.geometry.is_empty() {
            return Ok(());
        }
        let (walk, part) = match self.geometry.nearest_layout() {
            Layout::ColMajor => (self, part),
            Layout::RowMajor => (self.transpose(), part.transpose()),
        };
        let arguments =
            (walk.shape(), walk.data, walk.strides(), part as u32, u32::from(is_divisor), flag);
        // SAFETY: the arguments match the kernel's, and the geometry stays within the data.
        unsafe { call.launch(&MODULE, "strided_flag", walk.launch(), arguments) }
    }

    /// Queues a search of `part`, by items and then by rows.
    pub(crate) fn find_non_finite<'c>(self, call: &'c Call, part: Part) -> Result<Search<'c>> {
        let mut first = call.scratch::<u64>(1)?;
        call.fill_zero(first.slice_mut())?;
        if !self.geometry.is_empty() {
            let ranks = Geometry::packed(self.geometry.shape(), Layout::RowMajor);
            let (walk, part, ranks) = match self.geometry.nearest_layout() {
                Layout::ColMajor => (self, part, ranks),
                Layout::RowMajor => (self.transpose(), part.transpose(), ranks.transpose()),
            };
            let ranks = ranks.strides().map(|rank| rank as u64);
            let arguments =
                (walk.shape(), walk.data, walk.strides(), part as u32, ranks, first.slice_mut());
            // SAFETY: the arguments match the kernel's, and the geometry stays within the data.
            unsafe { call.launch(&MODULE, "strided_find", walk.launch(), arguments) }?;
        }
        Ok(Search { complement_of_rank: call.fetch(first.slice())?, geometry: self.geometry })
    }

    fn shape(self) -> [u64; 3] {
        self.geometry.shape().map(|len| len as u64)
    }

    fn strides(self) -> [u64; 3] {
        self.geometry.strides().map(|stride| stride as u64)
    }

    fn launch(self) -> Launch {
        let Geometry { count, rows, columns, .. } = self.geometry;
        let height = rows.min(THREADS).next_power_of_two();
        let width = columns.min(THREADS / height);
        let grid = [rows.div_ceil(height), columns.div_ceil(width * COLUMNS_PER_THREAD), count];
        Launch {
            grid: grid.map(|blocks| blocks.min(MAX_BLOCKS_PER_AXIS) as u32),
            block: [height as u32, width as u32, 1],
            shared_bytes: 0,
        }
    }
}
