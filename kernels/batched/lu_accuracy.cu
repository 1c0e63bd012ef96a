// ptx: crates/batched-lu/ptx/lu_accuracy.ptx for sm_70
//
// A step of iterative refinement, and the estimate of a condition number. The host does the same,
// step for step, in crates/batched-lu/src/lu: refinement/cpu.rs and condition/cpu.rs.

#include "common/items.cuh"

namespace {

// The twin of `Array` in src/job.rs.
template <class T>
struct Array {
    T* address;
    size_t system_stride, element_stride;

    __device__ T& operator()(size_t system, size_t element) const {
        return address[system * system_stride + element * element_stride];
    }
};

// Takes A x from the packed right-hand sides. Each system has `len` entries of them.
template <class T>
__device__ void residual(T* residuals, Array<const T> matrices, Array<const T> solutions,
                         const unsigned char* active, size_t systems, size_t len, unsigned order,
                         unsigned is_row_major) {
    const unsigned down = is_row_major ? order : 1, across = is_row_major ? 1 : order;
    for (size_t item = first_item(); item < systems * len; item += item_step()) {
        const size_t system = item / len, element = item % len;
        if (active && !active[system]) continue;
        const unsigned row = element % order;
        T rest = residuals[item];
#pragma unroll 4
        for (unsigned j = 0; j < order; ++j)
            rest = fma(-matrices(system, row * down + j * across),
                       solutions(system, element - row + j), rest);
        residuals[item] = rest;
    }
}

// Adds the packed corrections. One that is not finite leaves its entry alone.
template <class T>
__device__ void correct(Array<T> solutions, const T* corrections, const unsigned char* active,
                        size_t systems, size_t len) {
    for (size_t item = first_item(); item < systems * len; item += item_step()) {
        const size_t system = item / len;
        if (active && !active[system]) continue;
        T& entry = solutions(system, item % len);
        const T sum = entry + corrections[item];
        if (isfinite(sum)) entry = sum;
    }
}

// The sum of magnitudes in each column of LU, or in each row. `sums` is interleaved by system.
template <class T>
__device__ void line_sums(double* sums, const T* factors, unsigned order, size_t systems,
                          unsigned by_rows) {
    for (size_t item = first_item(); item < systems * order; item += item_step()) {
        const size_t system = item / order;
        const unsigned line = item % order;
        const T* lu = factors + system * order * order;
        double sum = 0.0;
#pragma unroll 1
        for (unsigned other = 0; other < order; ++other) {
            const unsigned i = by_rows ? line : other, j = by_rows ? other : line;
            double entry = i <= j ? double(lu[i + j * order]) : 0.0;
#pragma unroll 2
            for (unsigned k = 0; k < min(i, j + 1); ++k)
                entry = fma(double(lu[i + k * order]), double(lu[k + j * order]), entry);
            sum += fabs(entry);
        }
        sums[line * systems + system] = sum;
    }
}

// One system's factors, and its vector in interleaved scratch.
template <class T>
struct Estimator {
    const T* lu;
    double* vector;
    size_t stride;
    unsigned order;

    __device__ double& x(unsigned i) const {
        return vector[i * stride];
    }

    // x = (LU)⁻¹x, or (LU)⁻ᵀx.
    __device__ void solve(bool transposed) const {
        const unsigned down = transposed ? order : 1, across = transposed ? 1 : order;
#pragma unroll 1
        for (unsigned i = 0; i < order; ++i) {
            double rest = x(i);
#pragma unroll 2
            for (unsigned j = 0; j < i; ++j)
                rest = fma(-double(lu[i * down + j * across]), x(j), rest);
            x(i) = transposed ? rest / double(lu[i * (order + 1)]) : rest;
        }
#pragma unroll 1
        for (unsigned i = order; i-- > 0;) {
            double rest = x(i);
#pragma unroll 2
            for (unsigned j = order - 1; j > i; --j)
                rest = fma(-double(lu[i * down + j * across]), x(j), rest);
            x(i) = transposed ? rest : rest / double(lu[i * (order + 1)]);
        }
    }

    // The 1-norm of the solution for the right-hand side `entry`. Overflow gives infinity.
    template <class Entry>
    __device__ double growth(bool transposed, Entry entry) const {
#pragma unroll 1
        for (unsigned i = 0; i < order; ++i) x(i) = entry(i);
        solve(transposed);
        double sum = 0.0;
#pragma unroll 1
        for (unsigned i = 0; i < order; ++i) sum += fabs(x(i));
        return isfinite(sum) ? sum : INFINITY;
    }
};

// Hager's method with Higham's last vector. `vectors` comes with the line sums.
template <class T>
__device__ void condition(T* results, double* vectors, const T* factors, unsigned order,
                          size_t systems, unsigned transposed) {
    constexpr int ROUNDS = 4;
    for (size_t system = first_item(); system < systems; system += item_step()) {
        const Estimator<T> at = {factors + system * order * order, vectors + system, systems,
                                 order};
        double norm = 0.0;
#pragma unroll 1
        for (unsigned i = 0; i < order; ++i) norm = fmax(norm, at.x(i));
        const double scale = fmin(norm, 1.0), share = scale / order;
        double best = at.growth(transposed, [&](unsigned) { return share; });
#pragma unroll 1
        for (int round = 0; round < ROUNDS; ++round) {
            at.growth(!transposed, [&](unsigned i) { return at.x(i) < 0.0 ? -scale : scale; });
            unsigned steepest = 0;
#pragma unroll 1
            for (unsigned i = 1; i < order; ++i)
                if (fabs(at.x(i)) > fabs(at.x(steepest))) steepest = i;
            const double found =
                at.growth(transposed, [&](unsigned i) { return i == steepest ? scale : 0.0; });
            if (found <= best) break;
            best = found;
        }
        const double last = at.growth(transposed, [&](unsigned i) {
            return __dmul_rn(i % 2 ? -share : share, 1.0 + double(i) / max(order - 1, 1u));
        });
        results[system] = T(fmin(scale / norm / fmax(best, last / 1.5), 1.0));
    }
}

} // namespace

#define KERNELS(T, SUFFIX)                                                                         \
    extern "C" __global__ void residual_##SUFFIX(                                                  \
        T* residuals, Array<const T> matrices, Array<const T> solutions,                           \
        const unsigned char* active, size_t systems, size_t len, unsigned order,                   \
        unsigned is_row_major) {                                                                   \
        residual(residuals, matrices, solutions, active, systems, len, order, is_row_major);       \
    }                                                                                              \
    extern "C" __global__ void correct_##SUFFIX(Array<T> solutions, const T* corrections,          \
                                                const unsigned char* active, size_t systems,       \
                                                size_t len) {                                      \
        correct(solutions, corrections, active, systems, len);                                     \
    }                                                                                              \
    extern "C" __global__ void line_sums_##SUFFIX(double* sums, const T* factors, unsigned order,  \
                                                  size_t systems, unsigned by_rows) {              \
        line_sums(sums, factors, order, systems, by_rows);                                         \
    }                                                                                              \
    extern "C" __global__ void condition_##SUFFIX(T* results, double* vectors, const T* factors,   \
                                                  unsigned order, size_t systems,                  \
                                                  unsigned transposed) {                           \
        condition(results, vectors, factors, order, systems, transposed);                          \
    }

KERNELS(float, f32);
KERNELS(double, f64);
