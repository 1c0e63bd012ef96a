// ptx: crates/batched-lu/ptx/cholesky_4.ptx for sm_80 -DCLASS=4 -DTEAM=1
// ptx: crates/batched-lu/ptx/cholesky_6.ptx for sm_80 -DCLASS=6 -DTEAM=1
// ptx: crates/batched-lu/ptx/cholesky_8.ptx for sm_80 -DCLASS=8 -DTEAM=1
// ptx: crates/batched-lu/ptx/cholesky_12.ptx for sm_80 -DCLASS=12 -DTEAM=4 -DBLOCKS=12
// ptx: crates/batched-lu/ptx/cholesky_16.ptx for sm_80 -DCLASS=16 -DTEAM=4
// ptx: crates/batched-lu/ptx/cholesky_20.ptx for sm_80 -DCLASS=20 -DTEAM=8
// ptx: crates/batched-lu/ptx/cholesky_24.ptx for sm_80 -DCLASS=24 -DTEAM=8
// ptx: crates/batched-lu/ptx/cholesky_32.ptx for sm_80 -DCLASS=32 -DTEAM=16
// ptx: crates/batched-lu/ptx/cholesky_40.ptx for sm_80 -DCLASS=40 -DTEAM=16
//
// Batched Cholesky for orders up to CLASS. A block stages a tile of systems in shared memory.
// TEAM threads factor each with its rows in registers, then one thread solves for each right-hand
// side. Steps past the order are skipped, and what rows past it hold never reaches a real row.
// BLOCKS, where given, sets the f64 kernel's registers, which ptxas would cut until they spill.

#include "batched/cholesky/job.cuh"
#include "batched/cholesky/walk.cuh"
#include "cooperative_lu/rows.cuh"

#ifndef BLOCKS
#define BLOCKS 0
#endif

constexpr int TRIANGLE = CLASS * (CLASS + 1) / 2;
// Odd pitches spread the systems, and the vectors, over the banks.
constexpr int SYSTEM_PITCH = (TRIANGLE + CLASS) | 1;
constexpr int VECTOR_PITCH = CLASS | 1;
constexpr int SLOTS = (CLASS + TEAM - 1) / TEAM;

// Mirrors cholesky/gpu/plan.rs.
struct Tile {
    Divisor columns;
    unsigned systems;
    Walk matrices;
    Walk rhs;
    Walk solutions;
};

template <class Body>
__device__ __forceinline__ void for_each_index(Body body) {
    gramlin::detail::unrolled(std::make_integer_sequence<int, CLASS>{}, body);
}

// Member m of a team holds rows m, m + TEAM and so on, each up to the end of its diagonal block.
template <class T>
__device__ __forceinline__ void factor(Triangle<T> l, int order, T tolerance, int member) {
    T a[SLOTS][CLASS];
#pragma unroll
    for (int r = 0; r < SLOTS; ++r) {
#pragma unroll
        for (int j = 0; j < CLASS; ++j)
            if (j / TEAM <= r) a[r][j] = l(member + r * TEAM, j);
    }
    if (TEAM > 1) __syncwarp();
    bool done = false;
    for_each_index([&](auto index) {
        constexpr int j = decltype(index)::value;
        done = done || j == order;
        if (done) return;
        // Only the pivot's owner may read its entry of A, which it is about to overwrite. Reading
        // it again saves the registers that would keep it.
        const bool owns = member == j % TEAM;
        const volatile T& given = l(j, j);
        const T own = diagonal_from(owns ? a[j / TEAM][j] : T(1), owns ? tolerance * given : T(0));
        const T diagonal = TEAM > 1 ? __shfl_sync(~0u, own, j % TEAM, TEAM) : own;
        const T reciprocal = 1 / diagonal;
#pragma unroll
        for (int r = j / TEAM; r < SLOTS; ++r) {
            const int row = member + r * TEAM;
            a[r][j] *= reciprocal;
            if (row >= j && row < CLASS) l(row, j) = row == j ? diagonal : a[r][j];
        }
        if (TEAM > 1) __syncwarp();
#pragma unroll
        for (int k = j + 1; k < CLASS; ++k) {
            const T below = TEAM > 1 ? l(k, j) : a[k / TEAM][j];
#pragma unroll
            for (int r = k / TEAM; r < SLOTS; ++r) a[r][k] = fma(-a[r][j], below, a[r][k]);
        }
    });
}

// Solves in place, and tells whether the solution is finite.
template <class T>
__device__ __forceinline__ bool solve(Triangle<T> l, int order, unsigned steps, T* vector) {
    const T* reciprocals = l.entries + TRIANGLE;
    T x[CLASS];
#pragma unroll
    for (int i = 0; i < CLASS; ++i) x[i] = vector[i];
    bool done = !(steps & FORWARD);
    for_each_index([&](auto index) {
        constexpr int i = decltype(index)::value;
        done = done || i == order;
        if (done) return;
        x[i] *= reciprocals[i];
        const T negated = -x[i];
#pragma unroll
        for (int r = i + 1; r < CLASS; ++r) x[r] = fma(l(r, i), negated, x[r]);
    });
    const int backward_steps = steps & BACKWARD ? order : 0;
    for_each_index([&](auto index) {
        constexpr int i = CLASS - 1 - decltype(index)::value;
        if (i >= backward_steps) return;
        x[i] *= reciprocals[i];
        const T negated = -x[i];
#pragma unroll
        for (int r = i - 1; r >= 0; --r) x[r] = fma(l(i, r), negated, x[r]);
    });
#pragma unroll
    for (int i = 0; i < CLASS; ++i) vector[i] = x[i];
    // Whatever is not finite spreads to every later step, so the last entry solved speaks for all.
    return isfinite(vector[steps & BACKWARD ? 0 : order - 1]);
}

template <class T>
__device__ __forceinline__ void run(const Job<T>& job, const Tile& tile) {
    // THREADS / TEAM systems, each a triangle and its diagonal's reciprocals; then the vectors.
    extern __shared__ double dynamic_shared[];
    __shared__ unsigned codes[THREADS / TEAM];
    T* const staged = reinterpret_cast<T*>(dynamic_shared);
    T* const vectors = staged + THREADS / TEAM * SYSTEM_PITCH;
    const auto triangle = [&](unsigned s) { return Triangle<T>{staged + s * SYSTEM_PITCH, CLASS}; };
    const auto vector = [&](unsigned s, unsigned column) {
        return vectors + (s * tile.columns.value + column) * VECTOR_PITCH;
    };

    const size_t first = size_t(blockIdx.x) * tile.systems;
    const Set live =
        systems_where(tile.systems, [&](unsigned s) { return job.is_live(first + s); });
    const bool reports = threadIdx.x < tile.systems && first + threadIdx.x < job.systems;
    if (!live) {
        if (reports) job.report(first + threadIdx.x, SOLVED);
        return;
    }
    const auto columns_from = [&](size_t column) {
        return unsigned(min(job.columns - column, size_t(tile.columns.value)));
    };
    const auto walk_matrices = [&](auto at) {
        const Chosen chosen{live, job.matrices.system_stride, SYSTEM_PITCH};
        walk_tile(tile.matrices, job.matrices, &job.matrices(first, 0, 0), chosen, at);
    };
    const auto walk_vectors = [&](const Walk& walk, const Operand<T>& operand, size_t column,
                                  Set systems, auto visit) {
        const unsigned present = columns_from(column);
        Chosen chosen{systems, operand.system_stride, tile.columns.value * VECTOR_PITCH};
        if (walk.items == COLUMNS)
            chosen = {first_items(present), operand.column_stride, VECTOR_PITCH};
        if (walk.items == ROWS) chosen = {first_items(job.order), operand.row_stride, 1};
        walk_tile(walk, operand, &operand(first, 0, column), chosen,
                  [&](unsigned row, unsigned c, auto each) {
                      if (c < present) each(vector(0, c) + row, visit);
                  });
    };
    const auto fetch = [](unsigned slot, T& entry) { copy_async(slot, &entry); };
    const auto fetch_vectors = [&](size_t column) {
        if (job.columns) walk_vectors(tile.rhs, job.rhs, column, live, fetch);
        commit_copies();
        wait_for_copies<0>();
        __syncthreads();
    };

    walk_matrices([&](unsigned row, unsigned column, auto each) {
        if (row >= column) each(&triangle(0)(row, column), fetch);
    });
    fetch_vectors(0);

    const unsigned team = threadIdx.x / TEAM, member = threadIdx.x % TEAM;
    const bool team_is_live = live >> team & 1;
    const Triangle<T> mine = triangle(team);
    if (job.steps & FACTOR && (TEAM > 1 ? __any_sync(~0u, team_is_live) : team_is_live))
        factor(mine, job.order, job.pivot_tolerance, member);
    if (team_is_live && job.columns) {
#pragma unroll 1
        for (int i = member; i < job.order; i += TEAM) mine.entries[TRIANGLE + i] = 1 / mine(i, i);
    }
    if (member == 0)
        codes[team] =
            check_diagonal(team_is_live ? job.order : 0, [&](int i) { return mine(i, i); });
    __syncthreads();

    if (job.steps & KEEP_FACTOR) {
        walk_matrices([&](unsigned row, unsigned column, auto each) {
            each(&triangle(0)(row, column), [&](unsigned slot, T& entry) {
                entry = row >= column ? load_shared<T>(slot) : T(0);
            });
        });
    }

    const unsigned my_system = tile.columns.quotient(threadIdx.x);
    const unsigned my_column = threadIdx.x - my_system * tile.columns.value;
    bool finite = true;
    for (size_t column = 0; column < job.columns; column += tile.columns.value) {
        if (column) {
            __syncthreads();
            fetch_vectors(column);
        }
        if (live >> my_system & 1 && my_column < columns_from(column))
            finite &=
                solve(triangle(my_system), job.order, job.steps, vector(my_system, my_column));
        __syncthreads();
        walk_vectors(tile.solutions, job.solutions, column, live,
                     [](unsigned slot, T& entry) { entry = load_shared<T>(slot); });
    }
    if (!finite) atomicCAS(&codes[my_system], SOLVED, NON_FINITE_SOLUTION);
    __syncthreads();

    if (reports) job.report(first + threadIdx.x, codes[threadIdx.x]);
    const Set failed = systems_where(tile.systems, [&](unsigned s) { return codes[s] != SOLVED; });
    for (size_t column = 0; failed && column < job.columns; column += tile.columns.value) {
        walk_vectors(tile.solutions, job.solutions, column, failed,
                     [](unsigned, T& entry) { entry = not_a_number<T>(); });
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) cholesky_f32(Job<float> job, Tile tile) {
    run(job, tile);
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
    cholesky_f64(Job<double> job, Tile tile) {
    run(job, tile);
}
