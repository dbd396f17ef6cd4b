// A Timeline for a CUDA stream, and one for each capture of it.
#pragma once

#include <atomic>
#include <mutex>

#include "sheaf/tensor/cuda/stream.cuh"
#include "sheaf/tensor/timeline.h"

namespace sheaf::detail::cuda {

/// Others follow it through an event. That is recorded when one asks, and when the last scope
/// closes, after which the caller may destroy the stream.
class StreamTimeline final : public Timeline, public std::enable_shared_from_this<StreamTimeline> {
 public:
  /// A GPU's own stream is always open, and never captured.
  StreamTimeline(Device device, cudaStream_t stream, bool is_own);
  ~StreamTimeline() override;

  cudaStream_t stream() const { return stream_; }

  void Open();
  void Close() noexcept;
  /// Where work on the stream goes now: to this, or to a capture.
  TimelinePtr Current();

  State state() override;
  bool IsIdle() override;
  void Follow(Timeline& other) override;
  void Drain() noexcept override;

 private:
  /// Sheaf's own stream and the default one are never captured or destroyed.
  bool IsLasting() const { return is_own_ || stream_ == nullptr; }
  bool IsCapturing() const;
  /// Makes the event stand for all the work so far, or else waits for the whole GPU. Needs the
  /// lock.
  void Mark() noexcept;

  const Device device_;
  const cudaStream_t stream_;
  const bool is_own_;
  std::mutex mutex_;
  cudaEvent_t event_ = nullptr;
  int scopes_;
  bool is_ahead_;  ///< It may have work that the event does not stand for.
  std::weak_ptr<Timeline> capture_;
  unsigned long long capture_id_ = 0;
};

}  // namespace sheaf::detail::cuda
