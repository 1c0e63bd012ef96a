// A sweep's pass over one panel, which gives the weights and the totals. The launch shapes come
// from sweep/plan.rs. A map's module ends with SWEEP_KERNELS(Map).
//
// The threads lie over a tile of X as a table, `width` across with a pair of columns each, and
// DEPTH rows to each level. To apply the map, a `team` of them adds up each row's products.
#pragma once

#include "gram/sweep_pass.cuh"

constexpr int MOST_THREADS = 192;
constexpr int DEPTH = 8;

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
};

// What the threads of a block tell each other about a tile.
template <typename Map>
struct Exchange {
    const SweepPass& pass;
    const int tile_rows = blockDim.x / pass.width * DEPTH;
    // The row of the tile that this thread's team adds up.
    const int row = threadIdx.x >> (31 - __clz(pass.team));

    // For each thread three constants, then for each row a factor, then the products. Their rows
    // are an odd number apart, so that the teams read from different banks.
    __device__ __forceinline__ double2* constants(int which) const {
        return sweep_memory + which * blockDim.x + threadIdx.x;
    }
    __device__ __forceinline__ double2* factors() const {
        return sweep_memory + 3 * blockDim.x;
    }
    __device__ __forceinline__ double2* products(int of_row) const {
        return sweep_memory + 4 * blockDim.x + of_row * (pass.width | 1);
    }

    __device__ __forceinline__ bool leads_a_row() const {
        return (threadIdx.x & (pass.team - 1)) == 0 && row < tile_rows;
    }

    __device__ __forceinline__ typename Map::Row load_row(int tile_start) const {
        if (!leads_a_row() || tile_start + row >= pass.rows) return {};
        return Map::load(pass.vectors, tile_start + row);
    }

    // The whole block calls it, between putting a tile's products and using its factors.
    __device__ __forceinline__ void weigh(const Map& map, int tile_start, typename Map::Row entries,
                                          double (&scalars)[SCALARS]) const {
        __syncthreads();
        double2 sums = {0.0, 0.0}, factor = {0.0, 0.0};
        if (row < tile_rows) {
#pragma unroll 4
            for (int at = threadIdx.x & (pass.team - 1); at < pass.width; at += pass.team)
                sums = {sums.x + products(row)[at].x, sums.y + products(row)[at].y};
        }
        sums = {sum_in_warp(sums.x, pass.team), sum_in_warp(sums.y, pass.team)};
        if (leads_a_row()) {
            if (tile_start + row < pass.rows) {
                if (pass.scores) {
                    sums.x += pass.scores[tile_start + row];
                    sums.y += pass.weights[tile_start + row];
                }
                factor = map.apply(entries, sums, scalars);
                if (pass.scores) pass.scores[tile_start + row] = factor.x;
                pass.weights[tile_start + row] = factor.y;
            }
            factors()[row] = factor;
        }
        __syncthreads();
    }
};

// A tile stays in registers between its two uses, while the next loads. Nothing else that the loop
// reads from global memory is used before the next turn, or the map would wait for that tile too.
template <typename Map>
__device__ __forceinline__ void sweep_in_registers(const SweepPass& pass, const Map& map) {
    enum { BETA, STEP, SHIFT };
    const Exchange<Map> exchange = {pass};
    const int first = threadIdx.x / pass.width * DEPTH, stride = gridDim.x * exchange.tile_rows;
    const bool has_strip = first < exchange.tile_rows;
    const int pair = has_strip ? threadIdx.x % pass.width : pass.width;
    *exchange.constants(BETA) = pair_of(pass.coefficients, pass.columns, pair);
    *exchange.constants(STEP) = pair_of(pass.step, pass.columns, pair);
    *exchange.constants(SHIFT) = pair_of(pass.shift, pass.columns, pair);
    double scalars[SCALARS] = {};
    Moments moments = {};

    Strip next;
    auto next_row = exchange.load_row(blockIdx.x * exchange.tile_rows);
    next.load(pass, blockIdx.x * exchange.tile_rows + first, pair);
#pragma unroll 1
    for (int start = blockIdx.x * exchange.tile_rows; start < pass.rows; start += stride) {
        const auto row = next_row;
        Strip strip = next;
        strip.subtract(reload_shared(exchange.constants(SHIFT)));
        next_row = exchange.load_row(start + stride);
        if (start + stride < pass.rows) next.load(pass, start + stride + first, pair);
        if (has_strip) {
            const double2 beta = reload_shared(exchange.constants(BETA));
            const double2 step = reload_shared(exchange.constants(STEP));
#pragma unroll
            for (int k = 0; k < DEPTH; ++k)
                exchange.products(first + k)[pair] = add_dots(strip.entries[k], beta, step, {});
        }
        exchange.weigh(map, start, row, scalars);
        if (has_strip) {
#pragma unroll
            for (int k = 0; k < DEPTH; ++k)
                moments.add(strip.entries[k], exchange.factors()[first + k]);
        }
    }
    double* room = reinterpret_cast<double*>(exchange.products(0));
    moments.store_sums(pass, room, exchange.tile_rows / DEPTH, pass.width);
    store_scalars<MOST_THREADS / WARP_SIZE>(pass, scalars);
}

// Any number of columns, with the whole block across. A tile's second use finds it in the cache.
template <typename Map>
__device__ __forceinline__ void sweep_through_cache(const SweepPass& pass, const Map& map) {
    const Exchange<Map> exchange = {pass};
    const int columns = pass.columns, pairs = (columns + 1) / 2;
    double scalars[SCALARS] = {};
    Strip strip;

#pragma unroll 1
    for (int start = blockIdx.x * DEPTH; start < pass.rows; start += gridDim.x * DEPTH) {
        const auto row = exchange.load_row(start);
        double2 sums[DEPTH] = {};
#pragma unroll 1
        for (int pair = threadIdx.x; pair < pairs; pair += pass.width) {
            strip.load(pass, start, pair);
            strip.subtract(pair_of(pass.shift, columns, pair));
            const double2 beta = pair_of(pass.coefficients, columns, pair);
            const double2 step = pair_of(pass.step, columns, pair);
#pragma unroll
            for (int k = 0; k < DEPTH; ++k)
                sums[k] = add_dots(strip.entries[k], beta, step, sums[k]);
        }
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) exchange.products(k)[threadIdx.x] = sums[k];
        exchange.weigh(map, start, row, scalars);

#pragma unroll 1
        for (int pair = threadIdx.x; pair < pairs; pair += pass.width) {
            strip.load(pass, start, pair);
            strip.subtract(pair_of(pass.shift, columns, pair));
            const auto so_far = [&](const double* vector) -> double2 {
                if (start == blockIdx.x * DEPTH) return {0.0, 0.0};
                return {vector[2 * pair], 2 * pair + 1 < columns ? vector[2 * pair + 1] : 0.0};
            };
            const double* gradient = pass.partial() + SCALARS;
            Moments moments = {so_far(gradient), so_far(gradient + columns)};
#pragma unroll
            for (int k = 0; k < DEPTH; ++k) moments.add(strip.entries[k], exchange.factors()[k]);
            moments.store(pass, pair);
        }
    }
    store_scalars<MOST_THREADS / WARP_SIZE>(pass, scalars);
}

#define SWEEP_KERNELS(Map)                                                                         \
    static_assert(sizeof(Map) == 48, "the size of DeviceMap's argument");                          \
    extern "C" __global__ void __launch_bounds__(MOST_THREADS, 2)                                  \
        sweep_pass(const SweepPass pass, const Map map) {                                          \
        sweep_in_registers(pass, map);                                                             \
    }                                                                                              \
    extern "C" __global__ void __launch_bounds__(MOST_THREADS, 2)                                  \
        sweep_pass_wide(const SweepPass pass, const Map map) {                                     \
        sweep_through_cache(pass, map);                                                            \
    }
