// What several of the arrow modules do alike.
#pragma once

#include "arrow/system.cuh"
#include "arrow/team.cuh"

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / WARP_SIZE;

__device__ __forceinline__ Factor factor_of(const System& system, Row row) {
    return {system.row_factors + row.block, row.order, row.order};
}

// A diagonal entry with its damping. `shifts` may be null.
__device__ __forceinline__ double damped(double entry, const double* shifts, unsigned index,
                                         double ridge) {
    return (shifts ? entry + __ldg(shifts + index) : entry) + ridge;
}

// The share of the calling warp, if there is one and it is wanted.
__device__ __forceinline__ bool take_share(const System& system, const Share* shares,
                                           unsigned share_count, Share& share) {
    const size_t index = Team(WARP_SIZE).index();
    if (index >= share_count || system.is_idle()) return false;
    share = fetch(shares + index);
    return true;
}

// One entry of a tile, summed over the tile's partial results in order.
__device__ __forceinline__ double sum_runs(const double* partials, Runs runs, Tile tile,
                                           unsigned place) {
    const double* entry = partials + runs.start + place;
    double sum = 0.0;
#pragma unroll 8
    for (unsigned run = 0; run < unsigned(runs.count); ++run)
        sum += __ldg(entry + size_t(run) * tile.len());
    return sum;
}
