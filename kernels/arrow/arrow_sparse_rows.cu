// ptx: crates/arrow-schur/ptx/sparse_rows.ptx for sm_70
//
// The sparse lane's pass over the rows, which gives each row's w = Lᵀ A⁻¹ (g + L Σ ψ x).
//
// A row gathers several times more bytes of x than it has operands, so x must come from L1. Each
// multiprocessor therefore runs one block, over rows in an order that keeps to a few tiles at a
// time, and what is read once is marked to leave the caches first.

#include "arrow/channels.cuh"
#include "arrow/parts.cuh"

constexpr int ROW_THREADS = 768;
constexpr int ROW_WARPS = ROW_THREADS / WARP_SIZE;
// A warp holds this many rows of L.
constexpr int HEIGHT = 4;
constexpr int LANES_PER_SUM = WARP_SIZE / HEIGHT;

// A window on up to HEIGHT rows of L, with zeros for the rows that are missing.
struct Strip {
    double2 line[HEIGHT];

    template <class Columns>
    __device__ Strip(const System& system, Columns jacobians, Row row, unsigned first) {
        for (int j = 0; j < HEIGHT; ++j) {
            const unsigned start = (row.start + first + j) * system.channels;
            line[j] = first + j < row.order ? jacobians.template at<true>(start) : double2{};
        }
    }

    // Entry `lane / LANES_PER_SUM` of the product with u. Lanes trade halves of their sums at
    // first, which takes six exchanges where four whole reductions would take twenty.
    __device__ double times(double2 u) const {
        double sum[HEIGHT];
        for (int j = 0; j < HEIGHT; ++j) sum[j] = fma(line[j].y, u.y, line[j].x * u.x);
        const auto trade = [](double low, double high, int distance) {
            const bool keeps_high = lane_in_warp() & distance;
            return (keeps_high ? high : low) +
                   __shfl_xor_sync(WHOLE_WARP, keeps_high ? low : high, distance);
        };
        const double even = trade(sum[0], sum[2], 16), odd = trade(sum[1], sum[3], 16);
        return sum_in_warp(trade(even, odd, 8), LANES_PER_SUM);
    }
};

struct alignas(16) Stage {
    double weights[WARP_SIZE];
    unsigned bases[WARP_SIZE];
};

__shared__ Stage stages[ROW_WARPS];

// Σ ψ x over the weights in `span`. They pass through shared memory with their places in x, filled
// up with zeros, so that one broadcast serves several.
template <class Columns>
__device__ __forceinline__ double2 gather(const System& system, Span span, Columns x) {
    constexpr int LINES_IN_FLIGHT = Columns::LOADS == 1 ? 8 : 4;
    Stage& stage = stages[threadIdx.x / WARP_SIZE];
    const unsigned lane = lane_in_warp();
    double2 u = {};
#pragma unroll 1
    for (unsigned first = span.first, count; first < span.end; first += count) {
        count = min(span.end - first, WARP_SIZE);
        const double weight = lane < count ? __ldcs(system.term_values + (first + lane)) : 0.0;
        const unsigned base = __ldcs(system.bases + (first + min(lane, count - 1)));
        __syncwarp();
        stage.weights[lane] = weight;
        stage.bases[lane] = base;
        __syncwarp();
#pragma unroll 1
        for (unsigned done = 0; done < count; done += LINES_IN_FLIGHT) {
            double2 lines[LINES_IN_FLIGHT];
            for (int i = 0; i < LINES_IN_FLIGHT; i += 4) {
                const uint4 bases = reinterpret_cast<const uint4&>(stage.bases[done + i]);
                lines[i] = x.at(bases.x), lines[i + 1] = x.at(bases.y);
                lines[i + 2] = x.at(bases.z), lines[i + 3] = x.at(bases.w);
            }
            // Without this, ptxas saves registers by waiting for some loads before it starts
            // others.
            __syncwarp();
            for (int i = 0; i < LINES_IN_FLIGHT; ++i)
                add_scaled(u, stage.weights[done + i], lines[i]);
        }
    }
    return u;
}

// Deals this block's run of the visits from `first` on to its warps in turn.
template <class Body>
__device__ __forceinline__ void for_each_row(const System& system, unsigned first, Body body) {
    const unsigned run = (system.row_count - first - 1) / gridDim.x + 1;
    const size_t start = first + size_t(blockIdx.x) * run;
    if (start >= system.row_count || system.is_idle()) return;
    const unsigned count = min(run, system.row_count - unsigned(start));
#pragma unroll 1
    for (unsigned offset = threadIdx.x / WARP_SIZE; offset < count; offset += ROW_WARPS) {
        const Row row = fetch(system.visits + start + offset);
        body(row.original, row, fetch(system.spans + start + offset));
    }
}

__device__ __forceinline__ double* line_of(const System& system, double* lines, unsigned index) {
    return lines + (index - system.first_coupled_row) * system.channels;
}

// w with no g, for q ≤ HEIGHT and p ≤ WINDOW: L stays in registers between its two products.
template <bool PAIRED>
__device__ __forceinline__ void small_rows(const System& system, const double* x, double* w) {
    const Channels<PAIRED> channels(0, system.channels);
    const auto jacobians = channels.of(system.jacobians), columns = channels.of(x);
    // A lane holds N(i, j). Sums over j give N v, and sums over i then give Nᵀ E N v.
    const unsigned i = lane_in_warp() % HEIGHT, j = lane_in_warp() / LANES_PER_SUM;
    for_each_row(system, system.first_coupled_row, [&](unsigned index, Row row, Span span) {
        const Strip strip(system, jacobians, row, 0);
        const unsigned place = row.block + i * row.order + j;
        const double entry = j <= i && i < row.order ? __ldcs(system.row_factors + place) : 0.0;
        const double v = strip.times(channels.or_zero(gather(system, span, columns)));

        const double lower = i == j ? 1.0 : entry;
        const double scale = __shfl_sync(WHOLE_WARP, entry, i * LANES_PER_SUM + i);
        double y = lower * v;
        y += __shfl_xor_sync(WHOLE_WARP, y, 16);
        y += __shfl_xor_sync(WHOLE_WARP, y, 8);
        const double z = sum_in_warp(lower * (scale * y), HEIGHT);
        double2 sum = {};
        for (int k = 0; k < HEIGHT; ++k)
            add_scaled(sum, __shfl_sync(WHOLE_WARP, z, k * LANES_PER_SUM), strip.line[k]);
        channels.store(line_of(system, w, index), sum);
    });
}

// z = A⁻¹ (g + B x) and w = Lᵀ z for any shape. Each of g, x and w may be null.
template <bool PAIRED>
__device__ __forceinline__ void any_rows(const System& system, const double* g, const double* x,
                                         double* z, double* spare, double* w) {
    const unsigned lane = lane_in_warp(), p = system.channels;
    for_each_row(system, 0, [&](unsigned index, Row row, Span span) {
        const bool is_coupled = span.first < span.end;
        double* v = z + row.start;
#pragma unroll 1
        for (unsigned j = lane; j < row.order; j += WARP_SIZE) v[j] = g ? g[row.start + j] : 0.0;
#pragma unroll 1
        for (size_t c = 0; x && is_coupled && c < p; c += WINDOW) {
            const Channels<PAIRED> channels(c, p);
            const double2 u = channels.or_zero(gather(system, span, channels.of(x)));
#pragma unroll 1
            for (unsigned first = 0; first < row.order; first += HEIGHT) {
                const double sum =
                    Strip(system, channels.of(system.jacobians), row, first).times(u);
                const unsigned j = first + lane / LANES_PER_SUM;
                if (lane % LANES_PER_SUM == 0 && j < row.order) v[j] += sum;
            }
        }
        factor_of(system, row).solve(Team(WARP_SIZE), v, spare + row.start);
#pragma unroll 1
        for (size_t c = 0; w && is_coupled && c < p; c += WINDOW) {
            const Channels<PAIRED> channels(c, p);
            double2 sum = {};
#pragma unroll 1
            for (unsigned first = 0; first < row.order; first += HEIGHT) {
                const Strip strip(system, channels.of(system.jacobians), row, first);
                for (int k = 0; k < HEIGHT; ++k)
                    add_scaled(sum, v[min(first + k, row.order - 1)], strip.line[k]);
            }
            channels.store(line_of(system, w, index), sum);
        }
    });
}

#define ROW_KERNELS(SUFFIX, PAIRED)                                                                \
    extern "C" __global__ void __launch_bounds__(ROW_THREADS, 1)                                   \
        arrow_sparse_small_rows_##SUFFIX(const System system, const double* x, double* w) {        \
        small_rows<PAIRED>(system, x, w);                                                          \
    }                                                                                              \
    extern "C" __global__ void __launch_bounds__(ROW_THREADS, 1)                                   \
        arrow_sparse_rows_##SUFFIX(const System system, const double* g, const double* x,          \
                                   double* z, double* spare, double* w) {                          \
        any_rows<PAIRED>(system, g, x, z, spare, w);                                               \
    }

ROW_KERNELS(even, true)
ROW_KERNELS(odd, false)

// Each row's diagonal of Lᵀ A⁻¹ L, laid out as w.
extern "C" __global__ void __launch_bounds__(ROW_THREADS, 1)
    arrow_sparse_diagonals(const System system, double* diagonals) {
    const unsigned p = system.channels;
    for_each_row(system, system.first_coupled_row, [&](unsigned index, Row row, Span) {
        const Factor factor = factor_of(system, row);
#pragma unroll 1
        for (size_t c = lane_in_warp(); c < p; c += WARP_SIZE) {
            const double* column = system.jacobians + row.start * p + c;
            double sum = 0.0;
#pragma unroll 1
            for (unsigned i = 0; i < row.order; ++i) {
                const double y = factor.forward(i, [&](unsigned j) { return column[j * p]; });
                sum = fma(factor(i, i) * y, y, sum);
            }
            line_of(system, diagonals, index)[c] = sum;
        }
    });
}

// Lists the place in β that each weight multiplies and, in the given `order`, each row with its
// span of weights. A visit's `original` is its row's packed number.
extern "C" __global__ void __launch_bounds__(THREADS)
    arrow_sparse_index(const Tile* tiles, const Row* rows, const unsigned* term_starts,
                       const Term* terms, const unsigned* order, unsigned row_count, Row* visits,
                       Span* spans, unsigned* bases) {
    const size_t visit = Team(1).index();
    if (visit >= row_count) return;
    const unsigned index = order[visit];
    const Row row = rows[index];
    visits[visit] = {row.order, row.start, row.block, index};
    const unsigned first = term_starts[index], end = term_starts[index + 1];
    Span span = {};
    if (first < end) span.first = span.end = terms[first].values;
#pragma unroll 1
    for (unsigned term = first; term < end; ++term) {
        const Tile tile = tiles[terms[term].tile];
#pragma unroll 1
        for (unsigned l = 0; l < tile.basis; ++l)
            bases[span.end++] = tile.start + l * tile.channels;
    }
    spans[visit] = span;
}
