// The argument of every batched LU kernel, and the steps that they share. `Real` is the scalar.
#pragma once

#include "cooperative_lu.cuh"

using namespace gramlin;
using namespace gramlin::detail;

constexpr unsigned AllLanes = ~0u;

template <class E>
struct Array {
    E* address;
    long long system_stride, element_stride;

    __device__ __forceinline__ Strided<E> of(long long system, long long first = 0) const {
        return {address + system * system_stride + first * element_stride, element_stride};
    }
};

struct RightHandSide {
    Strided<const Real> given;
    bool is_given;
    int column;

    __device__ __forceinline__ Real operator[](int row) const {
        return is_given ? given[row] : Canonical<Real>{column}[row];
    }
};

enum class Task : int { Factorize, Substitute, SolveOnce };

// The twin of `Batch` in src/lu/gpu/batch.rs.
struct Batch {
    Array<Real> matrices;
    Array<int> pivots;
    Array<const Real> rhs; // Null for columns of the identity.
    Array<Real> solutions;
    const unsigned char* active;
    unsigned *codes, *any_failed;
    long long systems, rhs_count;
    alignas(8) Real threshold;
    alignas(8) Real floor;
    alignas(8) int order;
    int first_canonical;
    Task task;
    Layout layout;
    RowInterchange interchange;
    int refuses_noise;

    __device__ __forceinline__ LUConfig<Real> config() const {
        LUConfig<Real> config(layout);
        config.row_interchange = interchange;
        config.relative_pivot_threshold = threshold;
        config.singular_floor = floor;
        config.refuse_noise_pivots = refuses_noise;
        return config;
    }

    __device__ __forceinline__ bool is_active(long long system) const {
        return system < systems && (!active || active[system]);
    }

    __device__ __forceinline__ RightHandSide right_hand_side(long long system, long long c) const {
        return {rhs.of(system, c * order), rhs.address != nullptr, first_canonical + int(c)};
    }

    __device__ __forceinline__ Strided<Real> solution(long long system, long long c) const {
        return solutions.of(system, c * order);
    }

    __device__ __forceinline__ void skip(long long system) const {
        if (system < systems) codes[system] = LUStatus::Solved;
    }

    // The group calls it after a barrier that follows its last store of a solution.
    __device__ __forceinline__ void report(long long system, LUStatus status, int rank,
                                           int threads) const {
        if (rank == 0) codes[system] = status.code;
        if (status.ok()) return;
        if (rank == 0) *any_failed = 1;
#pragma unroll 1
        for (long long c = 0; c < rhs_count; ++c) {
#pragma unroll 1
            for (int r = rank; r < order; r += threads)
                solution(system, c)[r] = not_a_number<Real>();
        }
    }
};
