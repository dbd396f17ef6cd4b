#include "sheaf/core/reduce/softmax.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/reduce/normalize.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

Sliced SliceForSoftmax(const char* name, const XTensor& x, const Axes& over) {
  CheckFloat(name, x);
  CheckPartition(name, over);
  return SliceUp(name, AtLeast32Bits(x), over);
}

}  // namespace

XTensor detail::SoftmaxOver(const XTensor& x, const Axes& over) {
  const Sliced in = SliceForSoftmax("Softmax", x, over);
  const Slicing& s = in.slicing;
  const XTensor states = FoldSlices(in, Fold::LogSumExp, {}, Extra::States).extra;
  const XTensor y =
      MapElements(in.x, s, Formula::Softmax,
                  {PerElement(in.x, s), PerSlice(states, s, 0), PerSlice(states, s, 1)});
  Record("Softmax", y, {in.x}, {y}, [s](const Step& step, Saved result) {
    const XTensor dot = SumSlices(step.grad, s, result);
    return MapElements(step.grad, s, Formula::SoftmaxGradient,
                       {PerElement(step.grad, s), PerElement(result, s), PerSlice(dot, s)});
  });
  return Cast(RestoreOrder(y, s), x.dtype());
}

XTensor detail::LogSoftmaxOver(const XTensor& x, const Axes& over) {
  return ScaledLogSoftmax(x, over, 1);
}

XTensor detail::ScaledLogSoftmax(const XTensor& x, const Axes& over, double share) {
  const Sliced in = SliceForSoftmax("LogSoftmax", x, over);
  const Slicing& s = in.slicing;
  const XTensor states = FoldSlices(in, Fold::LogSumExp, {}, Extra::States).extra;
  const XTensor log_sum = MapSlices(in.x, s, Formula::Log, {PerSlice(states, s, 1)});
  const XTensor y = MapElements(
      in.x, s, Formula::LogSoftmax,
      {PerElement(in.x, s), PerSlice(states, s, 0), PerSlice(log_sum, s), Constant(share)});
  Record("LogSoftmax", y, {in.x}, {y}, [s, share](const Step& step, Saved result) {
    const XTensor sum = SumSlices(step.grad, s);
    return MapElements(
        step.grad, s, Formula::LogSoftmaxGradient,
        {PerElement(step.grad, s), PerElement(result, s), PerSlice(sum, s), Constant(share)});
  });
  return Cast(RestoreOrder(y, s), x.dtype());
}

XTensor detail::Standardize(const XTensor& x, double epsilon) {
  const Sliced in = SliceUp("LayerNorm", x, Axes(-1));
  const Slicing& s = in.slicing;
  const XTensor states = FoldSlices(in, Fold::Moments, {}, Extra::States).extra;
  const auto state = [&](int field) { return PerSlice(states, s, field); };
  const XTensor sigma = MapSlices(x, s, Formula::SoftDeviation,
                                  {state(0), state(1), state(4), Constant(std::sqrt(epsilon))});
  const XTensor y =
      MapElements(x, s, Formula::Standardize,
                  {PerSlice(sigma, s), PerElement(x, s), state(0), state(2), state(3)});
  return Record(
      "LayerNorm", y, {x}, {y, sigma}, [s](const Step& step, Saved result, Saved deviation) {
        const XTensor& g = step.grad;
        const XTensor g_mean = FoldSlices({g, {}, s}, Fold::Mean).values;
        const XTensor g_y_mean = DivideDot(g, result, s, static_cast<double>(s.layout.longest));
        return MapElements(g, s, Formula::StandardizeGradient,
                           {PerElement(g, s), PerElement(result, s), PerSlice(deviation, s),
                            PerSlice(g_mean, s), PerSlice(g_y_mean, s)});
      });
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
