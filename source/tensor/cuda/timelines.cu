#include "sheaf/tensor/cuda/timelines.cuh"

#include <optional>

namespace sheaf::detail::cuda {
namespace {

/// It lasts until the graph, its copies and their launches are all gone.
class Capture final : public Timeline {
 public:
  static TimelinePtr Of(cudaGraph_t graph, std::shared_ptr<StreamTimeline> base) {
    auto capture = std::make_shared<Capture>(std::move(base));
    // This runs on a thread of the driver's, which may not call CUDA, so it frees no event.
    const auto forget = [](void* held) {
      const std::unique_ptr<Liveness> is_live(static_cast<Liveness*>(held));
      **is_live = false;
    };
    cudaUserObject_t object = nullptr;
    Check(cudaUserObjectCreate(&object, new Liveness(capture->is_live_), forget, 1,
                               cudaUserObjectNoDestructorSync),
          "joining a capture");
    Check(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove),
          "joining a capture");
    return capture;
  }

  explicit Capture(std::shared_ptr<StreamTimeline> base) : base_(std::move(base)) {}

  StreamTimeline& base() const { return *base_; }

  State state() override { return *is_live_ ? State::Captured : State::Closed; }
  bool is_capture() const override { return true; }
  bool IsIdle() override { return !*is_live_; }
  void Drain() noexcept override { base_->Drain(); }

  /// A graph cannot wait for work outside it, so the host does, once.
  void Follow(Timeline& other) override {
    if (!other.is_capture() && &other != base_.get()) other.Drain();
  }

 private:
  using Liveness = std::shared_ptr<std::atomic<bool>>;

  const std::shared_ptr<StreamTimeline> base_;
  const Liveness is_live_ = std::make_shared<std::atomic<bool>>(true);
};

}  // namespace

StreamTimeline::StreamTimeline(Device device, cudaStream_t stream, bool is_own)
    : device_(device), stream_(stream), is_own_(is_own), scopes_(is_own), is_ahead_(is_own) {
  Check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "creating an event");
}

StreamTimeline::~StreamTimeline() { cudaEventDestroy(event_); }

bool StreamTimeline::IsCapturing() const {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  return !IsLasting() && (cudaStreamIsCapturing(stream_, &status) != cudaSuccess ||
                          status != cudaStreamCaptureStatusNone);
}

void StreamTimeline::Mark() noexcept {
  if (!is_ahead_) return;
  if (scopes_ > 0 && !IsCapturing()) {
    cudaEventRecord(event_, stream_);
  } else if (cudaDeviceSynchronize() == cudaSuccess) {
    is_ahead_ = scopes_ > 0;
  }
}

void StreamTimeline::Open() {
  const std::lock_guard lock(mutex_);
  // The handle may have been that of another stream, since destroyed.
  if (!IsLasting() && !IsCapturing()) Check(cudaStreamWaitEvent(stream_, event_), "using a stream");
  ++scopes_;
}

void StreamTimeline::Close() noexcept {
  const Selection selection(device_);
  const std::lock_guard lock(mutex_);
  if (scopes_ == 1 && !IsCapturing()) {
    cudaEventRecord(event_, stream_);
    is_ahead_ = false;
  }
  --scopes_;
}

TimelinePtr StreamTimeline::Current() {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  unsigned long long id = 0;
  cudaGraph_t graph = nullptr;
  std::optional<Selection> selection;
  if (!IsLasting()) {
    selection.emplace(device_);
    Check(cudaStreamGetCaptureInfo(stream_, &status, &id, &graph), "examining a stream");
  }
  if (status == cudaStreamCaptureStatusInvalidated)
    Check(cudaErrorStreamCaptureInvalidated, "capturing a stream");
  const std::lock_guard lock(mutex_);
  if (status == cudaStreamCaptureStatusNone) {
    is_ahead_ = true;
    return shared_from_this();
  }
  TimelinePtr capture = capture_id_ == id ? capture_.lock() : nullptr;
  if (!capture) capture_ = capture = Capture::Of(graph, shared_from_this());
  capture_id_ = id;
  return capture;
}

Timeline::State StreamTimeline::state() {
  if (is_own_) return State::Open;
  const Selection selection(device_);
  const std::lock_guard lock(mutex_);
  if (scopes_ == 0) return State::Closed;
  return is_ahead_ && IsCapturing() ? State::Captured : State::Open;
}

bool StreamTimeline::IsIdle() {
  const RelaxedCapture allowed;
  const std::lock_guard lock(mutex_);
  if (scopes_ > 0 || is_ahead_) return false;
  return cudaEventQuery(event_) == cudaSuccess;
}

void StreamTimeline::Follow(Timeline& other) {
  // What a graph writes is taken to be written on the stream that it was captured from.
  auto& leader = other.is_capture() ? static_cast<Capture&>(other).base()
                                    : static_cast<StreamTimeline&>(other);
  if (&leader == this) return;
  const Selection selection(device_);
  const RelaxedCapture allowed;
  const std::lock_guard lock(leader.mutex_);
  leader.Mark();
  Check(cudaStreamWaitEvent(stream_, leader.event_), "ordering two streams");
}

void StreamTimeline::Drain() noexcept {
  const Selection selection(device_);
  const RelaxedCapture allowed;
  {
    const std::lock_guard lock(mutex_);
    if (scopes_ > 0 && IsCapturing()) return;
    Mark();
  }
  cudaEventSynchronize(event_);
}

}  // namespace sheaf::detail::cuda
