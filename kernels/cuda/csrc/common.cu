// NVRTC compiles these files as one, and host.cpp includes them, so they use no header. Every kernel
// takes one struct of 64-bit words, which the Rust module of the file's name fills in order.

typedef long long Size;
constexpr int THREADS = 256, LANES = 32, WARPS = THREADS / LANES;
constexpr int PACK = 8, MOST_SEQUENCES = 64;

struct Bf16 {
  unsigned short bits;
};

// Widths are counted in these, so that a thread moves at least 16 bytes at a time.
template <class T> struct alignas(16) Pack {
  T values[PACK];
};

// A pack of bf16, as the tensor cores take it.
struct alignas(16) Pairs {
  unsigned pairs[PACK / 2];
};

// Some rows of a batch, with what a layer kept of the tokens before them and is to keep after them.
template <class T> struct Sequence {
  int start, rows;
  Size cached;
  const T *before;
  T *after;
};

__device__ inline float widen(float value) { return value; }
__device__ inline float widen(Bf16 value) { return __uint_as_float(unsigned(value.bits) << 16); }
__device__ inline void store(float &to, float value) { to = value; }
__device__ inline void store(Bf16 &to, float value) { to.bits = round_pair(value, 0); }

template <class T> __device__ inline T least(T a, T b) { return a < b ? a : b; }
__device__ inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }
__device__ inline Size thread_number() { return Size(blockIdx.x) * THREADS + threadIdx.x; }

// Over each run of `RUN` lanes.
template <int RUN = LANES> __device__ inline float lane_sum(float value) {
  UNROLL for (int distance = RUN / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(0xffffffff, value, distance);
  return value;
}

// `multiply` over 32 places of the shared side, of which each lane has a pack in each operand. A sum
// does not depend on their order, so they need no shuffling into the order that it documents.
__device__ inline void multiply_packs(float (&sums)[4], const Pairs (&a)[2], const Pairs &b) {
  UNROLL for (int at = 0; at < 4; at += 2)
    multiply(sums, {a[0].pairs[at], a[1].pairs[at], a[0].pairs[at + 1], a[1].pairs[at + 1]},
             b.pairs[at], b.pairs[at + 1]);
}
