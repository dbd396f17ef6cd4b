// Argument checks that layers, losses and optimisers share.
#pragma once

#include <cfloat>
#include <cmath>
#include <sstream>

#include "sheaf/core/segment/checks.h"
#include "sheaf/tensor/checks.h"

namespace sheaf::detail {

/// Returns `value` if it is above 0 and finite.
template <class T>
T Positive(const char* holder, const char* role, T value) {
  if (!(value > 0 && std::isfinite(value)))
    Fail(holder, role, " is ", value, ", not a positive number");
  return value;
}

/// Returns `value` if it is in [0, 1].
inline double Share(const char* holder, const char* role, double value) {
  if (!(value >= 0 && value <= 1)) Fail(holder, role, " is ", value, ", not between 0 and 1");
  return value;
}

/// Returns `value` if it is in [0, limit).
inline double Below(const char* holder, const char* role, double value, double limit = HUGE_VAL) {
  if (!(value >= 0 && value < limit))
    Fail(holder, role, " is ", value, ", not in [0, ", limit, ")");
  return value;
}

/// Throws unless a loss's weights, if there are any, are finite and not negative.
inline void CheckWeights(const char* loss, const XTensor& weights) {
  if (weights.defined())
    CheckWithin(loss, "weights must be finite and not negative", weights, 0, DBL_MAX);
}

/// Throws unless all are in [0, 1], but for the rounding of a mixture in the type they were
/// `given`.
inline void CheckProbabilities(const char* loss, const XTensor& targets, DataType given) {
  const double slack = IsHalf(given) ? 0x1p-6 : 0x1p-12;
  CheckWithin(loss, "targets must be between 0 and 1", targets, -slack, 1 + slack);
}

/// Throws unless `x` is like a layer's `parameter`, and ends in the same length.
inline void CheckInput(const char* layer, const XTensor& x, const XTensor& parameter) {
  CheckAlike(layer, x, parameter);
  if (x.order() == 0 || x.dim(-1) != parameter.dim(-1)) {
    Fail(layer, "shape ", x.shape(), " does not end in the layer's ", parameter.dim(-1), " inputs");
  }
}

/// Throws unless `given` has the names, shapes and types of `wanted`, and lists all that differ.
inline void CheckSameState(const char* holder, const NamedTensors& wanted,
                           const NamedTensors& given) {
  std::ostringstream faults;
  const auto next = [&]() -> std::ostream& { return faults << (faults.tellp() > 0 ? "; " : ""); };
  for (const auto& [name, tensor] : wanted) {
    const auto found = given.find(name);
    if (found == given.end() || !found->second.defined()) {
      next() << "the tensor `" << name << "` is missing";
    } else if (const XTensor& other = found->second;
               other.shape() != tensor.shape() || other.dtype() != tensor.dtype()) {
      next() << "the tensor `" << name << "` is " << other.dtype() << ' ' << other.shape()
             << ", but should be " << tensor.dtype() << ' ' << tensor.shape();
    }
  }
  for (const auto& entry : given) {
    if (!wanted.contains(entry.first))
      next() << "there is no place for the tensor `" << entry.first << '`';
  }
  if (faults.tellp() > 0) Fail(holder, faults.str());
}

}  // namespace sheaf::detail
