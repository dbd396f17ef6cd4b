#include <mutex>
#include <vector>

#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/cuda/stream.cuh"
#include "sheaf/tensor/fail.h"

namespace sheaf::detail {
namespace {

using cuda::Check;
using cuda::Stream;

/// A GPU costs nothing until its first Stream is made, which calls Start.
class Gpu final : public Backend {
 public:
  explicit Gpu(int index) : device_(Device::Cuda(index)) {}

  cudaStream_t Start() {
    std::call_once(started_, [&] {
      Check(cudaStreamCreate(&stream_), "creating a stream");
      // Sheaf's own cache keeps freed blocks, so the pool's release threshold can stay at 0.
      cudaMemPoolProps properties = {};
      properties.allocType = cudaMemAllocationTypePinned;
      properties.location.type = cudaMemLocationTypeDevice;
      properties.location.id = device_.index();
      Check(cudaMemPoolCreate(&pool_, &properties), "creating a memory pool");
      size_t free = 0;
      Check(cudaMemGetInfo(&free, &capacity_), "measuring memory");
    });
    return stream_;
  }

  void* Allocate(int64_t bytes) override {
    const Stream stream(device_);
    if (static_cast<size_t>(bytes) > capacity_) return nullptr;
    void* block = nullptr;
    const cudaError_t status = cudaMallocFromPoolAsync(&block, bytes, pool_, stream);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      return nullptr;
    }
    Check(status, "allocating");
    return block;
  }

  // Fails only once the runtime has shut down or broken, when the memory is gone anyway.
  void Free(void* block) noexcept override { cudaFreeAsync(block, stream_); }

  void Trim() override {
    Synchronize();
    Check(cudaMemPoolTrimTo(pool_, 0), "releasing memory");
  }

  int64_t DefaultCacheLimit() override {
    const Stream stream(device_);
    return static_cast<int64_t>(capacity_ / 4);
  }

  void Copy(void* to, const void* from, int64_t bytes, bool to_host) override {
    // A pageable source is staged before the call returns, so an upload need not be waited for.
    Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, Stream(device_)), "copying");
    if (to_host) Synchronize();
  }

  void Synchronize() override { Check(cudaStreamSynchronize(Stream(device_)), "running kernels"); }

  void Drain() noexcept override {
    if (stream_ != nullptr) cudaStreamSynchronize(stream_);
  }

  bool Reaches(const void* address) override {
    const Stream stream(device_);
    cudaPointerAttributes attributes;
    Check(cudaPointerGetAttributes(&attributes, address), "examining an address");
    return attributes.type == cudaMemoryTypeManaged ||
           (attributes.type == cudaMemoryTypeDevice && attributes.device == device_.index());
  }

  std::shared_ptr<void> AllocatePinned(int64_t bytes) override {
    const Stream stream(device_);
    void* block = nullptr;
    if (cudaMallocHost(&block, bytes) == cudaSuccess) return {block, cudaFreeHost};
    cudaGetLastError();
    return nullptr;
  }

 private:
  Device device_;
  std::once_flag started_;
  cudaStream_t stream_ = nullptr;
  cudaMemPool_t pool_ = nullptr;
  size_t capacity_ = 0;
};

Gpu& GpuAt(int index) {
  static const auto* const gpus = [] {
    auto* all = new std::vector<Gpu*>;
    for (int i = 0; i < CudaDeviceCount(); ++i) all->push_back(new Gpu(i));
    return all;
  }();
  return *(*gpus)[index];
}

}  // namespace

const CudaCensus& CountCudaDevices() {
  static const auto* const census = [] {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    auto* found = new CudaCensus{{}, cudaGetErrorString(status)};
    for (int i = 0; status == cudaSuccess && i < count; ++i) {
      cudaDeviceProp properties;
      Check(cudaGetDeviceProperties(&properties, i), "describing a GPU");
      found->names.emplace_back(properties.name);
    }
    return found;
  }();
  return *census;
}

Backend& CudaBackend(int index) { return GpuAt(index); }

void cuda::Check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  Fail("CUDA", what, " failed: ", cudaGetErrorString(status));
}

cuda::Stream::Stream(Device device) : device_(device) {
  Check(cudaGetDevice(&previous_), "finding the current GPU");
  if (previous_ != device.index()) Check(cudaSetDevice(device.index()), "selecting a GPU");
  stream_ = GpuAt(device.index()).Start();
}

cuda::Stream::~Stream() {
  if (previous_ != device_.index()) cudaSetDevice(previous_);
}

}  // namespace sheaf::detail
