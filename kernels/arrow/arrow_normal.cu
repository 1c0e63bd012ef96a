// ptx: crates/arrow-schur/ptx/normal.ptx for sm_70
//
// Forms JᵀJ and Jᵀr from residual blocks. One lane adds up an entry, in the order of the blocks.
// The structs mirror those in crates/arrow-schur/src/normal/plan.rs.

#include "arrow/parts.cuh"

struct alignas(16) Visit {
    unsigned values, len, first_link, end_link;
};

struct Link {
    unsigned jacobian, tile, term;
};

struct Pair {
    unsigned input, values, left, right, len;
};

struct alignas(16) Sum {
    unsigned output, input, frame, first_pair;
};

// `sum` plus the product of two columns of `len` entries, each with its own stride.
__device__ __forceinline__ double add_dot(double sum, const double* left, unsigned left_stride,
                                          const double* right, unsigned right_stride,
                                          unsigned len) {
#pragma unroll 2
    for (unsigned line = 0; line < len; ++line)
        sum = fma(__ldg(left + line * left_stride), __ldg(right + line * right_stride), sum);
    return sum;
}

// A warp takes a row, and adds its D, B and g to zeros.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    normal_rows(const Tile* tiles, const Row* rows, unsigned row_count,
                const unsigned* visit_starts, const Visit* visits, const Link* links,
                const double* values, double* row_blocks, double* term_values, double* gradient) {
    const size_t index = Team(WARP_SIZE).index();
    if (index >= row_count) return;
    const Row row = fetch(rows + index);
    const unsigned q = row.order, end = visit_starts[index + 1];
#pragma unroll 1
    for (unsigned v = visit_starts[index]; v < end; ++v) {
        const Visit visit = fetch(visits + v);
        const double *residual = values + visit.values, *own = residual + visit.len;
        const auto add = [&](double* to, const double* right, unsigned width) {
#pragma unroll 1
            for (size_t e = lane_in_warp(); e < q * width; e += WARP_SIZE) {
                const unsigned i = unsigned(e) / width, j = unsigned(e) % width;
                to[e] = add_dot(to[e], own + i, q, right + j, width, visit.len);
            }
        };
        add(row_blocks + row.block, own, q);
        add(gradient + row.start, residual, 1);
#pragma unroll 1
        for (unsigned l = visit.first_link; l < visit.end_link; ++l) {
            const Link link = links[l];
            add(term_values + link.term, values + link.jacobian, fetch(tiles + link.tile).len());
        }
    }
}

// A warp takes a block of C, and the grid's rows share its entries. A block on the diagonal has one
// more line, for its tile's gradient. `sums` ends with a mark.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    normal_border(const Tile* tiles, const Sum* sums, unsigned sum_count, const Pair* pairs,
                  const double* values, double* frames, double* gradient) {
    const size_t index = Team(WARP_SIZE).index();
    if (index >= sum_count) return;
    const Sum block = fetch(sums + index);
    const unsigned end = sums[index + 1].first_pair;
    const Tile output = fetch(tiles + block.output);
    const unsigned height = output.len(), width = fetch(tiles + block.input).len();
    const size_t entries = size_t(height + (block.output == block.input)) * width;
#pragma unroll 1
    for (size_t e = blockIdx.y * WARP_SIZE + lane_in_warp(); e < entries;
         e += gridDim.y * WARP_SIZE) {
        const unsigned i = e / width, j = e % width;
        const bool is_gradient = i == height;
        double sum = 0.0;
#pragma unroll 2
        for (unsigned p = block.first_pair; p < end; ++p) {
            const Pair pair = fetch(pairs + p);
            // An atom that a residual block names twice also pairs with its other Jacobian.
            if (is_gradient && pair.left != pair.right) continue;
            sum = add_dot(sum, values + (is_gradient ? pair.values : pair.left + i),
                          is_gradient ? 1 : height, values + pair.right + j, width, pair.len);
        }
        (is_gradient ? gradient[output.start + j] : frames[block.frame + e]) = sum;
    }
}
