//! Products with an S that has been formed, on the CPU.

use super::Layout;
use crate::Result;
use crate::packed::Pattern;
use crate::shaped::{self, Shaped, by_lines, fixed, load, multiply_add, refill, take};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use pulp::Simd;
use std::ops::Range;

/// The values of a compressed layout whose tiles are in their own order.
pub(crate) struct Formed<'a> {
    layout: &'a Layout,
    values: Vec<f64>,
    /// Each panel times its part of x, one after another. The rows of its own block hold the
    /// product with its transpose.
    images: Vec<f64>,
}

impl<'a> Formed<'a> {
    pub fn new(layout: &'a Layout, values: Vec<f64>) -> Result<Self> {
        let images = zeroed_vec(layout.panels.iter().map(|panel| panel.stride).sum())?;
        Ok(Self { layout, values, images })
    }

    /// y = Sx.
    pub fn multiply(
        &mut self,
        threads: &Threads,
        pattern: &Pattern,
        x: &[f64],
        y: &mut [f64],
    ) -> Result<()> {
        let (layout, values, mut rest) = (self.layout, &self.values[..], &mut self.images[..]);
        let tasks = shaped::tasks(threads.count(), 0..layout.panels.len(), 2 * values.len());
        let tasks = tasks.map(|tiles| {
            let len = layout.panels[tiles.clone()].iter().map(|panel| panel.stride).sum();
            Task { pattern, layout, values, x, tiles, images: take(&mut rest, len) }
        });
        threads.try_for_each(tasks, |task| shaped::dispatch(pattern.uniform_shape, task))?;
        y.fill(0.0);
        let mut images = self.images.iter();
        for block in (0..layout.panels.len()).flat_map(|tile| layout.blocks_at(tile)) {
            let y = y[pattern.tiles[block.tile as usize].range()].iter_mut();
            y.zip(&mut images).for_each(|(y, image)| *y += image);
        }
        Ok(())
    }
}

struct Task<'a> {
    pattern: &'a Pattern,
    layout: &'a Layout,
    values: &'a [f64],
    x: &'a [f64],
    tiles: Range<usize>,
    images: &'a mut [f64],
}

impl Shaped for Task<'_> {
    #[inline(always)]
    fn run<S: Simd, const Q: usize, const L: usize>(mut self, simd: S) -> Result<()> {
        let (tiles, mut gathered, mut dots) = (&self.pattern.tiles, Vec::new(), Vec::new());
        for tile in self.tiles {
            let (panel, own) = (self.layout.panels[tile], &self.x[tiles[tile].range()]);
            refill(&mut gathered, panel.stride)?;
            refill(&mut dots, own.len())?;
            for block in self.layout.blocks_at(tile) {
                let other = tiles[block.tile as usize];
                let x = &self.x[other.start as usize..][..fixed::<L>(other.len())];
                gathered[block.row as usize..][..x.len()].copy_from_slice(x);
            }
            let image = take(&mut self.images, panel.stride);
            image.fill(0.0);
            by_lines!(own.len(), |first, H| {
                let columns = &self.values[panel.start + first * panel.stride..];
                let weights = std::array::from_fn(|column| own[first + column]);
                let found = both_ways::<S, H>(simd, columns, weights, &gathered, image);
                dots[first..][..H].copy_from_slice(&found);
            });
            image[..own.len()].copy_from_slice(&dots);
        }
        Ok(())
    }
}

/// For the first `H` of `columns`, adds their sum by `weights` to `image`, and gives their products
/// with x.
#[inline(always)]
fn both_ways<S: Simd, const H: usize>(
    simd: S,
    columns: &[f64],
    weights: [f64; H],
    x: &[f64],
    image: &mut [f64],
) -> [f64; H] {
    let (len, mut sums, mut dots) = (image.len(), [simd.splat_f64s(0.0); H], [0.0; H]);
    let (columns, (x, x_rest)) = (&columns[..H * len], S::as_simd_f64s(&x[..len]));
    let (image, image_rest) = S::as_mut_simd_f64s(image);
    for (index, (image, &x)) in image.iter_mut().zip(x).enumerate() {
        for (column, sum) in sums.iter_mut().enumerate() {
            // SAFETY: the vector lies within the column.
            let part =
                unsafe { load::<S>(columns.as_ptr().add(column * len + index * S::F64_LANES)) };
            *sum = simd.mul_add_e_f64s(part, x, *sum);
            *image = simd.mul_add_e_f64s(part, simd.splat_f64s(weights[column]), *image);
        }
    }
    for (column, dot) in dots.iter_mut().enumerate() {
        *dot = simd.reduce_sum_f64s(sums[column]);
        let rest = &columns[(column + 1) * len - x_rest.len()..];
        for ((image, &x), &entry) in image_rest.iter_mut().zip(x_rest).zip(rest) {
            *dot = multiply_add::<S>(entry, x, *dot);
            *image = multiply_add::<S>(entry, weights[column], *image);
        }
    }
    dots
}
