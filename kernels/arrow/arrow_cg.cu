// ptx: crates/arrow-schur/ptx/cg.ptx for sm_70
//
// The recurrences of preconditioned conjugate gradients. Their scalars and the decision to stop
// stay in the `Status`, which the last block of a kernel to finish updates for the next kernel.

#include "arrow/parts.cuh"

// Gives thread 0 the sums over the block.
template <int N>
__device__ __forceinline__ void sum_in_block(double (&values)[N]) {
    __shared__ double warp_sums[N][WARPS];
    for (int n = 0; n < N; ++n) {
        values[n] = sum_in_warp(values[n]);
        if (lane_in_warp() == 0) warp_sums[n][threadIdx.x / WARP_SIZE] = values[n];
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int n = 0; n < N; ++n)
            for (int warp = 1; warp < WARPS; ++warp) values[n] += warp_sums[n][warp];
    }
}

// Returns true in one thread of the grid, which gets the sums over all threads. Which block that is
// varies, but the order of the sums does not.
template <int N>
__device__ __forceinline__ bool sum_in_grid(double (&values)[N], double* block_sums,
                                            Status& status) {
    sum_in_block(values);
    bool is_last = false;
    if (threadIdx.x == 0) {
        for (int n = 0; n < N; ++n) block_sums[n * gridDim.x + blockIdx.x] = values[n];
        __threadfence();
        is_last = atomicInc(&status.finished_blocks, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
    }
    if (!__syncthreads_or(is_last)) return false;
    for (int n = 0; n < N; ++n) values[n] = 0.0;
#pragma unroll 1
    for (unsigned block = threadIdx.x; block < gridDim.x; block += THREADS)
        for (int n = 0; n < N; ++n) values[n] += __ldcg(block_sums + n * gridDim.x + block);
    sum_in_block(values);
    return is_last;
}

// Calls `body(tile's number, patch)` with a team for each patch.
template <class Body>
__device__ __forceinline__ void for_each_patch(const System& system, Team team, Body body) {
    const unsigned teams = gridDim.x * THREADS / team.size;
#pragma unroll 1
    for (size_t index = team.index(); index < system.patch_count; index += teams) {
        const Patch patch = fetch(system.patches + index);
        body(patch.tile, PatchShape(fetch(system.tiles + patch.tile), patch.first_channel));
    }
}

// out = the sum of the partial results + (scale + shifts)·x, where `shifts` may be null. With
// `block_sums`, x is the direction and out is S x, and the step along x follows from the curvature.
// With `negates`, out is negated.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    arrow_assemble(const System system, unsigned team_size, const Runs* runs,
                   const double* partials, double scale, const double* shifts, const double* x,
                   unsigned negates, double* out, double* block_sums) {
    if (system.is_idle()) return;
    const Team team(team_size);
    double curvature[1] = {};
    for_each_patch(system, team, [&](unsigned tile, PatchShape patch) {
        if (team.lane >= patch.order()) return;
        const unsigned place = patch.place_in_tile(team.lane), e = patch.tile.start + place;
        const double entry = __ldg(x + e);
        const double sum = fma(damped(0.0, shifts, e, scale), entry,
                               sum_runs(partials, fetch(runs + tile), patch.tile, place));
        out[e] = negates ? 0.0 - sum : sum;
        curvature[0] = fma(entry, sum, curvature[0]);
    });
    Status& status = *system.status;
    if (!block_sums || !sum_in_grid(curvature, block_sums, status)) return;
    if (curvature[0] > 0.0 && isfinite(curvature[0]))
        status.step = status.residual_energy / curvature[0];
    else
        status.state = SCHUR_FAILED;
}

struct Vectors {
    double *beta, *rhs, *residual, *direction, *product, *preconditioned, *preconditioner;
    double* block_sums;
    double tolerance, rhs_scale;
    unsigned team_size, is_scalar;
};

// Takes r from `residual_at(place in β)`, and writes r and M⁻¹r. Adds rᵀr and rᵀM⁻¹r to `sums`.
template <int N, class Residual>
__device__ __forceinline__ void precondition(const System& system, const Vectors& vectors,
                                             double* preconditioned, double (&sums)[N],
                                             Residual residual_at) {
    __shared__ double lines[2][THREADS];
    const Team team(vectors.team_size);
    double* line = lines[0] + (threadIdx.x - team.lane);
    for_each_patch(system, team, [&](unsigned, PatchShape patch) {
        const bool has_entry = team.lane < patch.order();
        const unsigned e = patch.tile.start + patch.place_in_tile(team.lane);
        const double r = has_entry ? residual_at(e) : 0.0;
        if (!vectors.is_scalar) {
            line[team.lane] = r;
            const Factor factor = {vectors.preconditioner + patch.position(), patch.order(),
                                   system.beta_dim};
            factor.solve(team, line, lines[1] + (threadIdx.x - team.lane));
        }
        if (!has_entry) return;
        const double z = vectors.is_scalar ? r / vectors.preconditioner[e] : line[team.lane];
        vectors.residual[e] = r;
        preconditioned[e] = z;
        sums[0] = fma(r, r, sums[0]);
        sums[1] = fma(r, z, sums[1]);
    });
}

// Pauses when r is within the tolerance of b in both norms, or they have left the range of doubles.
__device__ __forceinline__ void judge(Status& status, double squared, double energy,
                                      double tolerance) {
    status.residual_squared = squared;
    status.residual_energy = energy;
    const double share = tolerance * tolerance;
    const bool is_large =
        squared > share * status.rhs_squared || energy > share * status.rhs_energy;
    const bool is_in_range = isfinite(squared) && isfinite(energy) && energy >= 0x1p-1022;
    status.state = is_large && is_in_range ? RUNNING : PAUSED;
}

// Rescales and measures b. Then β = 0, r = b, and the direction is M⁻¹r.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    arrow_start(const System system, const Vectors vectors) {
    if (system.is_idle()) return;
    double sums[3] = {};
    precondition(system, vectors, vectors.direction, sums, [&](unsigned e) {
        const double rhs = vectors.rhs[e] * vectors.rhs_scale;
        vectors.rhs[e] = rhs;
        vectors.beta[e] = 0.0;
        sums[2] += fabs(rhs);
        return rhs;
    });
    Status& status = *system.status;
    if (!sum_in_grid(sums, vectors.block_sums, status)) return;
    status.iterations = 0;
    status.rhs_squared = sums[0];
    status.rhs_energy = sums[1];
    status.rhs_magnitude = sums[2];
    judge(status, sums[0], sums[1], vectors.tolerance);
}

// r = b − S β, given that product, and the direction is M⁻¹r.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    arrow_restart(const System system, const Vectors vectors) {
    if (system.is_idle()) return;
    double sums[4] = {};
    precondition(system, vectors, vectors.direction, sums, [&](unsigned e) {
        const double rhs = vectors.rhs[e], product = vectors.product[e], beta = vectors.beta[e];
        sums[2] = fma(beta, rhs, sums[2]);
        sums[3] = fma(beta, product, sums[3]);
        return rhs - product;
    });
    Status& status = *system.status;
    if (!sum_in_grid(sums, vectors.block_sums, status)) return;
    status.descent = sums[2];
    status.curvature = sums[3];
    judge(status, sums[0], sums[1], vectors.tolerance);
}

// Moves β and r by the step.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    arrow_advance(const System system, const Vectors vectors) {
    if (system.is_idle()) return;
    Status& status = *system.status;
    const double step = status.step;
    double sums[2] = {};
    precondition(system, vectors, vectors.preconditioned, sums, [&](unsigned e) {
        const double residual = fma(-step, vectors.product[e], vectors.residual[e]);
        vectors.beta[e] = fma(step, vectors.direction[e], vectors.beta[e]);
        return residual;
    });
    if (!sum_in_grid(sums, vectors.block_sums, status)) return;
    status.iterations += 1;
    status.carry = sums[1] / status.residual_energy;
    judge(status, sums[0], sums[1], vectors.tolerance);
}

// The next direction, with a thread for each entry.
extern "C" __global__ void __launch_bounds__(THREADS)
    arrow_turn(const System system, const Vectors vectors) {
    const size_t e = Team(1).index();
    if (e >= system.beta_dim || system.is_idle()) return;
    vectors.direction[e] =
        fma(system.status->carry, vectors.direction[e], vectors.preconditioned[e]);
}
