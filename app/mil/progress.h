// How far a long job has come: a bar with the time left on a terminal, and plain lines elsewhere.
#pragma once

#include <chrono>
#include <mutex>
#include <ostream>
#include <string>

namespace mil {

class Progress {
 public:
  /// A job of `total` units. It is drawn as a bar if `out` is std::cerr and that is a terminal.
  Progress(std::ostream& out, std::string name, double total);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Any thread may call it.
  void Advance(double units);

 private:
  using Clock = std::chrono::steady_clock;

  std::ostream& out_;
  std::string name_;
  double total_;
  bool is_bar_;
  std::mutex mutex_;
  double done_ = 0;
  double shown_share_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
};

}  // namespace mil
