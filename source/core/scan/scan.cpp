#include "sheaf/core/scan/scan.h"

#include <cmath>

#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/scan/kernels.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {
namespace {

XTensor Scan(const XTensor& x, const Layout& layout, bool backward) {
  XTensor y = Empty(x.shape(), IsFloat(x.dtype()) ? x.dtype() : DataType::Int64, x.device());
  if (y.size() == 0) return y;
  // A piece and the list of pieces are each gone through in order, so they are about equally long.
  const int64_t rows = std::max<int64_t>(128, std::lround(std::sqrt(layout.longest)));
  const Plan plan = PlanFor(layout, x.device(), {rows, 0, rows});
  const Scratch<DoubleTotal> totals(x.device(), plan.slots * layout.inner);
  LaunchLoop(x.device(), ScanKernel{x.dtype(), layout, plan, rows, DataOf(x), DataOf(y),
                                    totals.data(), backward});
  return y;
}

}  // namespace

XTensor CumulativeSumOver(const XTensor& x, const Axes& over) {
  constexpr const char* kName = "CumulativeSum";
  CheckDefined(kName, x);
  CheckPartition(kName, over);
  const Sliced in = SliceUp(kName, x, over);
  const XTensor y =
      Record(kName, Scan(in.x, in.slicing.layout, false), {in.x}, {},
             [s = in.slicing](const Step& step) { return Scan(step.grad, s.layout, true); });
  return RestoreOrder(y, in.slicing);
}

}  // namespace sheaf::detail
