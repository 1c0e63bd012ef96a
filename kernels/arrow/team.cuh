// Small symmetric matrices, each worked on by a few neighbouring lanes.
#pragma once

#include "common/reduce.cuh"

__device__ __forceinline__ unsigned lane_in_warp() {
    return threadIdx.x % WARP_SIZE;
}

// An aligned group of lanes, a power of two up to a warp. Teams need not keep step with each other.
struct Team {
    unsigned size, lane, mask;

    __device__ explicit Team(unsigned size)
        : size(size), lane(threadIdx.x & (size - 1)),
          mask(WHOLE_WARP >> (WARP_SIZE - size) << (lane_in_warp() - lane)) {}

    // Its number within the grid.
    __device__ size_t index() const {
        return (size_t(blockIdx.x) * blockDim.x + threadIdx.x) >> (31 - __clz(size));
    }

    __device__ void sync() const {
        __syncwarp(mask);
    }

    __device__ double from_lane(double value, unsigned source) const {
        return __shfl_sync(mask, value, source, size);
    }

    __device__ double sum(double value) const {
        for (unsigned distance = size / 2; distance > 0; distance /= 2)
            value += __shfl_xor_sync(mask, value, distance);
        return value;
    }
};

// Whether a pivot is finite, and above the rounding in the `diagonal` entry that it came from. That
// entry is never less than the pivot, so a negative pivot fails too.
__device__ __forceinline__ bool is_sound_pivot(double pivot, unsigned order, double diagonal) {
    return pivot > 4.0 * order * 0x1p-52 * diagonal && isfinite(pivot);
}

// The inverse of a positive definite matrix as Nᵀ E N, with N unit lower triangular and E diagonal.
// E lies on the diagonal, and N both below it and mirrored above, so that neighbouring lanes read
// neighbouring memory in a product with either N or Nᵀ. Neither product has a chain of dependent
// steps, as a triangular solve would.
struct Factor {
    double* entries;
    unsigned order;
    size_t stride;

    __device__ double& operator()(unsigned i, unsigned j) const {
        return entries[i * stride + j];
    }

    // Turns the matrix in the upper triangle into its factor, by Gaussian elimination that builds N
    // in the room it clears. Returns whether each pivot k is sound against `diagonal(k)`.
    template <class Diagonal>
    __device__ __forceinline__ bool invert(Team team, Diagonal diagonal) const {
        const Factor& a = *this;
#pragma unroll 1
        for (unsigned k = 0; k < order; ++k) {
            team.sync();
            const double pivot = a(k, k);
            if (!is_sound_pivot(pivot, order, diagonal(k))) return false;
#pragma unroll 1
            for (unsigned i = k + 1; i < order; ++i) {
                const double multiplier = -a(k, i) / pivot;
#pragma unroll 1
                for (unsigned j = team.lane; j < order; j += team.size) {
                    if (j == k) a(i, j) = multiplier;
                    if (j < k || j >= i) a(i, j) = fma(multiplier, a(k, j), a(i, j));
                }
            }
        }
        team.sync();
#pragma unroll 1
        for (unsigned j = team.lane; j < order; j += team.size) {
            a(j, j) = 1 / a(j, j);
#pragma unroll 1
            for (unsigned i = j + 1; i < order; ++i) a(j, i) = a(i, j);
        }
        return true;
    }

    // Entry i of N v.
    template <class Vector>
    __device__ __forceinline__ double forward(unsigned i, Vector v) const {
        double sum = v(i);
#pragma unroll 4
        for (unsigned j = 0; j < i; ++j) sum = fma((*this)(j, i), v(j), sum);
        return sum;
    }

    // Replaces v by the inverse times v. `spare` is as long as v.
    __device__ __forceinline__ void solve(Team team, double* v, double* spare) const {
        team.sync();
#pragma unroll 1
        for (unsigned i = team.lane; i < order; i += team.size)
            spare[i] = (*this)(i, i) * forward(i, [&](unsigned j) { return v[j]; });
        team.sync();
#pragma unroll 1
        for (unsigned j = team.lane; j < order; j += team.size) {
            double sum = spare[j];
#pragma unroll 4
            for (unsigned i = order - 1; i > j; --i) sum = fma((*this)(i, j), spare[i], sum);
            v[j] = sum;
        }
        team.sync();
    }
};
