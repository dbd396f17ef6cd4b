#include "mil/progress_bar.h"

#include <unistd.h>

#include <cmath>
#include <iostream>

#include "sheaf/mil/base/text.h"

namespace sheaf::mil {
namespace {

constexpr std::string_view kClearLine = "\r\033[K";

std::string Duration(int64_t seconds) {
  if (seconds < 100) return Text(seconds, " s");
  const int64_t minutes = (seconds + 30) / 60;
  return minutes < 100 ? Text(minutes, " min") : Text(minutes / 60, " h ", minutes % 60, " min");
}

}  // namespace

ProgressBar::ProgressBar(std::string name)
    : name_(std::move(name)), is_bar_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (is_bar_ && shown_ != start_) std::cerr << kClearLine << std::flush;
}

void ProgressBar::Show(double share) {
  using namespace std::chrono_literals;
  constexpr int kBarWidth = 30;
  const Clock::time_point now = Clock::now();
  // A log gets a line for each tenth, but none within a second of the last and one every minute.
  if (now - shown_ < (is_bar_ ? 100ms : share - shown_share_ >= 0.1 ? 1s : 60s)) return;
  shown_ = now;
  shown_share_ = share;
  const double left = std::chrono::duration<double>(now - start_).count() * (1 - share) / share;
  const std::string state =
      Text(static_cast<int>(100 * share), "%, ", Duration(std::llround(left)), " left");
  const auto filled = static_cast<size_t>(share * kBarWidth);
  std::cerr << (is_bar_ ? Text(kClearLine, name_, " [", std::string(filled, '#'),
                               std::string(kBarWidth - filled, '.'), "] ", state)
                        : Text(name_, ": ", state, '\n'))
            << std::flush;
}

}  // namespace sheaf::mil
