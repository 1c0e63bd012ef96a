// ptx: crates/linalg-gpu/ptx/repack.ptx for sm_70
//
// Copies a strided matrix into a panel: row-major, with zeros from `columns` up to `stride`.

constexpr int THREADS = 256;
constexpr int TILE_ENTRIES = 1024;
constexpr int MAX_WIDTH = 32;

// Block (i, j) moves a tile of 2^width_bits columns, at most 32, through shared memory, so that the
// reads follow the source's shorter stride and the writes follow the panel's rows.
extern "C" __global__ void __launch_bounds__(THREADS)
    repack_panel(const double* __restrict__ source, size_t row_stride, size_t column_stride,
                 double* __restrict__ panel, int rows, int columns, int stride, int width_bits) {
    constexpr int PASSES = TILE_ENTRIES / THREADS;
    // Column-major, each column padded by an entry to spread a row over the banks.
    __shared__ double tile[TILE_ENTRIES + MAX_WIDTH];
    const int width = 1 << width_bits;
    const int height = TILE_ENTRIES >> width_bits;
    const int first_row = blockIdx.x * height;
    const int first_column = blockIdx.y * width;

    const bool down_columns = row_stride < column_stride;
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass) {
        const int entry = pass * THREADS + threadIdx.x;
        const int i = down_columns ? entry & (height - 1) : entry >> width_bits;
        const int j = down_columns ? (entry << width_bits) / TILE_ENTRIES : entry & (width - 1);
        const int row = first_row + i;
        const int column = first_column + j;
        const bool inside = row < rows && column < columns;
        tile[j * (height + 1) + i] =
            inside ? source[row * row_stride + column * column_stride] : 0.0;
    }
    __syncthreads();
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass) {
        const int entry = pass * THREADS + threadIdx.x;
        const int i = entry >> width_bits;
        const int j = entry & (width - 1);
        const int row = first_row + i;
        const int column = first_column + j;
        if (row < rows && column < stride)
            panel[size_t(row) * stride + column] = tile[j * (height + 1) + i];
    }
}
