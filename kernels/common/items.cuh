// A loop in which the grid's threads take items in turn.
#pragma once

__device__ __forceinline__ size_t first_item() {
    return size_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ size_t item_step() {
    return size_t(gridDim.x) * blockDim.x;
}
