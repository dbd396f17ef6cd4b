#include "sheaf/mil/base/progress.h"

#include <algorithm>

namespace sheaf::mil {

Progress::Progress(const Notices& notices, std::string_view stage, double total)
    : notices_(notices), meter_(notices.MeterOf(stage)), total_(total) {
  notices.ThrowIfStopped();
}

void Progress::Advance(double units) {
  notices_.ThrowIfStopped();
  if (!meter_) return;
  const std::scoped_lock lock(mutex_);
  done_ += units;
  meter_(std::min(done_ / total_, 1.0));
}

}  // namespace sheaf::mil
