// The gated delta rule, a token at a time. A state is each head's memory, with a row for each
// dimension of the key, and then the convolution's last inputs.

constexpr int LARGEST_KEY = 128, KEY_LANES = 8, COLUMNS = 2;

template <class T> struct Delta {
  T *out;
  // Each row's queries, keys and values after the convolution, and its strengths and decays.
  float *mixed;
  const T *x, *taps, *a_log, *dt_bias;
  Size count, longest, key_heads, value_heads, key_size, value_size, tap_count, stride;
  double epsilon;
  Sequence<float> sequences[MOST_SEQUENCES];
};

// A warp to each run of `key_size` columns of a row of `mixed`.
template <class T> __device__ void convolve(const Delta<T> &a) {
  await_inputs();
  int size = a.key_size, heads = a.value_heads, lag = a.tap_count - 1, longest = a.longest;
  int channels = 2 * a.key_heads * size + heads * a.value_size, width = channels + 2 * heads;
  int task = thread_number() / LANES, runs = (width + size - 1) / size, run = task % runs;
  int row = task / runs % longest, number = task / runs / longest, lane = threadIdx.x % LANES;
  if (number >= a.count || row >= a.sequences[number].rows) return;
  const Sequence<float> &sequence = a.sequences[number];
  Size recent = heads * size * a.value_size;
  auto input = [&](int row, int column) {
    if (row >= 0) return widen(a.x[Size(sequence.start + row) * width + column]);
    return sequence.before ? sequence.before[recent + (lag + row) * channels + column] : 0.f;
  };
  float values[LARGEST_KEY / LANES] = {}, squares = 0;
  UNROLL for (int at = 0; at < LARGEST_KEY / LANES; at++) {
    int column = run * size + at * LANES + lane, head = column - channels - heads;
    if (at * LANES + lane >= size || column >= width) continue;
    float &value = values[at];
    if (column < channels) {
      for (int tap = 0; tap <= lag; tap++)
        value += input(row - lag + tap, column) * widen(a.taps[tap * channels + column]);
      value *= sigmoid(value);
      for (int tap = 0; sequence.after && row == sequence.rows - 1 && tap < lag; tap++)
        sequence.after[recent + tap * channels + column] = input(row + 1 - lag + tap, column);
    } else if (head < 0) {
      value = sigmoid(input(row, column));
    } else {
      float step = input(row, column) + widen(a.dt_bias[head]);
      value = expf(-expf(widen(a.a_log[head])) * (fmaxf(step, 0) + log1pf(expf(-fabsf(step)))));
    }
    squares += value * value;
  }
  float length = sqrtf((lane_sum(squares) + float(a.epsilon)) * (run < a.key_heads ? size : 1));
  UNROLL for (int at = 0; at < LARGEST_KEY / LANES; at++) {
    int column = run * size + at * LANES + lane;
    if (at * LANES + lane < size && column < width)
      a.mixed[(sequence.start + row) * a.stride + column] = values[at] / (run < 2 * a.key_heads ? length : 1);
  }
}

struct alignas(16) Four {
  float values[4];
};

// One lane's share of a token.
struct Token {
  Four query[LARGEST_KEY / KEY_LANES / 4], key[LARGEST_KEY / KEY_LANES / 4];
  float value[COLUMNS], strength, decay;
};

// The columns of a memory change independently. `KEY_LANES` lanes keep a few in their registers.
template <class T> __device__ void scan(const Delta<T> &a) {
  await_inputs();
  constexpr int OWN = LARGEST_KEY / KEY_LANES;
  int size = a.key_size, value_size = a.value_size, heads = a.value_heads, part = threadIdx.x % KEY_LANES;
  int task = thread_number() / KEY_LANES * COLUMNS, value_width = heads * value_size;
  if (task / value_width >= a.count) return;
  const Sequence<float> &sequence = a.sequences[task / value_width];
  int column = task % value_width, head = column / value_size, key_width = a.key_heads * size;
  int key_start = head / (heads / int(a.key_heads)) * size;
  auto dimension = [&](int at) { return (at / 4 * KEY_LANES + part) * 4 + at % 4; };
  auto place = [&](int at) { return (head * size + dimension(at)) * value_size + column % value_size; };
  auto read = [&](int row) {
    const float *mixed = a.mixed + (sequence.start + least(row, sequence.rows - 1)) * a.stride;
    Token token = {};
    UNROLL for (int at = 0; at < OWN; at += 4) {
      if (dimension(at) >= size) continue;
      token.query[at / 4] = *(const Four *)(mixed + key_start + dimension(at));
      token.key[at / 4] = *(const Four *)(mixed + key_width + key_start + dimension(at));
    }
    UNROLL for (int at = 0; at < COLUMNS; at++) token.value[at] = mixed[2 * key_width + column + at];
    token.strength = mixed[2 * key_width + value_width + head];
    token.decay = mixed[2 * key_width + value_width + heads + head];
    return token;
  };

  float memory[COLUMNS][OWN] = {};
  UNROLL for (int at = 0; at < OWN * COLUMNS; at++)
    if (sequence.before && dimension(at / COLUMNS) < size)
      memory[at % COLUMNS][at / COLUMNS] = sequence.before[place(at / COLUMNS) + at % COLUMNS];
  Token next = read(0);
  for (int row = 0; row < sequence.rows; row++) {
    Token token = next;
    next = read(row + 1);
    UNROLL for (int own = 0; own < COLUMNS; own++) {
      float known = 0, answer = 0;
      UNROLL for (int at = 0; at < OWN; at++) known += memory[own][at] * token.key[at / 4].values[at % 4];
      float change = token.strength * (token.value[own] - token.decay * lane_sum<KEY_LANES>(known));
      UNROLL for (int at = 0; at < OWN; at++) {
        memory[own][at] = token.decay * memory[own][at] + change * token.key[at / 4].values[at % 4];
        answer += memory[own][at] * token.query[at / 4].values[at % 4];
      }
      answer = lane_sum<KEY_LANES>(answer);
      if (part == 0) store(a.out[Size(sequence.start + row) * value_width + column + own], answer);
    }
  }
  UNROLL for (int at = 0; at < OWN * COLUMNS; at++)
    if (sequence.after && dimension(at / COLUMNS) < size)
      sequence.after[place(at / COLUMNS) + at % COLUMNS] = memory[at % COLUMNS][at / COLUMNS];
}

KERNEL(convolve_f32, Delta<float>, 4, convolve)
KERNEL(convolve_bf16, Delta<Bf16>, 4, convolve)
KERNEL(scan_f32, Delta<float>, 2, scan)
KERNEL(scan_bf16, Delta<Bf16>, 2, scan)
