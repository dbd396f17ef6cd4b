// What the operations on one tensor share.
#pragma once

#include "sheaf/core/math/activation.h"
#include "sheaf/core/math/map.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {

/// Applies `formula` to floats. `gradient(g, x)` is given the result's gradient and the input.
template <class Gradient>
XTensor Unary(const char* name, Formula formula, const XTensor& x, Gradient gradient) {
  CheckFloat(name, x);
  return Record(name, Map(name, formula, {x}), {x}, {x},
                [gradient](const Step& step) { return gradient(step.grad, step.saved(0)); });
}

/// A gradient that is one formula of the result's gradient and a saved tensor.
inline auto ByFormula(Formula formula) {
  return [formula](const XTensor& g, const XTensor& saved) {
    return Map("Backward", formula, {g, saved});
  };
}

/// An operation whose gradient is a formula of the result's gradient and the result.
struct FromResult {
  XTensor operator()(const XTensor& x) const {
    CheckFloat(name, x);
    return Link(x, Map(name, forward, {x}));
  }

  XTensor Link(const XTensor& x, const XTensor& y) const {
    return Record(name, y, {x}, {y}, [rule = ByFormula(gradient)](const Step& step) {
      return rule(step.grad, step.saved(0));
    });
  }

  const char* name;
  Formula forward, gradient;
};

/// Records that `y` is the activation of `x`, whose elements are not read.
XTensor RecordActivation(Activation activation, const XTensor& x, const XTensor& y);

/// Clip, under the name of its caller.
XTensor ClipAs(const char* name, const XTensor& x, Scalar low, Scalar high);

}  // namespace sheaf::detail
