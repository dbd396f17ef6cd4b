#include "sheaf/core/math/functions.h"

#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/math/unary.h"

namespace sheaf {

using namespace detail;

namespace {

/// A function that is flat wherever it has a gradient.
XTensor Staircase(const char* name, Formula formula, const XTensor& x) {
  if (formula != Formula::Sign) CheckFloat(name, x);
  return Record(name, Map(name, formula, {x}), {x}, {},
                [](const Step& step) { return ZerosLike(step.grad, step.shape); });
}

XTensor Raise(const Term& base, const Term& exponent) {
  constexpr const char* kName = "Power";
  CheckFloat(kName, TensorOf(base.tensor ? base : exponent));
  const TensorList::Held inputs = {TensorOf(base), TensorOf(exponent)};
  return Record(
      kName, Map(kName, Formula::Power, {base, exponent}), TensorList(inputs), TensorList(inputs),
      [number = base.tensor ? exponent.number : base.number](const Step& step, Saved bases,
                                                             Saved exponents) {
        const Formula formula = step.input == 0 ? Formula::BaseGradient : Formula::ExponentGradient;
        return MapAndSumTo(step.shape, formula, step.grad, Restore(bases, number),
                           Restore(exponents, number));
      });
}

}  // namespace

XTensor Exp(const XTensor& x) { return FromResult{"Exp", Formula::Exp, Formula::Multiply}(x); }

XTensor Log(const XTensor& x) { return Unary("Log", Formula::Log, x, Formula::Divide); }

XTensor Log1p(const XTensor& x) {
  return Unary("Log1p", Formula::Log1p, x, Formula::Log1pGradient);
}

XTensor Sqrt(const XTensor& x) { return Unary("Sqrt", Formula::Sqrt, x, Formula::SqrtGradient); }

XTensor Sin(const XTensor& x) { return Unary("Sin", Formula::Sin, x, Formula::SinGradient); }

XTensor Cos(const XTensor& x) { return Unary("Cos", Formula::Cos, x, Formula::CosGradient); }

XTensor Tan(const XTensor& x) { return Unary("Tan", Formula::Tan, x, Formula::TanGradient); }

XTensor Power(const XTensor& base, const XTensor& exponent) { return Raise(base, exponent); }
XTensor Power(const XTensor& base, Scalar exponent) { return Raise(base, exponent); }
XTensor Power(Scalar base, const XTensor& exponent) { return Raise(base, exponent); }

XTensor Abs(const XTensor& x) {
  return Record("Abs", Map("Abs", Formula::Abs, {x}), {x}, {x}, [](const Step& step, Saved input) {
    return Map("Abs", Formula::Mask, {step.grad, Sign(input)});
  });
}

XTensor Sign(const XTensor& x) { return Staircase("Sign", Formula::Sign, x); }
XTensor Floor(const XTensor& x) { return Staircase("Floor", Formula::Floor, x); }
XTensor Ceil(const XTensor& x) { return Staircase("Ceil", Formula::Ceil, x); }
XTensor Round(const XTensor& x) { return Staircase("Round", Formula::Round, x); }

XTensor Clip(const XTensor& x, Scalar low, Scalar high) { return ClipAs("Clip", x, low, high); }

XTensor detail::ClipAs(const char* name, const XTensor& x, Scalar low, Scalar high) {
  const double from = Number(name, low, DataType::Float64).real;
  const double to = Number(name, high, DataType::Float64).real;
  if (!(from <= to)) Fail(name, "the bounds ", from, " and ", to, " are not in order");
  const XTensor y = Map(name, Formula::Clip, {x, low, high});
  return Record(name, y, {x}, {x, y}, [name](const Step& step, Saved input, Saved result) {
    return Map(name, Formula::ChoiceGradient, {step.grad, input, result, 0});
  });
}

}  // namespace sheaf
