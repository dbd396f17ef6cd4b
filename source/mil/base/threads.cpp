#include "sheaf/mil/base/threads.h"

#include <atomic>

namespace sheaf::mil {

void SideBySide(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(detail::ThreadsHere());
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      const detail::SerialOperations serial;
      try {
        for (size_t job = next++; job < count; job = next++) work(job);
      } catch (...) {
        next = count;
        throw;
      }
    });
  }
  for (const std::future<void>& worker : workers) worker.wait();
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace sheaf::mil
