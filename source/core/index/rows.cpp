#include "sheaf/core/index/rows.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/index/kernels.h"
#include "sheaf/core/index/sparse.h"
#include "sheaf/core/map/map.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/scopes.h"

namespace sheaf::detail {
namespace {

/// A table with this many times more rows than were taken gets only those rows added to.
constexpr int64_t kSparseShare = 8;

}  // namespace

// A sum over the bag of each row's copies has a fixed order; atomics would not.
XTensor SumIntoRows(const Step& step, const Shape& table, const XTensor& rows, bool are_padded) {
  if (step.grad.size() == 0 || table.size() == 0) return ZerosLike(step.grad, step.shape);
  const DeferChecks known_good;
  const int64_t count = rows.size();
  const XTensor grad = View(step.grad, WithRows(table, {count}));
  const int64_t width = grad.size() / count;
  if (count > table[0] / kSparseShare) {
    // The padding gets a row in front of the others.
    const int64_t spare = are_padded ? 1 : 0;
    const XTensor keys = are_padded ? Map("Backward", Formula::Add, {rows, spare}) : rows;
    return View(SumBags(grad, KeySplit(View(keys, {count}), table[0] + spare)), step.shape,
                spare * width);
  }
  XTensor total = step.TakeEarlier();
  if (!total.defined()) total = ZerosLike(grad, step.shape);
  AddRows(total, table[0], rows, grad);
  return total;
}

XTensor GatherRows(const XTensor& x, const XTensor& rows) {
  return Record(
      "Gather", TakeRows(x, rows), {x}, {rows},
      [](const Step& step, Saved taken) { return SumIntoRows(step, step.shape, taken, false); },
      Adjoint([](const Step& step, Saved taken) { return TakeRows(step.grad, taken); }));
}

void FillPadding(const XTensor& taken, const XTensor& rows, const Number& fill) {
  if (taken.size() == 0) return;
  LaunchLoop(taken.device(), PaddingKernel{taken.dtype(), rows.size(), taken.size() / rows.size(),
                                           rows.data<int64_t>(), fill, DataToChange(taken)});
}

}  // namespace sheaf::detail
