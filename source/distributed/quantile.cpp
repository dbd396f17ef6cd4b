#include <algorithm>
#include <cmath>

#include "sheaf/core/fold/fold.h"
#include "sheaf/core/index/take.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/order/held.h"
#include "sheaf/core/order/quantile.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/distributed/across.h"
#include "sheaf/distributed/agreement.h"
#include "sheaf/distributed/exchange.h"
#include "sheaf/distributed/portion.h"
#include "sheaf/distributed/select.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {
namespace {

/// Few slices take few rounds of long digits. Many take short digits, to keep their histograms
/// small.
int DigitBits(int64_t searches) {
  constexpr int kBinBits = 20;
  return std::clamp(kBinBits - BitsFor(searches), 3, 11);
}

/// The weights as the histograms read them. Bad ones are 0 here.
struct Masses {
  explicit Masses(const Portion& in) {
    const Slicing& s = in.sliced.slicing;
    const XTensor all = WeightsOfElements(in.sliced);
    const XTensor is_good = LogicalAnd(GreaterOrEqual(all, 0), Less(all, HUGE_VAL));
    is_bad = Greater(Combined(SumSlices(LogicalNot(is_good), s), Reduction::Sum, in.group), 0);
    const Sliced good{Where(is_good, all, 0), {}, s};
    const XTensor own = in.Lengths(), joined = Combined(own, Reduction::Sum, in.group);
    lengths = Broadcast(Maximum(joined, 1), s.result);
    const XTensor share = Converted(own, DataType::Float64) / Converted(lengths, DataType::Float64);
    const XTensor mean = Converted(FoldSlices(good, Fold::Mean).values, DataType::Float64);
    means = Converted(Combined(mean * share, Reduction::Sum, in.group), all.dtype());
    // They must lie as the elements do.
    held.emplace(good, s.layout(), false, false, !in.sliced.mask.defined());
  }

  XTensor is_bad, lengths, means;  ///< For each slice.
  std::optional<HeldSlices> held;
};

/// Finds the quantiles of the slices, one after another.
class Selector {
 public:
  Selector(const Portion& in, QuantileMethod method)
      : in_(in),
        shape_(in.sliced.slicing.result),
        method_(method),
        sides_(Interpolates(method) ? 2 : 1),
        x_(in.sliced, in.sliced.slicing.layout()) {
    if (in.sliced.weights.defined()) masses_.emplace(in);
    if (IsFloat(in.x.dtype())) highest_ = in.Extreme(false);
  }

  /// For `q`, or if `own_qs` is defined for each slice's own.
  XTensor Find(double q, const XTensor& own_qs) const {
    const Device device = in_.x.device();
    const int64_t cells = shape_.size();
    const XTensor sought = Zeros({cells, sides_, 3}, device, DataType::Int64);
    const XTensor totals = Empty(shape_, DataType::Int64, device);
    XTensor shares = Empty(shape_, DataType::Float64, device);
    DigitKernel digits{{static_cast<QuantileSearch*>(DataOf(sought)), sides_, nullptr, false, 0, 0},
                       cells,
                       true,
                       masses_.has_value(),
                       {method_, q, static_cast<const double*>(DataOrNull(own_qs))},
                       totals.data<int64_t>(),
                       shares.data<double>()};
    Descend(digits, 8 * static_cast<int>(x_.slices.key_bytes));
    // Only a gradient depends on which of equal elements it is.
    digits.round.of_places = IsTracked(in_.sliced.x);
    if (digits.round.of_places) Descend(digits, kPositionBits + BitsFor(in_.group.size()));

    XTensor y = Elements(digits, 0);
    if (sides_ == 2) {
      if (IsTracked(own_qs) && method_ != QuantileMethod::Midpoint) {
        const XTensor gaps = totals + (method_ == QuantileMethod::Weibull ? 1 : -1);
        shares = shares + (own_qs - Detach(own_qs)) * Converted(gaps, DataType::Float64);
      }
      // The quantile of a pair is blended just as that of a whole slice is.
      const XTensor pairs = Stack({Reshape(y, {cells}), Reshape(Elements(digits, 1), {cells})});
      y = Reshape(ReduceQuantile(pairs, Reshape(shares, {cells}), 0), shape_);
    }
    if (!highest_.defined()) return in_.OrEmpty(Equal(totals, 0), y, 0);
    y = in_.OrEmpty(Equal(totals, 0), Where(IsNan(highest_), highest_, y), NAN);
    return masses_ ? Where(masses_->is_bad, NAN, y) : y;
  }

 private:
  uint64_t first_place() const { return static_cast<uint64_t>(in_.group.rank()) << kPositionBits; }

  /// Finds all the digits of a number of `width` bits.
  void Descend(DigitKernel& digits, int width) const {
    const Device device = in_.x.device();
    Round& round = digits.round;
    for (round.shift = width; round.shift > 0; digits.is_first = false) {
      round.bits = std::min(DigitBits(digits.cells * sides_), round.shift);
      round.shift -= round.bits;
      const XTensor own = Zeros({digits.cells, sides_ << round.bits}, device, DataType::Int64);
      round.bins = static_cast<uint64_t*>(DataOf(own));
      HistogramKernel count{x_.slices, round, first_place(), nullptr, nullptr, nullptr};
      if (masses_) {
        count.weights = masses_->held->slices.bits;
        count.mean_weights = DataOf(masses_->means);
        count.lengths = masses_->lengths.data<int64_t>();
      }
      Launch(device, count);
      const XTensor all = Combined(own, Reduction::Sum, in_.group);
      round.bins = static_cast<uint64_t*>(DataOf(all));
      LaunchLoop(device, digits);
    }
  }

  XTensor Elements(const DigitKernel& digits, int side) const {
    const bool has_places = digits.round.of_places;
    XTensor found = Empty(shape_, has_places ? DataType::Int64 : in_.x.dtype(), in_.x.device());
    LaunchLoop(found.device(), FoundKernel{x_.slices, digits.round, side, first_place(),
                                           digits.totals, DataOf(found)});
    return has_places ? Summed(in_.name, Take(in_.name, in_.sliced, found), in_.group) : found;
  }

  const Portion& in_;
  Shape shape_;
  QuantileMethod method_;
  int sides_;
  HeldSlices x_;
  std::optional<Masses> masses_;
  XTensor highest_;  ///< Of floats: where it is NaN, so is each quantile.
};

}  // namespace

XTensor QuantileAcrossOver(const XTensor& x, const Quantiles& q, const Axes& over,
                           const Group& group, const ReduceOptions& options, const char* name) {
  std::optional<Portion> in;
  QuantileMethod method = {};
  XTensor own_qs;
  Agree(name, group, [&](std::ostream& out) {
    CheckNumeric(name, x);
    method = CheckQuantiles(name, q, x.dtype(), options);
    out << "quantiles of ";
    in.emplace(out, name, x, over, group, options, kWeights | kMethod);
    EmptyOrNaN(name, options, x.dtype());
    out << ", by method " << static_cast<int>(method) << (q.is_list() ? ", at the list" : ", at");
    for (const double each : q.list()) out << ' ' << each;
    if (!q.tensor().defined()) return;
    const Shape& result = in->sliced.slicing.result;
    own_qs = BroadcastTo(AlignQuantiles(name, x, q.tensor(), result), result);
    const std::vector<double> values =
        CheckedShares(name, "the quantile", own_qs).ToVector<double>();
    out << " a tensor with the checksum " << Checksum(std::as_bytes(std::span(values)));
  });
  // Each round reads every slice, which is slow if its rows are scattered.
  in->sliced = Consecutive(in->sliced);
  const Selector selector(*in, method);
  if (!q.is_list())
    return Cast(selector.Find(own_qs.defined() ? 0 : q.list()[0], own_qs), x.dtype());
  std::vector<XTensor> found;
  for (const double each : q.list()) found.push_back(selector.Find(each, {}));
  const Shape& result = in->sliced.slicing.result;
  if (!found.empty()) return Cast(Stack(found), x.dtype());
  return ZerosLike(x, WithLength(WithOrder(result, result.order() + 1), 0, 0));
}

}  // namespace sheaf::detail
