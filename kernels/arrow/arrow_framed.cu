// ptx: crates/arrow-schur/ptx/framed.ptx for sm_70
//
// The framed lane's two passes: over the rows for z = A⁻¹ (g + B x), and over the tiles for
// C x − Σ Bᵀ z. Each reads B once, with neighbouring lanes along its rows.

#include "arrow/parts.cuh"

constexpr int HEIGHT = 4;
constexpr int STRIP_BASIS = 8;

// A team takes a row. Each of g and x may be null.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    arrow_framed_rows(const System system, unsigned team_size, const double* g, const double* x,
                      double* z, double* spare) {
    const Team team(team_size);
    const size_t index = team.index();
    if (index >= system.row_count || system.is_idle()) return;
    const Row row = fetch(system.rows + index);
    const unsigned first_term = system.term_starts[index];
    const unsigned end_term = x ? system.term_starts[index + 1] : first_term;
#pragma unroll 1
    for (unsigned first = 0; first < row.order; first += HEIGHT) {
        const unsigned height = min(row.order - first, HEIGHT);
        double sums[HEIGHT] = {};
#pragma unroll 1
        for (unsigned t = first_term; t < end_term; ++t) {
            const Term term = fetch(system.terms + t);
            const Tile tile = fetch(system.tiles + term.tile);
            const size_t len = tile.len();
            const double* cross = system.term_values + term.values + first * len;
#pragma unroll 2
            for (size_t e = team.lane; e < len; e += team.size) {
                const double entry = __ldg(x + tile.start + e);
                for (int j = 0; j < HEIGHT; ++j)
                    sums[j] = fma(j < height ? __ldcs(cross + j * len + e) : 0.0, entry, sums[j]);
            }
        }
#pragma unroll
        for (int j = 0; j < HEIGHT; ++j) {
            if (j >= height) break;
            const double sum = team.sum(sums[j]);
            const unsigned place = row.start + first + j;
            if (team.lane == 0) z[place] = g ? g[place] + sum : sum;
        }
    }
    factor_of(system, row).solve(team, z + row.start, spare + row.start);
}

// A warp as a table: as few lanes across as cover `wanted`, and slots that take items in turn.
struct Slots {
    unsigned width, lane, slot, count;

    __device__ explicit Slots(unsigned wanted) {
        const unsigned bits = 32 - __clz(min(wanted, WARP_SIZE) - 1);
        width = 1 << bits;
        lane = lane_in_warp() & (width - 1);
        slot = lane_in_warp() >> bits;
        count = WARP_SIZE >> bits;
    }

    __device__ double sum(double value) const {
#pragma unroll 1
        for (unsigned distance = width; distance < WARP_SIZE; distance *= 2)
            value += __shfl_xor_sync(WHOLE_WARP, value, distance);
        return value;
    }
};

// −Σ Bᵀ z on up to 64 consecutive entries of a tile, from entry `first_channel` on.
__device__ __forceinline__ void sum_uses(const System& system, Share share, Tile tile,
                                         const double* z, double* partial) {
    const unsigned len = tile.len(), left = len - share.first_channel;
    const Slots slots(left - left / 2);
    unsigned offset[2];
    for (int h = 0; h < 2; ++h) offset[h] = h * slots.width + slots.lane;
    double sums[2] = {};
#pragma unroll 1
    for (size_t u = size_t(share.first) + slots.slot; u < share.end; u += slots.count) {
        const Use use = fetch(system.uses + u);
        const Row row = fetch(system.rows + use.row);
        const double* cross = system.term_values + use.values + share.first_channel;
#pragma unroll 4
        for (unsigned j = 0; j < row.order; ++j) {
            const double entry = -__ldg(z + row.start + j);
            for (int h = 0; h < 2; ++h)
                sums[h] = fma(__ldcs(cross + (j * len + min(offset[h], left - 1))), entry, sums[h]);
        }
    }
    for (int h = 0; h < 2; ++h) {
        const double sum = slots.sum(sums[h]);
        if (slots.slot == 0 && offset[h] < left) partial[share.first_channel + offset[h]] = sum;
    }
}

// Σ G X Wᵀ on STRIP_BASIS basis functions by up to 32 channels. A null x stands for zero.
__device__ __forceinline__ void sum_blocks(const System& system, Share share, Tile tile,
                                           const double* x, double* partial) {
    const unsigned left = tile.channels - share.first_channel;
    const unsigned height = min(tile.basis - share.first_basis, STRIP_BASIS);
    const Slots slots(left);
    const unsigned channel = share.first_channel + min(slots.lane, left - 1);
    double sums[STRIP_BASIS] = {};
#pragma unroll 1
    for (size_t b = size_t(share.first) + slots.slot; x && b < share.end; b += slots.count) {
        const Block block = system.blocks[b];
        const Tile input = fetch(system.tiles + block.input);
        const double* coupling =
            system.couplings + block.coupling + share.first_basis * input.basis;
#pragma unroll 1
        for (unsigned first = 0; first < input.basis; first += HEIGHT) {
            // Past the end the last line is read again, so that the loop has no branch.
            const double* lines[HEIGHT];
            for (int m = 0; m < HEIGHT; ++m)
                lines[m] = x + input.start + min(first + m, input.basis - 1) * input.channels;
            double turned[HEIGHT] = {};
            if (block.frame == IDENTITY) {
                for (int m = 0; m < HEIGHT; ++m) turned[m] = __ldg(lines[m] + channel);
            } else {
                const double* frame = system.frames + block.frame + channel * input.channels;
#pragma unroll 2
                for (unsigned c = 0; c < input.channels; ++c) {
                    const double entry = __ldg(frame + c);
                    for (int m = 0; m < HEIGHT; ++m)
                        turned[m] = fma(__ldg(lines[m] + c), entry, turned[m]);
                }
            }
            for (int l = 0; l < STRIP_BASIS; ++l) {
                for (int m = 0; m < HEIGHT; ++m) {
                    if (l < height && first + m < input.basis)
                        sums[l] = fma(__ldg(coupling + (l * input.basis + first) + m), turned[m],
                                      sums[l]);
                }
            }
        }
    }
#pragma unroll
    for (int l = 0; l < STRIP_BASIS; ++l) {
        if (l >= height) break;
        const double sum = slots.sum(sums[l]);
        if (slots.slot == 0 && slots.lane < left)
            partial[(share.first_basis + l) * tile.channels + channel] = sum;
    }
}

// A warp takes a share.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
    arrow_framed_tiles(const System system, const Share* shares, unsigned share_count,
                       const double* x, const double* z, double* partials) {
    Share share;
    if (!take_share(system, shares, share_count, share)) return;
    const Tile tile = fetch(system.tiles + share.tile);
    if (share.is_border)
        sum_blocks(system, share, tile, x, partials + share.partial);
    else
        sum_uses(system, share, tile, z, partials + share.partial);
}
