// What the two Cholesky modules share. The structs mirror those in cholesky/gpu/operands.rs.
#pragma once

// What is added to a matrix before it is factored. At most one of the three is not zero or null.
struct Penalty {
    const double* matrix;
    const double* diagonal;
    double ridge;
};

// How a factorization ended. It starts out zeroed.
struct Outcome {
    double log_det;
    unsigned overflowed;   // 1 if the penalised matrix holds a NaN or an infinity
    unsigned failed_pivot; // counted from 1
};
