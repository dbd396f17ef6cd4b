// How far a long stage has come: a bar with the time left on a terminal, and plain lines elsewhere.
#pragma once

#include <chrono>
#include <string>

namespace sheaf::mil {

/// It writes to stderr.
class ProgressBar {
 public:
  explicit ProgressBar(std::string name);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void Show(double share);

 private:
  using Clock = std::chrono::steady_clock;

  std::string name_;
  bool is_bar_;
  double shown_share_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
};

}  // namespace sheaf::mil
