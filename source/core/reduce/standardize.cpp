#include "sheaf/core/reduce/standardize.h"

#include <algorithm>
#include <cmath>

#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/fused/teams.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/reduce/normalize.h"
#include "sheaf/core/reduce/plain.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/shapes.h"

namespace sheaf::detail {
namespace {

constexpr const char* kStandardize = "Standardize";

void CheckParameter(const char* role, const XTensor& parameter, const XTensor& x) {
  if (!parameter.defined()) return;
  CheckAlike(kStandardize, x, parameter);
  if (BroadcastShape(x.shape(), parameter.shape()) != x.shape()) {
    Fail(kStandardize, "the ", role, " of shape ", parameter.shape(), " does not broadcast to ",
         x.shape());
  }
}

/// Whether a parameter varies only along the input's dimensions from `first` on.
bool VariesFrom(int first, const XTensor& parameter, const Slicing& s) {
  if (!parameter.defined() || parameter.size() == 1) return true;
  return s.order.empty() &&
         SizeBetween(WithOrder(parameter.shape(), s.input.order()), 0, first) == 1;
}

/// Such a parameter in `dtype`, with an element for each place in those dimensions.
XTensor FilledOutFrom(int first, const XTensor& parameter, const Slicing& s, DataType dtype) {
  if (!parameter.defined()) return parameter;
  const Shape shape = std::vector<int64_t>(s.input.begin() + first, s.input.end());
  XTensor cast = Cast(parameter, dtype);
  if (cast.shape() == shape) return cast;
  const Shape padded = WithOrder(shape, s.input.order());
  return Reshape(cast.size() == shape.size() ? cast : BroadcastTo(cast, padded), shape);
}

XTensor ScaledAndShifted(XTensor y, const XTensor& weight, const XTensor& bias) {
  if (weight.defined()) y = y * AtLeast32Bits(weight);
  return bias.defined() ? y + AtLeast32Bits(bias) : y;
}

XTensor PlainStandardized(const XTensor& x, const Slicing& s, const StandardizeOptions& options) {
  const XTensor wide = AtLeast32Bits(x);
  const XTensor count = Maximum(SumSlices(Ones(s.input, x.device(), wide.dtype()), s), 1);
  const auto mean_of = [&](const XTensor& terms) {
    return RecordedSpread("Expand", RecordedSum(terms, s) / count, s);
  };
  // Measured from one of them, the values' mean loses no digits to their common part.
  const XTensor peaks = Spread(FoldSlices({wide, {}, s}, Fold::Extreme).values, s);
  const XTensor shifted = wide - peaks, mean = mean_of(shifted);
  XTensor centred = shifted - mean;
  if (options.mean_scale.defined())
    centred = centred + (mean + peaks) * (1 - AtLeast32Bits(options.mean_scale));
  const XTensor square = mean_of(centred * centred) + options.epsilon;
  const XTensor y = Where(Equal(square, 0), 0, centred / Sqrt(NonzeroOr1(square)));
  return Cast(ScaledAndShifted(y, options.weight, options.bias), x.dtype());
}

/// The gradients of the input, the weight, the bias and mean_scale; of the last three end to end.
std::vector<XTensor> StandardizeGradients(const Step& step, const Slicing& s, double floor, Saved x,
                                          Saved moments, Saved weight, Saved mean_scale) {
  const XTensor of_x = step.wanted & 1 ? EmptyLike(x) : XTensor();
  StandardizeGradientKernel kernel{
      {TeamsFor(x, s, s.sizes.inner), DataOrNull(weight), nullptr, DataOrNull(mean_scale), floor,
       DataOf(moments), DataOrNull(of_x)},
      DataOf(step.grad),
      nullptr};
  const Shape planes{kernel.planes(), s.sizes.inner};
  XTensor shares;
  if (step.wanted > 1)
    shares = Empty({s.sizes.bags, planes[0], planes[1]}, moments.dtype(), x.device());
  kernel.shares = DataOrNull(shares);
  Launch(x.device(), kernel);
  return {of_x, shares.defined() ? Converted(SumTo(shares, planes), x.dtype()) : shares};
}

/// The options have a number for each column. It fills `statistics` if those are defined.
XTensor StandardizeByTeams(const XTensor& x, const Slicing& s, const StandardizeOptions& options,
                           const XTensor& statistics) {
  const TensorList::Held inputs = {x, options.weight, options.bias, options.mean_scale};
  XTensor moments;
  if (std::ranges::any_of(inputs, IsTracked)) {
    moments = Empty({s.sizes.bags, StandardizeKernel::kFields, s.sizes.inner}, StateTypeOf(x),
                    x.device());
  }
  const double epsilon = options.epsilon, floor = std::sqrt(epsilon);
  const XTensor y = MakeValues(s.input, x.dtype(), {&moments}, [&] {
    XTensor out = EmptyLike(x);
    Launch(x.device(),
           StandardizeKernel{TeamsFor(x, s, s.sizes.inner), DataOrNull(options.weight),
                             DataOrNull(options.bias), DataOrNull(options.mean_scale), floor,
                             DataOrNull(moments), DataOf(out), DataOrNull(statistics)});
    return out;
  });
  return Record(
      kStandardize, y, TensorList(inputs), {x, moments, options.weight, options.mean_scale},
      [s, floor](const Step& step, Saved input, Saved kept, Saved weight, Saved mean_scale) {
        std::vector<XTensor>& made = step.handed_on;
        if (made.empty())
          made = StandardizeGradients(step, s, floor, input, kept, weight, mean_scale);
        if (step.input == 0) return std::move(made[0]);
        // A compiler takes every tensor to be aligned.
        const XTensor own = View(made[1], step.shape, (step.input - 1) * s.sizes.inner);
        return IsAligned(DataOf(own), 16) ? own : CopyTo(own, own.device());
      },
      Decomposition(TensorList(inputs),
                    [s, epsilon](Saved input, Saved weight, Saved bias, Saved mean_scale) {
                      return PlainStandardized(input, s, {epsilon, weight, bias, mean_scale});
                    }));
}

/// For slices along the last dimensions, with the kernel of LayerNorm.
XTensor StandardizeByRows(const XTensor& x, const Slicing& s, const StandardizeOptions& options) {
  const int64_t length = s.sizes.longest;
  const auto vector = [&](const XTensor& parameter, int otherwise) {
    return parameter.defined() ? Reshape(parameter, {length})
                               : Full({length}, otherwise, x.device(), x.dtype());
  };
  return Reshape(NormalizeRows(Reshape(x, {s.sizes.bags, length}), vector(options.weight, 1),
                               vector(options.bias, 0), options.epsilon),
                 s.input);
}

}  // namespace

XTensor StandardizeOver(const XTensor& x, const Axes& over, const StandardizeOptions& options,
                        XTensor* statistics) {
  const auto& [epsilon, weight, bias, mean_scale] = options;
  CheckFloat(kStandardize, x);
  CheckPartition(kStandardize, over);
  if (!(epsilon >= 0 && std::isfinite(epsilon)))
    Fail(kStandardize, "epsilon is ", epsilon, ", not a finite number of at least 0");
  CheckParameter("weight", weight, x);
  CheckParameter("bias", bias, x);
  CheckParameter("mean_scale", mean_scale, x);
  const Sliced in = SliceUp(kStandardize, x, over);
  const Slicing& s = in.slicing;
  if (!VariesFrom(s.end, mean_scale, s)) {
    Fail(kStandardize, "the mean_scale of shape ", mean_scale.shape(),
         " varies along dimensions of ", x.shape(), " that do not come after those worked over");
  }
  if (x.size() == 0) {
    const XTensor empty = ScaledAndShifted(AtLeast32Bits(x), mean_scale, {});
    return Cast(ScaledAndShifted(empty, weight, bias), x.dtype());
  }

  const bool by_rows = !s.sizes.is_ragged() && !mean_scale.defined() && statistics == nullptr &&
                       epsilon > 0 &&
                       ChooseRoute({Sought::Softmax, s, x.dtype(), x.device()}) == Route::Rows;
  const int first = by_rows ? s.first : s.end;
  if (!VariesFrom(first, weight, s) || !VariesFrom(first, bias, s)) {
    const Stash::Pause as_the_values_are_read;
    const XTensor y = StandardizeOver(AtLeast32Bits(x), over,
                                      {epsilon, {}, {}, AtLeast32Bits(mean_scale)}, statistics);
    return Cast(ScaledAndShifted(y, weight, bias), x.dtype());
  }
  const XTensor rows = by_rows || !x.device().is_cuda() ? AtLeast32Bits(in.x) : in.x;
  const StandardizeOptions filled{epsilon, FilledOutFrom(first, weight, s, rows.dtype()),
                                  FilledOutFrom(first, bias, s, rows.dtype()),
                                  FilledOutFrom(first, mean_scale, s, rows.dtype())};
  if (by_rows) return RestoreOrder(Cast(StandardizeByRows(rows, s, filled), x.dtype()), s);
  if (statistics) *statistics = Empty({s.sizes.bags, 2, s.sizes.inner}, StateTypeOf(x), x.device());
  const XTensor y = StandardizeByTeams(rows, s, filled, statistics ? *statistics : Nothing());
  return RestoreOrder(Cast(y, x.dtype()), s);
}

}  // namespace sheaf::detail
