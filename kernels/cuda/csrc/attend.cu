// Softmax attention that reads each prefix where it lies, and the writing of new prefixes.

struct Attend {
  Pairs *out;
  const Pairs *qkv;
  // `tiles` is the most that a sequence has. `window` is 0 if every query sees every key.
  Size count, tiles, splits, key_heads, sharing, window;
  Sequence<Pairs> sequences[MOST_SEQUENCES];
};

// A warp's 16 queries so far: their highest scores, and their sums of weights and of weighted values.
template <int SPANS> struct Mixture {
  float highest[2], total[2], values[SPANS][4][4];
};

// Leaves in the first of each `splits` warps what they would have made as one.
template <int SPANS> __device__ void merge(Mixture<SPANS> &own, int splits) {
  __shared__ float softmax[WARPS][2][2][LANES], values[WARPS][16][LANES];
  int warp = threadIdx.x / LANES, lane = threadIdx.x % LANES, first = warp - warp % splits;
  float scale[2];
  UNROLL for (int half = 0; half < 2; half++) {
    softmax[warp][half][0][lane] = own.highest[half];
    softmax[warp][half][1][lane] = own.total[half];
  }
  __syncthreads();
  UNROLL for (int half = 0; half < 2; half++) {
    float highest = own.highest[half];
    for (int from = first; from < first + splits; from++) highest = fmaxf(highest, softmax[from][half][0][lane]);
    own.total[half] = 0;
    for (int from = first; from < first + splits; from++)
      own.total[half] += softmax[from][half][1][lane] * exp2f(softmax[from][half][0][lane] - highest);
    scale[half] = exp2f(own.highest[half] - highest);
  }
  UNROLL for (int span = 0; span < SPANS; span++) {
    UNROLL for (int at = 0; at < 16; at++)
      values[warp][at][lane] = own.values[span][at / 4][at % 4] *= scale[at / 2 % 2];
    __syncthreads();
    for (int from = first + 1; warp == first && from < first + splits; from++)
      UNROLL for (int at = 0; at < 16; at++) own.values[span][at / 4][at % 4] += values[from][at][lane];
    __syncthreads();
  }
}

// Four dimensions of a value.
struct alignas(8) Quarter {
  unsigned pairs[2];
};

// Takes in 16 keys. `row` gives a key's packs, and `sees` whether one of the lane's queries sees it.
template <int SPANS, class Row, class Sees>
__device__ void absorb(Mixture<SPANS> &own, const Pairs (&queries)[SPANS][2], int key_width, Row row, Sees sees) {
  int g = threadIdx.x % LANES / 4, t = threadIdx.x % 4;
  Quarter values[SPANS][4];
  float scores[2][4] = {}, scale = 1.44269504f / sqrtf(32 * SPANS);
  UNROLL for (int span = 0; span < SPANS; span++) {
    UNROLL for (int at = 0; at < 4; at++)
      values[span][at] = ((const Quarter *)(row(at / 2 * 8 + 2 * t + at % 2) + key_width))[8 * span + g];
    UNROLL for (int tile = 0; tile < 2; tile++)
      multiply_packs(scores[tile], queries[span], Pairs(row(8 * tile + g)[4 * span + t]));
  }
  unsigned weights[4];
  UNROLL for (int half = 0; half < 2; half++) {
    float score[4], highest = own.highest[half];
    UNROLL for (int at = 0; at < 4; at++) {
      score[at] = sees(half, at / 2 * 8 + 2 * t + at % 2) ? scale * scores[at / 2][2 * half + at % 2] : -2e30f;
      highest = fmaxf(highest, score[at]);
    }
    UNROLL for (int distance = 1; distance < 4; distance *= 2)
      highest = fmaxf(highest, __shfl_xor_sync(0xffffffff, highest, distance));
    float kept = exp2f(own.highest[half] - highest);
    own.highest[half] = highest;
    own.total[half] *= kept;
    UNROLL for (int at = 0; at < 4; at++) own.total[half] += score[at] = exp2f(score[at] - highest);
    UNROLL for (int at = 0; at < 8 * SPANS; at++) own.values[at / 8][at / 2 % 4][2 * half + at % 2] *= kept;
    weights[half] = round_pair(score[0], score[1]);
    weights[half + 2] = round_pair(score[2], score[3]);
  }
  // Column g of a span's product j is its dimension 4g + j, which leaves each lane a whole pack.
  UNROLL for (int at = 0; at < 4 * SPANS; at++) {
    auto pair = [&](int key) {
      const Quarter *two = values[at / 4] + key;
      return __byte_perm(two[0].pairs[at / 2 % 2], two[1].pairs[at / 2 % 2], at % 2 ? 0x7632 : 0x5410);
    };
    multiply(own.values[at / 4][at % 4], weights, pair(0), pair(2));
  }
}

// Heads have `SPANS` times 32 dimensions. A tile is 16 of the queries that share a key head, and
// `splits` warps share out its keys.
template <int SPANS> __device__ void attend(const Attend &a) {
  await_inputs();
  constexpr int SIZE = 4 * SPANS;
  int g = threadIdx.x % LANES / 4, t = threadIdx.x % 4, splits = a.splits, sharing = a.sharing;
  int warp = thread_number() / LANES, task = warp / splits, tiles = a.tiles, count = a.count;
  int first = task % tiles * 16, head = task / tiles / count;
  const Sequence<Pairs> &sequence = a.sequences[task / tiles % count];
  int key_width = a.key_heads * SIZE, query_width = key_width * sharing, width = query_width + 2 * key_width;
  int slots = head < a.key_heads ? sequence.rows * sharing : 0, cached = sequence.cached, window = a.window;
  auto token = [&](int slot) { return least(slot, slots - 1) / sharing; };
  auto place = [&](int slot, int width) {
    return Size(sequence.start + token(slot)) * width + (head * sharing + slot % sharing) * SIZE + t;
  };

  // The highest score starts above that of a hidden key, which therefore never gets any weight.
  Mixture<SPANS> own = {{-1e30f, -1e30f}, {}, {}};
  if (first < slots) {
    Pairs queries[SPANS][2];
    UNROLL for (int at = 0; at < 2 * SPANS; at++)
      queries[at / 2][at % 2] = a.qkv[place(first + at % 2 * 8 + g, width) + at / 2 * 4];
    auto last_key = [&](int slot) { return cached + (window ? token(slot) : sequence.rows - 1); };
    int last[2] = {last_key(first + g), last_key(first + g + 8)}, end = last_key(first + 15);
    int begin = window && last_key(first) >= window ? last_key(first) + 1 - window : 0;
    const Pairs *before = sequence.before, *fresh = a.qkv + Size(sequence.start) * width + query_width;
    for (int start = begin + warp % splits * 16; start <= end; start += 16 * splits) {
      auto row = [&](int at) {
        int key = least(start + at, end);
        return (key < cached ? before + Size(key) * 2 * key_width : fresh + Size(key - cached) * width) + head * SIZE;
      };
      auto sees = [&](int half, int at) {
        int back = last[half] - start - at;
        return back >= 0 && (!window || back < window);
      };
      absorb(own, queries, key_width, row, sees);
    }
  }
  if (splits > 1) merge(own, splits);
  if (warp % splits || first >= slots) return;
  UNROLL for (int half = 0; half < 2; half++) {
    int slot = first + 8 * half + g;
    float scale = 1 / lane_sum<4>(own.total[half]);
    UNROLL for (int span = 0; span < SPANS; span++) {
      Pairs pack;
      UNROLL for (int at = 0; at < 4; at++) {
        auto value = [&](int next) { return scale * own.values[span][at % 2 * 2 + next][2 * half + at / 2]; };
        pack.pairs[at] = round_pair(value(0), value(1));
      }
      if (slot < slots) a.out[place(slot, query_width) + 4 * span] = pack;
    }
  }
}

template <class T> struct Append {
  const Pack<T> *qkv;
  Size longest, query_width, key_width;
  Sequence<Pack<T>> sequences[MOST_SEQUENCES];
};

// Writes each sequence's keys and values after those of its prefix, a block to a row.
template <class T> __device__ void append(const Append<T> &a) {
  await_inputs();
  const Sequence<Pack<T>> &sequence = a.sequences[blockIdx.x / a.longest];
  Size row = blockIdx.x % a.longest, width = 2 * a.key_width;
  const Pack<T> *own = a.qkv + (sequence.start + row) * (a.query_width + width) + a.query_width;
  for (Size at = threadIdx.x; row < sequence.rows && at < width; at += THREADS)
    sequence.after[(sequence.cached + row) * width + at] = own[at];
}

KERNEL(attend_32_bf16, Attend, 3, attend<1>)
KERNEL(attend_64_bf16, Attend, 2, attend<2>)
KERNEL(attend_128_bf16, Attend, 1, attend<4>)
KERNEL(attend_256_bf16, Attend, 1, attend<8>)
KERNEL(append_f32, Append<float>, 4, append)
KERNEL(append_bf16, Append<Bf16>, 4, append)
