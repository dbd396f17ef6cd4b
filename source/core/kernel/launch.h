// How an operation reaches its kernel. A kernel is a struct of pointers and sizes, of two kinds:
//
// - One with a traversal for each device overloads RunOnCpu and RunOnCuda, and goes to Launch.
// - One that does the same simple thing for each index is written once, as a call operator that
//   hands a count, a body and maybe the cost of an index to a loop. It goes to LaunchLoop, and its
//   family's .cu file instantiates LoopOnCuda for it.
//
// Without CUDA the calls are discarded here, so no kernel needs a stub.
#pragma once

#include <cstdint>

#include "sheaf/tensor/cpu/parallel.h"
#include "sheaf/tensor/device.h"
#include "sheaf/tensor/shared.h"

namespace sheaf::detail {

inline constexpr bool kCudaBuilt = SHEAF_CUDA_BUILT != 0;

template <class Kernel>
void Launch(Device device, const Kernel& kernel) {
  if (!device.is_cuda()) return RunOnCpu(kernel);
  if constexpr (kCudaBuilt) RunOnCuda(device, kernel);
}

template <class Kernel>
void LoopOnCuda(Device device, const Kernel& kernel);

template <class Kernel>
void LaunchLoop(Device device, const Kernel& kernel) {
  if (device.is_cuda()) {
    if constexpr (kCudaBuilt) LoopOnCuda(device, kernel);
    return;
  }
  kernel([](int64_t count, const auto& shared_body, int64_t cost = 1) {
    ParallelRanges(count, cost, [&](int64_t begin, int64_t end) {
      const auto body = shared_body;  // A local copy cannot alias what it writes.
      for (int64_t i = begin; i < end; ++i) body(i);
    });
  });
}

}  // namespace sheaf::detail
