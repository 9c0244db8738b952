// The instructions that the kernels need and C++ lacks. host.cpp has a stand-in for each.

#define UNROLL _Pragma("unroll")
#define KERNEL(name, Arguments, blocks_together, ...)                     \
  extern "C" __global__ void __launch_bounds__(THREADS, blocks_together) \
      name(const __grid_constant__ Arguments a) {                         \
    __VA_ARGS__(a);                                                       \
  }

// Both rounded to bf16.
__device__ inline unsigned round_pair(float low, float high) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// A warp adds the product of a 16 x 16 and a 16 x 8 matrix. With g = lane / 4 and t = lane % 4, a
// lane has rows g and g + 8 of `a` and `sums`, and column g of `b`. Its pairs of `a` and `b` are
// at 2t and 2t + 8 along the shared side, and its sums are in columns 2t and 2t + 1.
__device__ inline void multiply(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Reads 16 bytes, and leaves the multiprocessor's cache to what is read again.
__device__ inline void read_once(unsigned (&to)[4], const void *from) {
  asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "l"(from));
}

__device__ inline void prefetch(const void *from, unsigned bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
#endif
}

// From Hopper on, a kernel starts while the one before it runs. So each must call this before it
// reads or writes anything.
__device__ inline void await_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}
