// The parts of libtorch that tch does not wrap.

#include <ATen/core/Tensor.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <dlfcn.h>

#include <string>

// Returns null, or an error that lasts until this thread's next call.
extern "C" const char *dyad_flash_attention(at::Tensor *out, const at::Tensor *queries,
                                            const at::Tensor *keys, const at::Tensor *values,
                                            const at::Tensor *query_bounds,
                                            const at::Tensor *key_bounds, int64_t most_queries,
                                            int64_t most_keys, bool causal) {
  thread_local std::string error;
  try {
    *out = std::get<0>(at::_flash_attention_forward(
        *queries, *keys, *values, *query_bounds, *key_bounds, most_queries, most_keys,
        /*dropout_p=*/0.0, causal, /*return_debug_mask=*/false));
    return nullptr;
  } catch (const std::exception &failure) {
    error = failure.what();
    return error.c_str();
  }
}

namespace {

struct Counter : c10::WarningHandler {
  int64_t count = 0;

  void process(const c10::Warning &warning) override {
    if (warning.msg().find("synchronizing CUDA operation") != std::string::npos) count++;
    else c10::WarningHandler::process(warning);
  }
};

} // namespace

// Does what `torch.cuda.set_sync_debug_mode("warn")` does, and counts this thread's warnings. The
// mode is found by its symbol, because its header needs the CUDA toolkit. -1 if there is none.
extern "C" int64_t dyad_synchronisations() {
  thread_local Counter counter;
  void *mode = dlsym(RTLD_DEFAULT, "_ZZN3c104cuda13warning_stateEvE14warning_state_");
  if (!mode) return -1;
  *static_cast<int *>(mode) = 1;
  c10::WarningUtils::set_warning_handler(&counter);
  return counter.count;
}
