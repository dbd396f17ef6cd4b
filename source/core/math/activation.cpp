#include "sheaf/core/math/activate.h"
#include "sheaf/core/math/map.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

/// An operation whose gradient is a formula of the result's gradient and the result.
struct FromResult {
  XTensor operator()(const XTensor& x) const {
    CheckFloat(name, x);
    return Link(x, Map(name, forward, {x}));
  }

  XTensor Link(const XTensor& x, const XTensor& y) const {
    return Record(name, y, {x}, {y}, [*this](const Step& step) {
      return Map(name, gradient, {step.grad, step.saved(0)});
    });
  }

  const char* name;
  Formula forward, gradient;
};

constexpr FromResult kRectify{"Rectify", Formula::Rectify, Formula::RectifyGradient};
constexpr FromResult kSigmoid{"Sigmoid", Formula::Sigmoid, Formula::SigmoidGradient};
constexpr FromResult kTanh{"Tanh", Formula::Tanh, Formula::TanhGradient};

}  // namespace

XTensor Rectify(const XTensor& x) { return kRectify(x); }
XTensor Sigmoid(const XTensor& x) { return kSigmoid(x); }
XTensor Tanh(const XTensor& x) { return kTanh(x); }

XTensor detail::RecordActivation(Activation activation, const XTensor& x, const XTensor& y) {
  using enum Activation;
  return (activation == Rectify ? kRectify : activation == Sigmoid ? kSigmoid : kTanh).Link(x, y);
}

}  // namespace sheaf
