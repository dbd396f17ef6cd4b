#include "sheaf/core/reduce/reduce.h"

#include <cmath>
#include <limits>
#include <utility>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/index/take.h"
#include "sheaf/core/map/map.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/reduce/dispersion.h"
#include "sheaf/core/reduce/plain.h"
#include "sheaf/core/reduce/ranges.h"
#include "sheaf/core/reduce/record.h"
#include "sheaf/core/reduce/weighted.h"
#include "sheaf/core/reduce/widen.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/tensor/checks.h"

namespace sheaf::detail {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

XTensor Extreme(const char* name, bool smallest, const XTensor& x, const Axes& over,
                const ReduceOptions& options) {
  const Sliced in = SliceUp(name, x, over, options, kEmpty);
  const FoldOptions settings{
      .empty = EmptyValue(name, options, x.dtype(), LimitOf(x.dtype(), smallest)),
      .smallest = smallest};
  if (AreRanges(in)) return TakeFromRanges(in, ExtremeRowsOfRanges(in, smallest), settings.empty);
  if (!IsTracked(x)) return FoldSlices(in, Fold::Extreme, settings).values;
  const Folded out = FoldOnce(in, Fold::ArgExtreme, settings, Extra::CompactIndices);
  return Record(
      name, out.values, {in.x}, {out.extra},
      [s = in.slicing](const Step& step, Saved indices) { return Spread(step.grad, s, indices); },
      Adjoint([s = in.slicing](const Step& step, Saved indices) {
        return ElementsAt(step.grad, s, Cast(indices, DataType::Int64));
      }));
}

XTensor ArgExtreme(const char* name, bool smallest, const XTensor& x, const Axes& over,
                   const ReduceOptions& options) {
  const Sliced in = SliceUp(name, x, over, options);
  if (AreRanges(in)) return ExtremeRowsOfRanges(in, smallest);
  return FoldSlices(in, Fold::ArgExtreme, {.smallest = smallest}, Extra::OnlyIndices).extra;
}

XTensor Dispersion(const char* name, bool root, const XTensor& x, const Axes& over,
                   const ReduceOptions& options) {
  CheckFloat(name, x);
  if (IsHalf(x.dtype())) {
    return ThroughFloat32(name, root ? ReduceStdOver : ReduceVarianceOver, x, over, options);
  }
  const double correction = CorrectionOf(name, options);
  const Sliced in = SliceUp(name, x, over, options, kEmpty | kWeights | kCorrection);
  const Number empty = EmptyValue(name, options, x.dtype(), kNaN);
  if (AreRanges(in)) return DispersionOfRanges(in, correction, root, empty);
  if (in.weights.defined()) return WeightedDispersion(in, correction, root, empty.real);
  const Folded out =
      FoldOnce(in, Fold::Moments, {.empty = empty, .correction = correction, .root = root},
               StatesIf(IsTracked(x)));
  return RecordKept(
      name, in, out.values, {in.x}, {in.x, out.extra},
      [s = in.slicing, correction, root](const Step& step, Saved input, Saved states) {
        using F = MomentFields;
        const auto state = [&](int field) { return PerSlice(states, s, field); };
        const XTensor factor = MapSlices(
            step.grad, s, root ? Formula::StdFactor : Formula::VarianceFactor,
            {PerSlice(step.grad, s), state(F::kSquares), state(F::kCount), Constant(correction)});
        return MapElements(step.grad, s, root ? Formula::StdGradient : Formula::VarianceGradient,
                           {PerSlice(factor, s), PerElement(input, s), state(F::kScale),
                            state(F::kPivot), state(F::kMean)});
      },
      OfSlices(in, true,
               [=](const PlainSlices& all) { return PlainDispersion(all, correction, root); }));
}

/// The index of each bag's first or last row, which takes no pass over the input. Empty: -1. Along
/// dimensions, only input without elements gets here.
XTensor EndsOfSlices(const Slicing& s, bool is_last, Device device) {
  if (!s.bags) return Full(s.result, -1, device, DataType::Int64);
  const XTensor offsets = s.bags->OffsetsOn(device);
  const XTensor begins = View(offsets, {s.bags->size()}), ends = View(offsets, begins.shape(), 1);
  XTensor rows = Where(Less(begins, ends), is_last ? ends - 1 : begins, -1);
  if (s.bags->is_scattered()) rows = TakeRows(s.bags->MembersOn(device), rows);
  std::vector<int64_t> column(s.result.order(), 1);
  column[0] = s.bags->size();
  return Broadcast(View(rows, column), s.result);
}

/// The same among the elements that are kept, as the extreme of numbers that rise along each slice.
XTensor EndsOfKept(const Sliced& in, bool is_last) {
  const NoGrad no_grad;
  const Slicing& s = in.slicing;
  const Device device = in.x.device();
  const bool is_listed = s.bags && s.bags->has_sources();
  const Sliced own = is_listed ? GatherMembers(in) : in;
  const DataType dtype = std::in_range<int32_t>(own.x.size()) ? DataType::Int32 : DataType::Int64;
  const XTensor rising = View(Counting(own.x.size(), dtype, device), own.x.shape());
  const XTensor kept = in.skips_nan ? InclusionMask(own.x, own.mask, own.x) : own.mask;
  const XTensor places = FoldSlices({rising, {}, own.slicing, false, kept}, Fold::ArgExtreme,
                                    {.smallest = !is_last}, Extra::OnlyIndices)
                             .extra;
  return is_listed ? TakeRows(s.bags->MembersOn(device), places) : places;
}

XTensor AtEnd(const char* name, bool is_last, const XTensor& x, const Axes& over,
              const ReduceOptions& options) {
  const Sliced in = SliceUp(name, x, over, options, kEmpty);
  const Number empty = EmptyValue(name, options, x.dtype(), IsFloat(x.dtype()) ? Scalar(kNaN) : 0);
  if (AreRanges(in)) return TakeFromRanges(in, EndRowsOfRanges(in, is_last), empty);
  if (const Layout& sizes = in.slicing.sizes; !in.slicing.bags && !in.omits() && x.size() > 0) {
    const Profiled profiled(name);
    const XTensor slices = Reshape(in.x, {sizes.bags, sizes.longest, sizes.inner});
    const int64_t at = is_last ? sizes.longest - 1 : 0;
    return Reshape(Slice(slices, at, at + 1, 1), in.slicing.result);
  }
  XTensor indices = Empty(in.slicing.result, DataType::Int64, x.device());
  FillSaved({&indices}, [&] {
    CopyElements(indices, in.omits() ? EndsOfKept(in, is_last)
                                     : EndsOfSlices(in.slicing, is_last, x.device()));
  });
  return Take(name, in, indices, empty);
}

}  // namespace

XTensor ReduceSumOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  constexpr const char* kName = "ReduceSum";
  CheckDefined(kName, x);
  // The gradient of a row that is in several bags is a sum of products, which is rounded once.
  const bool by_edges = options.edge_weights.defined();
  if (IsHalf(x.dtype()) && (by_edges || (options.weights.defined() && !IsPartition(over))))
    return ThroughFloat32(kName, ReduceSumOver, x, over, options);
  const Sliced in = SliceUp(kName, x, over, options, kEmpty | kWeights | kEdgeWeights);
  const DataType dtype = IsFloat(x.dtype()) ? x.dtype() : DataType::Int64;
  const FoldOptions settings{.empty = EmptyValue(kName, options, dtype, 0)};
  if (by_edges) return EdgeWeighted(kName, false, in, options.edge_weights, settings);
  if (AreRanges(in)) return SumOfRanges(in, false, settings.empty);
  if (in.weights.defined()) return WeightedSum(in, settings);
  return RecordKept(
      kName, in, FoldOnce(in, Fold::Sum, settings).values, {in.x}, {},
      [s = in.slicing](const Step& step) { return Spread(step.grad, s); },
      Adjoint([s = in.slicing, omits = in.omits()](const Step& step) {
        return SumSlices(omits ? SavedOmission(step).Blanked(step.grad) : step.grad, s);
      }));
}

XTensor ReduceProductOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  constexpr const char* kName = "ReduceProduct";
  CheckDefined(kName, x);
  if (IsHalf(x.dtype())) return ThroughFloat32(kName, ReduceProductOver, x, over, options);
  const Sliced in = SliceUp(kName, x, over, options, kEmpty);
  const DataType dtype = IsFloat(x.dtype()) ? x.dtype() : DataType::Int64;
  const Folded out = FoldOnce(in, Fold::Product, {.empty = EmptyValue(kName, options, dtype, 1)});
  return RecordKept(
      kName, in, out.values, {in.x}, {in.x},
      [s = in.slicing, omits = in.omits()](const Step& step, Saved input) {
        // In Float64, as the product of all but one element can fit where that of all does not.
        const XTensor g = Cast(step.grad, DataType::Float64);
        const XTensor factors =
            Cast(omits ? SavedOmission(step).Blanked(input, 1) : input, DataType::Float64);
        const XTensor is_zero = Map(kName, Formula::Equal, {factors, 0});
        const Sliced nonzero{Map(kName, Formula::Add, {factors, is_zero}), {}, s};
        const XTensor product = FoldSlices(nonzero, Fold::Product, {}, Extra::States).extra;
        const XTensor zeros = SumSlices(is_zero, s);
        return Cast(MapElements(g, s, Formula::ProductGradient,
                                {PerSlice(g, s), PerElement(factors, s),
                                 PerSlice(product, s, ProductFields::kMantissa),
                                 PerSlice(product, s, ProductFields::kSteps), PerSlice(zeros, s)}),
                    step.grad.dtype());
      },
      OfSlices(in, true, PlainProduct));
}

XTensor ReduceMeanOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  constexpr const char* kName = "ReduceMean";
  CheckFloat(kName, x);
  if (IsHalf(x.dtype())) return ThroughFloat32(kName, ReduceMeanOver, x, over, options);
  const Sliced in = SliceUp(kName, x, over, options, kEmpty | kWeights | kEdgeWeights);
  const FoldOptions settings{.empty = EmptyValue(kName, options, x.dtype(), kNaN)};
  if (options.edge_weights.defined())
    return EdgeWeighted(kName, true, in, options.edge_weights, settings);
  if (AreRanges(in)) return SumOfRanges(in, true, settings.empty);
  if (in.weights.defined()) return WeightedMean(in, settings);
  const Folded out =
      FoldOnce(in, Fold::Mean, settings, in.omits() && IsTracked(x) ? Extra::Counts : Extra::None);
  return RecordKept(
      kName, in, out.values, {in.x}, {out.extra},
      [s = in.slicing](const Step& step, Saved counts) {
        return SpreadMeans(step.grad, s, counts);
      },
      OfSlices(in, false, PlainMean));
}

XTensor ReduceMaxOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  return Extreme("ReduceMax", false, x, over, options);
}

XTensor ReduceMinOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  return Extreme("ReduceMin", true, x, over, options);
}

XTensor ArgMaxOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  const Profiled profiled("ArgMax");
  return ArgExtreme("ArgMax", false, x, over, options);
}

XTensor ArgMinOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  const Profiled profiled("ArgMin");
  return ArgExtreme("ArgMin", true, x, over, options);
}

XTensor ReduceVarianceOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  return Dispersion("ReduceVariance", false, x, over, options);
}

XTensor ReduceStdOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  return Dispersion("ReduceStd", true, x, over, options);
}

XTensor ReduceLogSumExpOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  constexpr const char* kName = "ReduceLogSumExp";
  CheckFloat(kName, x);
  if (IsHalf(x.dtype())) return ThroughFloat32(kName, ReduceLogSumExpOver, x, over, options);
  const Sliced in = SliceUp(kName, x, over, options, kEmpty);
  const Number empty = EmptyValue(kName, options, x.dtype(), -kInfinity);
  if (AreRanges(in)) return LogSumExpOfRanges(in, empty);
  const Folded out = FoldOnce(in, Fold::LogSumExp, {.empty = empty}, StatesIf(IsTracked(x)));
  return RecordKept(
      kName, in, out.values, {in.x}, {in.x, out.extra},
      [s = in.slicing](const Step& step, Saved input, Saved states) {
        return MapElements(step.grad, s, Formula::LogSumExpGradient,
                           {PerSlice(step.grad, s), PerElement(input, s),
                            PerSlice(states, s, RelativeSumFields::kPeak),
                            PerSlice(states, s, RelativeSumFields::kSum)});
      },
      OfSlices(in, true, PlainLogSumExp));
}

XTensor ReduceNormOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  constexpr const char* kName = "ReduceNorm";
  CheckFloat(kName, x);
  if (IsHalf(x.dtype())) return ThroughFloat32(kName, ReduceNormOver, x, over, options);
  const double p = options.p.value_or(2);
  if (!(p > 0)) Fail(kName, "p must be above 0, not ", p);
  const Sliced in = SliceUp(kName, x, over, options, kEmpty | kP);
  const Folded out =
      FoldOnce(in, Fold::Norm, {.empty = EmptyValue(kName, options, x.dtype(), 0), .p = p},
               StatesIf(IsTracked(x)));
  return RecordKept(
      kName, in, out.values, {in.x}, {in.x, out.extra, out.values},
      [s = in.slicing, p](const Step& step, Saved input, Saved states, Saved result) {
        const XTensor factor =
            MapSlices(step.grad, s, Formula::NormFactor,
                      {PerSlice(step.grad, s), PerSlice(result, s),
                       PerSlice(states, s, RelativeSumFields::kSum), Constant(p)});
        return MapElements(step.grad, s, Formula::NormGradient,
                           {PerSlice(factor, s), PerElement(input, s),
                            PerSlice(states, s, RelativeSumFields::kPeak), Constant(p)});
      },
      OfSlices(in, true, [p](const PlainSlices& all) { return PlainNorm(all, p); }));
}

XTensor ReduceFirstOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  return AtEnd("ReduceFirst", false, x, over, options);
}

XTensor ReduceLastOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  return AtEnd("ReduceLast", true, x, over, options);
}

}  // namespace sheaf::detail
