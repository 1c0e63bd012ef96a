// How a block's threads share out a tile of systems so that neighbours touch neighbouring memory.
#pragma once

#include "batched/cholesky/job.cuh"
#include "common/intrinsics.cuh"

constexpr int THREADS = 64;

// Divides numbers below 4,096 by a divisor of at most 64.
struct Divisor {
    unsigned value;
    unsigned scaled_reciprocal;

    __device__ unsigned quotient(unsigned number) const {
        return number * scaled_reciprocal >> 20;
    }
};

// What a thread's inner loop steps through: the systems, or in a tile of one system its lines.
enum Items : unsigned { SYSTEMS, COLUMNS, ROWS };

// Mirrors cholesky/gpu/plan.rs.
struct Walk {
    Divisor run;      // the threads that lie side by side in memory
    Divisor line;     // the entries of a column, or of a row if `along_rows`
    unsigned runs;    // THREADS / run
    unsigned entries; // of one item
    unsigned across_items;
    unsigned along_rows;
    Items items;
};

// Bit i stands for the tile's item i.
using Set = unsigned long long;

// For a count from 1 to 64.
__device__ __forceinline__ Set first_items(unsigned count) {
    return ~Set(0) >> (64 - count);
}

// The items to visit, and how far apart they are in global and in shared memory.
struct Chosen {
    Set items;
    size_t stride;
    unsigned pitch;
};

// Every thread of a warp must call this.
template <class Test>
__device__ __forceinline__ Set systems_where(unsigned count, Test test) {
    const unsigned lane = threadIdx.x % 32;
    const Set low = __ballot_sync(~0u, lane < count && test(lane));
    const Set high = __ballot_sync(~0u, lane + 32 < count && test(lane + 32));
    return low | high << 32;
}

// Shares out the entries of a tile that starts at `origin`. For each of this thread's places in an
// item, `at(row, column, each)` may call `each(first item's slot, visit)`, which then calls
// `visit(slot's address, entry)` for every chosen item. In that inner loop addresses only advance.
template <class T, class At>
__device__ __forceinline__ void walk_tile(const Walk& walk, const Operand<T>& operand, T* origin,
                                          Chosen chosen, At at) {
    const unsigned run = walk.run.quotient(threadIdx.x);
    if (run >= walk.runs) return;
    const unsigned place = threadIdx.x - run * walk.run.value;
    const bool across = walk.across_items;
    const unsigned my_item = across ? place : run;
    const unsigned item_step = across ? walk.run.value : walk.runs;
    const unsigned entry_step = across ? walk.runs : walk.run.value;
    const unsigned end = 64 - __clzll(chosen.items);
    const bool has_gaps = chosen.items & (chosen.items + 1);
    const size_t address_step = item_step * chosen.stride;
    origin += my_item * chosen.stride;
#pragma unroll 1
    for (unsigned entry = across ? run : place; entry < walk.entries; entry += entry_step) {
        const unsigned line = walk.line.quotient(entry);
        const unsigned within = entry - line * walk.line.value;
        const unsigned row = walk.along_rows ? line : within;
        const unsigned column = walk.along_rows ? within : line;
        at(row, column, [&](T* first_slot, auto visit) {
            T* address = origin + row * operand.row_stride + column * operand.column_stride;
            unsigned slot = shared_address(first_slot + my_item * chosen.pitch);
            const auto for_items = [&](auto is_chosen) {
#pragma unroll 1
                for (unsigned item = my_item; item < end; item += item_step) {
                    slot = opaque(slot);
                    if (is_chosen(item)) visit(slot, *address);
                    address += address_step;
                    slot += item_step * chosen.pitch * sizeof(T);
                }
            };
            if (has_gaps)
                for_items([&](unsigned item) { return chosen.items >> item & 1; });
            else
                for_items([](unsigned) { return true; });
        });
    }
}
