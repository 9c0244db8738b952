// What is done to each row alone.

__device__ inline float block_sum(float value) {
  __shared__ float sums[WARPS];
  value = lane_sum(value);
  if (threadIdx.x % LANES == 0) sums[threadIdx.x / LANES] = value;
  __syncthreads();
  float total = 0;
  for (int warp = 0; warp < WARPS; warp++) total += sums[warp];
  // The next call must not write before every thread has read.
  __syncthreads();
  return total;
}

template <class T> struct Normalise {
  Pack<T> *out;
  const Pack<T> *x, *gain, *bias;
  Size width;
  double epsilon;
};

// A block to a row. With a bias it is layer normalisation, and without one RMS normalisation.
template <class T> __device__ void normalise(const Normalise<T> &a) {
  if (threadIdx.x == 0) prefetch(a.gain, a.width * sizeof(Pack<T>));
  await_inputs();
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

// The first `heads` runs of `size` packs in each row, which are changed where they are.
template <class T> struct Heads {
  Pack<T> *x;
  const Pack<T> *factors;
  Size height, width, heads, size;
  double epsilon;
};

// RMS normalisation, a warp to a head. The factors are the gains of all the heads.
template <class T> __device__ void normalise_heads(const Heads<T> &a) {
  await_inputs();
  unsigned task = thread_number() / LANES, row = task / unsigned(a.heads);
  if (row >= a.height) return;
  Size start = task % unsigned(a.heads) * a.size, lane = threadIdx.x % LANES;
  Pack<T> *x = a.x + row * a.width + start;
  float squares = 0;
  for (Size at = lane; at < a.size; at += LANES) {
    Pack<T> pack = x[at];
    for (T value : pack.values) squares += widen(value) * widen(value);
  }
  float scale = 1 / sqrtf(lane_sum(squares) / (a.size * PACK) + float(a.epsilon));
  for (Size at = lane; at < a.size; at += LANES) {
    Pack<T> pack = x[at], gain = a.factors[start + at];
    for (int i = 0; i < PACK; i++)
      store(pack.values[i], widen(pack.values[i]) * scale * widen(gain.values[i]));
    x[at] = pack;
  }
}

// A thread to a pack of a head's first half. The factors are each row's cosines and sines.
template <class T> __device__ void rotate(const Heads<T> &a) {
  await_inputs();
  unsigned task = thread_number(), half = a.size / 2, in_row = a.heads * half;
  unsigned row = task / in_row, pair = task % in_row, within = pair % half;
  if (row >= a.height) return;
  Pack<T> *own = a.x + row * a.width + 2 * pair - within, first = own[0], second = own[half];
  const Pack<T> *angles = a.factors + row * a.size + within, cosines = angles[0], sines = angles[half];
  for (int i = 0; i < PACK; i++) {
    float x = widen(first.values[i]), y = widen(second.values[i]);
    float cosine = widen(cosines.values[i]), sine = widen(sines.values[i]);
    store(first.values[i], x * cosine - y * sine);
    store(second.values[i], y * cosine + x * sine);
  }
  own[0] = first;
  own[half] = second;
}

KERNEL(normalise_f32, Normalise<float>, 4, normalise)
KERNEL(normalise_bf16, Normalise<Bf16>, 4, normalise)
KERNEL(normalise_heads_f32, Heads<float>, 4, normalise_heads)
KERNEL(normalise_heads_bf16, Heads<Bf16>, 4, normalise_heads)
KERNEL(rotate_f32, Heads<float>, 4, rotate)
KERNEL(rotate_bf16, Heads<Bf16>, 4, rotate)
