#include "sheaf/core/math/functions.h"

#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/unary.h"
#include "sheaf/core/shape/sum_back.h"

namespace sheaf {

using namespace detail;

namespace {

/// A function that is flat wherever it has a gradient.
XTensor Staircase(const char* name, Formula formula, const XTensor& x) {
  if (formula != Formula::Sign) CheckFloat(name, x);
  return Record(
      name, Map(name, formula, {x}), {x}, {},
      [](const Step& step) { return ZerosLike(step.grad, step.shape); }, kRecorded);
}

XTensor Raise(const Term& base, const Term& exponent) {
  constexpr const char* kName = "Power";
  CheckFloat(kName, TensorOf(base.tensor ? base : exponent));
  const TensorList::Held inputs = {TensorOf(base), TensorOf(exponent)};
  const Scalar number = base.tensor ? exponent.number : base.number;
  return Record(
      kName, Map(kName, Formula::Power, {base, exponent}), TensorList(inputs), TensorList(inputs),
      [number](const Step& step, Saved bases, Saved exponents) {
        const Formula formula = step.input == 0 ? Formula::BaseGradient : Formula::ExponentGradient;
        return MapAndSumTo(step.shape, formula, step.grad, Restore(bases, number),
                           Restore(exponents, number));
      },
      ComposedGradient([number](const Step& step, Saved bases, Saved exponents) {
        const XTensor& g = step.grad;
        const XTensor given = Filled({}, g.dtype(), g.device(), {kName, number, g.dtype()});
        const XTensor& x = bases.defined() ? bases : given;
        const XTensor& p = exponents.defined() ? exponents : given;
        const XTensor is_zero = Equal(x, 0);
        if (step.input == 1)
          return SumBack(g * Power(x, p) * Log(Where(is_zero, 1, x)), step.shape);
        return SumBack(g * p * Power(x, Where(LogicalAnd(is_zero, Equal(p, 0)), 0, p - 1)),
                       step.shape);
      }));
}

}  // namespace

XTensor detail::Slope::Times(const XTensor& grad, const XTensor& at) const {
  const XTensor y = Map("Backward", formula, {grad, at});
  const bool is_curved = curve != nullptr && IsTracked(at);
  return Record(
      "Gradient", y, {grad, is_curved ? at : Nothing()}, {at, is_curved ? grad : Nothing()},
      [*this](const Step& step, Saved place, Saved factor) {
        return step.input == 0 ? Times(step.grad, place) : step.grad * factor * curve(place);
      },
      kRecorded);
}

XTensor Exp(const XTensor& x) {
  const auto one = [](Saved y) { return Filled({}, y.dtype(), y.device(), {"Exp", 1, y.dtype()}); };
  return FromResult{"Exp", Formula::Exp, {Formula::Multiply, one}}(x);
}

XTensor Log(const XTensor& x) {
  return Unary("Log", Formula::Log, x, {Formula::Divide, [](Saved at) { return -1 / at / at; }});
}

XTensor Log1p(const XTensor& x) {
  return Unary("Log1p", Formula::Log1p, x,
               {Formula::Log1pGradient, [](Saved at) { return -Power(at + 1, -2); }});
}

XTensor Sqrt(const XTensor& x) {
  return Unary("Sqrt", Formula::Sqrt, x,
               {Formula::SqrtGradient, [](Saved at) { return -0.25 / Sqrt(at) / at; }});
}

XTensor Sin(const XTensor& x) {
  return Unary("Sin", Formula::Sin, x, {Formula::SinGradient, [](Saved at) { return -Sin(at); }});
}

XTensor Cos(const XTensor& x) {
  return Unary("Cos", Formula::Cos, x, {Formula::CosGradient, [](Saved at) { return -Cos(at); }});
}

XTensor Tan(const XTensor& x) {
  return Unary("Tan", Formula::Tan, x,
               {Formula::TanGradient, [](Saved at) { return 2 * Sin(at) / Power(Cos(at), 3); }});
}

XTensor Power(const XTensor& base, const XTensor& exponent) { return Raise(base, exponent); }
XTensor Power(const XTensor& base, Scalar exponent) { return Raise(base, exponent); }
XTensor Power(Scalar base, const XTensor& exponent) { return Raise(base, exponent); }

XTensor Abs(const XTensor& x) {
  return Record(
      "Abs", Map("Abs", Formula::Abs, {x}), {x}, {x},
      [](const Step& step, Saved input) {
        return Map("Abs", Formula::Mask, {step.grad, Sign(input)});
      },
      kSelfAdjoint);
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
  return Record(
      name, y, {x}, {x, y},
      [name](const Step& step, Saved input, Saved result) {
        return Map(name, Formula::ChoiceGradient, {step.grad, input, result, 0});
      },
      kSelfAdjoint);
}

}  // namespace sheaf
