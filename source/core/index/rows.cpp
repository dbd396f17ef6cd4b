#include "sheaf/core/index/rows.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/index/kernels.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/scopes.h"

namespace sheaf::detail {
namespace {

/// A table with this many times more rows than were taken gets only those rows added to.
constexpr int64_t kSparseShare = 8;

/// A sum over the bag of each row's copies has a fixed order; atomics would not.
XTensor SumIntoRows(const Step& step, Saved rows) {
  if (step.grad.size() == 0) return ZerosLike(step.grad, step.shape);
  const DeferChecks known_good;
  const int64_t count = rows.size();
  const Device device = rows.device();
  const XTensor grad = View(step.grad, WithRows(step.shape, {count}));
  if (count > step.shape[0] / kSparseShare)
    return SumBags(grad, KeySplit(View(rows, {count}), step.shape[0]));

  const Scratch<int32_t> firsts(device, step.shape[0]);
  const XTensor keys = Empty({count}, DataType::Int32, device);
  LaunchLoop(device,
             FirstsKernel{count, rows.data<int64_t>(), firsts.data(), keys.data<int32_t>()});
  const XTensor sums = SumBags(grad, KeySplit(keys, count));
  XTensor table = step.TakeEarlier();
  if (!table.defined()) table = ZerosLike(grad, step.shape);
  LaunchLoop(device, AddRowsKernel{grad.dtype(), count, grad.size() / count, rows.data<int64_t>(),
                                   keys.data<int32_t>(), DataOf(sums), DataToChange(table)});
  return table;
}

}  // namespace

XTensor GatherRows(const XTensor& x, const XTensor& rows) {
  return Record("Gather", TakeRows(x, rows), {x}, {rows}, &SumIntoRows);
}

}  // namespace sheaf::detail
