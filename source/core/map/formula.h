#pragma once

#include <cstddef>
#include <utility>

namespace sheaf::detail {

/// The elementwise kernels. formulas.inc says what each computes.
enum class Formula {
  Add,
  Subtract,
  Multiply,
  Negate,
  ScaleAndShift,
  Divide,
  DivisorGradient,
  Mask,
  Exp,
  Log,
  Log1p,
  Log1pGradient,
  Sqrt,
  SqrtGradient,
  Power,
  BaseGradient,
  ExponentGradient,
  Abs,
  Sign,
  Sin,
  SinGradient,
  Cos,
  CosGradient,
  Floor,
  Ceil,
  Round,
  Clip,
  Maximum,
  Minimum,
  ChoiceGradient,
  Equal,
  NotEqual,
  Less,
  LessOrEqual,
  Where,
  Rectify,
  RectifyGradient,
  Sigmoid,
  SigmoidGradient,
  Tanh,
  TanhGradient,
  Leak,
  Gelu,
  GeluGradient,
  Silu,
  SiluGradient,
  Softplus,
  SoftplusGradient,
  AddAndRectify,
  AddAndSigmoid,
  AddAndTanh,
  LogisticLoss,
  LogisticLossGradient,
  HalfDifference,
  ClipByNorm,
  WeightedMeanGradient,
  MeanWeightSlope,
  VarianceFactor,
  VarianceGradient,
  StdFactor,
  StdGradient,
  SoftDeviation,
  Standardize,
  StandardizeGradient,
  LogSumExpGradient,
  ProductGradient,
  NormFactor,
  NormGradient,
  Softmax,
  SoftmaxGradient,
  LogSoftmax,
  LogSoftmaxGradient,
  Count
};

inline constexpr int kMostOperands = 5;

/// Selects a formula's overload of Apply.
template <Formula kFormula>
struct Is {};

/// Calls `visit(Is<formula>())`.
template <class Visitor>
void VisitFormula(Formula formula, const Visitor& visit) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    (void)((formula == Formula{kIndex} && (visit(Is<Formula{kIndex}>()), true)) || ...);
  }
  (std::make_index_sequence<static_cast<size_t>(Formula::Count)>());
}

}  // namespace sheaf::detail
