#include <numbers>

#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/math/unary.h"

namespace sheaf {

using namespace detail;

namespace {

constexpr FromResult kRectify{"Rectify", Formula::Rectify, {Formula::RectifyGradient, nullptr}};
constexpr FromResult kSigmoid{
    "Sigmoid", Formula::Sigmoid, {Formula::SigmoidGradient, [](Saved y) { return 1 - 2 * y; }}};
constexpr FromResult kTanh{
    "Tanh", Formula::Tanh, {Formula::TanhGradient, [](Saved y) { return -2 * y; }}};

XTensor SigmoidSlope(const XTensor& x) { return Sigmoid(x) * Sigmoid(-x); }

/// Beyond this the curves of Gelu and Silu are 0, where their formulas would give NaN.
constexpr int kFlat = 1000;

}  // namespace

XTensor Rectify(const XTensor& x) { return kRectify(x); }
XTensor Sigmoid(const XTensor& x) { return kSigmoid(x); }
XTensor Tanh(const XTensor& x) { return kTanh(x); }

XTensor LeakyRectify(const XTensor& x, double slope) {
  constexpr const char* kName = "LeakyRectify";
  CheckFloat(kName, x);
  return Record(
      kName, Map(kName, Formula::Leak, {x, x, slope}), {x}, {x},
      [slope](const Step& step, Saved input) {
        return Map(kName, Formula::Leak, {step.grad, input, slope});
      },
      kSelfAdjoint);
}

XTensor HardTanH(const XTensor& x) {
  CheckFloat("HardTanH", x);
  return ClipAs("HardTanH", x, -1, 1);
}

XTensor Gelu(const XTensor& x) {
  const auto curve = [](Saved at) {
    const XTensor square = Power(Clip(at, -kFlat / 10, kFlat / 10), 2);
    return Exp(square * -0.5) * (2 - square) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  };
  return Unary("Gelu", Formula::Gelu, x, {Formula::GeluGradient, curve});
}

XTensor Silu(const XTensor& x) {
  const auto curve = [](Saved at) {
    const XTensor near = Clip(at, -kFlat, kFlat);
    return SigmoidSlope(near) * (2 - near * Tanh(near * 0.5));
  };
  return Unary("Silu", Formula::Silu, x, {Formula::SiluGradient, curve});
}

XTensor Softplus(const XTensor& x) {
  return Unary("Softplus", Formula::Softplus, x, {Formula::SoftplusGradient, SigmoidSlope});
}

const FromResult& detail::OperationOf(Activation activation) {
  using enum Activation;
  return activation == Rectify ? kRectify : activation == Sigmoid ? kSigmoid : kTanh;
}

}  // namespace sheaf
