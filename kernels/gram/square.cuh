// A warp's unit of work: eight rows of X added to a 16 x 16 square of the Gram.
#pragma once

#include "common/intrinsics.cuh"
#include "gram/pass.cuh"

__device__ __forceinline__ int lane_row() {
    return threadIdx.x % 4;
}
__device__ __forceinline__ int lane_column(unsigned thread = threadIdx.x) {
    return thread % 32 / 4 * 2;
}

// Eight rows and 16 columns of X. A lane holds the pair at `lane_column()` of rows `lane_row()` and
// `lane_row() + 4`. The tensor cores see the even columns and then the odd ones, so 16-byte loads
// fill a fragment, and the same registers serve as the left operand and, weighted, as the right.
struct Fragment {
    double2 low, high;
};

// The weights of a lane's two rows.
struct Weights {
    double low, high;
};

__device__ __forceinline__ Fragment weigh(const Fragment& x, Weights w) {
    return {{x.low.x * w.low, x.low.y * w.low}, {x.high.x * w.high, x.high.y * w.high}};
}

// A lane holds two rows of the square from `lane_column()`, and four columns from `4 * lane_row()`.
struct Square {
    static constexpr int Entries = 16 * 16, Pairs = 4;

    double even[4], odd[4]; // by the parity of the column

    // The lane's entries as pairs, in any fixed order.
    __device__ __forceinline__ double& left(int pair) {
        return even[pair];
    }
    __device__ __forceinline__ double& right(int pair) {
        return odd[pair];
    }

    // Adds transpose(left) * right.
    __device__ __forceinline__ void add_product(const Fragment& left, const Fragment& right) {
        const double a[4] = {left.low.x, left.low.y, left.high.x, left.high.y};
        mma_m16n8k8(even, a, {right.low.x, right.high.x});
        mma_m16n8k8(odd, a, {right.low.y, right.high.y});
    }

    // Writes the square as square (i, j) of a row-major tile.
    __device__ __forceinline__ void store(double* tile, int width, int i, int j) const {
        double* corner = tile + (16 * i + lane_column()) * width + 16 * j + 4 * lane_row();
#pragma unroll
        for (int e = 0; e < 4; ++e)
            store_pair(corner + e / 2 * width + e % 2 * 2, {even[e], odd[e]});
    }

    // Writes its transpose as square (j, i).
    __device__ __forceinline__ void store_mirrored(double* tile, int width, int i, int j) const {
        double* corner = tile + (16 * j + 4 * lane_row()) * width + 16 * i + lane_column();
#pragma unroll
        for (int e = 0; e < 2; ++e) {
            store_pair(corner + 2 * e * width, {even[e], even[e + 2]});
            store_pair(corner + (2 * e + 1) * width, {odd[e], odd[e + 2]});
        }
    }
};

// Adds up the parts of `Turns` warps that share `relay`, in the order of their turns. Returns
// true in the last of them, which then holds the sums. The whole block must call it.
template <int Turns, int Count, class Part>
__device__ __forceinline__ bool sum_in_turns(Part (&parts)[Count], double* relay, int turn) {
    relay += threadIdx.x % 32 * 2;
#pragma unroll 1
    for (int now = 0; now < Turns; ++now) {
        __syncthreads();
        if (now != turn) continue;
#pragma unroll
        for (int k = 0; k < Part::Pairs * Count; ++k) {
            Part& part = parts[k / Part::Pairs];
            double &even = part.left(k % Part::Pairs), &odd = part.right(k % Part::Pairs);
            if (turn > 0) {
                const double2 earlier = load_pair(relay + 64 * k);
                even += earlier.x;
                odd += earlier.y;
            }
            if (turn < Turns - 1) store_pair(relay + 64 * k, {even, odd});
        }
    }
    return turn == Turns - 1;
}
