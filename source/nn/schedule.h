// Learning rates as functions of the step, which counts from 0. They hold no state, so resuming
// needs only the step: `optimizer.set_learning_rate(schedule(step))`.
#pragma once

#include <cstdint>

namespace sheaf::nn {

/// A rate that falls in stairs.
struct StepSchedule {
  /// The rate at `step`.
  double operator()(int64_t step) const;

  double learning_rate = 1e-3;  ///< The first rate.
  int64_t every = 1;            ///< How many steps a rate lasts.
  double factor = 0.1;          ///< What it is then multiplied by.
};

/// A rate that falls along half a cosine wave, and then stays.
struct CosineSchedule {
  /// The rate at `step`.
  double operator()(int64_t step) const;

  double learning_rate = 1e-3;  ///< The highest rate.
  int64_t steps = 1;            ///< The step at which the fall ends.
  double final_rate = 0;        ///< The rate from then on.
  int64_t warmup_steps = 0;     ///< The first steps, over which the rate rises in a straight line.
};

}  // namespace sheaf::nn
