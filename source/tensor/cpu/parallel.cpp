#include "sheaf/tensor/cpu/parallel.h"

#include <exception>
#include <utility>

#include "sheaf/tensor/cpu/serial.h"
#include "sheaf/tensor/device.h"

namespace sheaf::detail {
namespace {

thread_local constinit bool is_serial = false;

}  // namespace

SerialOperations::SerialOperations() : before_(std::exchange(is_serial, true)) {}
SerialOperations::~SerialOperations() { is_serial = before_; }

int ThreadsHere() { return is_serial ? 1 : ThreadCount(); }

void RunTasks(int64_t tasks, int64_t work, void (*call)(const void*, int64_t), const void* body) {
  const int threads = tasks > 1 && work >= kParallelWork ? ThreadsHere() : 1;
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
    is_serial = true;
    try {
      call(body, task);
    } catch (...) {
#pragma omp critical(sheaf_failure)
      failure = std::current_exception();
    }
    is_serial = false;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace sheaf::detail
