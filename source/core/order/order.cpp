#include "sheaf/core/order/order.h"

#include <cmath>
#include <utility>
#include "sheaf/core/map/map.h"
#include "sheaf/core/segment/bags.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/index/take.h"
#include "sheaf/core/order/blend.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/reduce/widen.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

/// The slices of a tensor as keys, and the memory that they are in: the tensor's own unless it has
/// to be converted or transposed.
struct HeldSlices {
  HeldSlices(const XTensor& x, const Layout& layout, bool descending = false)
      : memory(x.dtype() == DataType::Bool ? Converted(x, DataType::Int32) : Unpacked(x)) {
    if (layout.inner > 1 && !layout.members) memory = Transposed(memory, layout.rows, layout.inner);
    slices = {layout, DataOf(memory), SizeOf(memory.dtype()), IsFloat(x.dtype()), descending};
  }

  XTensor memory;
  KeySlices slices;
};

/// A GPU sorts long bags in memory of twice the input's size. Unless waits are unwelcome, one is
/// worth it to learn that there are none.
Layout LayoutForSorting(const Slicing& s) {
  Layout layout = s.layout();
  const bool may_wait = s.device.is_cuda() && !DefersChecks() && !CaptureOf(s.device);
  if (layout.is_ragged() && may_wait) layout.longest = s.bags->Longest();
  return layout;
}

Number EmptyOrNaN(const char* name, const ReduceOptions& options, DataType dtype) {
  return EmptyValue(name, options, dtype, IsFloat(dtype) ? std::nan("") : 0);
}

QuantileMethod MethodOf(const char* name, DataType dtype, const ReduceOptions& options) {
  using enum QuantileMethod;
  const QuantileMethod method =
      options.method.value_or(options.weights.defined() ? InvertedCdf : Linear);
  if (options.weights.defined() && method != InvertedCdf) {
    Fail(name, "with weights the only method is InvertedCdf");
  }
  if (!IsFloat(dtype) && (method == Linear || method == Midpoint || method == Weibull)) {
    Fail(name, "cannot interpolate ", dtype,
         "; Cast it, or choose the method Lower, Higher, Nearest or InvertedCdf");
  }
  return method;
}

/// The Neighbours of each quantile in each slice, as pairs of Int64.
XTensor FindNeighbours(const Sliced& in, const std::vector<double>& quantiles,
                       QuantileMethod method) {
  const Slicing& s = in.slicing;
  XTensor found =
      Empty({std::ssize(quantiles), s.result.size(), 2}, DataType::Int64, in.x.device());
  if (found.size() == 0) return found;
  std::optional<HeldSlices> weights;
  XTensor mean;
  XTensor least;
  if (in.weights.defined()) {
    const Sliced full{Broadcast(in.weights, s.input), {}, s};
    mean = FoldSlices(full, Fold::Mean).values;
    least = FoldSlices(full, Fold::Extreme, {.smallest = true}).values;
    weights.emplace(full.x, s.layout());
  }
  const HeldSlices x(in.x, s.layout());
  SelectKernel kernel{x.slices,
                      method,
                      0,
                      static_cast<Neighbours*>(DataOf(found)),
                      weights ? weights->slices.bits : nullptr,
                      DataOrNull(mean),
                      DataOrNull(least)};
  for (const double q : quantiles) {
    kernel.q = q;
    Launch(found.device(), kernel);
    kernel.out += s.result.size();
  }
  return found;
}

/// One quantile after another, since two can share an element.
void Blend(const Slicing& s, const std::vector<double>& quantiles, QuantileMethod method,
           const XTensor& neighbours, const XTensor& elements, const XTensor& results,
           const std::optional<Number>& empty_if_forward) {
  for (int64_t i = 0; i < std::ssize(quantiles); ++i) {
    const int64_t skipped = i * s.result.size();
    LaunchLoop(
        results.device(),
        BlendKernel{{s.layout(), method, quantiles[i],
                     static_cast<const Neighbours*>(DataOf(neighbours)) + skipped, DataOf(elements),
                     DataOf(View(results, s.result, skipped)), !empty_if_forward},
                    results.dtype(),
                    empty_if_forward.value_or(Number())});
  }
}

/// The gradient where bags overlap, so that several can have a neighbour in one row.
XTensor BlendOverlapping(const Slicing& s, const std::vector<double>& quantiles,
                         QuantileMethod method, const XTensor& neighbours, const XTensor& grad) {
  const int64_t cells = s.result.size();
  const XTensor shares = Empty({2, cells}, grad.dtype(), grad.device());
  const XTensor rows = Empty({2, cells}, DataType::Int64, grad.device());
  XTensor total = ZerosLike(grad, s.input);
  for (int64_t i = 0; i < std::ssize(quantiles); ++i) {
    const auto* const found = static_cast<const Neighbours*>(DataOf(neighbours)) + i * cells;
    LaunchLoop(grad.device(),
               BlendKernel{{s.layout(), method, quantiles[i], found, DataOf(shares),
                            DataOf(View(grad, s.result, i * cells)), true, rows.data<int64_t>()},
                           grad.dtype()});
    for (const int64_t side : {int64_t{0}, cells}) {
      MapInto("Backward", total, Formula::Add,
              {total, Spread(View(shares, s.result, side), s, View(rows, s.result, side))});
    }
  }
  return total;
}

XTensor Quantile(const char* name, const XTensor& x, const Quantiles& quantiles, const Axes& over,
                 const ReduceOptions& options) {
  CheckNumeric(name, x);
  if (IsHalf(x.dtype())) {
    const auto again = [&](const XTensor& wide, const auto&... rest) {
      return Quantile(name, wide, quantiles, rest...);
    };
    return ThroughFloat32(name, again, x, over, options);
  }
  for (const double q : quantiles.list()) {
    if (!(q >= 0 && q <= 1)) Fail(name, "the quantile ", q, " is not between 0 and 1");
  }
  const QuantileMethod method = MethodOf(name, x.dtype(), options);
  const Sliced in = SliceUp(name, x, over, options, kEmpty | kWeights | kMethod);
  const Number empty = EmptyOrNaN(name, options, x.dtype());
  std::vector<int64_t> dims(in.slicing.result.begin(), in.slicing.result.end());
  if (quantiles.is_list()) dims.insert(dims.begin(), std::ssize(quantiles.list()));
  const XTensor y = Empty(dims, x.dtype(), x.device());
  const XTensor neighbours = FindNeighbours(in, quantiles.list(), method);
  Blend(in.slicing, quantiles.list(), method, neighbours, in.x, y, empty);
  return Record(name, y, {in.x}, {neighbours},
                [s = in.slicing, list = quantiles.list(), method](const Step& step, Saved found) {
                  if (s.sizes.overlaps) return BlendOverlapping(s, list, method, found, step.grad);
                  XTensor grad = Zeros(s.input, step.grad.device(), step.grad.dtype());
                  Blend(s, list, method, found, grad, step.grad, std::nullopt);
                  return grad;
                });
}

void FindOrder(const Sliced& in, bool descending, int64_t top, const XTensor& indices) {
  if (indices.size() == 0) return;
  const HeldSlices x(in.x, top > 0 ? in.slicing.layout() : LayoutForSorting(in.slicing),
                     descending);
  Launch(indices.device(), SortKernel{x.slices, top, indices.data<int64_t>()});
}

}  // namespace

ModeResult detail::ReduceModeOver(const XTensor& x, const Axes& over,
                                  const ReduceOptions& options) {
  constexpr const char* kName = "ReduceMode";
  const Sliced in = SliceUp(kName, x, over, options, kEmpty);
  const Number empty = EmptyOrNaN(kName, options, x.dtype());
  const XTensor indices = Empty(in.slicing.result, DataType::Int64, x.device());
  const XTensor counts = EmptyLike(indices);
  if (indices.size() > 0) {
    const HeldSlices held(in.x, LayoutForSorting(in.slicing));
    Launch(x.device(), ModeKernel{held.slices, indices.data<int64_t>(), counts.data<int64_t>()});
  }
  return {Take(kName, in, indices, empty), indices, counts};
}

XTensor detail::ReduceMedianOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  return Quantile("ReduceMedian", x, 0.5, over, options);
}

XTensor detail::ReduceQuantileOver(const XTensor& x, const Quantiles& q, const Axes& over,
                                   const ReduceOptions& options) {
  return Quantile("ReduceQuantile", x, q, over, options);
}

SortResult detail::SortOver(const XTensor& x, const Axes& over, const SortOptions& options) {
  CheckPartition("Sort", over);
  const Sliced in = SliceUp("Sort", x, over);
  const XTensor indices = Empty(in.slicing.input, DataType::Int64, x.device());
  FindOrder(in, static_cast<bool>(options.descending), 0, indices);
  return {RestoreOrder(Take("Sort", in, indices), in.slicing), RestoreOrder(indices, in.slicing)};
}

SortResult detail::TopKOver(const XTensor& x, int64_t k, const Axes& over,
                            const TopKOptions& options) {
  constexpr const char* kName = "TopK";
  if (k < 0) Fail(kName, "k is ", k, ", which is negative");
  const Sliced in = SliceUp(kName, x, over);
  if (in.slicing.sizes.overlaps && IsTracked(x)) {
    // A row can be taken by many bags, at any rank.
    const auto [copies, bags] = GatherMembers(x, *over.segments);
    const auto [values, places] = TopKOver(copies, k, Axes(bags), options);
    return {values, TakeRows(in.slicing.bags->MembersOn(x.device()), places)};
  }
  const Slicing& s = in.slicing;
  const bool smallest = static_cast<bool>(options.smallest);
  const Number padding(kName, options.empty.value_or(LimitOf(x.dtype(), smallest)), x.dtype());
  std::vector<int64_t> dims(s.result.begin(), s.result.end());
  dims.insert(dims.begin() + (s.bags ? 1 : s.first), k);
  // The least float is not ArgMin's, which takes a NaN first.
  if (k == 1 && !(smallest && IsFloat(x.dtype()))) {
    const XTensor first = View(
        FoldSlices(in, Fold::ArgExtreme, {.smallest = smallest}, Extra::OnlyIndices).extra, dims);
    return {Take(kName, in, first, padding), first};
  }
  const XTensor indices = Full(dims, -1, x.device(), DataType::Int64);
  FindOrder(in, !smallest, k, indices);
  return {Take(kName, in, indices, padding), indices};
}

XTensor ReduceSegmented(const XTensor& x, const Segments& bags, Reduction reduction,
                        const ReduceOptions& options) {
  switch (reduction) {
    case Reduction::Sum:
      return ReduceSum(x, bags, options);
    case Reduction::Mean:
      return ReduceMean(x, bags, options);
    case Reduction::Max:
      return ReduceMax(x, bags, options);
    case Reduction::Min:
      return ReduceMin(x, bags, options);
    case Reduction::Variance:
      return ReduceVariance(x, bags, options);
    case Reduction::Std:
      return ReduceStd(x, bags, options);
    case Reduction::LogSumExp:
      return ReduceLogSumExp(x, bags, options);
    case Reduction::Median:
      return ReduceMedian(x, bags, options);
    case Reduction::Mode:
      return ReduceMode(x, bags, options).values;
  }
  Fail("ReduceSegmented", static_cast<int>(reduction), " is not a Reduction");
}

}  // namespace sheaf
