// A block's share of the rows of X, flowing through a ring of stages in shared memory.
#pragma once

#include "gram/square.cuh"

// The dynamic shared memory of every launch; `ring_bytes` in gram/gpu/plan.rs says the same. The
// smaller ring fits the cards that give a block 99 KiB.
constexpr int RingBytes = (__CUDA_ARCH__ >= 900 ? 133 : 98) * 1024;

extern __shared__ __align__(16) double ring_memory[];

// What a ring asks of its pass. Every strip of a Gram comes from X.
__device__ __forceinline__ const Pass& source(const Pass& pass, int /* strip */) {
    return pass;
}
__device__ constexpr bool is_shifted(const Pass&) {
    return Shifted;
}
__device__ __forceinline__ double2 shift_pair(const Pass& source, int column) {
    return load_pair(source.shift + column);
}

// A stage holds `Rows` rows of one or two strips of columns, side by side, and then their weights.
// Call `start` once, then `fetch` and `advance` in turn until there are no more stages.
template <int Threads, int Rows, int FirstWidth, int SecondWidth = 0, class Pass = ::Pass>
class Ring {
    static constexpr int Strips = SecondWidth ? 2 : 1;
    static constexpr int Pitch = FirstWidth + SecondWidth + 4;
    static constexpr int StageSize = Rows * Pitch + Rows;
    static constexpr int Depth = RingBytes / (StageSize * sizeof(double));
    static_assert(Pitch % 16 == 4, "fragments must load without bank conflicts");
    static_assert(Depth >= 3, "copies must run ahead of the stage that is being read");

  public:
    __device__ __forceinline__ Ring(const Pass& pass, const int (&first_column)[Strips])
        : pass(pass) {
#pragma unroll
        for (int strip = 0; strip < Strips; ++strip)
            column[strip] = source(pass, strip).clamp_pair(first_column[strip] + own_column(strip));
    }

    // Fills the ring and waits for its first stage. Only the block's last rows can be ragged, so
    // they go first, and the other stages need no bounds.
    __device__ __forceinline__ void start() {
        const unsigned stages = (pass.rows + Rows - 1) / Rows;
        next_row = stages * blockIdx.y / gridDim.y * Rows;
        last_row = (stages * (blockIdx.y + 1) / gridDim.y - 1) * Rows;
        fetch_ragged(last_row);
#pragma unroll 1
        for (int ahead = 0; ahead < Depth - 2; ++ahead)
            fetch_whole(next_row + ahead * Rows, (ahead + 1) * StageSize);
        await(true);
    }

    // Starts refilling the stage before the current one.
    __device__ __forceinline__ void fetch() {
        fetch_whole(next_row + (Depth - 2) * Rows,
                    (current ? current : Depth * StageSize) - StageSize);
    }

    // Waits for the next stage and turns to it. If there is none, returns false and stays, so that
    // a look-ahead still reads settled memory.
    __device__ __forceinline__ bool advance() {
        const bool more = next_row < last_row;
        next_row += Rows;
        if (more) current = current == (Depth - 1) * StageSize ? 0 : current + StageSize;
        await(more);
        return more;
    }

    // Where this lane's part of the fragment at (row, column) of any stage lies. Columns count
    // across both strips. Readers keep a few of these, and step from them by constants.
    __device__ static const double* place(int row, int column) {
        return ring_memory + ((row + lane_row()) * Pitch + column + lane_column());
    }

    __device__ static const double* place_of_weights(int row) {
        return ring_memory + (Rows * Pitch + row + lane_row());
    }

    __device__ __forceinline__ Fragment fragment(const double* place, int down, int across) const {
        const double* low = place + current + down * Pitch + across;
        return {load_pair(low), load_pair(low + 4 * Pitch)};
    }

    __device__ __forceinline__ Weights weights(const double* place, int down) const {
        const double* low = place + current + down;
        return {low[0], low[4]};
    }

  private:
    // A thread copies one pair of columns of each strip, in every `sweep`-th row from `own_row`.
    __device__ static constexpr int pairs(int strip) {
        return (strip ? SecondWidth : FirstWidth) / 2;
    }
    __device__ static constexpr int sweep(int strip) {
        return Threads / pairs(strip);
    }
    __device__ static int own_row(int strip) {
        return threadIdx.x / pairs(strip);
    }
    __device__ static int own_column(int strip) {
        return threadIdx.x % pairs(strip) * 2;
    }
    __device__ static double* own_weights(int stage) {
        return ring_memory + stage + Rows * Pitch + 2 * threadIdx.x;
    }

    // Calls visit(strip, rows past `own_row`, place in stage 0) for each of this thread's pairs.
    template <typename Visit>
    __device__ __forceinline__ static void for_own_pairs(Visit visit) {
#pragma unroll
        for (int strip = 0; strip < Strips; ++strip) {
            double* first = ring_memory + (own_row(strip) * Pitch + own_column(strip));
#pragma unroll
            for (int row = 0; row < Rows; row += sweep(strip))
                visit(strip, row, first + (row * Pitch + strip * FirstWidth));
        }
    }

    __device__ __forceinline__ void fetch_whole(int first_row, int stage) {
        if (first_row < last_row) {
            const int across[] = {opaque(column[0]), opaque(column[Strips - 1])};
            for_own_pairs([&](int strip, int row, double* place) {
                copy_pair_async(place + stage,
                                source(pass, strip).at(first_row + own_row(strip) + row, 0) +
                                    across[strip]);
            });
            if (threadIdx.x < Rows / 2)
                copy_pair_async(own_weights(stage), pass.weights + (first_row + 2 * threadIdx.x));
        }
        commit_copies();
    }

    // Starts filling the first stage, with zeros for the rows and weights past the end.
    __device__ __forceinline__ void fetch_ragged(int first_row) {
        const int left = pass.rows - first_row;
        for_own_pairs([&](int strip, int row, double* place) {
            row += own_row(strip);
            const double* from =
                source(pass, strip).at(first_row + min(row, left - 1), column[strip]);
            copy_pair_async(place, from, row < left ? 2 : 0);
        });
        if (threadIdx.x < Rows / 2) {
            const int row = 2 * threadIdx.x, present = max(0, min(left - row, 2));
            copy_pair_async(own_weights(0), pass.weights + first_row + (present ? row : 0),
                            present);
        }
        commit_copies();
    }

    // Each thread shifts the pairs that it copied itself, which it may touch before the barrier.
    __device__ __forceinline__ void await(bool fresh) {
        wait_for_copies<Depth - 2>();
        if (is_shifted(pass) && fresh) {
            double2 shift[Strips];
#pragma unroll
            for (int strip = 0; strip < Strips; ++strip)
                shift[strip] = shift_pair(source(pass, strip), opaque(column[strip]));
            for_own_pairs([&](int strip, int, double* place) {
                store_pair(place + current, load_pair(place + current) - shift[strip]);
            });
        }
        __syncthreads();
    }

    const Pass& pass;
    int column[Strips];
    int next_row, last_row; // where the next stage and the ragged one begin in X
    int current = 0;        // where the current stage begins in the ring
};
