#include "sheaf/core/reduce/softmax.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/fold/route.h"
#include "sheaf/core/fused/row_kernels.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/reduce/plain.h"
#include "sheaf/core/reduce/record.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"

namespace sheaf {

using namespace detail;

namespace {

XTensor ByRows(RowOperation operation, const Slicing& s, const XTensor& x,
               const XTensor& grad = {}) {
  XTensor out = EmptyLike(x);
  Launch(x.device(),
         RowKernel{operation, x.dtype(), s.layout(), DataOf(x), DataOf(out), DataOrNull(grad)});
  return out;
}

/// A softmax or its logarithm, from the state of a LogSumExp. What the mask leaves out is garbage.
XTensor ByFold(const Sliced& in, bool logarithm, Route route) {
  using enum Formula;
  const Slicing& s = in.slicing;
  const Formula formula = logarithm ? (in.skips_nan ? LogSoftmaxOfNumbers : LogSoftmax)
                                    : (in.skips_nan ? SoftmaxOfNumbers : Softmax);
  if (!logarithm && route == Route::Keys) {
    // That fold makes the terms anyway, and dividing them looks up one number for each, not two.
    const XTensor peaks = FoldSlices(in, Fold::Extreme).values;
    const XTensor terms =
        MapElements(in.x, s, formula, {PerElement(in.x, s), PerSlice(peaks, s), Constant(1)});
    const XTensor totals = FoldSlices({terms, {}, s, false, in.mask}, Fold::Sum).values;
    const XTensor sums = MapSlices(in.x, s, Maximum, {PerSlice(totals, s), Constant(1)});
    return MapElements(in.x, s, Divide, {PerElement(terms, s), PerSlice(sums, s)});
  }
  const XTensor states = FoldSlices(in, Fold::LogSumExp, {}, Extra::States).extra;
  const Operand sum = PerSlice(states, s, RelativeSumFields::kSum);
  const XTensor log_sum = logarithm ? MapSlices(in.x, s, Log, {sum}) : XTensor();
  return MapElements(in.x, s, formula,
                     {PerElement(in.x, s), PerSlice(states, s, RelativeSumFields::kPeak),
                      logarithm ? PerSlice(log_sum, s) : sum});
}

XTensor Normalized(const Sliced& in, bool logarithm) {
  using enum RowOperation;
  const Route route = ChooseRoute({in.mask.defined() ? Sought::MaskedSoftmax : Sought::Softmax,
                                   in.slicing, in.x.dtype(), in.x.device()});
  if (in.mask.defined()) {
    const XTensor y = ByFold(in, logarithm, route);
    return BlankInto(y, y, in.mask, {}, logarithm ? -HUGE_VAL : 0);
  }
  if (route != Route::Rows) return ByFold(in, logarithm, route);
  return ByRows(logarithm ? (in.skips_nan ? LogSoftmaxOfNumbers : LogSoftmax)
                          : (in.skips_nan ? SoftmaxOfNumbers : Softmax),
                in.slicing, in.x);
}

XTensor Normalize(const char* name, bool logarithm, const XTensor& x, const Axes& over,
                  const SoftmaxOptions& options) {
  CheckFloat(name, x);
  CheckPartition(name, over);
  const Sliced in =
      SliceUp(name, AtLeast32Bits(x), over, {.mask = options.mask, .skip_nan = options.skip_nan});
  const Slicing& s = in.slicing;
  const XTensor y =
      MakeValues(s.input, in.x.dtype(), {}, [&] { return Normalized(in, logarithm); });
  const XTensor recorded = RecordKept(
      name, in, y, {in.x}, {y},
      [s, logarithm, omits = in.omits()](const Step& step, Saved result) {
        const XTensor grad = omits ? SavedOmission(step).Blanked(step.grad) : step.grad;
        if (ChooseRoute({Sought::Softmax, s, result.dtype(), result.device()}) == Route::Rows) {
          return ByRows(
              logarithm ? RowOperation::LogSoftmaxGradient : RowOperation::SoftmaxGradient, s,
              result, grad);
        }
        const XTensor sum = SumSlices(grad, s, logarithm ? Nothing() : result);
        return MapElements(grad, s,
                           logarithm ? Formula::LogSoftmaxGradient : Formula::SoftmaxGradient,
                           {PerElement(grad, s), PerElement(result, s), PerSlice(sum, s)});
      },
      ComposedGradient([s, logarithm, omits = in.omits()](const Step& step, Saved result) {
        XTensor grad = step.grad;
        if (omits)
          grad = Where(InclusionMask(grad, SavedOmission(step).mask, SavedOmission(step).numbers),
                       grad, 0);
        const XTensor sum =
            RecordedSpread("Expand", RecordedSum(logarithm ? grad : grad * result, s), s);
        return logarithm ? grad - Exp(result) * sum : result * (grad - sum);
      }));
  return Cast(RestoreOrder(recorded, s), x.dtype());
}

}  // namespace

XTensor detail::SoftmaxOver(const XTensor& x, const Axes& over, const SoftmaxOptions& options) {
  return Normalize("Softmax", false, x, over, options);
}

XTensor detail::LogSoftmaxOver(const XTensor& x, const Axes& over, const SoftmaxOptions& options) {
  return Normalize("LogSoftmax", true, x, over, options);
}

XTensor Expand(const XTensor& y, const Segments& bags) {
  CheckDefined("Expand", y);
  CheckDisjoint("Expand", Axes(bags), y.device());
  if (y.order() == 0 || y.dim(0) != bags.size()) {
    Fail("Expand", "shape ", y.shape(), " does not have a row for each of ", bags.size(), " bags");
  }
  if (!IsPartition(Axes(bags))) {
    if (!IsFloat(y.dtype()))
      Fail("Expand", "a row that is in no bag gets NaN, so the values must be floats, not ",
           y.dtype());
    return ReduceSum(y, Bags::Shared(Bags::Of(bags)->TransposedOn(y.device())), {.empty = NAN});
  }
  const Slicing slicing = InBags(WithRows(y.shape(), {bags.rows()}), Bags::Of(bags), y.device());
  return RecordedSpread("Expand", y, slicing);
}

}  // namespace sheaf
