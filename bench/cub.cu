// The peers that are written in C++, and the kernel that measures the GPU's read bandwidth.
#include <cuda_profiler_api.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/cub.cuh>

#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/tensor/state.h"
#include "workload.h"

namespace bench {
namespace {

using namespace sheaf;
using detail::cuda::Check;
using detail::cuda::Stream;

struct Times {
  __host__ __device__ int operator()(int i) const { return i * length; }
  int length;
};

/// Sizes and allocates CUB's working memory before the clock starts.
template <class Algorithm>
std::function<void()> Ready(Device device, Algorithm algorithm) {
  size_t bytes = 0;
  Check(algorithm(nullptr, bytes, nullptr), "sizing CUB's memory");
  const XTensor memory = detail::Empty({static_cast<int64_t>(bytes) + 1}, DataType::Bool, device);
  return [=]() mutable {
    Check(algorithm(memory.data<bool>(), bytes, Stream(device)), "running CUB");
  };
}

std::function<void()> SegmentedPeer(const std::string& operation, const XTensor& x, int slices,
                                    auto offsets, const XTensor& keep_alive = {}) {
  const XTensor out = Zeros({slices, 2}, x.device());
  return Ready(x.device(), [=, kept = keep_alive](void* memory, size_t& bytes,
                                                  cudaStream_t stream) {
    using Reduce = cub::DeviceSegmentedReduce;
    float* const in = x.data<float>();
    float* const to = out.data<float>();
    if (operation == "sum")
      return Reduce::Sum(memory, bytes, in, to, slices, offsets, offsets + 1, stream);
    if (operation == "max")
      return Reduce::Max(memory, bytes, in, to, slices, offsets, offsets + 1, stream);
    return Reduce::ArgMax(memory, bytes, in, reinterpret_cast<cub::KeyValuePair<int, float>*>(to),
                          slices, offsets, offsets + 1, stream);
  });
}

__global__ void Read(const float4* x, int64_t count, float* never) {
  constexpr int kLoads = 8;
  const int64_t first = int64_t{blockIdx.x} * blockDim.x * kLoads + threadIdx.x;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kLoads; ++i) {
    const float4 v = x[min(first + i * blockDim.x, count - 1)];
    sum += v.x + v.y + v.z + v.w;
  }
  if (sum == 1e30F) *never = sum;
}

}  // namespace

void ProfileOnCuda(const std::function<void()>& run) {
  Check(cudaProfilerStart(), "starting the profiler");
  run();
  Check(cudaProfilerStop(), "stopping the profiler");
}

std::function<void()> CudaReader(const XTensor& x) {
  return [x] {
    detail::cuda::Queue(Stream(x.device()), Read, detail::CeilDiv(x.size() / 4, 2048), 256,
                        reinterpret_cast<const float4*>(x.data<float>()), x.size() / 4,
                        x.data<float>());
  };
}

std::function<void()> CubPeer(const Spec& spec, const XTensor& x) {
  const std::string operation = spec.operation;
  const Device device = x.device();
  if (spec.family == "sweep" || spec.gradient || x.size() > INT32_MAX) return {};
  const int size = static_cast<int>(x.size());
  if (operation == "split") {
    const XTensor positions = Range(size, device, DataType::Int32);
    const XTensor out = Zeros({2, size}, device, DataType::Int32);
    return Ready(device, [=, bits = detail::BitsFor(spec.limit)](void* memory, size_t& bytes,
                                                                 cudaStream_t stream) {
      return cub::DeviceRadixSort::SortPairs(memory, bytes, x.data<int32_t>(), out.data<int32_t>(),
                                             positions.data<int32_t>(), out.data<int32_t>() + size,
                                             size, 0, bits, stream);
    });
  }
  if (operation == "median" && spec.dim < 0 && spec.lengths.empty()) {
    return Ready(
        device, [=, out = Zeros({size}, device)](void* memory, size_t& bytes, cudaStream_t stream) {
          return cub::DeviceRadixSort::SortKeys(memory, bytes, x.data<float>(), out.data<float>(),
                                                size, 0, 32, stream);
        });
  }
  if (operation != "sum" && operation != "max" && operation != "argmax") return {};
  if (!spec.lengths.empty()) {
    if (x.dim(1) != 1) return {};
    std::vector<int32_t> offsets = {0};
    for (const int64_t length : spec.lengths) offsets.push_back(offsets.back() + length);
    const XTensor table = FromVector(offsets, {std::ssize(offsets)}, device);
    return SegmentedPeer(operation, x, spec.lengths.size(), table.data<int32_t>(), table);
  }
  if (spec.dim == x.order() - 1) {
    const Times times{static_cast<int>(x.dim(-1))};
    return SegmentedPeer(operation, x, size / times.length,
                         thrust::make_transform_iterator(thrust::counting_iterator<int>(0), times));
  }
  if (spec.dim >= 0) return {};
  const XTensor index = Zeros({}, device, DataType::Int64);
  return Ready(
      device, [=, out = Zeros({}, device)](void* memory, size_t& bytes, cudaStream_t stream) {
        float* const in = x.data<float>();
        if (operation == "sum")
          return cub::DeviceReduce::Sum(memory, bytes, in, out.data<float>(), size, stream);
        if (operation == "max")
          return cub::DeviceReduce::Max(memory, bytes, in, out.data<float>(), size, stream);
        return cub::DeviceReduce::ArgMax(memory, bytes, in, out.data<float>(),
                                         index.data<int64_t>(), size, stream);
      });
}

}  // namespace bench
