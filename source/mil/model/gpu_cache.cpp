#include "sheaf/mil/model/gpu_cache.h"

#include <utility>

#include "sheaf/tensor/state.h"

namespace sheaf::mil {

bool GpuCache::Reserve(int64_t bytes) {
  const std::scoped_lock lock(of_room_);
  if (!room_) room_ = find_room_();
  if (bytes > *room_) return false;
  *room_ -= bytes;
  return true;
}

GpuCache::Upload GpuCache::UploadOf(int64_t id, const XTensor& rows) {
  Upload& upload = uploads_[id];
  if (upload.valid()) return upload;
  return upload = std::async(std::launch::deferred, [this, held = rows]() mutable {
           const XTensor on_host = std::exchange(held, {});
           return Reserve(detail::BytesOf(on_host)) ? To(on_host, gpu_) : XTensor();
         });
}

void GpuCache::UploadQueued(const std::stop_token& stop) {
  std::unique_lock lock(of_queue_);
  while (is_queued_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
    const Upload next = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    next.wait();
    lock.lock();
  }
}

void GpuCache::Prefetch(int64_t id, const XTensor& rows) {
  if (!uploader_.joinable())
    uploader_ = std::jthread([this](const std::stop_token& stop) { UploadQueued(stop); });
  const std::scoped_lock lock(of_queue_);
  queue_.push_back(UploadOf(id, rows));
  is_queued_.notify_one();
}

XTensor GpuCache::Keep(int64_t id, const XTensor& rows) {
  const XTensor kept = UploadOf(id, rows).get();
  return kept.defined() ? kept : rows;
}

XTensor GpuCache::Find(int64_t id) const {
  const auto found = uploads_.find(id);
  return found == uploads_.end() ? XTensor() : found->second.get();
}

}  // namespace sheaf::mil
