// ptx: crates/arrow-schur/ptx/sparse_tiles.ptx for sm_70
//
// The sparse lane's pass over the tiles. A warp sums one share: a strip of a tile, over a run of
// the tile's uses or of its blocks of C. Both are sums of outer products, of a few weights with a
// line of p channels: ψ with a row's w, or a column of G with a line of x.

#include "arrow/channels.cuh"
#include "arrow/parts.cuh"

constexpr int STRIP_BASIS = 8;
constexpr int LINES_IN_FLIGHT = 8;

// One outer product. Each lane describes one of a batch.
struct Item {
    unsigned line;
    unsigned weights, weight_stride;
};

struct Stage {
    double2 weights[WARP_SIZE][STRIP_BASIS / 2];
    alignas(16) unsigned lines[WARP_SIZE];
};

__shared__ Stage stages[WARPS];

// STRIP_BASIS basis functions by a window of channels.
template <bool PAIRED>
struct StripSum {
    Share share;
    Tile tile;
    Channels<PAIRED> channels;
    double2 sum[STRIP_BASIS] = {};

    __device__ StripSum(const System& system, Share share)
        : share(share), tile(fetch(system.tiles + share.tile)),
          channels(share.first_channel, system.channels) {}

    // Adds the items of the first `count` lanes. `weight(start, offset)` is the weight at `offset`
    // among those that begin at `start`.
    template <class Weight>
    __device__ __forceinline__ void add(Item item, unsigned count, const double* lines,
                                        Weight weight) {
        Stage& stage = stages[threadIdx.x / WARP_SIZE];
        const unsigned lane = lane_in_warp(), l = share.first_basis + lane % STRIP_BASIS;
        double fetched[STRIP_BASIS];
        for (int k = 0; k < STRIP_BASIS; ++k) {
            const unsigned owner = (k * WARP_SIZE + lane) / STRIP_BASIS;
            const unsigned start = __shfl_sync(WHOLE_WARP, item.weights, owner);
            const unsigned stride = __shfl_sync(WHOLE_WARP, item.weight_stride, owner);
            fetched[k] = owner < count && l < tile.basis ? weight(start, l * stride) : 0.0;
        }
        // The batch is filled up with zero times its first line, so that the loop has no branch.
        const unsigned first_line = __shfl_sync(WHOLE_WARP, item.line, 0);
        __syncwarp();
        stage.lines[lane] = lane < count ? item.line : first_line;
        for (int k = 0; k < STRIP_BASIS; ++k)
            reinterpret_cast<double*>(stage.weights)[k * WARP_SIZE + lane] = fetched[k];
        __syncwarp();

        const auto columns = channels.of(lines);
#pragma unroll 1
        for (unsigned first = 0; first < count; first += LINES_IN_FLIGHT) {
            double2 line[LINES_IN_FLIGHT];
            for (int i = 0; i < LINES_IN_FLIGHT; ++i) line[i] = columns.at(stage.lines[first + i]);
#pragma unroll
            for (int i = 0; i < LINES_IN_FLIGHT; ++i) {
                for (int k = 0; k < STRIP_BASIS / 2; ++k) {
                    const double2 pair = stage.weights[first + i][k];
                    add_scaled(sum[2 * k], pair.x, line[i]);
                    add_scaled(sum[2 * k + 1], pair.y, line[i]);
                }
            }
        }
    }

    template <class Weight>
    __device__ __forceinline__ void add_uses(const System& system, const double* lines,
                                             Weight weight) {
        const auto use_at = [&](unsigned first) {
            return fetch(system.uses + first + min(lane_in_warp(), share.end - 1 - first));
        };
        Use next = use_at(share.first);
#pragma unroll 1
        for (unsigned first = share.first, count; first < share.end; first += count) {
            count = min(share.end - first, WARP_SIZE);
            const Item item = {(next.row - system.first_coupled_row) * tile.channels, next.values,
                               1};
            if (first + count < share.end) next = use_at(first + count);
            add(item, count, lines, weight);
        }
    }

    // A batch takes as many whole blocks as have a lane for each of their columns.
    __device__ __forceinline__ void add_blocks(const System& system, const double* x) {
        constexpr unsigned MOST_BLOCKS = 8;
        const unsigned lane = lane_in_warp();
#pragma unroll 1
        for (unsigned first = share.first; first < share.end;) {
            const unsigned offered = min(share.end - first, MOST_BLOCKS);
            const Block block = system.blocks[first + min(lane, offered - 1)];
            const Tile input = fetch(system.tiles + block.input);
            unsigned count = 0, taken = 0, mine = 0, column = 0;
#pragma unroll 1
            for (; taken < offered; ++taken) {
                const unsigned columns = __shfl_sync(WHOLE_WARP, input.basis, taken);
                if (count + columns > WARP_SIZE) break;
                if (lane >= count) mine = taken, column = lane - count;
                count += columns;
            }
            const Item item = {__shfl_sync(WHOLE_WARP, input.start, mine) + column * tile.channels,
                               __shfl_sync(WHOLE_WARP, block.coupling, mine) + column,
                               __shfl_sync(WHOLE_WARP, input.basis, mine)};
            add(item, count, x, [&](unsigned start, unsigned offset) {
                return __ldcs(system.couplings + (start + offset));
            });
            first += taken;
        }
    }

    __device__ void store(double* partials, double sign) const {
        for (int k = 0; k < STRIP_BASIS; ++k) {
            const unsigned l = share.first_basis + k;
            if (l < tile.basis)
                channels.store(partials + share.partial + l * tile.channels,
                               {sign * sum[k].x, sign * sum[k].y});
        }
    }
};

// The partial sums of C x − Σ ψ ⊗ w. A null x stands for zero.
template <bool PAIRED>
__device__ __forceinline__ void tiles(const System& system, const Share* shares,
                                      unsigned share_count, const double* x, const double* w,
                                      double* partials) {
    Share share;
    if (!take_share(system, shares, share_count, share)) return;
    StripSum<PAIRED> strip(system, share);
    if (!share.is_border) {
        strip.add_uses(system, w, [&](unsigned start, unsigned offset) {
            return __ldcs(system.term_values + (start + offset));
        });
    } else if (x) {
        strip.add_blocks(system, x);
    }
    strip.store(partials, share.is_border ? 1.0 : -1.0);
}

#define TILE_KERNEL(SUFFIX, PAIRED)                                                                \
    extern "C" __global__ void __launch_bounds__(THREADS, 2) arrow_sparse_tiles_##SUFFIX(          \
        const System system, const Share* shares, unsigned share_count, const double* x,           \
        const double* w, double* partials) {                                                       \
        tiles<PAIRED>(system, shares, share_count, x, w, partials);                                \
    }

TILE_KERNEL(even, true)
TILE_KERNEL(odd, false)

// The partial sums of Σ ψψᵀ ⊗ diag(Lᵀ A⁻¹ L), for patches of one channel: column blockIdx.y of
// every patch, or only their diagonals.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    arrow_sparse_patches(const System system, const Share* shares, unsigned share_count,
                         const double* diagonals, unsigned is_scalar, size_t column_len,
                         double* partials) {
    Share share;
    if (!take_share(system, shares, share_count, share)) return;
    StripSum<false> strip(system, share);
    const unsigned column = blockIdx.y;
    if (column >= strip.tile.basis) return;
    strip.add_uses(system, diagonals, [&](unsigned start, unsigned offset) {
        const double* weights = system.term_values + start;
        return __ldg(weights + offset) * __ldg(weights + (is_scalar ? offset : column));
    });
    strip.store(partials + column * column_len, 1.0);
}
