#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/distributed/combine.h"
#include "sheaf/distributed/select.h"

namespace sheaf::detail {
namespace {

/// A thread finds its slice once for so many elements.
constexpr int64_t kThreadElements = 8;

struct AddAtomically {
  SHEAF_SHARED void operator()([[maybe_unused]] uint64_t digit,
                               [[maybe_unused]] uint64_t mass) const {
#ifdef __CUDA_ARCH__
    atomicAdd(reinterpret_cast<unsigned long long*>(bins + digit), mass);
#endif
  }

  uint64_t* bins;
};

template <class Key>
struct Counter {
  SHEAF_SHARED void operator()(int64_t thread) const {
    kernel.ForEachPart<Key>(thread * kThreadElements, Least(size, (thread + 1) * kThreadElements),
                            *this);
  }

  SHEAF_SHARED void operator()(const KeySlice<Key>& slice, int side, int64_t begin,
                               int64_t end) const {
    kernel.Count(slice, side, begin, end, AddAtomically{kernel.round.BinsOf(slice.cell, side)});
  }

  HistogramKernel kernel;
  int64_t size;
};

}  // namespace

void RunOnCuda(Device device, const HistogramKernel& kernel) {
  const cuda::Stream stream(device);
  const int64_t size = kernel.slices.layout.rows * kernel.slices.layout.inner;
  VisitKey(kernel.slices, [&]<class Key>(Key) {
    cuda::Loop(stream, CeilDiv(size, kThreadElements), Counter<Key>{kernel, size});
  });
}

template void LoopOnCuda(Device, const CombineKernel&);
template void LoopOnCuda(Device, const DigitKernel&);
template void LoopOnCuda(Device, const FoundKernel&);

}  // namespace sheaf::detail
