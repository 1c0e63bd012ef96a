// ptx: crates/regression/ptx/glm.ptx for sm_70
//
// The pass of a generalised linear model's sweep, for a Gram to follow.

#include "gram/sweep.cuh"
#include "regression/glm_map.cuh"

SWEEP_KERNELS(GlmMap)
