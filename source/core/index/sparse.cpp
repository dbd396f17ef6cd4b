#include "sheaf/core/index/sparse.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/group/group.h"
#include "sheaf/core/index/index.h"
#include "sheaf/core/index/kernels.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/scopes.h"

namespace sheaf {
namespace detail {
namespace {

XTensor EndToEnd(const XTensor& a, const XTensor& b) {
  XTensor both = Empty(WithRows(a.shape(), {a.dim(0) + b.dim(0)}), a.dtype(), a.device());
  CopyElements(View(both, a.shape()), a);
  CopyElements(View(both, b.shape(), a.size()), b);
  return both;
}

}  // namespace

void PutRows(const XTensor& table, const XTensor& rows, const XTensor& values) {
  if (values.size() == 0) return;
  LaunchLoop(table.device(),
             PutRowsKernel{SizeOf(table.dtype()), rows.size(), values.size() / rows.size(),
                           rows.data<int64_t>(), DataOf(values), DataToChange(table)});
}

void KeepLastRows(const XTensor& rows, int64_t table_rows) {
  const Scratch<int32_t> claims(rows.device(), table_rows);
  LaunchLoop(rows.device(),
             FirstsKernel{rows.size(), rows.data<int64_t>(), claims.data(), nullptr});
}

// A sum over the bag of each row's copies has a fixed order; atomics would not.
void AddRows(const XTensor& table, int64_t table_rows, const XTensor& rows, const XTensor& values) {
  if (values.size() == 0) return;
  const DeferChecks known_good;
  const Device device = table.device();
  const int64_t count = rows.size(), width = values.size() / count;
  const Scratch<int32_t> firsts(device, table_rows);
  const XTensor keys = Empty({count}, DataType::Int32, device);
  LaunchLoop(device,
             FirstsKernel{count, rows.data<int64_t>(), firsts.data(), keys.data<int32_t>()});
  const XTensor sums =
      Converted(SumBags(View(values, {count, width}), KeySplit(keys, count)), table.dtype());
  LaunchLoop(device, AddRowsKernel{table.dtype(), count, width, rows.data<int64_t>(),
                                   keys.data<int32_t>(), DataOf(sums), DataToChange(table)});
}

XTensor WithSparseRows(const XTensor& values, const XTensor& rows) {
  XTensor grad = Detach(values);
  TensorState::Of(grad).sparse_rows = rows;
  return grad;
}

XTensor Densified(const XTensor& grad, const Shape& shape) {
  if (!IsSparse(grad)) return grad;
  XTensor dense = ZerosLike(grad, shape);
  PutRows(dense, TensorState::Of(grad).sparse_rows, grad);
  return dense;
}

XTensor AddSparse(const XTensor& a, const XTensor& b) {
  if (!IsSparse(b)) return AddSparse(b, a);
  const XTensor& rows = TensorState::Of(b).sparse_rows;
  if (!IsSparse(a)) {
    XTensor sum = CopyTo(a, a.device());
    AddRows(sum, sum.dim(0), rows, b);
    return sum;
  }
  const auto [distinct, bags] = GroupBy(EndToEnd(TensorState::Of(a).sparse_rows, rows));
  return WithSparseRows(SumBags(EndToEnd(a, b), bags), distinct);
}

}  // namespace detail

XTensor GradientRows(const XTensor& parameter) {
  detail::CheckDefined("GradientRows", parameter);
  const XTensor grad = parameter.grad();
  if (!detail::IsSparse(grad)) return {};
  return detail::CopyTo(detail::TensorState::Of(grad).sparse_rows, grad.device());
}

}  // namespace sheaf
