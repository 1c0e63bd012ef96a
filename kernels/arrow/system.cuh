// An arrow system as the kernels see it. The structs mirror those in crates/arrow-schur/src:
// packed/pattern.rs, resident/plan.rs and pcg/gpu/arguments.rs, which say what the fields mean.
#pragma once

constexpr unsigned IDENTITY = 0xffffffffu;
constexpr int MAX_JACOBI_ORDER = 32;

struct alignas(16) Tile {
    unsigned start, basis, channels, jacobi_channels;

    __device__ unsigned len() const {
        return basis * channels;
    }
};

struct alignas(16) Row {
    unsigned order, start, block, original;
};

struct alignas(8) Term {
    unsigned tile, values;
};

struct alignas(8) Use {
    unsigned row, values;
};

struct Block {
    unsigned input, coupling, frame;
};

struct alignas(8) Span {
    unsigned first, end;
};

struct alignas(8) Patch {
    unsigned tile, first_channel;
};

struct alignas(16) Share {
    size_t partial;
    unsigned tile, is_border;
    unsigned first, end;
    unsigned first_basis, first_channel;
};

struct alignas(16) Runs {
    size_t start, count;
};

enum State : unsigned { RUNNING, PAUSED, ROW_FAILED, SCHUR_FAILED };

struct Status {
    double residual_squared, rhs_squared;
    double residual_energy, step, carry;
    size_t iterations;
    unsigned state, failed_row_complement;
    unsigned finished_blocks, padding;
    double rhs_energy, rhs_magnitude;
    double descent, curvature;
};

// Reads a record through the read-only cache, in as few loads as its alignment allows.
template <class T>
__device__ __forceinline__ T fetch(const T* from) {
    T record;
    if constexpr (alignof(T) == 16) {
        for (int i = 0; i < sizeof(T) / 16; ++i)
            reinterpret_cast<uint4*>(&record)[i] = __ldg(reinterpret_cast<const uint4*>(from) + i);
    } else if constexpr (alignof(T) == 8) {
        static_assert(sizeof(T) == 8);
        reinterpret_cast<uint2&>(record) = __ldg(reinterpret_cast<const uint2*>(from));
    } else {
        record = *from;
    }
    return record;
}

struct System {
    const Tile* tiles;
    const Row* rows;
    const unsigned* term_starts;
    const Term* terms;
    const Use* uses;
    const unsigned* block_starts;
    const Block* blocks;
    const double *row_blocks, *jacobians, *term_values, *couplings, *frames;
    const Row* visits;
    const Span* spans;
    const unsigned* bases;
    const Patch* patches;
    double* row_factors;
    Status* status;
    unsigned row_count, first_coupled_row, patch_count, beta_dim, channels;
    unsigned idle_from;

    // Work is queued before the host knows whether it is wanted, so each kernel asks this first.
    __device__ bool is_idle() const {
        return status->state >= idle_from;
    }
};

// A block of block Jacobi. Its entries run over the basis functions, and within each over channels.
struct PatchShape {
    Tile tile;
    unsigned first_channel, channels;

    __device__ PatchShape(Tile tile, unsigned first_channel)
        : tile(tile), first_channel(first_channel),
          channels(min(tile.jacobi_channels, tile.channels - first_channel)) {}

    __device__ unsigned order() const {
        return tile.basis * channels;
    }

    // Where its entries would start if β were ordered patch by patch.
    __device__ unsigned position() const {
        return tile.start + first_channel * tile.basis;
    }

    __device__ unsigned basis_of(unsigned entry) const {
        return entry / channels;
    }

    __device__ unsigned channel_of(unsigned entry) const {
        return first_channel + entry % channels;
    }

    __device__ unsigned place_in_tile(unsigned entry) const {
        return basis_of(entry) * tile.channels + channel_of(entry);
    }
};
