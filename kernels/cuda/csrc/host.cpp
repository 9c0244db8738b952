// Runs kernels.cu on the CPU, for tests. A block's threads are coroutines that take turns, and each
// runs until it next waits for the others.

#include <math.h>
#include <ucontext.h>

#include <bit>
#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace {

struct Index {
  unsigned x;
};

struct Thread {
  ucontext_t context;
  bool done;
  float offered;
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

float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
void __syncthreads() { swapcontext(&threads[threadIdx.x].context, &scheduler); }

float __shfl_xor_sync(unsigned, float value, int distance) {
  threads[threadIdx.x].offered = value;
  __syncthreads();
  value = threads[threadIdx.x ^ distance].offered;
  __syncthreads();
  return value;
}

#define __device__
#define __shared__ static thread_local
#define KERNEL(name, function, Arguments) \
  auto name = kernels[#name] = {[](const void *a) { function(*(const Arguments *)a); }, sizeof(Arguments)};
#include "kernels.cu"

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
