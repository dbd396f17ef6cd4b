#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/distributed/combine.h"
#include "sheaf/distributed/select.h"

namespace sheaf::detail {
namespace {

constexpr int kThreads = 256;
/// A thread finds its slice once for so many elements.
constexpr int64_t kThreadElements = 8;
constexpr int64_t kBlockElements = 8 * kThreads * kThreadElements;
constexpr int kBlockBins = 4096;

/// A mass in halves, as shared memory adds only 32 bits at once.
struct Bin {
  __device__ void Add(uint64_t mass) {
    const auto lower = static_cast<uint32_t>(mass);
    const uint32_t carry = atomicAdd(&low, lower) > ~lower;
    if (const uint32_t upper = static_cast<uint32_t>(mass >> 32) + carry) atomicAdd(&high, upper);
  }

  uint32_t low, high;
};

__device__ void AddTo(uint64_t* bin, uint64_t mass) {
  atomicAdd(reinterpret_cast<unsigned long long*>(bin), mass);
}

/// Most elements have the same few first digits. So a block counts apart as many of its slices as
/// fit in shared memory, and then adds those histograms.
template <class Key>
__global__ void __launch_bounds__(kThreads)
    CountDigits(const __grid_constant__ HistogramKernel kernel, int64_t size) {
  __shared__ Bin apart[kBlockBins];
  const Round& round = kernel.round;
  const Layout& layout = kernel.slices.layout;
  const int64_t first = blockIdx.x * kBlockElements, last = Least(size, first + kBlockElements);
  // Here slices are numbered column by column, as their elements are.
  int64_t first_slice = 0;
  kernel.ForEachPart<Key>(first, first + 1, [&](const KeySlice<Key>& slice, auto...) {
    first_slice = slice.column * layout.bags + slice.bag;
  });
  for (int i = threadIdx.x; i < kBlockBins; i += kThreads) apart[i] = {};
  __syncthreads();

  const auto count = [&](const KeySlice<Key>& slice, int side, int64_t begin, int64_t end) {
    const int64_t own = slice.column * layout.bags + slice.bag - first_slice;
    const int64_t at = (own * round.sides + side) << round.bits;
    kernel.Count(slice, side, begin, end, [&](uint64_t digit, uint64_t mass) {
      if (at + digit < kBlockBins) return apart[at + digit].Add(mass);
      AddTo(round.BinsOf(slice.cell, side) + digit, mass);
    });
  };
  for (int64_t i = first + threadIdx.x * kThreadElements; i < last; i += kThreads * kThreadElements)
    kernel.ForEachPart<Key>(i, Least(last, i + kThreadElements), count);
  __syncthreads();

  for (int i = threadIdx.x; i < kBlockBins; i += kThreads) {
    const uint64_t mass = uint64_t{apart[i].high} << 32 | apart[i].low;
    if (mass == 0) continue;
    const int search = i >> round.bits;
    const int64_t slice = first_slice + search / round.sides;
    const int64_t cell = slice % layout.bags * layout.inner + slice / layout.bags;
    AddTo(round.BinsOf(cell, search % round.sides) + (i - (search << round.bits)), mass);
  }
}

}  // namespace

void RunOnCuda(Device device, const HistogramKernel& kernel) {
  const cuda::Stream stream(device);
  const int64_t size = kernel.slices.layout.rows * kernel.slices.layout.inner;
  VisitKey(kernel.slices, [&]<class Key>(Key) {
    cuda::Queue(stream, CountDigits<Key>, CeilDiv(size, kBlockElements), kThreads, kernel, size);
  });
}

template void LoopOnCuda(Device, const CombineKernel&);
template void LoopOnCuda(Device, const DigitKernel&);
template void LoopOnCuda(Device, const FoundKernel&);

}  // namespace sheaf::detail
