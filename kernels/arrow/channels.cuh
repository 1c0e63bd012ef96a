// A warp's window on 64 of the sparse lane's p channels, two to a lane.
#pragma once

#include "arrow/team.cuh"
#include "common/intrinsics.cuh"

constexpr int WINDOW = 2 * WARP_SIZE;

// With an even p every line is aligned to pairs, and a lane reads its channels in one load.
// Otherwise they are a warp apart. A lane past the end reads the last ones, so as not to branch.
template <bool PAIRED>
struct Channels {
    unsigned index[2];
    bool exists[2];

    __device__ Channels(unsigned first, unsigned count) {
        for (int h = 0; h < 2; ++h) {
            const unsigned lane = lane_in_warp();
            const unsigned offset = PAIRED ? 2 * lane + h : h * WARP_SIZE + lane;
            exists[h] = offset < count - first;
            index[h] = exists[h] ? first + offset : count - (PAIRED ? 2 - h : 1);
        }
    }

    // The lane's part of an array of lines. An address then takes one instruction, not four.
    struct Columns {
        static constexpr int LOADS = PAIRED ? 1 : 2;
        const double* start[2];

        template <bool ONCE = false>
        __device__ double2 at(unsigned line) const {
            const auto load = [](auto from) { return ONCE ? __ldcs(from) : __ldg(from); };
            if (PAIRED) return load(reinterpret_cast<const double2*>(start[0] + line));
            return {load(start[0] + line), load(start[1] + line)};
        }
    };

    __device__ Columns of(const double* lines) const {
        Columns columns = {};
        for (int h = 0; h < Columns::LOADS; ++h) {
            columns.start[h] = reinterpret_cast<const double*>(
                opaque_wide(reinterpret_cast<long long>(lines + index[h])));
        }
        return columns;
    }

    __device__ double2 or_zero(double2 pair) const {
        return {exists[0] ? pair.x : 0.0, exists[PAIRED ? 0 : 1] ? pair.y : 0.0};
    }

    __device__ void store(double* line, double2 pair) const {
        if (PAIRED) {
            if (exists[0]) *reinterpret_cast<double2*>(line + index[0]) = pair;
        } else {
            if (exists[0]) line[index[0]] = pair.x;
            if (exists[1]) line[index[1]] = pair.y;
        }
    }
};

__device__ __forceinline__ void add_scaled(double2& sum, double weight, double2 pair) {
    sum = {fma(weight, pair.x, sum.x), fma(weight, pair.y, sum.y)};
}
