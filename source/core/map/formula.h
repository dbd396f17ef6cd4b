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
  Mod,
  ModulusGradient,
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
  Tan,
  TanGradient,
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
  MeanWeightLift,
  MeanWeightFactor,
  MeanWeightGradient,
  VarianceFactor,
  VarianceGradient,
  StdFactor,
  StdGradient,
  SeveralGradient,
  LogSumExpGradient,
  ProductGradient,
  NormFactor,
  NormGradient,
  Softmax,
  SoftmaxGradient,
  LogSoftmax,
  LogSoftmaxGradient,
  SoftmaxOfNumbers,
  LogSoftmaxOfNumbers,
  Count
};

inline constexpr int kMostOperands = 6;

/// Whether a GPU can add a formula up over the bags that a row is in.
constexpr bool GoesOverEdges(Formula formula) {
  using enum Formula;
  return formula == Multiply || formula == WeightedMeanGradient || formula == MeanWeightGradient ||
         formula == VarianceGradient || formula == StdGradient || formula == SeveralGradient ||
         formula == LogSumExpGradient || formula == ProductGradient || formula == NormGradient;
}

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
