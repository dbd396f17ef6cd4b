#include "sheaf/core/reduce/ranges.h"

#include <cmath>
#include <optional>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/omit.h"
#include "sheaf/core/index/index.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/dispersion.h"
#include "sheaf/core/reduce/plain.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/segment/ranges.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/tensor/scopes.h"

namespace sheaf::detail {
namespace {

Scalar ScalarOf(const Number& number, DataType dtype) {
  return IsFloat(dtype) ? Scalar(number.real) : Scalar(number.whole);
}

/// The tree of some ranges. While it lives, steps give their values even under a stash.
class RangeTree {
 public:
  explicit RangeTree(const Sliced& in)
      : ranges_(*in.slicing.bags), device_(in.x.device()), cover_(CoverOf(ranges_, device_)) {
    if (ranges_.given().order.defined()) order_ = To(ranges_.given().order, device_);
    if (!in.omits()) return;
    const XTensor flags = in.mask.defined() ? Broadcast(in.mask, in.x.shape()) : in.mask;
    kept_ = in.skips_nan ? InclusionMask(in.x, flags, in.x) : flags;
  }

  const Segments& cover() const { return cover_; }

  /// `x` with `fill` for what is left out.
  XTensor Masked(const XTensor& x, Scalar fill = 0) const {
    return kept_.defined() ? Where(kept_, x, fill) : x;
  }

  /// A row of `x` for each place.
  XTensor Leaves(const XTensor& x) const { return order_.defined() ? GatherRows(x, order_) : x; }

  /// All the nodes of each of several tensors. `join` makes the next level of them from this one,
  /// whose tensors it gets as `[pairs, 2, ...]`.
  template <class Join>
  std::vector<XTensor> Grow(std::vector<XTensor> level, const Join& join) const {
    std::vector<std::vector<XTensor>> levels(level.size());
    for (int left = LevelsOf(ranges_);; --left) {
      for (size_t i = 0; i < level.size(); ++i) levels[i].push_back(level[i]);
      if (left == 0) break;
      const int64_t pairs = level[0].dim(0) / 2;
      for (XTensor& x : level) x = Reshape(Slice(x, 0, 2 * pairs), WithRows(x.shape(), {pairs, 2}));
      level = join(level);
    }
    for (size_t i = 0; i < level.size(); ++i) level[i] = Concatenate(levels[i]);
    return level;
  }

  /// The sums of the rows of `x` in each range.
  XTensor Sum(const XTensor& x) const {
    const auto join = [](const auto& pairs) { return std::vector{ReduceSum(pairs[0], 1)}; };
    return ReduceSum(Grow({Leaves(x)}, join)[0], cover_);
  }

  /// The same over `divisor`, which may be undefined. Doubles are added up again, scaled down,
  /// wherever their sum may have overflowed on the way.
  XTensor DividedSum(const XTensor& x, const XTensor& divisor, bool can_overflow) const {
    const auto divided = [&](const XTensor& sum) {
      return divisor.defined() ? sum / divisor : sum;
    };
    const XTensor sum = Sum(x);
    if (!can_overflow) return divided(sum);
    const XTensor fits = Less(Abs(Detach(sum)), HUGE_VAL);
    if (!device_.is_cuda() && ReduceMin(fits).Item<bool>()) return divided(sum);
    return Where(fits, divided(Where(fits, sum, 0)), divided(Sum(x * kShrink)) * (1 / kShrink));
  }

  XTensor Count(const Sliced& in) const {
    return kept_.defined() ? Sum(Converted(kept_, DataType::Int64)) : CountElements(in);
  }

  /// The rows of the first extremes of `x`, which has a row for each place.
  XTensor ExtremeRows(const XTensor& leaves, bool smallest) const {
    const NoGrad no_grad;
    const DeferChecks known_good;
    const Shape shape = WithRows(leaves.shape(), {ranges_.rows()});
    const XTensor rows = Leaves(Masked(Rising(shape), -1));
    const auto find = [&](const XTensor& x, const XTensor& its_rows, const auto& over) {
      const XTensor mask = kept_.defined() ? GreaterOrEqual(its_rows, 0) : XTensor();
      return smallest ? ArgMin(x, over, {.mask = mask}) : ArgMax(x, over, {.mask = mask});
    };
    const std::vector<XTensor> nodes = Grow({leaves, rows}, [&](std::vector<XTensor> pairs) {
      const XTensor sides = Unsqueeze(Maximum(find(pairs[0], pairs[1], 1), 0), 1);
      for (XTensor& x : pairs) x = Squeeze(TakeAlong(x, sides, 1), 1);
      return pairs;
    });
    return TakeAlong(nodes[1], find(nodes[0], nodes[1], cover_), 0, {.fill = -1});
  }

  /// A tensor that has each row's number.
  XTensor Rising(const Shape& shape) const {
    std::vector<int64_t> column(shape.order(), 1);
    column[0] = shape[0];
    return Broadcast(View(Counting(shape[0], DataType::Int64, device_), column), shape);
  }

 private:
  Stash::Pause pause_;
  const Bags& ranges_;
  Device device_;
  Segments cover_;
  XTensor order_, kept_;
};

/// In Float64 for each element, and 0 for what is left out.
XTensor WeightsIn(const RangeTree& tree, const Sliced& in) {
  const Shape& shape = in.x.shape();
  return tree.Masked(in.weights.defined() ? BroadcastTo(Cast(in.weights, DataType::Float64), shape)
                                          : Ones(shape, in.x.device(), DataType::Float64));
}

}  // namespace

bool AreRanges(const Sliced& in) { return in.slicing.bags && in.slicing.bags->is_ranged(); }

XTensor SumOfRanges(const Sliced& in, bool is_mean, const Number& empty) {
  const RangeTree tree(in);
  const bool is_float = IsFloat(in.x.dtype());
  const DataType wide = is_float ? DataType::Float64 : DataType::Int64;
  XTensor terms = tree.Masked(Cast(in.x, wide));
  XTensor count;
  if (in.weights.defined()) {
    const XTensor weights = WeightsIn(tree, in);
    terms = terms * weights;
    if (is_mean) count = tree.Sum(weights);
  }
  if (!count.defined() && (is_mean || BitCast<uint64_t>(empty.real) != 0))
    count = Converted(tree.Count(in), wide);
  XTensor y = tree.DividedSum(terms, is_mean ? NonzeroOr1(count) : XTensor(),
                              in.x.dtype() == DataType::Float64);
  if (count.defined()) y = Where(Equal(count, 0), ScalarOf(empty, wide), y);
  return is_float ? Cast(y, in.x.dtype()) : y;
}

XTensor DispersionOfRanges(const Sliced& in, double correction, bool root, const Number& empty) {
  const RangeTree tree(in);
  const XTensor x = tree.Leaves(tree.Masked(Cast(in.x, DataType::Float64)));
  // A node's mean is measured from its pivot, which is one of its values and a constant. So equal
  // values have no deviation at all, and none loses digits to their common part.
  enum { kCount, kPivot, kMean, kSquares };
  const auto join = [](const std::vector<XTensor>& pairs) {
    const auto side = [&](int field, int which) {
      return Squeeze(Slice(pairs[field], which, which + 1, 1), 1);
    };
    const XTensor before = side(kCount, 0), after = side(kCount, 1), count = before + after;
    const XTensor is_first = NotEqual(before, 0);
    const XTensor pivot = Where(is_first, side(kPivot, 0), side(kPivot, 1));
    const XTensor first = side(kMean, 0) + (side(kPivot, 0) - pivot);
    const XTensor second = side(kMean, 1) + (side(kPivot, 1) - pivot);
    const XTensor total = NonzeroOr1(count), step = second - first;
    return std::vector{count, pivot, first * (before / total) + second * (after / total),
                       ReduceSum(pairs[kSquares], 1) + step * (after / total) * (step * before)};
  };
  const std::vector<XTensor> nodes = tree.Grow(
      {tree.Leaves(WeightsIn(tree, in)), Detach(x), x - Detach(x), ZerosLike(x, x.shape())}, join);

  const Bags& cover = *Bags::Of(tree.cover());
  const Segments bags = cover.OfMembers(x.device());
  const XTensor members = cover.MembersOn(x.device());
  const XTensor counts = GatherRows(nodes[kCount], members), count = ReduceSum(counts, bags);
  const XTensor pivots = GatherRows(nodes[kPivot], members);
  const XTensor highest = ReduceMax(pivots, bags, {.empty = 0, .mask = NotEqual(counts, 0)});
  const XTensor steps = GatherRows(nodes[kMean], members) + (pivots - Expand(highest, bags));
  const XTensor gaps = steps - Expand(ReduceSum(counts * steps, bags) / NonzeroOr1(count), bags);
  const XTensor squares =
      ReduceSum(nodes[kSquares], tree.cover()) + ReduceSum(counts * gaps * gaps, bags);
  return Cast(DispersionFrom(squares, count, correction, root, empty.real), in.x.dtype());
}

XTensor LogSumExpOfRanges(const Sliced& in, const Number& empty) {
  const RangeTree tree(in);
  const auto join = [](const auto& pairs) { return std::vector{ReduceLogSumExp(pairs[0], 1)}; };
  const XTensor leaves = tree.Leaves(tree.Masked(Cast(in.x, DataType::Float64), -HUGE_VAL));
  const XTensor y = ReduceLogSumExp(tree.Grow({leaves}, join)[0], tree.cover());
  return Cast(Where(Equal(tree.Count(in), 0), empty.real, y), in.x.dtype());
}

XTensor CountOfRanges(const Sliced& in) {
  return in.omits() ? RangeTree(in).Count(in) : CountElements(in);
}

XTensor ExtremeRowsOfRanges(const Sliced& in, bool smallest) {
  const RangeTree tree(in);
  return tree.ExtremeRows(tree.Leaves(Detach(in.x)), smallest);
}

XTensor EndRowsOfRanges(const Sliced& in, bool is_last) {
  const RangeTree tree(in);
  return tree.ExtremeRows(tree.Rising(WithRows(in.x.shape(), {PlacesOf(*in.slicing.bags)})),
                          !is_last);
}

XTensor TakeFromRanges(const Sliced& in, const XTensor& rows, const Number& empty) {
  const DeferChecks known_good;
  return TakeAlong(in.x, rows, 0, {.fill = ScalarOf(empty, in.x.dtype())});
}

}  // namespace sheaf::detail
