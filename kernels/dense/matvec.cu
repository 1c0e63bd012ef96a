// ptx: crates/linalg-gpu/ptx/matvec.ptx for sm_70
//
// Xβ and Xᵀv for a row-major panel, at the speed of memory.
//
// A row is read in packs: pairs of entries, or the one entry of a panel with a single column. An
// odd row ends in a zero that fills its last pair. The launch shapes come from matvec/plan.rs.

#include "common/reduce.cuh"

constexpr int THREADS = 256;

template <int PACK>
struct alignas(8 * PACK) Pack {
    double entry[PACK];
};

// Pack `index` of a vector that may be unaligned, or null. What is missing reads as zero.
template <int PACK>
__device__ __forceinline__ Pack<PACK> vector_pack(const double* __restrict__ vector, int len,
                                                  int index) {
    Pack<PACK> pack;
#pragma unroll
    for (int e = 0; e < PACK; ++e) {
        pack.entry[e] = vector && index * PACK + e < len ? vector[index * PACK + e] : 0.0;
    }
    return pack;
}

__device__ __forceinline__ void store_result(double* to, double value, unsigned* non_finite) {
    *to = value;
    if (!isfinite(value)) *non_finite = 1;
}

constexpr int ROWS_PER_GROUP = 4;

// out = (X − 1·shiftᵀ) β. A group of `lanes` threads, which is a power of two up to 32 or the whole
// block, walks along four rows at once.
template <int PACK>
__device__ __forceinline__ void
mul(const Pack<PACK>* __restrict__ x, int rows, int columns, const double* __restrict__ shift,
    const double* __restrict__ beta, int lanes, double* out, unsigned* non_finite) {
    constexpr int WARPS = THREADS / WARP_SIZE;
    const int packs = (columns + PACK - 1) / PACK;
    const int lane_bits = 31 - __clz(lanes);
    const int groups = THREADS >> lane_bits;
    const int lane = threadIdx.x & (lanes - 1);
    const int first_row = blockIdx.x * groups * ROWS_PER_GROUP + (threadIdx.x >> lane_bits);

    // Past the end the last row is read again, so that the loop has no branch.
    const Pack<PACK>* row_data[ROWS_PER_GROUP];
#pragma unroll
    for (int r = 0; r < ROWS_PER_GROUP; ++r) {
        row_data[r] = x + size_t(min(first_row + r * groups, rows - 1)) * packs;
    }

    double sums[ROWS_PER_GROUP] = {};
#pragma unroll 1
    for (int index = lane; index < packs; index += lanes) {
        Pack<PACK> loaded[ROWS_PER_GROUP];
#pragma unroll
        for (int r = 0; r < ROWS_PER_GROUP; ++r) loaded[r] = row_data[r][index];
        const Pack<PACK> coefficient = vector_pack<PACK>(beta, columns, index);
        const Pack<PACK> offset = vector_pack<PACK>(shift, columns, index);
#pragma unroll
        for (int r = 0; r < ROWS_PER_GROUP; ++r) {
#pragma unroll
            for (int e = 0; e < PACK; ++e) {
                sums[r] = fma(loaded[r].entry[e] - offset.entry[e], coefficient.entry[e], sums[r]);
            }
        }
    }
#pragma unroll
    for (int r = 0; r < ROWS_PER_GROUP; ++r) sums[r] = sum_in_warp(sums[r], min(lanes, WARP_SIZE));

    if (lanes == THREADS) {
        __shared__ double warp_sums[WARPS][ROWS_PER_GROUP];
        if (lane % WARP_SIZE == 0) {
#pragma unroll
            for (int r = 0; r < ROWS_PER_GROUP; ++r) warp_sums[lane / WARP_SIZE][r] = sums[r];
        }
        __syncthreads();
        if (lane < ROWS_PER_GROUP && first_row + lane < rows) {
            double sum = 0.0;
#pragma unroll
            for (int warp = 0; warp < WARPS; ++warp) sum += warp_sums[warp][lane];
            store_result(out + first_row + lane, sum, non_finite);
        }
    } else if (lane == 0) {
#pragma unroll
        for (int r = 0; r < ROWS_PER_GROUP; ++r) {
            const int row = first_row + r * groups;
            if (row < rows) store_result(out + row, sums[r], non_finite);
        }
    }
}

constexpr int LOADS_IN_FLIGHT = 8;

// One row of `partial` = (X − 1·shiftᵀ)ᵀ v over a slab of rows. Block (s, t) takes slab s, and the
// `width` packs from t·width on. Its threads lie over them as a table, so each keeps to one pack of
// columns while neighbours read neighbouring memory. v passes through shared memory `stage_rows` at
// a time, so the block reads each entry once, in whole lines: it may be across the bus.
template <int PACK>
__device__ __forceinline__ void
transpose_mul(const Pack<PACK>* __restrict__ x, int rows, int columns,
              const double* __restrict__ shift, const double* __restrict__ v, int width,
              int slab_rows, int stage_rows, double* __restrict__ partial) {
    __shared__ double staged[THREADS * LOADS_IN_FLIGHT];
    __shared__ double tables[PACK][THREADS];
    const int packs = (columns + PACK - 1) / PACK;
    const int height = THREADS / width;
    const int level = threadIdx.x / width;
    const int index = blockIdx.y * width + threadIdx.x % width;
    const bool active = level < height && index < packs;
    const Pack<PACK> offset = vector_pack<PACK>(shift, columns, index);

    Pack<PACK> sums = {};
    const int slab_end = min(rows, (blockIdx.x + 1) * slab_rows);
    for (int start = blockIdx.x * slab_rows; start < slab_end; start += stage_rows) {
        const int count = min(stage_rows, slab_end - start);
        double fetched[LOADS_IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < LOADS_IN_FLIGHT; ++k) {
            const int row = k * THREADS + threadIdx.x;
            fetched[k] = row < count ? v[start + row] : 0.0;
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < LOADS_IN_FLIGHT; ++k) staged[k * THREADS + threadIdx.x] = fetched[k];
        __syncthreads();
        if (!active) continue;

        const auto accumulate = [&](const Pack<PACK>& pack, int row) {
#pragma unroll
            for (int e = 0; e < PACK; ++e) {
                sums.entry[e] = fma(pack.entry[e] - offset.entry[e], staged[row], sums.entry[e]);
            }
        };
        const Pack<PACK>* column = x + size_t(start) * packs + index;
        int row = level;
#pragma unroll 1
        for (; row + (LOADS_IN_FLIGHT - 1) * height < count; row += LOADS_IN_FLIGHT * height) {
            Pack<PACK> loaded[LOADS_IN_FLIGHT];
#pragma unroll
            for (int k = 0; k < LOADS_IN_FLIGHT; ++k)
                loaded[k] = column[(row + k * height) * packs];
#pragma unroll
            for (int k = 0; k < LOADS_IN_FLIGHT; ++k) accumulate(loaded[k], row + k * height);
        }
#pragma unroll 1
        for (; row < count; row += height) {
            const Pack<PACK> loaded = column[row * packs];
            accumulate(loaded, row);
        }
    }

#pragma unroll
    for (int e = 0; e < PACK; ++e) {
        const double sum = sum_columns(sums.entry[e], tables[e], height, width);
        const int column = index * PACK + e;
        if (level == 0 && column < columns) partial[blockIdx.x * columns + column] = sum;
    }
}

#define MATVEC_KERNELS(SUFFIX, PACK)                                                               \
    extern "C" __global__ void __launch_bounds__(THREADS, 4) matvec_mul_##SUFFIX(                  \
        const Pack<PACK>* __restrict__ x, int rows, int columns, const double* __restrict__ shift, \
        const double* __restrict__ beta, int lanes, double* out, unsigned* non_finite) {           \
        mul(x, rows, columns, shift, beta, lanes, out, non_finite);                                \
    }                                                                                              \
    extern "C" __global__ void __launch_bounds__(THREADS, 4) matvec_transpose_mul_##SUFFIX(        \
        const Pack<PACK>* __restrict__ x, int rows, int columns, const double* __restrict__ shift, \
        const double* __restrict__ v, int width, int slab_rows, int stage_rows,                    \
        double* __restrict__ partial) {                                                            \
        transpose_mul(x, rows, columns, shift, v, width, slab_rows, stage_rows, partial);          \
    }

MATVEC_KERNELS(single, 1)
MATVEC_KERNELS(pairs, 2)

// Sums the slabs' rows of `partial` into `out`, or onto it. Takes a block for each eight columns.
extern "C" __global__ void __launch_bounds__(THREADS)
    matvec_sum_slabs(const double* __restrict__ partial, int slabs, int columns, int accumulate,
                     double* out, unsigned* non_finite) {
    constexpr int WIDTH = 8;
    constexpr int HEIGHT = THREADS / WIDTH;
    __shared__ double table[THREADS];
    const int level = threadIdx.x / WIDTH;
    const int column = blockIdx.x * WIDTH + threadIdx.x % WIDTH;

    double sum = 0.0;
    if (column < columns) {
#pragma unroll 4
        for (int slab = level; slab < slabs; slab += HEIGHT)
            sum += partial[slab * columns + column];
    }
    sum = sum_columns(sum, table, HEIGHT, WIDTH);
    if (level == 0 && column < columns) {
        store_result(out + column, accumulate ? out[column] + sum : sum, non_finite);
    }
}
