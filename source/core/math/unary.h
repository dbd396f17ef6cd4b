// What the operations on one tensor share.
#pragma once

#include "sheaf/core/map/map.h"
#include "sheaf/core/math/activation.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {

/// The rule that is one formula of the result's gradient and a saved tensor.
inline auto ByFormula(Formula formula) {
  return [formula](const Step& step, Saved operand) {
    return Map("Backward", formula, {step.grad, operand});
  };
}

/// Applies `formula` to floats. `gradient` is a formula of the result's gradient and the input.
inline XTensor Unary(const char* name, Formula formula, const XTensor& x, Formula gradient) {
  CheckFloat(name, x);
  return Record(name, Map(name, formula, {x}), {x}, {x}, ByFormula(gradient));
}

/// An operation whose gradient is a formula of the result's gradient and the result.
struct FromResult {
  XTensor operator()(const XTensor& x) const {
    CheckFloat(name, x);
    return Link(x, Map(name, forward, {x}));
  }

  XTensor Link(const XTensor& x, const XTensor& y) const {
    return Record(name, y, {x}, {y}, ByFormula(gradient));
  }

  const char* name;
  Formula forward, gradient;
};

/// Records that `y` is the activation of `x`, whose elements are not read.
XTensor RecordActivation(Activation activation, const XTensor& x, const XTensor& y);

/// Clip, under the name of its caller.
XTensor ClipAs(const char* name, const XTensor& x, Scalar low, Scalar high);

}  // namespace sheaf::detail
