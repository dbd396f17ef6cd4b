// Work on threads of the library's own.
#pragma once

#include <deque>
#include <functional>
#include <future>
#include <vector>

#include "sheaf/tensor/cpu/serial.h"

namespace sheaf::mil {

/// Calls `work(0)` to `work(count - 1)` on all the threads, each of whose operations gets one.
void SideBySide(size_t count, const std::function<void(size_t)>& work);

/// Gives `read(0)`, `read(1)` and so on, which several threads work on before they are asked for.
template <class T>
class ReadAhead {
 public:
  /// `bytes` says about how much memory each takes.
  ReadAhead(std::vector<int64_t> bytes, int readers, std::function<T(size_t)> read)
      : bytes_(std::move(bytes)), readers_(readers), read_(std::move(read)) {
    Start();
  }

  /// Throws what `read` threw.
  T Next() {
    T value = started_.front().get();
    started_.pop_front();
    held_ -= bytes_[taken_++];
    Start();
    return value;
  }

 private:
  /// One is read ahead however large it is.
  static constexpr int64_t kMostBytes = 512 << 20;

  void Start() {
    for (size_t next = taken_ + started_.size(); next < bytes_.size(); ++next) {
      if (!started_.empty() &&
          (std::ssize(started_) >= readers_ || held_ + bytes_[next] > kMostBytes))
        return;
      held_ += bytes_[next];
      started_.push_back(bytes_.size() == 1 ? std::async(std::launch::deferred, read_, next)
                                            : std::async(std::launch::async, [this, next] {
                                                const detail::SerialOperations serial;
                                                return read_(next);
                                              }));
    }
  }

  std::vector<int64_t> bytes_;
  int readers_;
  std::function<T(size_t)> read_;
  size_t taken_ = 0;
  int64_t held_ = 0;
  std::deque<std::future<T>> started_;
};

}  // namespace sheaf::mil
