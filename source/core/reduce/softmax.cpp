#include "sheaf/core/reduce/softmax.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/by_keys.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/row/kernels.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

/// Whether each slice is a stretch of memory that one team can take.
bool AreRows(const Slicing& s, Device device) {
  const Layout& sizes = s.sizes;
  if (sizes.inner != 1 || sizes.rows == 0) return false;
  if (sizes.is_ragged() && s.bags->is_scattered()) return false;
  if (sizes.is_ragged() && device.is_cuda()) return sizes.rows <= RowPolicy::kRaggedElements;
  return sizes.bags >= RowPolicy::kMany || sizes.rows / sizes.bags <= RowPolicy::kLongest;
}

XTensor ByRows(RowOperation operation, const Slicing& s, const XTensor& x,
               const XTensor& grad = {}) {
  XTensor out = EmptyLike(x);
  Launch(x.device(),
         RowKernel{operation, x.dtype(), s.layout(), DataOf(x), DataOf(out), DataOrNull(grad)});
  return out;
}

/// A softmax or its logarithm, from the state of a LogSumExp.
XTensor ByFold(const Sliced& in, bool logarithm) {
  const Slicing& s = in.slicing;
  if (!logarithm && GoesByKeys(s, in.x.dtype())) {
    // That fold makes the terms anyway, and dividing them looks up one number for each, not two.
    const XTensor peaks = FoldSlices(in, Fold::Extreme).values;
    const XTensor terms = MapElements(in.x, s, Formula::Softmax,
                                      {PerElement(in.x, s), PerSlice(peaks, s), Constant(1)});
    const XTensor sums =
        MapSlices(in.x, s, Formula::Maximum, {PerSlice(SumSlices(terms, s), s), Constant(1)});
    return MapElements(in.x, s, Formula::Divide, {PerElement(terms, s), PerSlice(sums, s)});
  }
  const XTensor states = FoldSlices(in, Fold::LogSumExp, {}, Extra::States).extra;
  const Operand sum = PerSlice(states, s, 1);
  const XTensor log_sum = logarithm ? MapSlices(in.x, s, Formula::Log, {sum}) : XTensor();
  return MapElements(
      in.x, s, logarithm ? Formula::LogSoftmax : Formula::Softmax,
      {PerElement(in.x, s), PerSlice(states, s, 0), logarithm ? PerSlice(log_sum, s) : sum});
}

XTensor Normalize(const char* name, bool logarithm, const XTensor& x, const Axes& over) {
  CheckFloat(name, x);
  CheckPartition(name, over);
  const Sliced in = SliceUp(name, AtLeast32Bits(x), over);
  const Slicing& s = in.slicing;
  const XTensor y =
      AreRows(s, x.device())
          ? ByRows(logarithm ? RowOperation::LogSoftmax : RowOperation::Softmax, s, in.x)
          : ByFold(in, logarithm);
  Record(name, y, {in.x}, {y}, [s, logarithm](const Step& step, Saved result) {
    if (AreRows(s, result.device())) {
      return ByRows(logarithm ? RowOperation::LogSoftmaxGradient : RowOperation::SoftmaxGradient, s,
                    result, step.grad);
    }
    const XTensor sum = SumSlices(step.grad, s, logarithm ? Nothing() : result);
    return MapElements(step.grad, s,
                       logarithm ? Formula::LogSoftmaxGradient : Formula::SoftmaxGradient,
                       {PerElement(step.grad, s), PerElement(result, s), PerSlice(sum, s)});
  });
  return Cast(RestoreOrder(y, s), x.dtype());
}

}  // namespace

XTensor detail::SoftmaxOver(const XTensor& x, const Axes& over) {
  return Normalize("Softmax", false, x, over);
}

XTensor detail::LogSoftmaxOver(const XTensor& x, const Axes& over) {
  return Normalize("LogSoftmax", true, x, over);
}

XTensor Expand(const XTensor& y, const Segments& bags) {
  CheckDefined("Expand", y);
  CheckPartition("Expand", Axes(bags));
  if (y.order() == 0 || y.dim(0) != bags.size()) {
    Fail("Expand", "shape ", y.shape(), " does not have a row for each of ", bags.size(), " bags");
  }
  const Slicing slicing = InBags(WithRows(y.shape(), {bags.rows()}), Bags::Of(bags), y.device());
  return Record("Expand", Spread(y, slicing), {y}, {},
                [bags](const Step& step) { return SumBags(step.grad, bags); });
}

}  // namespace sheaf
