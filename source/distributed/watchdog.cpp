#include "sheaf/distributed/watchdog.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace sheaf::detail {

Watchdog::Watchdog(int rank, std::function<std::string()> fault) {
  watching_ = std::async(
      std::launch::async, [rank, fault = std::move(fault), stopped = stop_.get_future()] {
        while (stopped.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout) {
          const std::string cause = fault();
          if (cause.empty()) continue;
          std::fprintf(stderr, "Sheaf: rank %d: %s\n", rank, cause.c_str());
          // Exit handlers would wait for the GPU, and only one thread at a time may call MPI.
          std::_Exit(EXIT_FAILURE);
        }
      });
}

Watchdog::~Watchdog() {
  stop_.set_value();
  watching_.wait();
}

}  // namespace sheaf::detail
