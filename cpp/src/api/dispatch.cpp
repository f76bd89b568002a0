// Picks the fastest copy of the engine that was built and that this CPU can run.
#include <cstdlib>
#include <string_view>

#include "engine/engine.hpp"
#include "message.hpp"

extern "C" {
const lambdapath::Engine* lambdapath_engine_baseline();
const lambdapath::Engine* lambdapath_engine_avx2();
const lambdapath::Engine* lambdapath_engine_avx512();
}

namespace lambdapath {
namespace {

struct Choice {
  const char* name;
  const Engine* engine;
};

Choice choose() {
  const char* setting = std::getenv("LAMBDAPATH_ISA");
  const std::string_view cap = setting && *setting ? setting : "avx512";
  if (cap != "baseline" && cap != "avx2" && cap != "avx512") {
    throw InputError(message("LAMBDAPATH_ISA must be baseline, avx2 or avx512, but is ", cap));
  }
#ifdef LAMBDAPATH_HAS_AVX512
  if (cap == "avx512" && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vnni")) {
    return {"avx512", lambdapath_engine_avx512()};
  }
#endif
#ifdef LAMBDAPATH_HAS_AVX2
  if (cap != "baseline" && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return {"avx2", lambdapath_engine_avx2()};
  }
#endif
#ifdef LAMBDAPATH_HAS_BASELINE
  return {"baseline", lambdapath_engine_baseline()};
#else
  throw std::runtime_error("lambdapath was built without an engine that this CPU can run");
#endif
}

const Choice& chosen() {
  static const Choice choice = choose();
  return choice;
}

}  // namespace

const Engine& best_engine() { return *chosen().engine; }
const char* instruction_set() { return chosen().name; }

}  // namespace lambdapath
