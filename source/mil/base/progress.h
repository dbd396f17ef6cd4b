// How far a stage of a job has come.
#pragma once

#include <mutex>

#include "sheaf/mil/base/notices.h"

namespace sheaf::mil {

class Progress {
 public:
  /// A stage of `total` units.
  Progress(const Notices& notices, std::string_view stage, double total);

  /// Any thread may call it. It throws if the job is to end.
  void Advance(double units);

 private:
  const Notices& notices_;
  Meter meter_;
  double total_;
  std::mutex mutex_;
  double done_ = 0;
};

}  // namespace sheaf::mil
