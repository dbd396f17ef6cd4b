// Work on threads of sheaf-mil's own.
#pragma once

#include <sheaf/sheaf.h>

#include <deque>
#include <functional>
#include <future>

namespace mil {

/// For a scope in which each of several threads runs operations: those then start no more.
class SerialOperations {
 public:
  SerialOperations() { sheaf::SetThreadCount(1); }
  ~SerialOperations() { sheaf::SetThreadCount(threads_); }
  SerialOperations(const SerialOperations&) = delete;
  SerialOperations& operator=(const SerialOperations&) = delete;

  /// How many they had.
  int threads() const { return threads_; }

 private:
  int threads_ = sheaf::ThreadCount();
};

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
      started_.push_back(
          std::async(bytes_.size() > 1 ? std::launch::async : std::launch::deferred, read_, next));
    }
  }

  std::vector<int64_t> bytes_;
  int readers_;
  std::function<T(size_t)> read_;
  size_t taken_ = 0;
  int64_t held_ = 0;
  std::deque<std::future<T>> started_;
};

}  // namespace mil
