#include "sheaf/core/fused/columns.h"

#include "sheaf/core/fold/sum_to.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

const float* FloatsOf(const XTensor& x) { return static_cast<const float*>(DataOrNull(x)); }

/// Runs a step, and gives its sums as `[count, columns]`.
template <class Step>
XTensor SumColumns(Step step, int64_t rows, int64_t columns, int count, Device device) {
  step.sums = {rows, columns, ColumnPolicy::PieceRows(rows, columns, device.is_cuda()), count,
               nullptr};
  const int64_t pieces = step.sums.pieces();
  const XTensor sums =
      Empty({pieces, count, columns}, pieces > 1 ? DataType::Float64 : DataType::Float32, device);
  step.sums.out = DataOf(sums);
  Launch(device, step);
  return Converted(SumTo(sums, {count, columns}), DataType::Float32);
}

Gating GatingOf(const Gates& gates) {
  return {
      gates.both.dim(0),      gates.weights.dim(1),         static_cast<int>(gates.weights.dim(0)),
      FloatsOf(gates.both),   FloatsOf(gates.content_bias), FloatsOf(gates.gate_bias),
      FloatsOf(gates.weights)};
}

}  // namespace

std::pair<XTensor, XTensor> ActivationAndBiasGradients(Formula epilogue, const XTensor& grad,
                                                       const XTensor& result, bool narrows) {
  const bool writes = narrows || result.defined();
  const XTensor out = narrows ? Empty(grad.shape(), DataType::BFloat16, grad.device())
                      : !writes || TensorState::IsSoleOwner(grad) ? grad
                                                                  : EmptyLike(grad);
  const ActivationStep step{
      {},     epilogue, FloatsOf(grad), FloatsOf(result), writes ? DataToChange(out) : nullptr,
      narrows};
  const int64_t columns = grad.dim(-1);
  return {out, View(SumColumns(step, grad.size() / columns, columns, 1, grad.device()), {columns})};
}

XTensor Gates::Scores() const {
  XTensor scores = Empty({both.dim(0), weights.dim(0)}, both.dtype(), both.device());
  Launch(both.device(), ScoresKernel{GatingOf(*this), static_cast<float*>(DataOf(scores))});
  return scores;
}

std::pair<XTensor, XTensor> Gates::Gradients(const XTensor& grad) const {
  const XTensor out = EmptyLike(both);
  const Gating gating = GatingOf(*this);
  const GatingStep step{{}, gating, FloatsOf(grad), static_cast<float*>(DataOf(out))};
  return {out, SumColumns(step, gating.rows, gating.columns, 2 + gating.heads, both.device())};
}

}  // namespace sheaf::detail
