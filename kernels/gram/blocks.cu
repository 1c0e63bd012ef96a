// ptx: crates/linalg-gpu/ptx/blocks.ptx for sm_70
//
// Products with factors and sparse columns, from the index of blocks/gpu/index.rs. No sum is
// atomic, so results repeat bit for bit. The launch shapes come from blocks/gpu/launch.rs.

#include "common/reduce.cuh"

// Eight blocks are resident, which hides the latency of their gathers.
constexpr int WARPS = 4, THREADS = WARPS * WARP_SIZE;

// A panel's entries, row by row. The first `valued` factors have values, and `starts` is null if
// there are no sparse entries. A `team` of threads shares a row.
struct Rows {
    const unsigned* codes;
    const double* values;
    const unsigned *starts, *indices;
    const double* entries;
    unsigned count, factors, valued, first_sparse, team, unused;

    __device__ __forceinline__ unsigned row() const {
        return (blockIdx.x * THREADS + threadIdx.x) >> (31 - __clz(team));
    }

    __device__ __forceinline__ bool leads() const {
        return (threadIdx.x & (team - 1)) == 0 && row() < count;
    }

    // Calls `add` with the slot and the value of this thread's share of its row's entries.
    template <typename Add>
    __device__ __forceinline__ void for_each_entry(Add add) const {
        const unsigned own = row(), member = threadIdx.x & (team - 1);
        if (own >= count) return;
#pragma unroll 4
        for (unsigned factor = member; factor < factors; factor += team) {
            const size_t at = size_t(factor) * count + own;
            add(__ldg(codes + at), factor < valued ? __ldg(values + at) : 1.0);
        }
        if (!starts) return;
        const unsigned end = __ldg(starts + own + 1);
#pragma unroll 2
        for (unsigned at = __ldg(starts + own) + member; at < end; at += team)
            add(first_sparse + __ldg(indices + at), __ldg(entries + at));
    }
};

extern "C" __global__ void __launch_bounds__(THREADS, 8)
    blocks_mul(const Rows rows, const double* table, double constant, double* out,
               unsigned* non_finite) {
    double sum = 0.0;
    rows.for_each_entry(
        [&](unsigned slot, double value) { sum = fma(value, __ldg(table + slot), sum); });
    sum = sum_in_warp(sum, rows.team);
    if (!rows.leads()) return;
    sum += out[rows.row()] + constant;
    out[rows.row()] = sum;
    if (!isfinite(sum)) *non_finite = 1;
}

extern "C" __global__ void __launch_bounds__(THREADS, 8)
    blocks_mul_both(const Rows rows, const double2* table, double* first, double* second) {
    double2 sums = {0.0, 0.0};
    rows.for_each_entry([&](unsigned slot, double value) {
        const double2 both = __ldg(table + slot);
        sums = {fma(value, both.x, sums.x), fma(value, both.y, sums.y)};
    });
    sums = {sum_in_warp(sums.x, rows.team), sum_in_warp(sums.y, rows.team)};
    if (!rows.leads()) return;
    first[rows.row()] = sums.x;
    second[rows.row()] = sums.y;
}

// A run's target is a cell to add to, or with this bit, a part to write.
constexpr unsigned IS_PART = 1u << 31;
// The terms whose loads a thread has in flight.
constexpr int BATCH = 4;

// Terms sorted by cell and cut into runs. `values` is null if they are all 1.
struct Runs {
    const unsigned* rows;
    const double* values;
    const unsigned* runs;
    double *cells, *parts;
    unsigned long_runs, count;
};

// A thread's share of a run. The warp is cut into groups of `lanes`, which take a term each: all
// from one long run, or each from a short run of its own.
class Share {
  public:
    __device__ __forceinline__ Share(const Runs& runs, int lanes) : runs(runs), lanes(lanes) {
        const unsigned warp = blockIdx.x * WARPS + threadIdx.x / WARP_SIZE;
        const int bits = 31 - __clz(lanes);
        const unsigned group = threadIdx.x % WARP_SIZE >> bits, groups = WARP_SIZE >> bits;
        is_long = warp < runs.long_runs;
        const unsigned run =
            is_long ? warp : runs.long_runs + (warp - runs.long_runs) * groups + group;
        writes = run < runs.count && (!is_long || group == 0);
        if (run >= runs.count) return;
        first = __ldg(runs.runs + 3 * size_t(run)) + (is_long ? group : 0);
        end = __ldg(runs.runs + 3 * size_t(run) + 1);
        target = __ldg(runs.runs + 3 * size_t(run) + 2);
        stride = is_long ? groups : 1;
    }

    // Calls `add` with each term's value and what `load` gives for its row. Past the run's end the
    // last term is loaded again, so that no load waits behind a branch.
    template <typename Load, typename Add>
    __device__ __forceinline__ void for_each_term(Load load, Add add) const {
#pragma unroll 1
        for (unsigned start = first; start < end; start += BATCH * stride) {
            unsigned rows[BATCH];
            double values[BATCH];
            decltype(load(0u)) loaded[BATCH];
#pragma unroll
            for (int k = 0; k < BATCH; ++k) {
                const unsigned at = min(start + k * stride, end - 1);
                rows[k] = __ldg(runs.rows + at);
                values[k] = runs.values ? __ldg(runs.values + at) : 1.0;
            }
#pragma unroll
            for (int k = 0; k < BATCH; ++k) loaded[k] = load(rows[k]);
#pragma unroll
            for (int k = 0; k < BATCH; ++k) add(start + k * stride < end, values[k], loaded[k]);
        }
    }

    // The whole warp calls it. A thread with no column to write has `is_used` false.
    __device__ __forceinline__ void finish(double sum, bool is_used, int column, int pitch) const {
#pragma unroll 1
        for (int distance = WARP_SIZE / 2; is_long && distance >= lanes; distance /= 2)
            sum += __shfl_xor_sync(WHOLE_WARP, sum, distance);
        if (!writes || !is_used) return;
        const size_t at = size_t(target & ~IS_PART) * pitch + column;
        if (target & IS_PART)
            runs.parts[at] = sum;
        else
            runs.cells[at] += sum;
    }

  private:
    const Runs& runs;
    const int lanes;
    unsigned first = 0, end = 0, target = 0, stride = 1;
    bool is_long, writes;
};

extern "C" __global__ void __launch_bounds__(THREADS, 8)
    blocks_sum(const Runs runs, const double* v) {
    const Share share(runs, 1);
    double sum = 0.0;
    share.for_each_term([&](unsigned row) { return __ldg(v + row); },
                        [&](bool counts, double value, double entry) {
                            sum = counts ? fma(value, entry, sum) : sum;
                        });
    share.finish(sum, true, 0, 1);
}

// A lane has a pair of a slot's moments: first those with the score and the weight, and then those
// with each two columns of X. `scores` and `shift` may be null.
extern "C" __global__ void __launch_bounds__(THREADS, 8)
    blocks_moments(const Runs runs, const double* scores, const double* weights, const double* x,
                   const double* shift, int columns, int pitch, int lanes) {
    const Share share(runs, lanes);
    const int pairs = (columns + 1) / 2,
              pair = blockIdx.y * lanes + (threadIdx.x & (lanes - 1)) - 1;
    const bool is_dense = pair >= 0 && pair < pairs, has_two = is_dense && columns > 1;
    double2 offset = {0.0, 0.0}, sums = {0.0, 0.0};
    if (is_dense && shift)
        offset = {__ldg(shift + 2 * pair), has_two ? __ldg(shift + 2 * pair + 1) : 0.0};
    // The score, or the only column.
    const double* single = pair < 0 ? scores : is_dense && !has_two ? x : nullptr;
    const auto load = [&](unsigned row) {
        double3 loaded = {0.0, 0.0, __ldg(weights + row)};
        if (has_two) {
            const double2 both =
                __ldg(reinterpret_cast<const double2*>(x) + size_t(row) * pairs + pair);
            loaded.x = both.x, loaded.y = both.y;
        }
        if (single) loaded.x = __ldg(single + row);
        return loaded;
    };
    share.for_each_term(load, [&](bool counts, double value, double3 row) {
        const double2 term = pair < 0
                                 ? double2{row.x, row.z}
                                 : double2{row.z * (row.x - offset.x), row.z * (row.y - offset.y)};
        if (counts) sums = {fma(value, term.x, sums.x), fma(value, term.y, sums.y)};
    });
    share.finish(sums.x, pair < pairs, 2 * pair + 2, pitch);
    share.finish(sums.y, pair < pairs, 2 * pair + 3, pitch);
}

// A warp adds up one column of a cell's parts.
extern "C" __global__ void __launch_bounds__(THREADS, 8)
    blocks_join(const unsigned* joins, int count, const double* parts, int pitch, double* cells) {
    const int join = blockIdx.x * WARPS + threadIdx.x / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
    if (join >= count) return;
    const unsigned end = __ldg(joins + 3 * join + 1);
    double sum = 0.0;
#pragma unroll 4
    for (unsigned part = __ldg(joins + 3 * join) + lane; part < end; part += WARP_SIZE)
        sum += __ldg(parts + size_t(part) * pitch + blockIdx.y);
    sum = sum_in_warp(sum);
    if (lane == 0) cells[size_t(__ldg(joins + 3 * join + 2)) * pitch + blockIdx.y] += sum;
}

constexpr int TILE = 1024;

// A block owns a sparse column, and a tile of its products with the columns up to it. Each warp
// takes a quarter of the column's rows in order, with a lane for each entry of a row and sums of
// its own.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    blocks_sparse_gram(const Rows matrix, const unsigned* column_starts, const unsigned* term_rows,
                       const double* term_values, const double* weights, double* triangle) {
    __shared__ double tiles[WARPS][TILE];
    const unsigned column = blockIdx.x, lowest = blockIdx.y * TILE;
    if (lowest > column) return;
    const unsigned width = min(column + 1 - lowest, TILE);
    const unsigned warp = threadIdx.x / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
    double* sums = tiles[warp];
    for (unsigned at = lane; at < width; at += WARP_SIZE) sums[at] = 0.0;
    __syncwarp();

    const unsigned first = __ldg(column_starts + column), last = __ldg(column_starts + column + 1);
    const unsigned quarter = (last - first + WARPS - 1) / WARPS;
    const unsigned end = min(first + (warp + 1) * quarter, last);
#pragma unroll 1
    for (unsigned start = first + warp * quarter; start < end; start += WARP_SIZE) {
        // Each lane looks up a row, and the warp then takes them in turn.
        unsigned own_start = 0, own_end = 0;
        double own_factor = 0.0;
        if (start + lane < end) {
            const unsigned row = __ldg(term_rows + start + lane);
            own_start = __ldg(matrix.starts + row), own_end = __ldg(matrix.starts + row + 1);
            own_factor = __ldg(weights + row) * __ldg(term_values + start + lane);
        }
#pragma unroll 1
        for (unsigned turn = 0; turn < min(end - start, WARP_SIZE); turn += BATCH) {
            unsigned ats[BATCH], ends[BATCH], places[BATCH];
            double entries[BATCH];
#pragma unroll
            for (int k = 0; k < BATCH; ++k) {
                ats[k] = __shfl_sync(WHOLE_WARP, own_start, turn + k) + lane;
                ends[k] = __shfl_sync(WHOLE_WARP, own_end, turn + k);
                places[k] = ats[k] < ends[k] ? __ldg(matrix.indices + ats[k]) - lowest : TILE;
                entries[k] = ats[k] < ends[k] ? __ldg(matrix.entries + ats[k]) : 0.0;
            }
#pragma unroll
            for (int k = 0; k < BATCH; ++k) {
                const double factor = __shfl_sync(WHOLE_WARP, own_factor, turn + k);
                if (places[k] < width) sums[places[k]] = fma(factor, entries[k], sums[places[k]]);
#pragma unroll 1
                for (unsigned at = ats[k] + WARP_SIZE; at < ends[k]; at += WARP_SIZE) {
                    const unsigned place = __ldg(matrix.indices + at) - lowest;
                    if (place < width)
                        sums[place] = fma(factor, __ldg(matrix.entries + at), sums[place]);
                }
                __syncwarp();
            }
        }
    }
    __syncthreads();
    double* line = triangle + size_t(column) * (column + 1) / 2 + lowest;
    for (unsigned at = threadIdx.x; at < width; at += THREADS)
        line[at] += (tiles[0][at] + tiles[1][at]) + (tiles[2][at] + tiles[3][at]);
}
