// The end of every kernel that uses the in-memory solver.
#pragma once

#include "batched/lu/batch.cuh"

template <class Solver, class Team>
__device__ __forceinline__ void substitute_all(const Batch& batch, long long system,
                                               const Solver& solver, const Team& team,
                                               LUStatus status) {
    bool finite = true;
#pragma unroll 1
    for (long long c = 0; c < batch.rhs_count; ++c)
        finite &= solver.substitute(batch.right_hand_side(system, c), batch.solution(system, c));
    team.sync();
    batch.report(system, solution_status(team, status, finite), team.rank, team.size);
}
