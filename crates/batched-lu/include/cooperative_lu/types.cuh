// What the solvers take and return.
#pragma once

#include <cfloat>
#include <cstddef>
#include <type_traits>

#ifdef __CUDACC__
#define GRAMLIN_INLINE __host__ __device__ __forceinline__
#else
#define GRAMLIN_INLINE inline
#endif

// ROLLED is for loops that mostly run once or twice, where unrolling costs a division.
#ifdef __CUDA_ARCH__
#define GRAMLIN_UNROLL _Pragma("unroll")
#define GRAMLIN_ROLLED _Pragma("unroll 1")
#else
#define GRAMLIN_UNROLL
#define GRAMLIN_ROLLED
#endif

namespace gramlin {

// The array is always factored as a column-major matrix S. ColMajor: A = S. RowMajor: A = S^T.
enum class Layout { ColMajor, RowMajor };

enum class RowInterchange {
    Logical,  // Rows stay where they are, and pivots[row] is that row's final position.
    Physical, // Rows end in pivoted order, and pivots[position] is the row that it was at first.
};

// As `rows_per_thread`, the tuned choice.
constexpr int AutoRows = 0;

template <class T>
struct LUConfig {
    static_assert(std::is_same<T, float>::value || std::is_same<T, double>::value,
                  "the scalar must be float or double");

    Layout layout;
    RowInterchange row_interchange = RowInterchange::Physical;
    // In (0, 1]. The row in place keeps the pivot if it has this share of the largest magnitude,
    // and reaches the floor. 1 gives LAPACK's pivots.
    T relative_pivot_threshold = 1;
    // Finite and positive. A pivot of smaller magnitude makes the system singular.
    T singular_floor = sizeof(T) == sizeof(float) ? T(FLT_MIN) : T(DBL_MIN);
    // Whether a pivot that is only rounding noise, |u_kk| <= 4 n epsilon sum_j |l_kj u_jk|, is
    // stored as 0, which makes the system singular.
    bool refuse_noise_pivots = true;

    GRAMLIN_INLINE constexpr LUConfig(Layout order) : layout(order) {}

    GRAMLIN_INLINE constexpr bool is_valid() const {
        return relative_pivot_threshold > 0 && relative_pivot_threshold <= 1 &&
               singular_floor > 0 &&
               singular_floor <= (sizeof(T) == sizeof(float) ? double(FLT_MAX) : DBL_MAX);
    }
};

// The same for every thread of the group.
struct [[nodiscard]] LUStatus {
    enum Kind : unsigned {
        Solved = 0,
        Singular = 1,
        NonFiniteMatrix = 2,
        // The factors are good, but the right-hand side is not finite or the solution overflowed.
        NonFiniteSolution = 3,
        InvalidPivots = 4,
        // A knob, the order, the column or the barrier does not fit. Nothing was read or written.
        InvalidArgument = 7,
    };
    static constexpr unsigned KindBits = 3;

    unsigned code = Solved; // kind | column << KindBits

    GRAMLIN_INLINE constexpr bool ok() const {
        return code == Solved;
    }
    GRAMLIN_INLINE constexpr Kind kind() const {
        return Kind(code & ((1u << KindBits) - 1));
    }
    // The first column that failed, for Singular and NonFiniteMatrix.
    GRAMLIN_INLINE constexpr int column() const {
        return int(code >> KindBits);
    }
};

// One system's operand: element e is at data[e * stride]. A plain pointer converts, with stride 1.
template <class T>
struct Strided {
    T* data;
    std::ptrdiff_t stride;

    GRAMLIN_INLINE constexpr Strided(T* first, std::ptrdiff_t step = 1)
        : data(first), stride(step) {}
    template <class U, class = std::enable_if_t<std::is_same<const U, T>::value>>
    GRAMLIN_INLINE constexpr Strided(Strided<U> other) : data(other.data), stride(other.stride) {}

    GRAMLIN_INLINE constexpr T& operator[](std::ptrdiff_t element) const {
        return data[element * stride];
    }
};

} // namespace gramlin
