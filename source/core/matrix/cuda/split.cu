// Which products are those of split.cuh, and how their depth is cut into layers.
#include <array>
#include <mutex>
#include <vector>

#include "sheaf/core/matrix/cuda/split.cuh"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {
namespace {

struct SplitLaunch {
  void (*kernel)(SplitProduct);
  size_t shared_bytes;
};

/// For a plain product, and for a transposed `a` or `b`.
template <int kColumns>
std::array<SplitLaunch, 3> LaunchesFor() {
  constexpr size_t kBytes = sizeof(SplitStages<kColumns>) + alignof(SplitStages<kColumns>);
  return {{{MultiplyInParts<kColumns, false, false>, kBytes},
           {MultiplyInParts<kColumns, true, false>, kBytes},
           {MultiplyInParts<kColumns, false, true>, kBytes}}};
}

/// How many blocks a GPU runs at once, which is 0 if it cannot run them.
int CountBlocks(Device device) {
  const Stream stream(device);
  const RelaxedCapture allowed;
  cudaFuncAttributes built;
  Check(cudaFuncGetAttributes(&built, LaunchesFor<64>()[0].kernel), "asking about a kernel");
  if (built.maxThreadsPerBlock < kSplitThreads) return 0;
  for (const auto& launches : {LaunchesFor<64>(), LaunchesFor<128>()}) {
    for (const auto& [kernel, bytes] : launches) {
      Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
            "granting shared memory");
    }
  }
  int count = 0;
  Check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device.index()),
        "asking about a GPU");
  return count;
}

int BlocksOn(Device device) {
  static auto* const known = new std::vector<std::pair<std::once_flag, int>>(CudaDeviceCount());
  auto& [once, count] = (*known)[device.index()];
  std::call_once(once, [&count = count, device] { count = CountBlocks(device); });
  return count;
}

/// Adds up the layers of the results, and after them those of any sums of rows.
struct JoinLayers {
  __device__ void operator()(int64_t i) const {
    const int64_t cells = int64_t{whole.rows} * whole.columns;
    const bool is_sum = i >= cells;
    const float* const from = is_sum ? parts.row_sums + (i - cells) : parts.out + i;
    const int64_t pitch = is_sum ? whole.rows : cells;
    double total = 0;
#pragma unroll 16
    for (int layer = 0; layer < layers; ++layer) total += from[layer * pitch];
    if (is_sum) {
      whole.row_sums[i - cells] = total;
      return;
    }
    total += whole.accumulates ? whole.out[i] : whole.bias ? whole.bias[i % whole.columns] : 0;
    whole.out[i] = whole.rectifies ? Larger(static_cast<float>(total), 0.0F) : total;
  }

  SplitProduct whole, parts;
  int layers;
};

}  // namespace
}  // namespace cuda

bool IsSplit(Device device, const ProductKernel& kernel) {
  const auto& k = kernel;
  if (k.dtype != DataType::Float32 || k.factor_type != k.dtype || k.tf32 || k.batch != 1 ||
      k.rows * k.columns * k.depth == 0 || k.is_small() || (k.transpose_a && k.transpose_b))
    return false;
  if ((k.transpose_a ? k.depth : k.rows) < SplitPolicy::kShortestSide ||
      Greatest(k.rows, Greatest(k.columns, k.depth)) > 1 << 30)
    return false;
  return (k.a_stride() | k.b_stride() | k.columns) % 4 == 0 && IsAligned(k.a, 16) &&
         IsAligned(k.b, 16) && IsAligned(k.bias, 16) && IsAligned(k.out, 16) &&
         cuda::BlocksOn(device) > 0;
}

void MultiplySplit(Device device, const ProductKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  const bool is_narrow = kernel.columns <= 64;
  const int64_t down = CeilDiv(kernel.rows, kTileRows);
  const int64_t across = CeilDiv(kernel.columns, is_narrow ? 64 : 128);
  const int64_t wanted_layers = Greatest<int64_t>(
      1, Least(SplitPolicy::kBlocks / (down * across), kernel.depth / SplitPolicy::kLeastDepth));
  const int64_t layer_depth = CeilDiv(kernel.depth, wanted_layers * kStageDepth) * kStageDepth;
  const int64_t layers = CeilDiv(kernel.depth, layer_depth), tasks = down * across * layers;
  const bool finishes =
      kernel.epilogue == Formula::Add || kernel.epilogue == Formula::AddAndRectify;
  const SplitProduct whole{static_cast<const float*>(kernel.a),
                           static_cast<const float*>(kernel.b),
                           static_cast<const float*>(finishes ? kernel.bias : nullptr),
                           static_cast<float*>(kernel.out),
                           static_cast<float*>(kernel.row_sums),
                           static_cast<int>(kernel.rows),
                           static_cast<int>(kernel.columns),
                           static_cast<int>(kernel.depth),
                           static_cast<int>(layer_depth),
                           static_cast<unsigned>(down),
                           static_cast<unsigned>(across),
                           static_cast<unsigned>(tasks),
                           kernel.accumulates,
                           kernel.epilogue == Formula::AddAndRectify};
  const int64_t cells = kernel.rows * kernel.columns, sums = kernel.row_sums ? kernel.rows : 0;
  const Scratch<float> partials(device, layers > 1 ? layers * (cells + sums) : 0);
  SplitProduct parts = whole;
  if (layers > 1) {
    parts.out = partials.data();
    parts.row_sums = sums > 0 ? parts.out + layers * cells : nullptr;
    parts.bias = nullptr;
    parts.accumulates = parts.rectifies = false;
  }
  const SplitLaunch launch =
      (is_narrow ? LaunchesFor<64>() : LaunchesFor<128>())[kernel.transpose_a   ? 1
                                                           : kernel.transpose_b ? 2
                                                                                : 0];
  Queue(stream, launch.kernel, Least<int64_t>(tasks, BlocksOn(device)),
        {kSplitThreads, launch.shared_bytes}, parts);
  if (layers > 1) Loop(stream, cells + sums, JoinLayers{whole, parts, static_cast<int>(layers)});
  if (!finishes) kernel.Finish(device, kernel.bias);
}

}  // namespace sheaf::detail
