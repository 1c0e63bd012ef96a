// ptx: crates/arrow-schur/ptx/direct.ptx for sm_70
//
// Forms S block by block. With A⁻¹ = Nᵀ E N and Y = √E N B, the block between two tiles is C less
// the sum of YᵀY over the rows that have both. One lane adds up an entry, in the order of the rows.

#include "arrow/border.cuh"
#include "arrow/parts.cuh"

// The entries of a block that a lane holds at once.
constexpr int ENTRIES = 4;

// Writes √E N times the `order × width` matrix at `from`.
__device__ __forceinline__ void whiten(Team team, Factor factor, const double* from, unsigned width,
                                       double* to) {
#pragma unroll 1
    for (unsigned i = 0; i < factor.order; ++i) {
        const double scale = sqrt(factor(i, i));
#pragma unroll 1
        for (unsigned c = team.lane; c < width; c += team.size) {
            const auto column = [&](unsigned j) { return __ldg(from + j * width + c); };
            to[i * width + c] = scale * factor.forward(i, column);
        }
    }
}

// A team takes a row. `whitened` is laid out as the terms, or in the sparse lane as the Jacobians.
// `inverse_pivots` gets each E, laid out as t.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    direct_whiten(const System system, unsigned team_size, double* whitened,
                  double* inverse_pivots) {
    const Team team(team_size);
    if (team.index() >= system.row_count) return;
    const Row row = fetch(system.rows + team.index());
    const Factor factor = factor_of(system, row);
#pragma unroll 1
    for (unsigned i = team.lane; i < row.order; i += team.size)
        inverse_pivots[row.start + i] = factor(i, i);
    if (system.channels != 0) {
        const size_t start = size_t(row.start) * system.channels;
        whiten(team, factor, system.jacobians + start, system.channels, whitened + start);
        return;
    }
    const unsigned end = system.term_starts[team.index() + 1];
#pragma unroll 1
    for (unsigned t = system.term_starts[team.index()]; t < end; ++t) {
        const Term term = fetch(system.terms + t);
        whiten(team, factor, system.term_values + term.values,
               fetch(system.tiles + term.tile).len(), whitened + term.values);
    }
}

// A block of S, stored by columns. It mirrors `Target` in crates/arrow-schur/src/schur/gpu.rs.
struct Target {
    size_t start;
    unsigned stride, row_tile, column_tile, padding;
};

// Whether `row` has a term on `tile`, and the start of its values.
__device__ __forceinline__ bool find_term(const System& system, unsigned row, unsigned tile,
                                          unsigned& values) {
    unsigned low = __ldg(system.term_starts + row), high = __ldg(system.term_starts + row + 1);
    while (low < high) {
        const unsigned middle = low + (high - low) / 2;
        const Term term = fetch(system.terms + middle);
        values = term.values;
        if (term.tile == tile) return true;
        if (term.tile < tile)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

// Adds one row's part to entries (i, j) of a block. `left` and `right` are its terms' values.
__device__ __forceinline__ void add_row(const System& system, const double* whitened, Row row,
                                        unsigned left, unsigned height, unsigned right,
                                        unsigned width, const unsigned (&i)[ENTRIES],
                                        const unsigned (&j)[ENTRIES], double (&sums)[ENTRIES]) {
    const unsigned p = system.channels;
    if (p == 0) {
#pragma unroll 1
        for (unsigned line = 0; line < row.order; ++line, left += height, right += width) {
            for (int e = 0; e < ENTRIES; ++e)
                sums[e] =
                    fma(__ldg(whitened + (left + i[e])), __ldg(whitened + (right + j[e])), sums[e]);
        }
        return;
    }
    const double* psi = system.term_values;
    for (int e = 0; e < ENTRIES; ++e) {
        const double weights[2] = {__ldg(psi + left + i[e] / p), __ldg(psi + right + j[e] / p)};
        const double* line = whitened + size_t(row.start) * p;
        const unsigned channels[2] = {i[e] % p, j[e] % p};
#pragma unroll 1
        for (unsigned k = 0; k < row.order; ++k, line += p)
            sums[e] = fma(weights[0] * __ldg(line + channels[0]),
                          weights[1] * __ldg(line + channels[1]), sums[e]);
    }
}

// A warp takes a block, and the grid's rows share its entries. The warp walks the uses of the
// column's tile, 32 at a time, for the rows that also have the other tile. `shifts` may be null.
// With `mirrors`, `out` is the whole square and gets both triangles.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
    direct_blocks(const System system, const Target* targets, size_t target_count,
                  const unsigned* use_starts, const double* whitened, double ridge,
                  const double* shifts, unsigned mirrors, double* out) {
    const size_t index = Team(WARP_SIZE).index();
    if (index >= target_count) return;
    const Target target = targets[index];
    const Tile down = fetch(system.tiles + target.row_tile);
    const Tile across = fetch(system.tiles + target.column_tile);
    const unsigned height = down.len(), width = across.len();
    const unsigned end_use = use_starts[target.column_tile + 1];
    const size_t entries = size_t(height) * width;
    constexpr size_t CHUNK = ENTRIES * WARP_SIZE;
#pragma unroll 1
    for (size_t first = blockIdx.y * CHUNK; first < entries; first += gridDim.y * CHUNK) {
        const unsigned first_i = first % height, first_j = first / height;
        unsigned i[ENTRIES], j[ENTRIES];
        for (int e = 0; e < ENTRIES; ++e) {
            const unsigned at = first_i + e * WARP_SIZE + lane_in_warp();
            i[e] = at % height;
            j[e] = min(first_j + at / height, width - 1);
        }
        double sums[ENTRIES] = {};
#pragma unroll 1
        for (size_t u = use_starts[target.column_tile]; u < end_use; u += WARP_SIZE) {
            Use use = {};
            unsigned left = 0;
            bool is_shared = false;
            if (u + lane_in_warp() < end_use) {
                use = fetch(system.uses + u + lane_in_warp());
                is_shared = find_term(system, use.row, target.row_tile, left);
            }
#pragma unroll 1
            for (unsigned rest = __ballot_sync(WHOLE_WARP, is_shared); rest; rest &= rest - 1) {
                const int lane = __ffs(rest) - 1;
                const Row row = fetch(system.rows + __shfl_sync(WHOLE_WARP, use.row, lane));
                add_row(system, whitened, row, __shfl_sync(WHOLE_WARP, left, lane), height,
                        __shfl_sync(WHOLE_WARP, use.values, lane), width, i, j, sums);
            }
        }
        const BorderPart border(system, target.column_tile, target.row_tile);
        const bool is_diagonal = target.row_tile == target.column_tile;
#pragma unroll
        for (int e = 0; e < ENTRIES; ++e) {
            if (first + e * WARP_SIZE + lane_in_warp() >= entries) break;
            if (is_diagonal && i[e] < j[e]) continue;
            double entry = border.entry(system, across, j[e], down, i[e]);
            if (is_diagonal && i[e] == j[e])
                entry = damped(entry, shifts, down.start + i[e], ridge);
            entry -= sums[e];
            out[target.start + size_t(j[e]) * target.stride + i[e]] = entry;
            if (mirrors)
                out[size_t(down.start + i[e]) * target.stride + across.start + j[e]] = entry;
        }
    }
}

// The diagonal of a square matrix, with a thread for each entry.
extern "C" __global__ void __launch_bounds__(THREADS)
    direct_diagonal(const double* __restrict__ square, unsigned order, double* __restrict__ to) {
    const size_t at = Team(1).index();
    if (at < order) to[at] = square[at * (order + 1)];
}
