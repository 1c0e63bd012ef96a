// ptx: crates/batched-lu/ptx/cholesky_any.ptx for sm_70
//
// Batched Cholesky of any order with the triangle in memory, and the log determinants of factors.

#include "batched/cholesky/job.cuh"
#include "common/fraction.cuh"

constexpr int MAX_THREADS = 256;

// A team is the threads of one blockIdx.x and threadIdx.z: x runs down a column, y over columns.
// Teams in a block keep step with each other, so one without a system meets the barriers too.
template <class Body>
__device__ __forceinline__ void for_rows(int first, int end, Body body) {
#pragma unroll 2
    for (int row = first + threadIdx.x; row < end; row += blockDim.x) body(row);
}

template <class Index, class Body>
__device__ __forceinline__ void for_columns(Index first, Index end, Body body) {
#pragma unroll 1
    for (Index column = first + threadIdx.y; column < end; column += blockDim.y) body(column);
}

// `rows` is the order, or 0 for a team without a system.
template <class T>
__device__ __forceinline__ void factor(Triangle<T> l, const T* noise, int rows) {
    for (int j = 0; j < l.order; ++j) {
        const T diagonal = rows ? diagonal_from(l(j, j), noise[j]) : T(1);
        const T reciprocal = 1 / diagonal;
        if (threadIdx.y == 0) for_rows(j + 1, rows, [&](int i) { l(i, j) *= reciprocal; });
        __syncthreads();
        if (rows && threadIdx.x == 0 && threadIdx.y == 0) l(j, j) = diagonal;
        for_columns(j + 1, rows, [&](int k) {
            const T negated = -l(k, j);
            for_rows(k, rows, [&](int i) { l(i, k) = fma(l(i, j), negated, l(i, k)); });
        });
        __syncthreads();
    }
}

// One triangular solve in place. An entry is scaled where it is used, and in memory only at the
// end, which saves a barrier a step. Returns whether this thread's entries are finite.
template <bool Forward, class T, class Entry>
__device__ __forceinline__ bool sweep(Triangle<T> l, const T* reciprocals, size_t columns,
                                      Entry x) {
    const int order = l.order;
    for (int step = 0; step < order - 1; ++step) {
        const int i = Forward ? step : order - 1 - step;
        for_columns(size_t(0), columns, [&](size_t c) {
            const T negated = -(x(i, c) * reciprocals[i]);
            for_rows(Forward ? i + 1 : 0, Forward ? order : i,
                     [&](int r) { x(r, c) = fma(Forward ? l(r, i) : l(i, r), negated, x(r, c)); });
        });
        __syncthreads();
    }
    bool finite = true;
    for_columns(size_t(0), columns, [&](size_t c) {
        for_rows(0, order, [&](int r) { finite &= bool(isfinite(x(r, c) *= reciprocals[r])); });
    });
    __syncthreads();
    return finite;
}

// Each team has a triangle and its diagonal's reciprocals: in `spill`, or without it on the chip.
template <class T>
__device__ __forceinline__ void run(const Job<T>& job, T* spill) {
    extern __shared__ double dynamic_shared[];
    __shared__ unsigned codes[MAX_THREADS];
    const int order = job.order, team = threadIdx.z;
    const int triangle = order * (order + 1) / 2, pitch = (triangle + order) | 1;
    T* const room = spill ? spill + size_t(blockIdx.x) * blockDim.z * pitch
                          : reinterpret_cast<T*>(dynamic_shared);
    const Triangle<T> l{room + team * pitch, order};
    T* const reciprocals = l.entries + triangle;
    const bool leads = threadIdx.x == 0 && threadIdx.y == 0;
    const bool along_rows = job.matrices.column_stride < job.matrices.row_stride;

    const size_t teams = size_t(gridDim.x) * blockDim.z;
    for (size_t first = size_t(blockIdx.x) * blockDim.z; first < job.systems; first += teams) {
        const size_t system = first + team;
        const int rows = job.is_live(system) ? order : 0;
        const size_t columns = rows ? job.columns : 0;
        const auto x = [&](int r, size_t c) -> T& { return job.solutions(system, r, c); };
        const auto for_matrix = [&](auto body) {
            for_columns(0, rows, [&](int line) {
                for_rows(0, rows,
                         [&](int k) { body(along_rows ? line : k, along_rows ? k : line); });
            });
        };
        const auto for_solutions = [&](auto body) {
            for_columns(size_t(0), columns,
                        [&](size_t c) { for_rows(0, order, [&](int r) { body(r, c); }); });
        };

        // Until there are reciprocals, their room holds what each pivot must exceed.
        for_matrix([&](int i, int j) {
            if (i >= j) l(i, j) = job.matrices(system, i, j);
            if (i == j) reciprocals[i] = job.pivot_tolerance * l(i, i);
        });
        if (job.rhs.address != job.solutions.address)
            for_solutions([&](int r, size_t c) { x(r, c) = job.rhs(system, r, c); });
        __syncthreads();
        if (job.steps & FACTOR) factor(l, reciprocals, rows);
        if (job.steps & KEEP_FACTOR)
            for_matrix([&](int i, int j) { job.matrices(system, i, j) = i >= j ? l(i, j) : T(0); });
        if (threadIdx.y == 0) for_rows(0, rows, [&](int i) { reciprocals[i] = 1 / l(i, i); });
        if (leads) codes[team] = check_diagonal(rows, [&](int i) { return l(i, i); });
        __syncthreads();

        bool finite = true;
        if (job.columns && job.steps & FORWARD) finite = sweep<true>(l, reciprocals, columns, x);
        if (job.columns && job.steps & BACKWARD) finite = sweep<false>(l, reciprocals, columns, x);
        if (!finite) atomicCAS(&codes[team], SOLVED, NON_FINITE_SOLUTION);
        __syncthreads();
        const unsigned code = codes[team];
        if (leads && system < job.systems) job.report(system, code);
        if (code != SOLVED) for_solutions([&](int r, size_t c) { x(r, c) = not_a_number<T>(); });
    }
}

// The twin of cholesky/cpu/log_determinant.rs.
template <class T>
__device__ __forceinline__ void log_determinant(const Job<T>& job) {
    const size_t system = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (system >= job.systems) return;
    if (!job.is_live(system)) return job.report(system, SOLVED);
    double product = 1;
    int exponent = 0;
    const unsigned code = check_diagonal(job.order, [&](int i) {
        const T entry = job.matrices(system, i, i);
        product = split(product * split(entry, exponent), exponent);
        return entry;
    });
    if (product > 1.4142135623730951) product *= 0.5, ++exponent;
    const double ratio = __dadd_rn(product, -1) / __dadd_rn(product, 1);
    double series = 0;
#pragma unroll
    for (int k = 10; k >= 0; --k) series = fma(series, ratio * ratio, 2.0 / (2 * k + 1));
    const double logarithm = fma(double(exponent), 0.6931471805599453, ratio * series);
    job.solutions(system, 0, 0) = code == SOLVED ? T(2 * logarithm) : not_a_number<T>();
    job.report(system, code);
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 4)
    cholesky_f32(Job<float> job, float* spill) {
    run(job, spill);
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 4)
    cholesky_f64(Job<double> job, double* spill) {
    run(job, spill);
}

extern "C" __global__ void cholesky_log_determinant_f32(Job<float> job) {
    log_determinant(job);
}

extern "C" __global__ void cholesky_log_determinant_f64(Job<double> job) {
    log_determinant(job);
}
