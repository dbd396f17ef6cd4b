// Ctrl-C that waits until a file is either whole or gone.
#pragma once

#include <array>
#include <csignal>

namespace sheaf::mil {

/// While it lives, a first SIGINT or SIGTERM is only noted. It takes effect when this object ends.
class HeldInterrupt {
 public:
  HeldInterrupt();
  ~HeldInterrupt();
  HeldInterrupt(const HeldInterrupt&) = delete;
  HeldInterrupt& operator=(const HeldInterrupt&) = delete;

  /// For long work to call now and then. Throws if a signal is waiting.
  static void Check();

  static constexpr std::array kSignals = {SIGINT, SIGTERM};

 private:
  std::array<struct sigaction, kSignals.size()> before_ = {};
};

}  // namespace sheaf::mil
