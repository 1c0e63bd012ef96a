// ptx: crates/regression/ptx/glm_16_sm90.ptx for sm_90 -DEDGE=16
// ptx: crates/regression/ptx/glm_32_sm90.ptx for sm_90 -DEDGE=32
// ptx: crates/regression/ptx/glm_48_sm90.ptx for sm_90 -DEDGE=48
// ptx: crates/regression/ptx/glm_64_sm90.ptx for sm_90 -DEDGE=64
// ptx: crates/regression/ptx/glm_8_sm80.ptx for sm_80 -DEDGE=8
// ptx: crates/regression/ptx/glm_16_sm80.ptx for sm_80 -DEDGE=16
// ptx: crates/regression/ptx/glm_24_sm80.ptx for sm_80 -DEDGE=24
// ptx: crates/regression/ptx/glm_32_sm80.ptx for sm_80 -DEDGE=32
// ptx: crates/regression/ptx/glm_40_sm80.ptx for sm_80 -DEDGE=40
// ptx: crates/regression/ptx/glm_48_sm80.ptx for sm_80 -DEDGE=48
// ptx: crates/regression/ptx/glm_56_sm80.ptx for sm_80 -DEDGE=56
// ptx: crates/regression/ptx/glm_64_sm80.ptx for sm_80 -DEDGE=64
//
// The whole sweep of a generalised linear model of up to EDGE columns, in one reading of X.

#include "gram/sweep_narrow.cuh"
#include "regression/glm_map.cuh"

SWEEP_NARROW_KERNEL(GlmMap, EDGE)
