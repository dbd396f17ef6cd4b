#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>

#include "sheaf/core/group/id_kernels.h"
#include "sheaf/core/kernel/cuda/radix.cuh"
#include "sheaf/core/kernel/cuda/tally.cuh"

namespace sheaf::detail {
namespace cuda {
namespace {

/// Up to so many wide ids, merging takes fewer launches than a pass for each digit.
constexpr int64_t kMostMerged = 1 << 16;

struct IsLess {
  __device__ bool operator()(uint64_t a, uint64_t b) const { return a < b; }
};

template <class Key>
struct PairUp {
  __device__ void operator()(int64_t i) const {
    keys[i] = static_cast<Key>(Above(ids[i], lowest));
    positions[i] = static_cast<int32_t>(i);
  }

  Indices ids;
  int64_t lowest;
  Key* keys;
  int32_t* positions;
};

template <class Key>
void SortIds(const Stream& stream, const SortIdsKernel& kernel) {
  const Scratch<Key> keys(stream.device(), kernel.count);
  const Scratch<int32_t> positions(stream.device(), kernel.count);
  Loop(stream, kernel.count, PairUp<Key>{kernel.ids, kernel.lowest, keys.data(), positions.data()});
  RunCub(stream, [&](void* memory, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(
        memory, bytes, keys.data(), static_cast<Key*>(kernel.sorted.data), positions.data(),
        kernel.positions, static_cast<int>(kernel.count), 0, kernel.bits, cudaStream_t{stream});
  });
}

void MergeIds(const Stream& stream, const SortIdsKernel& kernel) {
  auto* const keys = static_cast<uint64_t*>(kernel.sorted.data);
  Loop(stream, kernel.count, PairUp<uint64_t>{kernel.ids, kernel.lowest, keys, kernel.positions});
  RunCub(stream, [&](void* memory, size_t& bytes) {
    return cub::DeviceMergeSort::StableSortPairs(memory, bytes, keys, kernel.positions,
                                                 static_cast<int>(kernel.count), IsLess(),
                                                 cudaStream_t{stream});
  });
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const SortIdsKernel& kernel) {
  const cuda::Stream stream(device);
  if (kernel.sorted.wide && kernel.count <= cuda::kMostMerged)
    return cuda::MergeIds(stream, kernel);
  kernel.sorted.wide ? cuda::SortIds<uint64_t>(stream, kernel)
                     : cuda::SortIds<uint32_t>(stream, kernel);
}

template void TallyOnCuda(Device, int64_t, const SpanTally&);
template void TallyOnCuda(Device, int64_t, const RunsTally&);
template void TallyOnCuda(Device, int64_t, const MarksTally&);
template void TallyOnCuda(Device, int64_t, const SlotsTally&);
template void LoopOnCuda(Device, const Each<SampleIds>&);
template void LoopOnCuda(Device, const Each<MarkIds>&);
template void LoopOnCuda(Device, const Each<InsertIds>&);
template void LoopOnCuda(Device, const Each<RankSlots>&);
template void LoopOnCuda(Device, const Each<LookUpIds<uint8_t>>&);
template void LoopOnCuda(Device, const Each<LookUpIds<int32_t>>&);
template void LoopOnCuda(Device, const Each<PairKeys>&);
template void LoopOnCuda(Device, const Each<UnpairKeys>&);
template void LoopOnCuda(Device, const BagOfRowsKernel&);
template void LoopOnCuda(Device, const OriginsKernel&);

}  // namespace sheaf::detail
