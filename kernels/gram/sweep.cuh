// A sweep's pass over one panel, which gives the weights and the totals. The launch shapes come from
// sweep/plan.rs. A Map supplies these, and its module ends with SWEEP_KERNELS(Map):
//
//     struct Row;                          a row's entries of the map's vectors
//     static Row load(vectors, row);
//     double2 apply(Row, double2 products, scalars);   from (xβ, x·step) to (score, weight)
#pragma once

#include "common/reduce.cuh"
#include "gram/totals.cuh"

constexpr int THREADS = 128;
constexpr int WARPS = THREADS / WARP_SIZE;
// A thread holds one pair of columns of this many rows.
constexpr int DEPTH = 8;

// `shift` and any of the map's `vectors` may be null.
struct SweepPass {
    const double *x, *shift, *coefficients, *step, *vectors[3];
    double *weights, *partials;
    int rows, columns;
    // The threads that share a row: a power of two from DEPTH to THREADS.
    int width;
};

// Entries 2·pair and 2·pair + 1. What is missing reads as zero.
__device__ __forceinline__ double2 pair_of(const double* vector, int len, int pair) {
    const auto entry = [&](int at) { return vector && at < len ? __ldg(vector + at) : 0.0; };
    return {entry(2 * pair), entry(2 * pair + 1)};
}

// A thread's entries of a tile of X.
struct Strip {
    double2 entries[DEPTH];

    // Past the panel's end its last row is read again, and past a row's end there are zeros.
    __device__ __forceinline__ void load(const SweepPass& pass, int first_row, int pair) {
        const int pairs = (pass.columns + 1) / 2;
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) {
            const size_t row = min(first_row + k, pass.rows - 1);
            entries[k] = {0.0, 0.0};
            if (pair >= pairs) continue;
            if (pass.columns == 1)
                entries[k].x = __ldg(pass.x + row);
            else
                entries[k] = __ldg(reinterpret_cast<const double2*>(pass.x) + row * pairs + pair);
        }
    }

    __device__ __forceinline__ void subtract(double2 shift) {
#pragma unroll
        for (int k = 0; k < DEPTH; ++k)
            entries[k] = {entries[k].x - shift.x, entries[k].y - shift.y};
    }

    // `sums` plus row k's products with the coefficients and with the step.
    __device__ __forceinline__ double2 dot(int k, double2 beta, double2 step, double2 sums) const {
        return {fma(entries[k].y, beta.y, fma(entries[k].x, beta.x, sums.x)),
                fma(entries[k].y, step.y, fma(entries[k].x, step.x, sums.y))};
    }

    // `factors` has each row's score and weight.
    __device__ __forceinline__ void accumulate(const double2* factors, double2& gradient,
                                               double2& border) const {
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) {
            const double2 x = entries[k], factor = factors[k];
            gradient = {fma(x.x, factor.x, gradient.x), fma(x.y, factor.x, gradient.y)};
            border = {fma(x.x, factor.y, border.x), fma(x.y, factor.y, border.y)};
        }
    }
};

// What the threads of a block tell each other about a tile. They lie over it as a table, `width`
// across and DEPTH rows to each level, to read X; and `width / DEPTH` to a row to apply the map.
struct Exchange {
    // A slot in every nine is left out, so that the runs that threads sum lie in different banks.
    double2 products[THREADS * (DEPTH + 1)];
    double2 factors[THREADS];

    __device__ __forceinline__ void put(int row, int lane, int width, double2 sums) {
        const int slot = row * width + lane;
        products[slot + slot / DEPTH] = sums;
    }

    // The sums of this thread's row.
    __device__ __forceinline__ double2 take(int width) const {
        double2 sums = {0.0, 0.0};
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) {
            const double2 term = products[threadIdx.x * (DEPTH + 1) + k];
            sums = {sums.x + term.x, sums.y + term.y};
        }
        return {sum_in_warp(sums.x, width / DEPTH), sum_in_warp(sums.y, width / DEPTH)};
    }
};

// The row of a tile that this thread maps, if any.
template <typename Map> struct Row {
    int index;
    bool is_mine;
    typename Map::Row entries = {};

    __device__ __forceinline__ Row(const SweepPass& pass, int tile_start) {
        const int team = pass.width / DEPTH;
        index = threadIdx.x >> (31 - __clz(team));
        is_mine = (threadIdx.x & (team - 1)) == 0;
        if (is_mine && tile_start + index < pass.rows)
            entries = Map::load(pass.vectors, tile_start + index);
    }

    // The whole block calls it, between putting a tile's products and using its factors.
    __device__ __forceinline__ void weigh(const SweepPass& pass, const Map& map, int tile_start,
                                          Exchange& exchange, double (&scalars)[SCALARS]) const {
        __syncthreads();
        const double2 sums = exchange.take(pass.width);
        double2 factor = {0.0, 0.0};
        if (is_mine && tile_start + index < pass.rows) factor = map.apply(entries, sums, scalars);
        if (is_mine) {
            exchange.factors[index] = factor;
            if (tile_start + index < pass.rows) pass.weights[tile_start + index] = factor.y;
        }
        __syncthreads();
    }
};

__device__ __forceinline__ double* partials_of_block(const SweepPass& pass) {
    return pass.partials + size_t(blockIdx.x) * (SCALARS + 2 * pass.columns);
}

__device__ __forceinline__ void store_scalars(const SweepPass& pass, const double (&scalars)[SCALARS]) {
    __shared__ double of_warp[WARPS][SCALARS];
#pragma unroll
    for (int entry = 0; entry < SCALARS; ++entry) {
        double value = scalars[entry];
#pragma unroll 1
        for (int distance = WARP_SIZE / 2; distance > 0; distance /= 2)
            value = combine(entry, value, __shfl_xor_sync(WHOLE_WARP, value, distance));
        if (threadIdx.x % WARP_SIZE == 0) of_warp[threadIdx.x / WARP_SIZE][entry] = value;
    }
    __syncthreads();
    if (threadIdx.x >= SCALARS) return;
    double value = 0.0;
    for (int warp = 0; warp < WARPS; ++warp)
        value = combine(threadIdx.x, value, of_warp[warp][threadIdx.x]);
    partials_of_block(pass)[threadIdx.x] = value;
}

__device__ __forceinline__ void store_pair(double* vector, int len, int pair, double2 value) {
    if (2 * pair < len) vector[2 * pair] = value.x;
    if (2 * pair + 1 < len) vector[2 * pair + 1] = value.y;
}

// Up to 2·THREADS columns. A tile stays in registers between its two uses, while the next loads.
template <typename Map>
__device__ __forceinline__ void sweep_in_registers(const SweepPass& pass, const Map& map) {
    __shared__ Exchange exchange;
    const int levels = THREADS / pass.width, tile_rows = levels * DEPTH;
    const int pair = threadIdx.x % pass.width, first = threadIdx.x / pass.width * DEPTH;
    const int stride = gridDim.x * tile_rows;
    double scalars[SCALARS] = {};
    double2 gradient = {0.0, 0.0}, border = {0.0, 0.0};

    Strip next;
    next.load(pass, blockIdx.x * tile_rows + first, pair);
#pragma unroll 1
    for (int start = blockIdx.x * tile_rows; start < pass.rows; start += stride) {
        const Row<Map> row(pass, start);
        const double2 beta = pair_of(pass.coefficients, pass.columns, pair);
        const double2 step = pair_of(pass.step, pass.columns, pair);
        Strip strip = next;
        strip.subtract(pair_of(pass.shift, pass.columns, pair));
        next.load(pass, start + stride + first, pair);
#pragma unroll
        for (int k = 0; k < DEPTH; ++k)
            exchange.put(first + k, pair, pass.width, strip.dot(k, beta, step, {0.0, 0.0}));
        row.weigh(pass, map, start, exchange, scalars);
        strip.accumulate(exchange.factors + first, gradient, border);
    }

    const auto sum_levels = [&](double2 value, int table) -> double2 {
        double* tables = reinterpret_cast<double*>(exchange.products) + 2 * THREADS * table;
        return {sum_columns(value.x, tables, levels, pass.width),
                sum_columns(value.y, tables + THREADS, levels, pass.width)};
    };
    gradient = sum_levels(gradient, 0);
    border = sum_levels(border, 1);
    if (first == 0) {
        double* vectors = partials_of_block(pass) + SCALARS;
        store_pair(vectors, pass.columns, pair, gradient);
        store_pair(vectors + pass.columns, pass.columns, pair, border);
    }
    store_scalars(pass, scalars);
}

// Any number of columns, with `width` = THREADS. A tile's second use finds it in the cache.
template <typename Map>
__device__ __forceinline__ void sweep_through_cache(const SweepPass& pass, const Map& map) {
    __shared__ Exchange exchange;
    const int columns = pass.columns, pairs = (columns + 1) / 2;
    double *gradients = partials_of_block(pass) + SCALARS, *borders = gradients + columns;
    double scalars[SCALARS] = {};
    Strip strip;

#pragma unroll 1
    for (int start = blockIdx.x * DEPTH; start < pass.rows; start += gridDim.x * DEPTH) {
        const Row<Map> row(pass, start);
        double2 sums[DEPTH] = {};
#pragma unroll 1
        for (int pair = threadIdx.x; pair < pairs; pair += THREADS) {
            strip.load(pass, start, pair);
            strip.subtract(pair_of(pass.shift, columns, pair));
            const double2 beta = pair_of(pass.coefficients, columns, pair);
            const double2 step = pair_of(pass.step, columns, pair);
#pragma unroll
            for (int k = 0; k < DEPTH; ++k) sums[k] = strip.dot(k, beta, step, sums[k]);
        }
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) exchange.put(k, threadIdx.x, THREADS, sums[k]);
        row.weigh(pass, map, start, exchange, scalars);

#pragma unroll 1
        for (int pair = threadIdx.x; pair < pairs; pair += THREADS) {
            strip.load(pass, start, pair);
            strip.subtract(pair_of(pass.shift, columns, pair));
            const auto so_far = [&](const double* vector) -> double2 {
                if (start == blockIdx.x * DEPTH) return {0.0, 0.0};
                return {vector[2 * pair], 2 * pair + 1 < columns ? vector[2 * pair + 1] : 0.0};
            };
            double2 gradient = so_far(gradients), border = so_far(borders);
            strip.accumulate(exchange.factors, gradient, border);
            store_pair(gradients, columns, pair, gradient);
            store_pair(borders, columns, pair, border);
        }
    }
    store_scalars(pass, scalars);
}

#define SWEEP_KERNELS(Map)                                                                         \
    static_assert(sizeof(Map) == 48, "the size of DeviceMap's argument");                          \
    extern "C" __global__ void __launch_bounds__(THREADS, 3)                                       \
        sweep_pass(const SweepPass pass, const Map map) {                                          \
        sweep_in_registers(pass, map);                                                             \
    }                                                                                              \
    extern "C" __global__ void __launch_bounds__(THREADS, 3)                                       \
        sweep_pass_wide(const SweepPass pass, const Map map) {                                     \
        sweep_through_cache(pass, map);                                                            \
    }
