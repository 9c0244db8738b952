// Dyad's fused kernels. NVRTC compiles this file for the card, and host.cpp includes it, so it uses
// no header. Every kernel takes one struct of 64-bit words, which src/fused.rs fills in order.

typedef long long Size;
constexpr int THREADS = 256, LANES = 32, WARPS = THREADS / LANES;
constexpr int PACK = 8, MOST_PREFIXES = 128;

struct Bf16 {
  unsigned short bits;
};

// Widths are counted in these, so that a thread moves at least 16 bytes at a time.
template <class T> struct alignas(16) Pack {
  T values[PACK];
};

__device__ inline float widen(float value) { return value; }
__device__ inline float widen(Bf16 value) { return __uint_as_float(unsigned(value.bits) << 16); }
__device__ inline void store(float &to, float value) { to = value; }

// Rounds to the nearest, and a tie to the even one.
__device__ inline void store(Bf16 &to, float value) {
  unsigned bits = __float_as_uint(value);
  to.bits = value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

__device__ inline float warp_sum(float value) {
  for (int distance = LANES / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(0xffffffff, value, distance);
  return value;
}

__device__ inline float block_sum(float value) {
  __shared__ float sums[WARPS];
  value = warp_sum(value);
  if (threadIdx.x % LANES == 0) sums[threadIdx.x / LANES] = value;
  __syncthreads();
  float total = 0;
  for (int warp = 0; warp < WARPS; warp++) total += sums[warp];
  // The next call must not write before every thread has read.
  __syncthreads();
  return total;
}

// How many of the rising `ends` are at most `index`.
__device__ inline Size segment_of(Size index, const Size *ends, Size count) {
  Size low = 0;
  while (low < count) {
    Size middle = (low + count) / 2;
    if (ends[middle] <= index) low = middle + 1;
    else count = middle;
  }
  return low;
}

template <class T> struct Normalise {
  Pack<T> *out;
  const Pack<T> *x, *gain, *bias;
  Size width;
  double epsilon;
};

// A block to a row. With a bias it is layer normalisation, and without one RMS normalisation.
template <class T> __device__ void normalise(const Normalise<T> &a) {
  const Pack<T> *x = a.x + blockIdx.x * a.width;
  float count = a.width * PACK, mean = 0, squares = 0;
  if (a.bias) {
    for (Size at = threadIdx.x; at < a.width; at += THREADS) {
      Pack<T> pack = x[at];
      for (T value : pack.values) mean += widen(value);
    }
    mean = block_sum(mean) / count;
  }
  for (Size at = threadIdx.x; at < a.width; at += THREADS) {
    Pack<T> pack = x[at];
    for (T value : pack.values) squares += (widen(value) - mean) * (widen(value) - mean);
  }
  float scale = 1 / sqrtf(block_sum(squares) / count + float(a.epsilon));
  for (Size at = threadIdx.x; at < a.width; at += THREADS) {
    Pack<T> pack = x[at], gain = a.gain[at], bias = a.bias ? a.bias[at] : Pack<T>{};
    for (int i = 0; i < PACK; i++) {
      float standard = (widen(pack.values[i]) - mean) * scale;
      store(pack.values[i], standard * widen(gain.values[i]) + widen(bias.values[i]));
    }
    a.out[blockIdx.x * a.width + at] = pack;
  }
}

template <class T> struct Gate {
  Pack<T> *out;
  const Pack<T> *gate_up;
  Size height, width;
};

// silu(gate) * up, a thread to a pack.
template <class T> __device__ void gate(const Gate<T> &a) {
  Size at = Size(blockIdx.x) * THREADS + threadIdx.x, row = at / a.width;
  if (row >= a.height) return;
  Pack<T> pack = a.gate_up[at + row * a.width], up = a.gate_up[at + (row + 1) * a.width];
  for (int i = 0; i < PACK; i++) {
    float value = widen(pack.values[i]);
    store(pack.values[i], value / (1 + expf(-value)) * widen(up.values[i]));
  }
  a.out[at] = pack;
}

template <class T> struct RotateAndGather {
  Pack<T> *keys_values, *qkv;
  const Pack<T> *angles;
  const int *sources;
  Size height, query_width, key_width, half_head, prefix_count;
  Size prefix_ends[MOST_PREFIXES];
  const Pack<T> *prefixes[MOST_PREFIXES];
};

// A block to a row of `keys_values`. Its source is a row of a prefix, which is copied, or a row of
// `qkv`, whose keys are rotated on the way and whose queries are rotated where they are.
template <class T> __device__ void rotate_and_gather(const RotateAndGather<T> &a) {
  Size source = a.sources[blockIdx.x], width = 2 * a.key_width;
  Size prefix = segment_of(source, a.prefix_ends, a.prefix_count);
  Size row = source - (prefix ? a.prefix_ends[prefix - 1] : 0);
  Pack<T> *out = a.keys_values + blockIdx.x * width;
  if (row < 0) return;
  if (prefix < a.prefix_count) {
    const Pack<T> *cached = a.prefixes[prefix] + row * width;
    for (Size at = threadIdx.x; at < width; at += THREADS) out[at] = cached[at];
    return;
  }
  if (row >= a.height) return;
  Pack<T> *own = a.qkv + row * (a.query_width + width);
  const Pack<T> *angles = a.angles + row * 2 * a.half_head;
  for (Size pair = threadIdx.x; pair < (a.query_width + a.key_width) / 2; pair += THREADS) {
    Size within = pair % a.half_head, at = 2 * pair - within;
    Pack<T> first = own[at], second = own[at + a.half_head];
    Pack<T> cosines = angles[within], sines = angles[within + a.half_head];
    for (int i = 0; i < PACK; i++) {
      float x = widen(first.values[i]), y = widen(second.values[i]);
      float cosine = widen(cosines.values[i]), sine = widen(sines.values[i]);
      store(first.values[i], x * cosine - y * sine);
      store(second.values[i], y * cosine + x * sine);
    }
    Pack<T> *to = at < a.query_width ? own + at : out + (at - a.query_width);
    to[0] = first;
    to[a.half_head] = second;
  }
  for (Size at = a.key_width + threadIdx.x; at < width; at += THREADS)
    out[at] = own[a.query_width + at];
}

struct Segment {
  const float *matrix;
  Size width, vector_start;
};

struct Products {
  float *out;
  const Size *ends;
  const Segment *segments;
  const float *vectors;
  Size count;
};

// A warp to a product. Each segment has a matrix and a vector of its own.
__device__ inline void products(const Products &a) {
  Size at = Size(blockIdx.x) * WARPS + threadIdx.x / LANES, lane = threadIdx.x % LANES;
  Size index = segment_of(at, a.ends, a.count);
  if (index == a.count) return;
  Segment segment = a.segments[index];
  const float *row = segment.matrix + (at - (index ? a.ends[index - 1] : 0)) * segment.width;
  const float *vector = a.vectors + segment.vector_start;
  float sum = 0;
  for (Size column = lane; column < segment.width; column += LANES)
    sum += row[column] * vector[column];
  sum = warp_sum(sum);
  if (lane == 0) a.out[at] = sum;
}

#ifndef KERNEL
#define KERNEL(name, function, Arguments) \
  extern "C" __global__ void __launch_bounds__(THREADS) name(const Arguments a) { function(a); }
#endif

KERNEL(normalise_f32, normalise, Normalise<float>)
KERNEL(normalise_bf16, normalise, Normalise<Bf16>)
KERNEL(gate_f32, gate, Gate<float>)
KERNEL(gate_bf16, gate, Gate<Bf16>)
KERNEL(rotate_and_gather_f32, rotate_and_gather, RotateAndGather<float>)
KERNEL(rotate_and_gather_bf16, rotate_and_gather, RotateAndGather<Bf16>)
KERNEL(products_f32, products, Products)
