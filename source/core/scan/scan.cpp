#include "sheaf/core/scan/scan.h"

#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/scan/kernels.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {
namespace {

XTensor Scan(const XTensor& x, const Layout& layout, bool backward) {
  XTensor y = Empty(x.shape(), IsFloat(x.dtype()) ? x.dtype() : DataType::Int64, x.device());
  if (y.size() == 0) return y;
  Launch(x.device(), ScanKernel{x.dtype(), layout, DataOf(x), DataOf(y), backward});
  return y;
}

}  // namespace

XTensor CumulativeSumOver(const XTensor& x, const Axes& over) {
  constexpr const char* kName = "CumulativeSum";
  CheckDefined(kName, x);
  CheckPartition(kName, over);
  const Sliced in = SliceUp(kName, x, over);
  const XTensor y =
      Record(kName, Scan(in.x, in.slicing.layout(), false), {in.x}, {},
             [s = in.slicing](const Step& step) { return Scan(step.grad, s.layout(), true); });
  return RestoreOrder(y, in.slicing);
}

}  // namespace sheaf::detail
