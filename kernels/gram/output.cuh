// The finished Gram.
#pragma once

struct Output {
    double* gram; // packed, both triangles
    unsigned* non_finite;
    int columns;
    int accumulate;

    __device__ bool in_lower_triangle(int i, int j) const {
        return j <= i && i < columns;
    }

    __device__ double& at(int i, int j) const {
        return gram[static_cast<long long>(i) * columns + j];
    }

    __device__ void write_both(int i, int j, double value) const {
        at(i, j) = value;
        at(j, i) = value;
        if (!isfinite(value)) *non_finite = 1;
    }
};
