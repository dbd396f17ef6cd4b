#include "sheaf/nn/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "sheaf/nn/checks.h"

namespace sheaf::nn {

using namespace detail;

double StepSchedule::operator()(int64_t step) const {
  Below("StepSchedule", "the step", static_cast<double>(step));
  const int64_t falls = step / Positive("StepSchedule", "every", every);
  return learning_rate * std::pow(factor, falls);
}

double CosineSchedule::operator()(int64_t step) const {
  constexpr const char* kName = "CosineSchedule";
  const double now = Below(kName, "the step", static_cast<double>(step));
  const auto end = static_cast<double>(Positive(kName, "steps", steps));
  const double warm = Below(kName, "warmup_steps", static_cast<double>(warmup_steps), end);
  if (now < warm) return learning_rate * (now + 1) / warm;
  const double done = std::min(1.0, (now - warm) / (end - warm));
  return final_rate + (learning_rate - final_rate) * (1 + std::cos(std::numbers::pi * done)) / 2;
}

}  // namespace sheaf::nn
