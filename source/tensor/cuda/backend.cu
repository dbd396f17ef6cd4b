#include <dlfcn.h>

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/cuda/timelines.cuh"
#include "sheaf/tensor/fail.h"

namespace sheaf::detail {
namespace {

using cuda::Check;
using cuda::RelaxedCapture;
using cuda::Stream;
using cuda::StreamTimeline;

/// Whether anything in this process has made a context on a GPU, which takes half a gigabyte.
bool HasContext(int index) {
  // Only the driver can say. The runtime has loaded it, and Sheaf does not link it.
  using GetState = int (*)(int device, unsigned* flags, int* active);
  static const auto get_state = reinterpret_cast<GetState>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int active = 0;
  return get_state != nullptr && get_state(index, &flags, &active) == 0 && active != 0;
}

/// A GPU costs nothing until its first Stream is made, which calls Start.
class Gpu final : public Backend {
 public:
  explicit Gpu(int index) : device_(Device::Cuda(index)) {}

  cudaStream_t Start() {
    std::call_once(started_, [&] {
      const RelaxedCapture allowed;
      Check(cudaStreamCreate(&stream_), "creating a stream");
      int has_pools = 0;
      Check(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, device_.index()),
            "describing a GPU");
      // Sheaf's own cache keeps freed blocks, so the pool's release threshold can stay at 0.
      cudaMemPoolProps properties = {};
      properties.allocType = cudaMemAllocationTypePinned;
      properties.location.type = cudaMemLocationTypeDevice;
      properties.location.id = device_.index();
      if (has_pools) Check(cudaMemPoolCreate(&pool_, &properties), "creating a memory pool");
      size_t free = 0;
      Check(cudaMemGetInfo(&free, &capacity_), "measuring memory");
      Check(cudaMallocHost(&fault_box_, sizeof(FaultBox)), "allocating");
      fault_box_->state = FaultBox::Free;
      own_ = new StreamTimeline(device_, stream_, true);
    });
    return stream_;
  }

  void* Allocate(int64_t bytes) override {
    const Stream stream(device_);
    const RelaxedCapture allowed;
    if (static_cast<size_t>(bytes) > capacity_) return nullptr;
    void* block = nullptr;
    const cudaError_t status =
        pool_ ? cudaMallocFromPoolAsync(&block, bytes, pool_, stream_) : cudaMalloc(&block, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      return nullptr;
    }
    Check(status, "allocating");
    return block;
  }

  // Fails only once the runtime has shut down or broken, when the memory is gone anyway.
  void Free(void* block) noexcept override {
    const cuda::Selection selection(device_);
    const RelaxedCapture allowed;
    pool_ ? cudaFreeAsync(block, stream_) : cudaFree(block);
  }

  void Trim() override {
    const Stream stream(device_);
    const RelaxedCapture allowed;
    Check(cudaStreamSynchronize(stream_), "running kernels");
    if (pool_) Check(cudaMemPoolTrimTo(pool_, 0), "releasing memory");
  }

  int64_t DefaultCacheLimit() override {
    const Stream stream(device_);
    return static_cast<int64_t>(capacity_ / 4);
  }

  void Copy(void* to, const void* from, int64_t bytes, bool to_host) override {
    if (to_host) RefuseWaitInCapture();
    // A pageable source is staged before the call returns, so an upload need not be waited for.
    Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, Stream(device_)), "copying");
    if (to_host) Synchronize(false);
  }

  void CopyToPeer(void* to, Device peer, const void* from, int64_t bytes) override {
    // Unlike a plain copy, this needs no access from one GPU to the other's pool.
    Check(cudaMemcpyPeerAsync(to, peer.index(), from, device_.index(), bytes, Stream(device_)),
          "copying between GPUs");
  }

  void Synchronize(bool every_stream) override {
    RefuseWaitInCapture();
    const Stream stream(device_);
    const RelaxedCapture allowed;
    if (every_stream) {
      for (const TimelinePtr& timeline : OtherStreams()) timeline->Drain();
    }
    Check(cudaStreamSynchronize(stream), "running kernels");
    fault_box_->Raise();
  }

  TimelinePtr Own() override {
    if (own_ == nullptr) const Stream start(device_);
    return {TimelinePtr(), own_.load()};
  }

  TimelinePtr Current() override {
    const StreamScope* const scope = ScopeOf(device_);
    return scope ? static_cast<StreamTimeline&>(*scope->timeline).Current() : Own();
  }

  TimelinePtr OpenStream(void* handle) override {
    const auto given = static_cast<cudaStream_t>(handle);
    if (given == cudaStreamPerThread)
      Fail("OnStream", "cudaStreamPerThread names another stream on each thread; create one");
    const Stream stream(device_);
    const std::lock_guard lock(mutex_);
    if (!streams_.contains(given)) {
      std::erase_if(streams_, [](const auto& entry) {
        return entry.second.use_count() == 1 && entry.second->IsIdle();
      });
      streams_.emplace(given, std::make_shared<StreamTimeline>(device_, given, false));
    }
    const std::shared_ptr<StreamTimeline>& timeline = streams_.at(given);
    timeline->Open();
    return timeline;
  }

  void CloseStream(Timeline& timeline) noexcept override {
    static_cast<StreamTimeline&>(timeline).Close();
  }

  FaultBox* fault_box() override { return fault_box_; }

  bool Reaches(const void* address) override {
    const Stream stream(device_);
    cudaPointerAttributes attributes;
    Check(cudaPointerGetAttributes(&attributes, address), "examining an address");
    return attributes.type == cudaMemoryTypeManaged ||
           (attributes.type == cudaMemoryTypeDevice && attributes.device == device_.index());
  }

  std::shared_ptr<void> AllocatePinned(int64_t bytes) override {
    const Stream stream(device_);
    const RelaxedCapture allowed;
    void* block = nullptr;
    const auto release = [device = device_](void* memory) {
      const cuda::Selection selection(device);
      cudaFreeHost(memory);
    };
    if (cudaMallocHost(&block, bytes) == cudaSuccess) return {block, release};
    cudaGetLastError();
    return nullptr;
  }

 private:
  void RefuseWaitInCapture() const {
    RefuseCapture("CUDA", device_, "wait for the GPU; checks need DeferChecks");
  }

  std::vector<TimelinePtr> OtherStreams() {
    std::vector<TimelinePtr> others;
    if (ScopeOf(device_) != nullptr) others.push_back(Own());
    const std::lock_guard lock(mutex_);
    for (const auto& entry : streams_) others.push_back(entry.second);
    return others;
  }

  Device device_;
  std::once_flag started_;
  cudaStream_t stream_ = nullptr;
  cudaMemPool_t pool_ = nullptr;
  size_t capacity_ = 0;
  FaultBox* fault_box_ = nullptr;
  std::atomic<StreamTimeline*> own_ = nullptr;
  std::mutex mutex_;
  /// The callers'. One stays while it may have work, even if no tensor refers to it.
  std::map<cudaStream_t, std::shared_ptr<StreamTimeline>> streams_;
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
  for (int i = 0; status == cudaErrorAssert && i < CudaDeviceCount(); ++i) {
    FaultBox* const box = GpuAt(i).fault_box();
    if (box != nullptr && box->state == FaultBox::Asserted) box->Raise();
  }
  Fail("CUDA", what, " failed: ", cudaGetErrorString(status));
}

cuda::Selection::Selection(Device device) noexcept
    : device_(device), status_(cudaGetDevice(&previous_)) {
  if (status_ == cudaSuccess && previous_ != device.index())
    status_ = cudaSetDevice(device.index());
}

cuda::Selection::~Selection() {
  // Selecting a GPU makes a context on it, so one that nobody uses is not selected again.
  if (previous_ != device_.index() && HasContext(previous_)) cudaSetDevice(previous_);
}

cuda::Stream::Stream(Device device) : selection_(device) {
  Check(selection_.status(), "selecting a GPU");
  stream_ = GpuAt(device.index()).Start();
  if (const StreamScope* scope = ScopeOf(device))
    stream_ = static_cast<cudaStream_t>(scope->stream);
}

}  // namespace sheaf::detail
