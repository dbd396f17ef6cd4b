#include "sheaf/mil/model/junction.h"

#include "sheaf/mil/model/junction_kernel.h"
#include "sheaf/tensor/fail.h"
#include "sheaf/tensor/record.h"

namespace sheaf::mil {
namespace {

using detail::Saved;

template <class T>
T* Elements(const XTensor& x) {
  return static_cast<T*>(detail::DataOf(x));
}

detail::Peaks PeaksIn(const XTensor& values, const XTensor& rows) {
  return {Elements<float>(values), Elements<int32_t>(rows)};
}

detail::JunctionRows JunctionRowsOf(Saved products, Saved bias, Saved starts, float kept) {
  return {detail::DataOf(products),
          products.dtype(),
          Elements<float>(bias),
          products.dim(1),
          starts.size() - 1,
          Elements<int32_t>(starts),
          kept};
}

auto NoSecondForm() {
  return detail::ComposedGradient(
      [](const detail::Step&) -> XTensor { detail::Fail("Junction", "it has no second form"); });
}

/// A link has one result. So the others are recorded as if they were made from that one, and only
/// leave their gradients here for its rule, which therefore runs after theirs.
struct SideGradients {
  XTensor normalised, next;
};

XTensor RecordedBeside(const XTensor& main, XTensor result, std::shared_ptr<XTensor> slot) {
  return detail::Record(
      "Junction", std::move(result), {main}, {},
      [slot = std::move(slot)](const detail::Step& step) {
        *slot = step.grad;
        const XTensor earlier = step.TakeEarlier();
        return earlier.defined() ? earlier : Zeros(step.shape, step.grad.device());
      },
      NoSecondForm());
}

/// The inputs are the products and the bias. `winners` has the rows of both views' maxima.
struct JunctionRule {
  XTensor operator()(const detail::Step& step, Saved products, Saved bias, Saved next,
                     Saved winners, Saved starts, Saved bag_of) const {
    if (step.handed_on.empty()) {
      const SideGradients grads = std::exchange(*side, {});
      const XTensor out = detail::EmptyLike(products),
                    sums = detail::Empty({bag_of.size(), bias.size()}, bias.dtype(), bias.device());
      detail::Launch(out.device(), detail::JunctionGradientKernel{
                                       JunctionRowsOf(products, bias, starts, kept),
                                       Elements<int32_t>(bag_of), detail::DataOf(next),
                                       detail::DataOf(grads.next), PeaksIn(step.grad, winners),
                                       PeaksIn(grads.normalised, Slice(winners, 1, 2)),
                                       detail::DataOf(out), Elements<float>(sums)});
      step.handed_on = {out, ReduceSum(sums, 0)};
    }
    return std::move(step.handed_on[step.input]);
  }

  std::shared_ptr<SideGradients> side;
  float kept;
};

}  // namespace

Junction::Junction(const Indices& lengths, Device device) : bags_(std::ssize(lengths)) {
  std::vector<int32_t> starts = {0}, bag_of, first_piece = {0};
  for (int32_t bag = 0; bag < bags_; ++bag) {
    for (int64_t left = lengths[bag]; left > 0; left -= detail::JunctionRows::kPieceRows) {
      const int64_t rows = std::min<int64_t>(left, detail::JunctionRows::kPieceRows);
      starts.push_back(static_cast<int32_t>(starts.back() + rows));
      bag_of.push_back(bag);
    }
    first_piece.push_back(static_cast<int32_t>(bag_of.size()));
  }
  pieces_ = std::ssize(bag_of);
  // All three go in one upload.
  starts.insert(starts.end(), bag_of.begin(), bag_of.end());
  starts.insert(starts.end(), first_piece.begin(), first_piece.end());
  const XTensor all = FromVector(starts, {std::ssize(starts)}, device);
  starts_ = Slice(all, 0, pieces_ + 1);
  bag_of_ = Slice(all, pieces_ + 1, 2 * pieces_ + 1);
  first_piece_ = Slice(all, 2 * pieces_ + 1, all.size());
}

Junction::Results Junction::operator()(const XTensor& products, const XTensor& bias,
                                       const nn::Dropout& dropout) const {
  const Device device = products.device();
  const int64_t width = products.dim(1);
  const double rate = dropout.training() ? dropout.rate() : 0;
  const auto kept = static_cast<float>(1 / (1 - rate));
  const XTensor next = detail::EmptyLike(products),
                rectified = detail::Empty({bags_, width}, DataType::Float32, device),
                normalised = detail::EmptyLike(rectified),
                winners = detail::Empty({2, bags_, width}, DataType::Int32, device),
                values = detail::Empty({2, pieces_, width}, DataType::Float32, device),
                rows = detail::Empty(values.shape(), DataType::Int32, device);
  const detail::Peaks first = PeaksIn(values, rows), second = first.From(pieces_ * width);
  detail::Launch(device, detail::JunctionKernel{JunctionRowsOf(products, bias, starts_, kept),
                                                rate > 0 ? dropout.generator()() : 0,
                                                static_cast<uint64_t>(rate * 0x1p63),
                                                detail::DataOf(next), first, second});
  detail::LaunchLoop(device, detail::JoinPeaksKernel{bags_,
                                                     width,
                                                     Elements<int32_t>(first_piece_),
                                                     {first, second},
                                                     {PeaksIn(rectified, winners),
                                                      PeaksIn(normalised, Slice(winners, 1, 2))}});
  const auto side = std::make_shared<SideGradients>();
  const XTensor main = detail::Record("Junction", rectified, {products, bias},
                                      {products, bias, next, winners, starts_, bag_of_},
                                      JunctionRule{side, kept}, NoSecondForm());
  // The rule's copy of `next` must have no link, or the two would keep each other alive.
  return {main, RecordedBeside(main, normalised, {side, &side->normalised}),
          RecordedBeside(main, Detach(next), {side, &side->next})};
}

}  // namespace sheaf::mil
