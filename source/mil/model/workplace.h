// Where a job's networks run: the device, what is kept on it, and the ranks that share the work.
#pragma once

#include "sheaf/mil/base/ranks.h"
#include "sheaf/mil/model/gpu_cache.h"

namespace sheaf::mil {

struct Workplace {
  Device device = Device::Cpu();
  /// The ranks among which the bags are dealt. They train each model, and predict, together.
  const Ranks* team = &Alone();
  /// Ranks that each have all the bags, and take turns at whole trainings.
  const Ranks* peers = &Alone();
  /// For one cohort; all its folds share it. Without one, rows go to a GPU at each use.
  std::shared_ptr<GpuCache> cache = {};
};

}  // namespace sheaf::mil
