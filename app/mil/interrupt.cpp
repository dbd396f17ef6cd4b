#include "mil/interrupt.h"

#include <atomic>
#include <stdexcept>

namespace sheaf::mil {
namespace {

std::atomic<int> waiting_signal = 0;

}  // namespace

HeldInterrupt::HeldInterrupt() {
  struct sigaction note = {};
  note.sa_handler = [](int number) { waiting_signal = number; };
  note.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &before_[i]);
    if (before_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &note, nullptr);
  }
}

HeldInterrupt::~HeldInterrupt() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &before_[i], nullptr);
  if (const int number = waiting_signal.exchange(0)) std::raise(number);
}

void HeldInterrupt::Check() {
  if (waiting_signal != 0) throw std::runtime_error("interrupted");
}

}  // namespace sheaf::mil
