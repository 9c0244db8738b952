// Segmented scoring: each vector against a matrix of its own.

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

// A warp to a product.
__device__ inline void products(const Products &a) {
  await_inputs();
  Size at = thread_number() / LANES, lane = threadIdx.x % LANES;
  Size index = segment_of(at, a.ends, a.count);
  if (index == a.count) return;
  Segment segment = a.segments[index];
  const float *row = segment.matrix + (at - (index ? a.ends[index - 1] : 0)) * segment.width;
  const float *vector = a.vectors + segment.vector_start;
  float sum = 0;
  for (Size column = lane; column < segment.width; column += LANES)
    sum += row[column] * vector[column];
  sum = lane_sum(sum);
  if (lane == 0) a.out[at] = sum;
}

KERNEL(products_f32, Products, 4, products)
