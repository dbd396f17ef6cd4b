#include "sheaf/core/math/unary.h"

namespace sheaf {

using namespace detail;

namespace {

constexpr FromResult kRectify{"Rectify", Formula::Rectify, Formula::RectifyGradient};
constexpr FromResult kSigmoid{"Sigmoid", Formula::Sigmoid, Formula::SigmoidGradient};
constexpr FromResult kTanh{"Tanh", Formula::Tanh, Formula::TanhGradient};

}  // namespace

XTensor Rectify(const XTensor& x) { return kRectify(x); }
XTensor Sigmoid(const XTensor& x) { return kSigmoid(x); }
XTensor Tanh(const XTensor& x) { return kTanh(x); }

XTensor LeakyRectify(const XTensor& x, double slope) {
  constexpr const char* kName = "LeakyRectify";
  CheckFloat(kName, x);
  return Record(kName, Map(kName, Formula::Leak, {x, x, slope}), {x}, {x},
                [slope](const Step& step, Saved input) {
                  return Map(kName, Formula::Leak, {step.grad, input, slope});
                });
}

XTensor HardTanH(const XTensor& x) {
  CheckFloat("HardTanH", x);
  return ClipAs("HardTanH", x, -1, 1);
}

XTensor Gelu(const XTensor& x) { return Unary("Gelu", Formula::Gelu, x, Formula::GeluGradient); }

XTensor Silu(const XTensor& x) { return Unary("Silu", Formula::Silu, x, Formula::SiluGradient); }

XTensor Softplus(const XTensor& x) {
  return Unary("Softplus", Formula::Softplus, x, Formula::SoftplusGradient);
}

XTensor detail::RecordActivation(Activation activation, const XTensor& x, const XTensor& y) {
  using enum Activation;
  return (activation == Rectify ? kRectify : activation == Sigmoid ? kSigmoid : kTanh).Link(x, y);
}

}  // namespace sheaf
