#include "sheaf/core/reduce/fold_several.h"

#include <array>
#include <cmath>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/map/map.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/reduce/kernels.h"
#include "sheaf/core/reduce/plain.h"
#include "sheaf/core/reduce/ranges.h"
#include "sheaf/core/reduce/record.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/core/shape/parts.h"

namespace sheaf::detail {
namespace {

constexpr const char* kSeveral = "ReduceSeveral";

bool Has(const Summary::Choice& choice, int first) {
  return choice.place[first] >= 0 || choice.place[first + 1] >= 0;
}

Summary::Choice ChoiceOf(const std::vector<Reduction>& reductions, const ReduceOptions& options) {
  static_assert(static_cast<int>(Reduction::Std) == Summary::kStd);
  Summary::Choice choice{.empty = {0, NAN, -HUGE_VALF, HUGE_VALF, NAN, NAN}};
  for (const Reduction reduction : reductions) {
    const auto statistic = static_cast<unsigned>(reduction);
    choice.place[statistic] = choice.count++;
    if (options.empty)
      choice.empty[statistic] = Number(kSeveral, *options.empty, DataType::Float32).As<float>();
  }
  CorrectionOf(kSeveral, options);
  return choice;
}

/// One pass would need a wider type than Float64 to stay in range.
XTensor OneByOne(const XTensor& x, const std::vector<Reduction>& reductions, const Axes& over,
                 const ReduceOptions& options, int dim) {
  constexpr std::array kReducers = {ReduceSumOver, ReduceMeanOver,     ReduceMaxOver,
                                    ReduceMinOver, ReduceVarianceOver, ReduceStdOver};
  std::vector<XTensor> results;
  for (const Reduction reduction : reductions) {
    const bool corrects = reduction >= Reduction::Variance;
    results.push_back(kReducers.at(static_cast<size_t>(reduction))(
        x, over,
        {.empty = options.empty,
         .correction = corrects ? options.correction : std::nullopt,
         .mask = options.mask,
         .skip_nan = options.skip_nan}));
  }
  return Stack(results, dim);
}

XTensor PlainSeveral(const PlainSlices& in, const FoldOptions& options, int dim) {
  std::vector<XTensor> results(options.choice.count);
  for (int i = 0; i < Summary::kStatistics; ++i) {
    if (options.choice.place[i] < 0) continue;
    results[options.choice.place[i]] =
        i == Summary::kSum       ? in.Sum(in.x)
        : i == Summary::kMean    ? PlainMean(in)
        : i < Summary::kVariance ? PlainExtreme(in, i != Summary::kMax)
                                 : PlainDispersion(in, options.correction, i == Summary::kStd);
  }
  return Stack(results, dim);
}

XTensor GradientOfSeveral(const Slicing& s, const FoldOptions& options, const XTensor& grad,
                          const XTensor& x, const XTensor& saved, const XTensor& indices,
                          const XTensor& counts) {
  const int64_t cells = s.result.size();
  const XTensor factors = Empty({2, cells}, grad.dtype(), grad.device());
  SeveralGradientKernel kernel{s.layout(),
                               Divider(s.sizes.inner),
                               options.choice,
                               options.correction,
                               grad.data<float>(),
                               static_cast<const float*>(DataOrNull(saved)),
                               static_cast<const int64_t*>(DataOrNull(counts)),
                               factors.data<float>()};
  kernel.takes_rest = s.sizes.overlaps && grad.device().is_cuda() && s.input.size() > 0 &&
                      (saved.defined() || indices.defined());
  LaunchLoop(grad.device(), kernel);
  if (kernel.takes_rest) {
    XTensor all = Empty(s.input, grad.dtype(), grad.device());
    kernel.indices = IndicesIn(indices);
    const SeveralOverEdgesKernel sums{kernel, static_cast<const float*>(DataOrNull(x)),
                                      all.data<float>()};
    if constexpr (kCudaBuilt) RunOnCuda(grad.device(), sums);
    return all;
  }
  XTensor total =
      !saved.defined()
          ? Spread(View(factors, s.result), s)
          : MapElements(grad, s, Formula::SeveralGradient,
                        {PerSlice(factors, s, 0), PerSlice(factors, s, 1), PerElement(x, s),
                         PerSlice(saved, s, Summary::kScale), PerSlice(saved, s, Summary::kCentre),
                         PerSlice(saved, s, Summary::kCentreRest)});
  if (!indices.defined()) return total;
  if (!s.sizes.overlaps) {
    kernel.out = total.data<float>();
    kernel.indices = IndicesIn(indices);
    LaunchLoop(grad.device(), kernel);
    return total;
  }
  for (int side = 0; side < 2; ++side) {
    const int place = options.choice.place[Summary::kMax + side];
    if (place < 0) continue;
    CopyAlong(1, 1, View(factors, {s.sizes.bags, 1, s.sizes.inner}), 0, grad, place);
    MapInto(kSeveral, total, Formula::Add,
            {total, Spread(View(factors, s.result), s, View(indices, s.result, side * cells))});
  }
  return total;
}

}  // namespace

XTensor FoldSeveral(const XTensor& x, const std::vector<Reduction>& reductions, const Axes& over,
                    const ReduceOptions& options) {
  const FoldOptions settings{.correction = options.correction.value_or(0),
                             .choice = ChoiceOf(reductions, options)};
  const Sliced in = SliceUp(kSeveral, x, over, options, kEmpty | kCorrection);
  const Slicing& s = in.slicing;
  const int dim = s.bags ? 1 : s.first;
  if (x.dtype() == DataType::Float64 || AreRanges(in))
    return OneByOne(x, reductions, over, options, dim);

  std::vector<int64_t> dims(s.result.begin(), s.result.end());
  dims.insert(dims.begin() + dim, settings.choice.count);
  const int64_t cells = s.result.size();
  XTensor saved;
  XTensor indices;
  if (IsTracked(x) && Has(settings.choice, Summary::kVariance))
    saved = Empty({Summary::kSaved, cells}, x.dtype(), x.device());
  if (IsTracked(x) && Has(settings.choice, Summary::kMax))
    indices = Empty({2, cells}, IndexTypeOf(s), x.device());
  const XTensor y = MakeValues(dims, x.dtype(), {&saved, &indices}, [&] {
    XTensor values = Empty(dims, x.dtype(), x.device());
    if (cells == 0) return values;
    Launch(x.device(), FoldKernel{Fold::Several,
                                  settings,
                                  x.dtype(),
                                  s.layout(),
                                  DataOf(in.x),
                                  {},
                                  s.sizes.inner,
                                  DataOf(values),
                                  DataOrNull(saved),
                                  IndicesIn(indices),
                                  HeldOmission(in)});
    return values;
  });
  const XTensor counts = IsTracked(x) ? CountKept(in) : XTensor();
  return RecordKept(
      kSeveral, in, y, {in.x}, {saved.defined() ? in.x : Nothing(), saved, indices, counts},
      [s, settings](const Step& step, Saved input, Saved moments, Saved places, Saved kept) {
        return GradientOfSeveral(s, settings, step.grad, input, moments, places, kept);
      },
      OfSlices(in, saved.defined() || indices.defined(), [settings, dim](const PlainSlices& all) {
        return PlainSeveral(all, settings, dim);
      }));
}

}  // namespace sheaf::detail
