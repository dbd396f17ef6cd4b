// The one clock of the benchmarks that are written in C++.
#pragma once

#include <sheaf/sheaf.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace bench {

struct Batches {
  int count = 1;
  double seconds = 2e-3;  ///< About how long each should take.
  int64_t least_calls = 1;
  /// Runs before each batch, off the clock. Ranks wait for each other here.
  std::function<void()> before = [] {};
  /// Ranks agree here on the number of calls in a batch.
  std::function<int64_t(int64_t)> agree = [](int64_t calls) { return calls; };
};

/// The seconds that a call of `run` takes in the median batch. One more call sizes the batches, and
/// the device is waited for only after each batch.
inline double SecondsPerCall(const std::function<void()>& run, sheaf::Device device,
                             const Batches& batches) {
  using Clock = std::chrono::steady_clock;
  const auto time = [&](int64_t calls) {
    batches.before();
    const auto start = Clock::now();
    for (int64_t call = 0; call < calls; ++call) run();
    sheaf::Synchronize(device);
    return std::chrono::duration<double>(Clock::now() - start).count() / static_cast<double>(calls);
  };
  const int64_t calls =
      batches.agree(std::max(batches.least_calls, static_cast<int64_t>(batches.seconds / time(1))));
  std::vector<double> times(batches.count);
  for (double& seconds : times) seconds = time(calls);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace bench
