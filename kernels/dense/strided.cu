// ptx: crates/linalg-gpu/ptx/strided.ptx for sm_70
//
// Copies and checks of a batch of strided matrices. The grid's x runs down the rows, y across the
// columns and z over the items, and each wraps around, so any grid covers any shape.

// A shape, a position or the strides of a batch.
struct Triple {
    size_t item, row, column;
};

enum Part : unsigned { ALL, LOWER, UPPER };

template <class Visit>
__device__ void for_each_entry(Triple shape, Part part, Visit visit) {
    const size_t first_row = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    const size_t first_column = size_t(blockIdx.y) * blockDim.y + threadIdx.y;
    for (size_t item = blockIdx.z; item < shape.item; item += gridDim.z)
        for (size_t i = first_row; i < shape.row; i += gridDim.x * blockDim.x)
            for (size_t j = first_column; j < shape.column; j += gridDim.y * blockDim.y)
                if (part == ALL || (part == LOWER ? i >= j : i <= j)) visit(Triple{item, i, j});
}

__device__ size_t offset(Triple at, Triple strides) {
    return at.item * strides.item + at.row * strides.row + at.column * strides.column;
}

extern "C" __global__ void strided_copy(Triple shape, const double* __restrict__ from,
                                        Triple from_strides, double* __restrict__ to,
                                        Triple to_strides) {
    for_each_entry(shape, ALL,
                   [&](Triple at) { to[offset(at, to_strides)] = from[offset(at, from_strides)]; });
}

// Sets `flag` at a NaN or an infinity, and if `is_divisor` at a zero on the diagonal too.
extern "C" __global__ void strided_flag(Triple shape, const double* __restrict__ entries,
                                        Triple strides, Part part, unsigned is_divisor,
                                        unsigned* flag) {
    bool found = false;
    for_each_entry(shape, part, [&](Triple at) {
        const double entry = entries[offset(at, strides)];
        found |= !isfinite(entry) || (is_divisor && at.row == at.column && entry == 0.0);
    });
    if (found) *flag = 1;
}

// `first` starts as 0, and ends as the complement of the least rank of a NaN or an infinity.
extern "C" __global__ void strided_find(Triple shape, const double* __restrict__ entries,
                                        Triple strides, Part part, Triple ranks,
                                        unsigned long long* first) {
    unsigned long long best = 0;
    for_each_entry(shape, part, [&](Triple at) {
        if (!isfinite(entries[offset(at, strides)]))
            best = max(best, ~static_cast<unsigned long long>(offset(at, ranks)));
    });
    if (best != 0) atomicMax(first, best);
}
