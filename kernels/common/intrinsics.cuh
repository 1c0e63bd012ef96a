// Every line of inline PTX, behind plain functions. These need sm_80 or later.
#pragma once

// c (8 x 8) += a (8 x 4) * b (4 x 8) on the FP64 tensor cores.
__device__ __forceinline__ void mma_m8n8k4(double& c0, double& c1, double a, double b) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
        : "+d"(c0), "+d"(c1)
        : "d"(a), "d"(b));
}

// c (16 x 8) += a (16 x 8) * b (8 x 8) on the FP64 tensor cores. With g = lane / 4 and
// t = lane % 4, a lane holds
//   a at (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4),
//   b at (t, g), (t + 4, g),
//   c at (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1).
__device__ __forceinline__ void mma_m16n8k8(double (&c)[4], const double (&a)[4],
                                            const double (&b)[2]) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
        "{%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#else
    mma_m8n8k4(c[0], c[1], a[0], b[0]);
    mma_m8n8k4(c[2], c[3], a[1], b[0]);
    mma_m8n8k4(c[0], c[1], a[2], b[1]);
    mma_m8n8k4(c[2], c[3], a[3], b[1]);
#endif
}

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// Starts copying one float or double from global memory to a `shared_address`.
template <class T>
__device__ __forceinline__ void copy_async(unsigned to, const T* from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(sizeof(T))
                 : "memory");
}

// Reads a float or a double at a `shared_address`.
template <class T>
__device__ __forceinline__ T load_shared(unsigned from) {
    T value;
    if constexpr (sizeof(T) == sizeof(float))
        asm volatile("ld.shared.f32 %0, [%1];" : "=f"(value) : "r"(from) : "memory");
    else
        asm volatile("ld.shared.f64 %0, [%1];" : "=d"(value) : "r"(from) : "memory");
    return value;
}

// Starts copying two doubles from global to shared memory.
__device__ __forceinline__ void copy_pair_async(double* to, const double* from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from));
}

// The same, but reads only `count` (0, 1 or 2) doubles and writes zeros for the rest.
__device__ __forceinline__ void copy_pair_async(double* to, const double* from, int count) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
                 "l"(from), "r"(8 * count));
}

// Closes the group of copies that this thread has started since the last call.
__device__ __forceinline__ void commit_copies() {
    asm volatile("cp.async.commit_group;");
}

// Waits until at most `Pending` of this thread's groups are unfinished.
template <int Pending>
__device__ __forceinline__ void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Reads shared memory at every call, where the compiler would spend registers to keep the value.
__device__ __forceinline__ double2 reload_shared(const double2* from) {
    double2 pair;
    asm volatile("ld.volatile.shared.v2.f64 {%0,%1}, [%2];"
                 : "=d"(pair.x), "=d"(pair.y)
                 : "r"(shared_address(from)));
    return pair;
}

// Hides that `value` never changes, so that no register is spent to keep what is derived from it.
__device__ __forceinline__ int opaque(int value) {
    asm volatile("" : "+r"(value));
    return value;
}

// Starts copying one element of 4 or 8 bytes from global to shared memory.
template <class E>
__device__ __forceinline__ void copy_element_async(E* to, const E* from) {
    copy_async(shared_address(to), from);
}

// Waits for every copy that this thread has started.
__device__ __forceinline__ void wait_for_all_copies() {
    asm volatile("cp.async.wait_all;" ::: "memory");
}

__device__ __forceinline__ long long opaque_wide(long long value) {
    asm volatile("" : "+l"(value));
    return value;
}
