#include "sheaf/tensor/cpu/parallel.h"

#include <exception>

#include "sheaf/tensor/device.h"

namespace sheaf::detail {

void RunTasks(int64_t tasks, int64_t work, void (*call)(const void*, int64_t), const void* body) {
  static thread_local constinit bool is_in_task = false;
  const int threads = tasks > 1 && work >= kParallelWork && !is_in_task ? ThreadCount() : 1;
  if (threads == 1) {
    for (int64_t task = 0; task < tasks; ++task) call(body, task);
    return;
  }
  ++threaded_loops;
  // Long stretches of neighbouring tasks keep the prefetcher fed; several a thread even the load.
  const int64_t stretch = std::max<int64_t>(1, tasks / threads / 8);
  std::exception_ptr failure;
#pragma omp parallel for num_threads(threads) schedule(dynamic, stretch)
  for (int64_t task = 0; task < tasks; ++task) {
    is_in_task = true;
    try {
      call(body, task);
    } catch (...) {
#pragma omp critical(sheaf_failure)
      failure = std::current_exception();
    }
    is_in_task = false;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace sheaf::detail
