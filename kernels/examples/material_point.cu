// One implicit step of Norton viscoplasticity, a thread to a point. The Jacobian is built in
// registers and solved there, so only the strain, the stress and the tangent touch memory. The
// equations are set out in its twin, crates/examples/src/material_point/newton.rs.
//
// ptx: crates/examples/ptx/material_point.ptx for sm_70

#include <cooperative_lu.cuh>
#include <math_constants.h>

struct Norton {
    double lambda, mu, drag_stress, creep_at_drag_stress;
    unsigned exponent, max_iterations;
};

constexpr int Unknowns = 7;
constexpr double Tolerance = 1e-12;

// One thread holds all seven rows, so it needs no workspace and no barrier, and each point can
// leave the loop when it has converged.
using Solver = gramlin::StaticLU<double, Unknowns, Unknowns>;
using Vector = double[Unknowns];

__device__ __forceinline__ void write_stress(const Norton& law, const Vector& elastic_strain,
                                             bool solved, gramlin::Strided<double> stress) {
    const double pressure =
        law.lambda * (elastic_strain[0] + elastic_strain[1] + elastic_strain[2]);
#pragma unroll
    for (int i = 0; i < 6; ++i)
        stress[i] = solved ? 2 * law.mu * elastic_strain[i] + (i < 3 ? pressure : 0) : CUDART_NAN;
}

__device__ __forceinline__ void linearize(const Norton& law, const double (&strain)[6],
                                          const Vector& y, Solver::Registers& jacobian,
                                          Vector& residual) {
    const double mean = (y[0] + y[1] + y[2]) / 3;
    double normal[6], squares = 0;
#pragma unroll
    for (int i = 0; i < 6; ++i) {
        normal[i] = 2 * law.mu * (y[i] - (i < 3 ? mean : 0));
        squares += normal[i] * normal[i];
    }
    const double q = sqrt(1.5 * squares), per_q = q > 0 ? 1 / q : 0;
    double creep_per_q = law.creep_at_drag_stress / law.drag_stress;
    for (unsigned power = 1; power < law.exponent; ++power) creep_per_q *= q / law.drag_stress;
    const double turning = 2 * law.mu * y[6] * per_q;

#pragma unroll
    for (int i = 0; i < 6; ++i) normal[i] *= 1.5 * per_q;
#pragma unroll
    for (int i = 0; i < 6; ++i) {
#pragma unroll
        for (int j = 0; j < 6; ++j) {
            const double projector = 1.5 * (i == j) - 0.5 * (i < 3 && j < 3);
            jacobian(i, j) = (i == j) + turning * (projector - normal[i] * normal[j]);
        }
        jacobian(i, 6) = normal[i];
        jacobian(6, i) = -2 * law.mu * law.exponent * creep_per_q * normal[i];
        residual[i] = y[i] - strain[i] + y[6] * normal[i];
    }
    jacobian(6, 6) = 1;
    residual[6] = y[6] - creep_per_q * q;
}

// Entry e of point p is at e * points + p. The outputs are the stress, the tangent's six columns
// and the count of iterations.
extern "C" __global__ void material_point(Norton law, unsigned points, const double* strains,
                                          double* outputs) {
    const size_t point = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (point >= points) return;
    const auto output = [&](size_t entry) {
        return gramlin::Strided<double>(outputs + entry * points + point, points);
    };

    double strain[6], scale = 0;
    Vector y = {};
#pragma unroll
    for (int i = 0; i < 6; ++i) {
        y[i] = strain[i] = strains[i * size_t(points) + point];
        scale = fmax(scale, fabs(strain[i]));
    }

    const Solver lu(gramlin::Layout::ColMajor);
    Solver::Registers jacobian;
    unsigned iterations = 0;
    bool solved = false;
    while (!solved && iterations < law.max_iterations) {
        ++iterations;
        Vector step;
        linearize(law, strain, y, jacobian, step);
        if (!lu.solve_inplace(0, jacobian, step).ok()) break;
        solved = true;
#pragma unroll
        for (int i = 0; i < Unknowns; ++i) {
            y[i] -= step[i];
            solved &= fabs(step[i]) <= Tolerance * scale;
        }
    }

#pragma unroll 1
    for (int j = 0; j < 6 && solved; ++j) {
        Vector column;
        solved = lu.substitute_canonical(0, jacobian, j, column).ok();
        write_stress(law, column, solved, output(6 + 6 * j));
    }
    write_stress(law, y, solved, output(0));
    if (!solved)
        for (int entry = 0; entry < 36; ++entry) output(6)[entry] = CUDART_NAN;
    output(42)[0] = iterations;
}
