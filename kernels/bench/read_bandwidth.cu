// ptx: crates/bench/ptx/read_bandwidth.ptx for sm_70
//
// Reads an array once and does next to nothing else, to measure the card's read bandwidth.

constexpr int THREADS = 256;
constexpr int IN_FLIGHT = 8;

// Each block reads THREADS * IN_FLIGHT pairs. A thread that meets anything but ones says so in
// `others`, which makes every load count and costs no store.
extern "C" __global__ void __launch_bounds__(THREADS)
    read_ones(const double2* __restrict__ pairs, size_t count, unsigned* others) {
    const size_t first = size_t{blockIdx.x} * THREADS * IN_FLIGHT + threadIdx.x;
    double2 values[IN_FLIGHT];
#pragma unroll
    for (int k = 0; k < IN_FLIGHT; ++k) {
        const size_t at = first + k * THREADS;
        values[k] = at < count ? pairs[at] : make_double2(1, 1);
    }
    bool ones = true;
#pragma unroll
    for (const double2 value : values) {
        ones &= (value.x == 1) & (value.y == 1);
    }
    if (!ones) {
        atomicOr(others, 1);
    }
}
