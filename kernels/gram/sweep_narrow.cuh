// A whole sweep of up to 64 columns in one reading of X: the weights, the totals and the Gram. The
// launch shapes come from sweep/plan.rs. A map's module ends with SWEEP_NARROW_KERNEL(Map, Edge).
//
// Each warp keeps the whole triangle, and a stage of 32 rows of its own in shared memory. It reads
// the stage three ways: a row to a lane, for η and the map; a pair of columns to a lane, for Xᵀs
// and Xᵀw; and in fragments, for the tensor cores. It refills each band of eight rows as soon as
// that is in registers. Warps never wait for each other, so some load while others map or multiply.
#pragma once

#include "gram/sweep_pass.cuh"
#include "gram/triangle.cuh"

constexpr int NarrowWarps = 4, StageRows = WARP_SIZE;

template <int Edge>
class Stage {
  public:
    // In pairs. The two past a row's end keep fragments apart in the banks, and one holds its
    // factor.
    static constexpr int Pairs = Edge / 2, Pitch = Pairs + 2;
    // The rows whose pairs a warp takes at once.
    static constexpr int Levels = WARP_SIZE / Pairs;

    // Starts copying a band of the stage that begins at row `first`, with zeros past X's edges.
    __device__ __forceinline__ void fetch(const SweepPass& pass, int first, int band) const {
        const unsigned pairs = (pass.columns + 1) / 2,
                       own = unsigned(opaque(threadIdx.x)) % WARP_SIZE;
        const int top = first + 8 * band, left = pass.rows - top;
        const double* from = pass.x + size_t(min(top, pass.rows - 1)) * (2 * pairs);
        double2* const tile = rows + 8 * band * Pitch;
#pragma unroll
        for (unsigned k = 0; k < 8 * Pairs; k += WARP_SIZE) {
            const unsigned row = k / Pairs + (k % Pairs + own) / Pairs;
            const unsigned pair = (k % Pairs + own) % Pairs;
            const bool is_in_x = int(row) < left && pair < pairs;
            double2* to = tile + row * Pitch + pair;
            if (Edge <= 16 && pass.columns == 1) {
                *to = {is_in_x ? __ldg(pass.x + top + row) : 0.0, 0.0};
            } else {
                const unsigned at = is_in_x ? 2 * (row * pairs + pair) : 0;
                copy_pair_async(&to->x, from + at, is_in_x ? 2 : 0);
            }
        }
    }

    // Shifts this lane's row in place, and gives its products with the coefficients and the step.
    __device__ __forceinline__ double2 shift_and_dot(const double2 (&constants)[3][Pairs]) const {
        double2 sums[2] = {};
        // Rows four apart share their banks, so they take each two pairs in opposite orders.
        const int swap = lane / 4 % 2;
#pragma unroll 2
        for (int k = 0; k < Pairs; k += 2)
#pragma unroll
            for (int half = 0; half < 2; ++half) {
                const int pair = k + (half ^ swap);
                double2& entry = rows[lane * Pitch + pair];
                const double2 x = entry = entry - constants[2][pair];
                sums[half] = add_dots(x, constants[0][pair], constants[1][pair], sums[half]);
            }
        return {sums[0].x + sums[1].x, sums[0].y + sums[1].y};
    }

    __device__ __forceinline__ double2& factor(int row) const {
        return rows[row * Pitch + Pairs];
    }

    __device__ __forceinline__ void add_to(Moments& moments) const {
        if (lane >= Levels * Pairs) return;
#pragma unroll 4
        for (int k = 0; k < StageRows; k += Levels) {
            const int row = k + lane / Pairs;
            moments.add(rows[row * Pitch + lane % Pairs], factor(row));
        }
    }

    __device__ __forceinline__ Band<Edge> band(int index) const {
        const double2 *low = rows + (8 * index + lane_row()) * Pitch, *high = low + 4 * Pitch;
        Band<Edge> x;
#pragma unroll
        for (int j = 0; j < Band<Edge>::Whole; ++j)
            x.whole[j] = {low[8 * j + lane / 4], high[8 * j + lane / 4]};
        if (Band<Edge>::HasRest) {
            x.rest_low = (&low->x)[Edge - 8 + lane / 4];
            x.rest_high = (&high->x)[Edge - 8 + lane / 4];
        }
        return x;
    }

    const int lane = threadIdx.x % WARP_SIZE, warp = threadIdx.x / WARP_SIZE;

  private:
    double2* const rows = sweep_memory + warp * StageRows * Pitch;
};

template <int Edge, typename Map>
__device__ __forceinline__ void sweep_narrow(const SweepPass& pass, const Map& map, double* tiles) {
    constexpr int Pairs = Stage<Edge>::Pairs, Levels = Stage<Edge>::Levels;
    __shared__ double2 constants[3][Pairs];
    const Stage<Edge> stage{};
    const int stride = gridDim.x * NarrowWarps * StageRows;
    int first = (blockIdx.x * NarrowWarps + stage.warp) * StageRows;
    if (first < pass.rows) {
#pragma unroll 1
        for (int band = 0; band < StageRows / 8; ++band) stage.fetch(pass, first, band);
    }
    if (threadIdx.x < Pairs) {
        constants[0][threadIdx.x] = pair_of(pass.coefficients, pass.columns, threadIdx.x);
        constants[1][threadIdx.x] = pair_of(pass.step, pass.columns, threadIdx.x);
        constants[2][threadIdx.x] = pair_of(pass.shift, pass.columns, threadIdx.x);
    }
    __syncthreads();

    Triangle<Edge> gram = {};
    Moments moments = {};
    double scalars[SCALARS] = {};
#pragma unroll 1
    for (; first < pass.rows; first += stride) {
        const int row = first + stage.lane;
        const auto entries = Map::load(pass.vectors, min(row, pass.rows - 1));
        wait_for_all_copies();
        __syncwarp();
        const double2 products = stage.shift_and_dot(constants);
        double2 factor = {0.0, 0.0};
        if (row < pass.rows) {
            factor = map.apply(entries, products, scalars);
            pass.weights[row] = factor.y;
        }
        stage.factor(stage.lane) = factor;
        __syncwarp();
        stage.add_to(moments);
#pragma unroll 1
        for (int band = 0; band < StageRows / 8; ++band) {
            const Band<Edge> x = stage.band(band);
            const int low = 8 * band + lane_row();
            const Weights weights = {stage.factor(low).y, stage.factor(low + 4).y};
            __syncwarp();
            if (first + stride < pass.rows) stage.fetch(pass, first + stride, band);
            gram.add(x, weights);
        }
    }

    // The lanes that hold moments close up, to make one table of the whole block's.
    __syncthreads();
    Moments* table = reinterpret_cast<Moments*>(sweep_memory);
    if (stage.lane < Levels * Pairs) table[stage.warp * Levels * Pairs + stage.lane] = moments;
    __syncthreads();
    if (threadIdx.x < NarrowWarps * Levels * Pairs) moments = table[threadIdx.x];
    __syncthreads();
    double* room = &sweep_memory->x;
    moments.store_sums(pass, room, NarrowWarps * Levels, Pairs);
    if (sum_in_turns<NarrowWarps>(gram.parts, room, stage.warp))
        gram.store(tiles + blockIdx.x * Edge * Edge);
    store_scalars<NarrowWarps>(pass, scalars);
}

// So many blocks fit a multiprocessor's registers; sweep/plan.rs sizes the grid by the same
// numbers.
#define SWEEP_NARROW_KERNEL(Map, Edge)                                                             \
    extern "C" __global__ void __launch_bounds__(NarrowWarps* WARP_SIZE, Edge <= 24   ? 4          \
                                                                         : Edge <= 40 ? 3          \
                                                                                      : 2)         \
        sweep_narrow(const SweepPass pass, const Map map, double* tiles) {                         \
        sweep_narrow<Edge>(pass, map, tiles);                                                      \
    }
