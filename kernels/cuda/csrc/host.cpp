// Runs the kernels on the CPU, for tests. A block's threads are coroutines that take turns, and each
// runs until it next waits for others.

#include <math.h>
#include <ucontext.h>

#include <bit>
#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace {

constexpr unsigned BLOCK = 256, WARP = 32;

struct Index {
  unsigned x;
};

struct Thread {
  ucontext_t context;
  bool done;
  // How often it has waited for its warp, and for its block.
  unsigned waits[2];
  // What it shows its warp. A lane may be one exchange ahead of another, so there are two.
  unsigned offered[2][6];
  alignas(16) char stack[16384];
};

struct Kernel {
  void (*run)(const void *);
  size_t argument_bytes;
};

thread_local Index threadIdx, blockIdx;
thread_local ucontext_t scheduler;
thread_local std::vector<Thread> threads;
thread_local Kernel running;
thread_local const void *arguments;
std::map<std::string, Kernel> kernels;

// Returns once each thread of this one's run of `size` has come as far, or has ended.
void wait_for(unsigned size) {
  Thread &own = threads[threadIdx.x], *first = &own - threadIdx.x % size;
  unsigned count = ++own.waits[size == BLOCK];
  for (Thread *other = first; other < first + size; other++)
    while (!other->done && other->waits[size == BLOCK] < count) swapcontext(&own.context, &scheduler);
}

// Gives a function from a lane's number to the words that it passed.
auto exchange(std::initializer_list<unsigned> words) {
  unsigned turn = threads[threadIdx.x].waits[0] % 2;
  std::copy(words.begin(), words.end(), threads[threadIdx.x].offered[turn]);
  wait_for(WARP);
  return [turn, first = &threads[threadIdx.x / WARP * WARP]](unsigned lane) { return first[lane].offered[turn]; };
}

float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
void __syncthreads() { wait_for(BLOCK); }

float __shfl_xor_sync(unsigned, float value, int distance) {
  return __uint_as_float(*exchange({std::bit_cast<unsigned>(value)})(threadIdx.x % WARP ^ distance));
}

unsigned __byte_perm(unsigned low, unsigned high, unsigned picks) {
  unsigned result = 0;
  for (int at = 0; at < 4; at++)
    result |= ((uint64_t(high) << 32 | low) >> 8 * (picks >> 4 * at & 7) & 255) << 8 * at;
  return result;
}

// From here on, see card.cu.

unsigned round_pair(float low, float high) {
  auto round = [](float value) {
    unsigned bits = std::bit_cast<unsigned>(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return round(low) | round(high) << 16;
}

void multiply(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  auto lanes = exchange({a[0], a[1], a[2], a[3], b0, b1});
  unsigned g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
  for (int at = 0; at < 4; at++)
    for (int pair = 0; pair < 8; pair++) {
      unsigned x = lanes(4 * g + pair % 4)[at / 2 + pair / 4 * 2];
      unsigned y = lanes(4 * (2 * t + at % 2) + pair % 4)[4 + pair / 4];
      sums[at] += __uint_as_float(x << 16) * __uint_as_float(y << 16) +
                  __uint_as_float(x & 0xffff0000) * __uint_as_float(y & 0xffff0000);
    }
}

void read_once(unsigned (&to)[4], const void *from) { memcpy(to, from, sizeof to); }
void prefetch(const void *, unsigned) {}
void await_inputs() {}

#define __device__
#define __shared__ static thread_local
#define UNROLL
#define KERNEL(name, Arguments, blocks_together, ...) \
  auto name = kernels[#name] = {[](const void *a) { __VA_ARGS__(*(const Arguments *)a); }, sizeof(Arguments)};
#include "common.cu"

#include "attend.cu"
#include "delta.cu"
#include "products.cu"
#include "project.cu"
#include "rowwise.cu"

void run_thread() {
  running.run(arguments);
  threads[threadIdx.x].done = true;
}

void run_block() {
  for (Thread &thread : threads) {
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
    thread.context.uc_link = &scheduler;
    thread.done = false;
    thread.waits[0] = thread.waits[1] = 0;
    makecontext(&thread.context, run_thread, 0);
  }
  for (bool busy = true; busy;) {
    busy = false;
    for (threadIdx.x = 0; threadIdx.x < THREADS; threadIdx.x++) {
      if (threads[threadIdx.x].done) continue;
      swapcontext(&scheduler, &threads[threadIdx.x].context);
      busy = true;
    }
  }
}

} // namespace

// False if no kernel has this name, this many threads and arguments of this size.
extern "C" bool dyad_launch_on_host(const char *name, unsigned blocks, unsigned thread_count,
                                    const void *words, size_t bytes) {
  auto found = kernels.find(name);
  if (found == kernels.end() || found->second.argument_bytes != bytes || thread_count != THREADS)
    return false;
  running = found->second;
  arguments = words;
  threads.resize(THREADS);
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) run_block();
  return true;
}
