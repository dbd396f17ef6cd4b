#include "mil/threads.h"

#include <atomic>

namespace mil {

void SideBySide(size_t count, const std::function<void(size_t)>& work) {
  const SerialOperations serial;
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(serial.threads());
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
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

}  // namespace mil
