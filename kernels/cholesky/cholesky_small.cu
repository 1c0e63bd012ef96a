// ptx: crates/linalg-gpu/ptx/cholesky_small.ptx for sm_70
//
// Cholesky factorization and solves up to order 128, built for latency.
//
// A factor L is stored as its strict lower triangle, packed by rows, followed by the reciprocals of
// its diagonal. The triangle goes in shared memory and the reciprocals in registers: together they
// would pass the 64 KiB that a block has on sm_75.

#include "cholesky/cholesky.cuh"
#include "common/reduce.cuh"

constexpr int MAX_ORDER = 128;
constexpr int TILE = 16;
constexpr int THREADS = TILE * TILE;

extern __shared__ double triangle[];

// Where a row of the strict lower triangle starts; also the size of the triangle above it.
__device__ __forceinline__ int row_start(int row) {
    return unsigned(row * (row - 1)) / 2;
}

// A vector spread over a warp: entry i is in slot i / 32 of lane i % 32.
template <int SLOTS>
struct WarpVector {
    double slot[SLOTS] = {};

    static __device__ __forceinline__ int index(int s) {
        return s * WARP_SIZE + threadIdx.x % WARP_SIZE;
    }

    __device__ __forceinline__ void load(const double* from, int order) {
#pragma unroll
        for (int s = 0; s < SLOTS; ++s) {
            if (index(s) < order) slot[s] = from[index(s)];
        }
    }

    __device__ __forceinline__ void store(double* to, int order) const {
#pragma unroll
        for (int s = 0; s < SLOTS; ++s) {
            if (index(s) < order) to[index(s)] = slot[s];
        }
    }
};

// Replaces x with (L Lᵀ)⁻¹ x. One warp does it, with a shuffle a step and no barrier.
template <int SLOTS>
__device__ __forceinline__ void substitute(WarpVector<SLOTS>& x,
                                           const WarpVector<SLOTS>& reciprocals, int order) {
#pragma unroll
    for (int s = 0; s < SLOTS; ++s) {
        const int steps = min(WARP_SIZE, order - s * WARP_SIZE);
#pragma unroll 2
        for (int lane = 0; lane < steps; ++lane) {
            const int column = s * WARP_SIZE + lane;
            const double solved = __shfl_sync(WHOLE_WARP, x.slot[s] * reciprocals.slot[s], lane);
#pragma unroll
            for (int below = s; below < SLOTS; ++below) {
                const int row = x.index(below);
                const bool inside = (below > s || row > column) && row < order;
                const double entry = inside ? triangle[row_start(row) + column] : 0.0;
                x.slot[below] = fma(-entry, solved, x.slot[below]);
            }
        }
        x.slot[s] *= reciprocals.slot[s];
    }
#pragma unroll
    for (int s = SLOTS - 1; s >= 0; --s) {
        const int steps = min(WARP_SIZE, order - s * WARP_SIZE);
#pragma unroll 2
        for (int lane = steps - 1; lane >= 0; --lane) {
            const int row = s * WARP_SIZE + lane;
            const double solved = __shfl_sync(WHOLE_WARP, x.slot[s] * reciprocals.slot[s], lane);
#pragma unroll
            for (int left = s; left >= 0; --left) {
                const int column = x.index(left);
                const bool inside = left < s || column < row;
                const double entry = inside ? triangle[row_start(row) + column] : 0.0;
                x.slot[left] = fma(-entry, solved, x.slot[left]);
            }
        }
        x.slot[s] *= reciprocals.slot[s];
    }
}

// The part of the matrix that is still to be factored, in the block's registers. Each thread holds
// the same position of every 16 × 16 tile on or below the diagonal, so all share the work to the
// end, and a column belongs to half a warp.
template <int TILES>
struct TrailingMatrix {
    double entry[TILES][TILES];
    double pivot_floor[TILES]; // used by the threads on the diagonal

    static __device__ __forceinline__ int row(int tile) {
        return tile * TILE + threadIdx.x % TILE;
    }

    static __device__ __forceinline__ int column(int tile) {
        return tile * TILE + threadIdx.x / TILE;
    }

    template <typename Visit>
    __device__ __forceinline__ void for_each_entry(int order, Visit visit) {
#pragma unroll
        for (int b = 0; b < TILES; ++b) {
#pragma unroll
            for (int a = b; a < TILES; ++a) {
                const bool inside = row(a) < order && (a > b || row(a) >= column(b));
                visit(entry[a][b], inside, column(b) * order + row(a));
            }
        }
    }

    // Returns whether this thread's entries are finite. Loads are kept apart from their uses, so
    // that they are in flight together: the diagonal penalty may have to cross the bus.
    __device__ __forceinline__ bool load(const double* matrix, const Penalty& penalty, int order,
                                         double tolerance) {
        double added[TILES];
#pragma unroll
        for (int b = 0; b < TILES; ++b) {
            const bool on_diagonal = row(b) == column(b) && row(b) < order;
            added[b] = on_diagonal ? penalty.ridge : 0.0;
            if (on_diagonal && penalty.diagonal) added[b] = penalty.diagonal[row(b)];
        }
        for_each_entry(order, [&](double& value, bool inside, int index) {
            value = inside ? matrix[index] : 0.0;
        });
        if (penalty.matrix) {
            for_each_entry(order, [&](double& value, bool inside, int index) {
                value += inside ? penalty.matrix[index] : 0.0;
            });
        }
#pragma unroll
        for (int b = 0; b < TILES; ++b) {
            entry[b][b] += added[b];
            pivot_floor[b] = tolerance * entry[b][b];
        }
        bool finite = true;
        for_each_entry(order, [&](double& value, bool, int) { finite &= isfinite(value); });
        return finite;
    }

    // Turns column j, in tile column b, into a column of L in shared memory. Reports the
    // reciprocal of L's diagonal entry, or zero for a pivot that is too small.
    __device__ __forceinline__ void finish_column(int b, int j, int order, double* reciprocal) {
        const int pivot_thread = j % TILE * (TILE + 1);
        if (threadIdx.x / WARP_SIZE != pivot_thread / WARP_SIZE) return;
        const double pivot = __shfl_sync(WHOLE_WARP, entry[b][b], pivot_thread % WARP_SIZE);
        const double scale = rsqrt(pivot);
#pragma unroll
        for (int a = b; a < TILES; ++a) {
            const bool below = column(b) == j && (a > b || row(a) > j) && row(a) < order;
            if (below) triangle[row_start(row(a)) + j] = entry[a][b] * scale;
        }
        if (threadIdx.x == pivot_thread) *reciprocal = pivot > pivot_floor[b] ? scale : 0.0;
    }

    // Subtracts the outer product of L's column j, in tile column b, with itself.
    __device__ __forceinline__ void eliminate(int b, int j, int order) {
        const auto factor_entry = [&](int tile, int i) {
            return (tile > b || i > j) && i < order ? triangle[row_start(i) + j] : 0.0;
        };
        double left[TILES];
#pragma unroll
        for (int a = b; a < TILES; ++a) left[a] = factor_entry(a, row(a));
#pragma unroll
        for (int c = b; c < TILES; ++c) {
            const double right = factor_entry(c, column(c));
#pragma unroll
            for (int a = c; a < TILES; ++a) entry[a][c] = fma(-left[a], right, entry[a][c]);
        }
    }
};

// Factors `matrix` plus `penalty`, with one barrier a column. If `factor` is given, the factor and
// its log determinant are kept; if `rhs` is given, it is solved for. A NaN fails as a pivot.
template <int ORDER_LIMIT>
__device__ __forceinline__ void
factor_and_solve(const double* matrix, const Penalty& penalty, int order, double tolerance,
                 double* factor, const double* rhs, double* solution, Outcome* outcome) {
    constexpr int TILES = ORDER_LIMIT / TILE;
    constexpr int SLOTS = ORDER_LIMIT / WARP_SIZE;
    // Even and odd columns take turns, so a column's slot is not rewritten while it is being read.
    double* latest_reciprocal = triangle + row_start(order);
    const bool first_warp = threadIdx.x < WARP_SIZE;

    // Asked for early, so that it crosses the bus during the factorization.
    WarpVector<SLOTS> x;
    if (rhs && first_warp) x.load(rhs, order);

    TrailingMatrix<TILES> trailing;
    if (!trailing.load(matrix, penalty, order, tolerance)) outcome->overflowed = 1;

    WarpVector<SLOTS> reciprocals;
#pragma unroll
    for (int b = 0; b < TILES; ++b) {
        const int s = b * TILE / WARP_SIZE;
        const int end = min(order, (b + 1) * TILE);
#pragma unroll 1
        for (int j = b * TILE; j < end; ++j) {
            trailing.finish_column(b, j, order, &latest_reciprocal[j % 2]);
            __syncthreads();
            const double reciprocal = latest_reciprocal[j % 2];
            trailing.eliminate(b, j, order);
            if (reciprocals.index(s) == j) reciprocals.slot[s] = reciprocal;
            if (!(reciprocal > 0.0)) {
                if (threadIdx.x == 0) outcome->failed_pivot = j + 1;
                return;
            }
        }
    }

    if (factor) {
        for (int i = threadIdx.x; i < row_start(order); i += THREADS) factor[i] = triangle[i];
    }
    if (factor && first_warp) {
        reciprocals.store(factor + row_start(order), order);
        double log_det = 0.0;
#pragma unroll
        for (int s = 0; s < SLOTS; ++s) {
            if (reciprocals.index(s) < order) log_det -= 2.0 * log(reciprocals.slot[s]);
        }
        log_det = sum_in_warp(log_det);
        if (threadIdx.x == 0) outcome->log_det = log_det;
    }
    if (rhs && first_warp) {
        substitute(x, reciprocals, order);
        x.store(solution, order);
    }
}

// Each takes one block, and shared memory for the strict lower triangle and two more entries.
#define CHOLESKY_FACTOR(ORDER_LIMIT)                                                               \
    extern "C" __global__ void __launch_bounds__(THREADS, 1) cholesky_factor_##ORDER_LIMIT(        \
        const double* matrix, Penalty penalty, int order, double tolerance, double* factor,        \
        const double* rhs, double* solution, Outcome* outcome) {                                   \
        factor_and_solve<ORDER_LIMIT>(matrix, penalty, order, tolerance, factor, rhs, solution,    \
                                      outcome);                                                    \
    }

CHOLESKY_FACTOR(32)
CHOLESKY_FACTOR(64)
CHOLESKY_FACTOR(128)

// Solves for packed right-hand sides, a warp to each. `solution` may be `rhs`. Takes any number of
// blocks, and shared memory for the strict lower triangle.
extern "C" __global__ void __launch_bounds__(THREADS)
    cholesky_solve(const double* __restrict__ factor, int order, const double* rhs,
                   double* solution, int columns) {
    constexpr int SLOTS = MAX_ORDER / WARP_SIZE;
    constexpr int WARPS = THREADS / WARP_SIZE;

    WarpVector<SLOTS> reciprocals;
    reciprocals.load(factor + row_start(order), order);
#pragma unroll 8
    for (int i = threadIdx.x; i < row_start(order); i += THREADS) triangle[i] = factor[i];
    __syncthreads();

    const int first = blockIdx.x * WARPS + threadIdx.x / WARP_SIZE;
    for (int column = first; column < columns; column += gridDim.x * WARPS) {
        WarpVector<SLOTS> x;
        x.load(rhs + size_t(column) * order, order);
        substitute(x, reciprocals, order);
        x.store(solution + size_t(column) * order, order);
    }
}
