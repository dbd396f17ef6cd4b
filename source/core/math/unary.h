// What the operations on one tensor share.
#pragma once

#include "sheaf/core/map/map.h"
#include "sheaf/core/math/activation.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {

/// The rule that multiplies the result's gradient by a function's slope.
struct Slope {
  XTensor operator()(const Step& step, Saved at) const { return Times(step.grad, at); }
  /// Recorded.
  XTensor Times(const XTensor& grad, const XTensor& at) const;

  Formula formula;  ///< Of the gradient and a saved tensor.
  /// The slope's own derivative by that tensor, in recorded operations; null if it is 0.
  XTensor (*curve)(const XTensor&);
};

/// Applies `formula` to floats, whose slope is in terms of the input.
inline XTensor Unary(const char* name, Formula formula, const XTensor& x, Slope slope) {
  CheckFloat(name, x);
  return Record(name, Map(name, formula, {x}), {x}, {x}, slope, kRecorded);
}

/// An operation whose slope is in terms of the result.
struct FromResult {
  XTensor operator()(const XTensor& x) const {
    CheckFloat(name, x);
    const XTensor y = Map(name, forward, {x});
    return Record(name, y, {x}, {y}, slope, kRecorded);
  }

  const char* name;
  Formula forward;
  Slope slope;
};

/// For any but None.
const FromResult& OperationOf(Activation activation);

/// Clip, under the name of its caller.
XTensor ClipAs(const char* name, const XTensor& x, Scalar low, Scalar high);

}  // namespace sheaf::detail
