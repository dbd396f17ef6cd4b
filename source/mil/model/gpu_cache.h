// The rows of one cohort that stay on a GPU, in their stored type.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <thread>

#include "sheaf/sheaf.h"

namespace sheaf::mil {

/// Matrices go by the ids of their sources. The first to come are kept, for as long as it lives.
class GpuCache {
 public:
  /// The id of a cohort's table.
  static constexpr int64_t kTable = -1;

  /// `room` gives the bytes that may be kept. It is asked at the first upload, since starting a GPU
  /// takes as long as reading many files.
  GpuCache(Device gpu, std::function<int64_t()> room) : gpu_(gpu), find_room_(std::move(room)) {}

  /// Starts to upload `rows` on another thread, if there is room.
  void Prefetch(int64_t id, const XTensor& rows);

  /// Their copy on the GPU, which is made now if there is room; or else `rows` themselves.
  XTensor Keep(int64_t id, const XTensor& rows);

  /// Undefined unless they are kept.
  XTensor Find(int64_t id) const;

 private:
  /// The first thread that waits for it makes it. It is undefined if there was no room.
  using Upload = std::shared_future<XTensor>;

  Upload UploadOf(int64_t id, const XTensor& rows);
  bool Reserve(int64_t bytes);
  void UploadQueued(const std::stop_token& stop);

  Device gpu_;
  std::function<int64_t()> find_room_;
  std::mutex of_room_;
  std::optional<int64_t> room_;
  std::map<int64_t, Upload> uploads_;  ///< Only the job's own thread uses it.
  std::mutex of_queue_;
  std::condition_variable_any is_queued_;
  std::deque<Upload> queue_;
  std::jthread uploader_;
};

}  // namespace sheaf::mil
