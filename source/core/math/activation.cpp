#include "sheaf/core/math/activation.h"

#include "sheaf/core/math/map.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

/// An operation whose gradient is a formula of the result's gradient and the result.
XTensor FromResult(const char* name, Formula forward, Formula gradient, const XTensor& x) {
  CheckFloat(name, x);
  const XTensor y = Map(name, forward, {x});
  return Record(name, y, {x}, {y}, [name, gradient](const Step& step) {
    return Map(name, gradient, {step.grad, step.saved(0)});
  });
}

}  // namespace

XTensor Rectify(const XTensor& x) {
  return FromResult("Rectify", Formula::Rectify, Formula::RectifyGradient, x);
}

XTensor Sigmoid(const XTensor& x) {
  return FromResult("Sigmoid", Formula::Sigmoid, Formula::SigmoidGradient, x);
}

XTensor Tanh(const XTensor& x) {
  return FromResult("Tanh", Formula::Tanh, Formula::TanhGradient, x);
}

}  // namespace sheaf
