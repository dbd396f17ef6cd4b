#pragma once

#include <algorithm>
#include <cstdint>

namespace sheaf::detail {

/// Below this many simple steps, waking other threads costs more than it saves.
inline constexpr int64_t kParallelWork = 1 << 16;

/// How many of this thread's loops have been shared with other threads.
inline thread_local constinit int64_t threaded_loops = 0;

/// Out of line, so that each body is compiled once.
void RunTasks(int64_t tasks, int64_t work, void (*call)(const void* body, int64_t task),
              const void* body);

/// Calls `body(task)` for each task, on several threads if `work`, the total number of simple
/// steps, is worth it. Callers cut tasks by shape alone, so the thread count cannot change a
/// result.
template <class Body>
void ParallelFor(int64_t tasks, int64_t work, const Body& body) {
  const auto call = [](const void* erased, int64_t task) {
    (*static_cast<const Body*>(erased))(task);
  };
  RunTasks(tasks, work, call, &body);
}

/// Calls `body(begin, end)` on ranges that cover [0, count), where an item takes `cost` steps.
template <class Body>
void ParallelRanges(int64_t count, int64_t cost, const Body& body) {
  const int64_t step = std::max<int64_t>(1, kParallelWork / 4 / std::max<int64_t>(cost, 1));
  ParallelFor((count + step - 1) / step, count * cost,
              [&](int64_t task) { body(task * step, std::min(count, (task + 1) * step)); });
}

}  // namespace sheaf::detail
