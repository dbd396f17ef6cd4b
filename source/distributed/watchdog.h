// Ends the job on a fault that no call reports, because the calls are waiting for ever.
#pragma once

#include <functional>
#include <future>
#include <string>

namespace sheaf::detail {

/// While this object lives, a thread asks `fault` ten times a second. When that gives a text, it is
/// printed and the process exits with code 1, on which the launcher ends the other ranks.
class Watchdog {
 public:
  Watchdog(int rank, std::function<std::string()> fault);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

 private:
  std::promise<void> stop_;
  std::future<void> watching_;
};

}  // namespace sheaf::detail
