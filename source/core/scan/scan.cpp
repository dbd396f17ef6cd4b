#include "sheaf/core/scan/scan.h"

#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/scan/kernels.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {
namespace {

/// Exponentials are pairs of elements.
XTensor Scan(const XTensor& x, const Slicing& slicing, bool backward,
             bool of_exponentials = false) {
  XTensor y = Empty(x.shape(), IsFloat(x.dtype()) ? x.dtype() : DataType::Int64, x.device());
  if (y.size() == 0) return y;
  Launch(x.device(),
         ScanKernel{x.dtype(), slicing.layout(), DataOf(x), DataOf(y), backward, of_exponentials});
  return y;
}

using Phase = ExponentialsKernel::Phase;

XTensor Convert(Phase phase, const Shape& shape, const XTensor& numbers, const XTensor& sums) {
  const XTensor& like = numbers.defined() ? numbers : sums;
  const bool gives_pairs = phase == Phase::Raise || phase == Phase::Divide;
  XTensor out = Empty(gives_pairs ? Shape{shape.size(), 2} : shape, like.dtype(), like.device());
  LaunchLoop(out.device(), ExponentialsKernel{phase, out.dtype(), shape.size(), DataOrNull(numbers),
                                              DataOrNull(sums), DataOf(out)});
  return out;
}

}  // namespace

XTensor CumulativeSumOver(const XTensor& x, const Axes& over, const ScanOptions& options) {
  constexpr const char* kName = "CumulativeSum";
  CheckDefined(kName, x);
  CheckPartition(kName, over);
  const Sliced in = SliceUp(kName, x, over);
  const bool backward(options.reverse);
  const XTensor y = Record(
      kName, Scan(in.x, in.slicing, backward), {in.x}, {},
      [s = in.slicing, backward](const Step& step) { return Scan(step.grad, s, !backward); });
  return RestoreOrder(y, in.slicing);
}

XTensor CumulativeLogSumExpOver(const XTensor& x, const Axes& over, const ScanOptions& options) {
  constexpr const char* kName = "CumulativeLogSumExp";
  CheckFloat(kName, x);
  CheckPartition(kName, over);
  const Sliced in = SliceUp(kName, AtLeast32Bits(x), over);
  const Slicing& s = in.slicing;
  const bool backward(options.reverse);
  const XTensor totals = Scan(Convert(Phase::Raise, s.input, in.x, {}), s, backward, true);
  const XTensor y =
      Record(kName, Convert(Phase::Lower, s.input, {}, totals), {in.x}, {in.x, totals},
             [s, backward](const Step& step, Saved input, Saved sums) {
               const XTensor shares = Convert(Phase::Divide, s.input, step.grad, sums);
               return Convert(Phase::Weigh, s.input, input, Scan(shares, s, !backward, true));
             });
  return Cast(RestoreOrder(y, s), x.dtype());
}

}  // namespace sheaf::detail
