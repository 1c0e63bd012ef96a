// ptx: crates/arrow-schur/ptx/factors.ptx for sm_70
//
// What each ridge needs anew: the factors of the row blocks, and the Jacobi preconditioner.
//
// Block Jacobi is kept as one vector of β's length for each column of a patch, ordered patch by
// patch. Scalar Jacobi is the diagonal of S, ordered as β.

#include "arrow/border.cuh"
#include "arrow/parts.cuh"

// Marquardt's damping: lambda times each diagonal entry of D and of C, clamped. A team takes a row
// or a tile.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    arrow_shifts(const System system, unsigned team_size, unsigned tile_count, double lambda,
                 double least, double most, double* row_shifts, double* beta_shifts) {
    const Team team(team_size);
    const auto shift = [&](double entry) { return lambda * fmin(fmax(entry, least), most); };
    if (team.index() < system.row_count) {
        const Row row = fetch(system.rows + team.index());
#pragma unroll 1
        for (unsigned i = team.lane; i < row.order; i += team.size)
            row_shifts[row.start + i] = shift(system.row_blocks[row.block + i * (row.order + 1)]);
    } else if (const size_t index = team.index() - system.row_count; index < tile_count) {
        const Tile tile = fetch(system.tiles + index);
        const BorderPart border(system, index, index);
#pragma unroll 1
        for (unsigned i = team.lane; i < tile.len(); i += team.size)
            beta_shifts[tile.start + i] = shift(border.entry(system, tile, i, tile, i));
    }
}

// A team factors one A: D with its shifts, which may be null, and the ridge.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    arrow_factor_rows(const System system, unsigned team_size, double ridge, const double* shifts) {
    const Team team(team_size);
    if (team.index() >= system.row_count) return;
    const Row row = fetch(system.rows + team.index());
    const double* block = system.row_blocks + row.block;
    const Factor factor = factor_of(system, row);
    const auto diagonal = [&](unsigned k) {
        return damped(__ldg(block + k * row.order + k), shifts, row.start + k, ridge);
    };
#pragma unroll 1
    for (unsigned i = 0; i < row.order; ++i) {
#pragma unroll 1
        for (unsigned j = team.lane; j < row.order; j += team.size)
            factor(i, j) = i == j ? diagonal(i) : __ldg(block + i * row.order + j);
    }
    if (!factor.invert(team, diagonal) && team.lane == 0) {
        atomicMax(&system.status->failed_row_complement, ~row.original);
        system.status->state = ROW_FAILED;
    }
}

// The partial sums of Σ Bᵀ A⁻¹ B on one patch, over a share of its tile's uses. A lane takes one
// entry's line of the patch, or only its diagonal entry.
template <int COLUMNS>
__device__ __forceinline__ void sum_patch(const System& system, const Share* shares,
                                          unsigned share_count, size_t column_len,
                                          double* partials) {
    constexpr int GROUP = COLUMNS < 8 ? COLUMNS : 8;
    Share share;
    if (!take_share(system, shares, share_count, share)) return;
    const PatchShape patch(fetch(system.tiles + share.tile), share.first_channel);
    const unsigned order = patch.order(), entry = min(lane_in_warp(), order - 1);
    const unsigned place = patch.place_in_tile(entry);
    const unsigned basis = patch.basis_of(entry), channel = patch.channel_of(entry);
    const bool is_sparse = system.channels != 0;
    const unsigned stride = is_sparse ? system.channels : patch.tile.len();

    double sums[COLUMNS] = {};
#pragma unroll 1
    for (unsigned u = share.first; u < share.end; ++u) {
        const Use use = fetch(system.uses + u);
        const Row row = fetch(system.rows + use.row);
        const Factor factor = factor_of(system, row);
        const double* values = system.term_values + use.values;
        const double* column =
            is_sparse ? system.jacobians + (row.start * stride + channel) : values + place;
        const double weight = is_sparse ? __ldg(values + basis) : 1.0;
#pragma unroll 1
        for (unsigned i = 0; i < row.order; ++i) {
            const double y =
                weight * factor.forward(i, [&](unsigned j) { return __ldg(column + j * stride); });
            const double scaled = factor(i, i) * y;
#pragma unroll
            for (int first = 0; first < COLUMNS; first += GROUP) {
                if (first >= order) break;
                for (int f = first; f < first + GROUP; ++f)
                    sums[f] =
                        fma(scaled, COLUMNS == 1 ? y : __shfl_sync(WHOLE_WARP, y, f), sums[f]);
            }
        }
    }
#pragma unroll
    for (int f = 0; f < COLUMNS; ++f) {
        if (f < order && lane_in_warp() < order)
            partials[f * column_len + share.partial + place] = sums[f];
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    arrow_sum_patches(const System system, const Share* shares, unsigned share_count,
                      size_t column_len, double* partials) {
    sum_patch<MAX_JACOBI_ORDER>(system, shares, share_count, column_len, partials);
}

extern "C" __global__ void __launch_bounds__(THREADS, 4)
    arrow_sum_diagonals(const System system, const Share* shares, unsigned share_count,
                        size_t column_len, double* partials) {
    sum_patch<1>(system, shares, share_count, column_len, partials);
}

enum Goal : unsigned { DIAGONAL, SCALAR_JACOBI, BLOCK_JACOBI };

// A team, with a lane for each entry, takes one patch of the damped C less the partial sums.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    arrow_finish_patches(const System system, unsigned team_size, unsigned goal, double ridge,
                         const double* shifts, const Runs* runs, size_t column_len,
                         const double* partials, double* preconditioner) {
    const Team team(team_size);
    // Not `is_idle`: this kernel changes the state, and a team must agree.
    if (team.index() >= system.patch_count || system.status->failed_row_complement) return;
    const Patch named = fetch(system.patches + team.index());
    const PatchShape patch(fetch(system.tiles + named.tile), named.first_channel);
    const Tile tile = patch.tile;
    const Runs tile_runs = fetch(runs + named.tile);
    const BorderPart own(system, named.tile, named.tile);
    const bool has_entry = team.lane < patch.order();
    const unsigned e = has_entry ? team.lane : 0;
    const unsigned place = patch.place_in_tile(e);
    const Factor factor = {preconditioner + patch.position(), patch.order(), system.beta_dim};

    const bool is_block = goal == BLOCK_JACOBI;
    // S is a difference, so its pivots are measured against the diagonal of the damped C.
    double border = 1.0, diagonal = 1.0;
#pragma unroll 1
    for (unsigned f = is_block ? 0 : e; has_entry && f <= e; ++f) {
        double entry = own.entry(system, tile, place, tile, patch.place_in_tile(f));
        if (f == e) entry = damped(entry, shifts, tile.start + place, ridge);
        border = entry;
        entry -= sum_runs(partials + (is_block ? f * column_len : 0), tile_runs, tile, place);
        (is_block ? factor(f, e) : preconditioner[tile.start + place]) = entry;
        diagonal = entry;
    }

    const bool is_positive =
        is_block ? factor.invert(team, [&](unsigned k) { return team.from_lane(border, k); })
                 : is_sound_pivot(diagonal, 1, border);
    if (!is_positive && goal != DIAGONAL) system.status->state = SCHUR_FAILED;
}
