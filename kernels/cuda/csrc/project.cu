// Linear layers and their activations.

// In the order of `dyad_kernels::Activation`.
enum Activation : Size { IDENTITY, GELU, GELU_TANH, SIGMOID, SILU, SWIGLU, GEGLU };

// Of a gated activation, what is done to the gate.
__device__ inline float activate(Activation activation, float x) {
  switch (activation) {
  case IDENTITY: return x;
  case GELU: return 0.5f * x * (1 + erff(0.70710678f * x));
  case SIGMOID: return sigmoid(x);
  case SILU:
  case SWIGLU: return x * sigmoid(x);
  default: return x * sigmoid(1.59576912f * (x + 0.044715f * x * x * x));
  }
}

template <class T> struct Gate {
  Pack<T> *out;
  const Pack<T> *gate_up;
  Size height, width;
  Activation activation;
};

// A gated activation of the two halves of each row, a thread to a pack.
template <class T> __device__ void gate(const Gate<T> &a) {
  await_inputs();
  Size at = thread_number(), row = at / a.width;
  if (row >= a.height) return;
  Pack<T> pack = a.gate_up[at + row * a.width], up = a.gate_up[at + (row + 1) * a.width];
  UNROLL for (int i = 0; i < PACK; i++)
    store(pack.values[i], activate(a.activation, widen(pack.values[i])) * widen(up.values[i]));
  a.out[at] = pack;
}

constexpr int TOKEN_GROUPS = 4, TOKENS = 8 * TOKEN_GROUPS;
// With one tile, the packs of a row that a thread asks for at once, and that are prefetched.
constexpr int IN_FLIGHT = 4, AHEAD = 256;

struct Project {
  Bf16 *out;
  const Pairs *x, *weight;
  const Bf16 *bias;
  // `inputs` is in packs. A gated layer's weight has twice `outputs` rows.
  Size height, inputs, outputs, adds_to_out;
  Activation activation;
};

// A whole layer for a few tokens, which takes as long as reading its weights does. A block has
// `TILES` tiles of 16 of their rows, and its warps share out the columns.
template <int TILES> __device__ void project(const Project &a) {
  constexpr int STEPS = IN_FLIGHT / TILES;
  __shared__ float partial[WARPS][TILES][2][TOKENS * 8];
  int warp = threadIdx.x / LANES, g = threadIdx.x % LANES / 4, t = threadIdx.x % 4;
  int inputs = a.inputs, outputs = a.outputs, batches = (int(a.height) + TOKENS - 1) / TOKENS;
  int first_token = blockIdx.x % batches * TOKENS, tokens = int(a.height) - first_token;
  // A gated layer's tile has 8 gates, and then what they multiply.
  bool gated = a.activation >= SWIGLU;
  auto output = [&](int tile, int half, int within) {
    int number = blockIdx.x / batches * TILES + tile;
    return (gated ? number : 2 * number + half) * 8 + within;
  };
  auto weight_row = [&](int tile, int half, int within) {
    return Size(least(output(tile, half, within), outputs - 1)) + (gated && half ? outputs : 0);
  };
  if (threadIdx.x < 16 * TILES && first_token == 0) {
    Size row = weight_row(threadIdx.x / 16, threadIdx.x / 8 % 2, threadIdx.x % 8);
    prefetch(a.weight + row * inputs, least(inputs, AHEAD / TILES) * sizeof(Pairs));
  }
  await_inputs();

  float sums[TILES][TOKEN_GROUPS][4] = {};
  for (int start = 4 * STEPS * warp; start < inputs; start += 4 * STEPS * WARPS) {
    Pairs weights[STEPS][TILES][2] = {}, x[STEPS][TOKEN_GROUPS] = {};
    UNROLL for (int step = 0; step < STEPS; step++) {
      int column = start + 4 * step + t;
      UNROLL for (int at = 0; at < 2 * TILES; at++) {
        const Pairs *from = a.weight + weight_row(at / 2, at % 2, g) * inputs + column;
        if (column < inputs) read_once(weights[step][at / 2][at % 2].pairs, from);
      }
      UNROLL for (int group = 0; group < TOKEN_GROUPS; group++)
        if (column < inputs && 8 * group + g < tokens)
          x[step][group] = a.x[Size(first_token + 8 * group + g) * inputs + column];
    }
    UNROLL for (int step = 0; step < STEPS; step++)
      UNROLL for (int group = 0; group < TOKEN_GROUPS; group++)
        UNROLL for (int tile = 0; tile < TILES; tile++)
          multiply_packs(sums[tile][group], weights[step][tile], x[step][group]);
  }
  UNROLL for (int tile = 0; tile < TILES; tile++)
    UNROLL for (int at = 0; at < 4 * TOKEN_GROUPS; at++)
      partial[warp][tile][at / 2 % 2][(at / 4 * 8 + 2 * t + at % 2) * 8 + g] = sums[tile][at / 4][at % 4];
  __syncthreads();

  int token = threadIdx.x / 8, within = threadIdx.x % 8;
  if (token >= tokens) return;
  UNROLL for (int tile = 0; tile < TILES; tile++) {
    float totals[2];
    UNROLL for (int half = 0; half < 2; half++) {
      totals[half] = a.bias ? widen(a.bias[weight_row(tile, half, within)]) : 0;
      UNROLL for (int from = 0; from < WARPS; from++) totals[half] += partial[from][tile][half][threadIdx.x];
    }
    UNROLL for (int half = 0; half < 2; half++) {
      if (output(tile, half, within) >= outputs || (gated && half)) continue;
      Bf16 &out = a.out[Size(first_token + token) * outputs + output(tile, half, within)];
      float value = activate(a.activation, totals[half]) * (gated ? totals[1] : 1);
      store(out, a.adds_to_out ? widen(out) + value : value);
    }
  }
}

KERNEL(gate_f32, Gate<float>, 4, gate)
KERNEL(gate_bf16, Gate<Bf16>, 4, gate)
KERNEL(project_1_bf16, Project, 2, project<1>)
KERNEL(project_2_bf16, Project, 2, project<2>)
