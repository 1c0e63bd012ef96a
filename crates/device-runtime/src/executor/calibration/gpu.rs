//! The rates of the card and the bus, in wall time.

use super::{grow, least_seconds};
use crate::driver::Transfer;
use crate::gpu::Call;
use crate::{Error, Result};
use gramlin_cublas_sys::OP_N;
use gramlin_policy::{Rate, Rates};

const BUS_BYTES: usize = 32 << 20;
const LARGEST_ORDER: usize = 4096;
const ROUND_TRIPS: u32 = 100;

/// Adds to `rates`. It asks for at most half of the memory that the executor may hold.
pub(super) fn measure(call: &Call, rates: Rates) -> Result<Rates> {
    let room = call.gpu().memory_limit() / 2;
    let rates = measure_bus(call, BUS_BYTES.min(room).max(1), rates)?;
    match product_flops(call, (room / 2 / size_of::<f64>()).isqrt().clamp(1, LARGEST_ORDER)) {
        Ok(flops) => Ok(rates.with(Rate::GpuFlops, flops)),
        Err(Error::GpuUnavailable { .. }) => Ok(rates),
        Err(error) => Err(error),
    }
}

fn measure_bus(call: &Call, bytes: usize, rates: Rates) -> Result<Rates> {
    let (mut device, pinned) = (call.scratch::<u8>(bytes)?, call.allocate_pinned(bytes)?);
    let device = device.slice_mut();
    let mut round_trip = |_| call.fill_zero(device.range_mut(0..1)).and_then(|()| call.wait());
    let round_trips = least_seconds(|| (0..ROUND_TRIPS).try_for_each(&mut round_trip))?;
    let from_pinned = least_seconds(|| {
        let ends = Transfer::ToDevice { to: device.address_mut(), from: pinned.host() };
        // SAFETY: both ends hold `bytes`, and freeing either waits for the stream.
        unsafe { call.transfer(ends, bytes) }?;
        call.wait()
    })?;
    let mut ordinary = gramlin_core::internal::zeroed_vec(bytes)?;
    ordinary.fill(1_u8);
    let from_ordinary = least_seconds(|| {
        call.upload(device, &ordinary)?;
        call.wait()
    })?;
    Ok(rates
        .with(Rate::Latency, round_trips / f64::from(ROUND_TRIPS))
        .with(Rate::PinnedBus, bytes as f64 / from_pinned)
        .with(Rate::OrdinaryBus, bytes as f64 / from_ordinary))
}

fn product_flops(call: &Call, largest_order: usize) -> Result<f64> {
    let (order, seconds) = grow(64, largest_order, |order| {
        let mut matrices = call.scratch::<f64>(2 * order * order)?;
        let (factor, product) = matrices.slice_mut().split_at_mut(order * order);
        call.fill_zero(factor)?;
        let (a, c, n) = (factor.as_ptr(), product.as_mut_ptr(), order as i32);
        // SAFETY: the scratch holds both packed matrices.
        call.blas("cublasDgemm_v2", |api, handle| unsafe {
            (api.dgemm)(handle, OP_N, OP_N, n, n, n, &1.0, a, n, a, n, &0.0, c, n)
        })?;
        call.wait()
    })?;
    Ok(2.0 * order.powi(3) / seconds)
}
