#include "sheaf/core/attention/softmax_sum.h"

#include <bit>

#include "sheaf/core/copy/stash.h"
#include "sheaf/core/edges/attend.h"
#include "sheaf/core/fused/teams.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/shapes.h"

namespace sheaf::detail {
namespace {

constexpr const char* kPooling = "SoftmaxSum";

/// `shape` with 1 for dimensions [first, end).
Shape WithOnes(Shape shape, int first, int end) {
  for (int dim = first; dim < end; ++dim) shape = WithLength(shape, dim, 1);
  return shape;
}

XTensor Stretched(const XTensor& x, const Shape& shape) {
  return x.shape() == shape ? x : BroadcastTo(x, shape);
}

/// The scores with as many dimensions as `x`, with which they broadcast.
XTensor AlignedScores(const XTensor& x, const XTensor& scores, unsigned reduced) {
  const bool is_vector = scores.order() == 1;
  std::vector<int64_t> dims(x.order(), 1);
  for (int dim = 0; dim < x.order(); ++dim) {
    if (is_vector && (reduced >> dim & 1)) dims[dim] = x.dim(dim);
    if (!is_vector && dim < scores.order()) dims[dim] = scores.dim(dim);
  }
  const Shape shape = dims;
  bool fits = scores.order() <= x.order() && shape.size() == scores.size() &&
              BroadcastShape(x.shape(), shape).has_value();
  for (int dim = 0; dim < x.order(); ++dim)
    fits = fits && (!(reduced >> dim & 1) || shape[dim] == x.dim(dim));
  if (!fits) {
    Fail(kPooling, "scores of shape ", scores.shape(),
         " are neither a vector along what is summed in ", x.shape(),
         " nor have its first dimensions; for several heads over the same rows, give ",
         "those the shape [rows, 1, width]");
  }
  return shape == scores.shape() ? scores : Reshape(scores, shape);
}

std::shared_ptr<const AnyOver> Held(const Axes& over) {
  if (over.segments) return std::make_shared<AnyOver>(*over.segments);
  if (over.dims) return std::make_shared<AnyOver>(*over.dims);
  if (over.dim) return std::make_shared<AnyOver>(static_cast<int>(*over.dim));
  return std::make_shared<AnyOver>();
}

/// As a softmax and a weighted sum. The weights of a large bag are too small for 16 bits.
XTensor InTwoSteps(const XTensor& x, const XTensor& scores, const Axes& over) {
  const Stash::Pause as_the_weights_are_read;
  const XTensor rows = Stretched(AtLeast32Bits(x), *BroadcastShape(x.shape(), scores.shape()));
  const XTensor weights = SoftmaxOver(AtLeast32Bits(scores), over);
  return Cast(ReduceSumOver(rows, over, {.weights = weights}), x.dtype());
}

/// For going row by row: in the order of memory, if what is looked up for a bag is in the cache.
Layout RowByRow(const Slicing& s, DataType dtype) {
  const int64_t bytes = 2 * s.result.size() * SizeOf(dtype);
  if (!s.sizes.is_ragged() || !s.bags->is_keyed() ||
      bytes > TeamPolicy::CachedBytes(s.device.is_cuda()))
    return s.layout();
  Layout layout = s.sizes;
  layout.owners = s.bags->KeysOn(s.device);
  return layout;
}

/// The slicing is that of what `x` and the scores broadcast to.
XTensor ByTeams(const XTensor& x, const XTensor& scores, const Slicing& s, int64_t width,
                const Axes& over) {
  const int64_t heads = s.sizes.inner / width;
  const bool shares_x = x.shape() != s.input;
  XTensor means;
  XTensor norms;
  if (IsTracked(scores)) means = Empty(s.result, StateTypeOf(x), x.device());
  if (IsTracked(scores) || IsTracked(x))
    norms = Empty({s.sizes.bags, heads, 2}, StateTypeOf(x), x.device());
  const XTensor y = MakeValues(s.result, x.dtype(), {&means, &norms}, [&] {
    XTensor out = Empty(s.result, x.dtype(), x.device());
    Launch(x.device(), SoftmaxSumKernel{TeamsFor(x, s, width), heads, shares_x, DataOf(scores),
                                        DataOf(out), DataOrNull(means), DataOrNull(norms)});
    return out;
  });
  const auto rule = [=](const Step& step, Saved rows, Saved logits, Saved exact, Saved kept) {
    std::vector<XTensor>& made = step.handed_on;
    if (made.empty()) {
      made = {step.wanted & 1 ? EmptyLike(rows) : XTensor(),
              step.wanted & 2 ? EmptyLike(logits) : XTensor()};
      const TeamKernel all{rows.dtype(), RowByRow(s, kept.dtype()), width, false, DataOf(rows)};
      Launch(rows.device(), SoftmaxSumGradientKernel{{all, heads, shares_x, DataOf(logits), nullptr,
                                                      DataOrNull(exact), DataOf(kept)},
                                                     DataOf(step.grad),
                                                     DataOrNull(made[0]),
                                                     DataOrNull(made[1])});
    }
    return std::move(made[step.input]);
  };
  return Record(kPooling, y, {x, scores}, {x, scores, means, norms}, rule,
                Decomposition({x, scores}, [held = Held(over)](Saved rows, Saved logits) {
                  return InTwoSteps(rows, logits, Axes(*held));
                }));
}

}  // namespace

XTensor SoftmaxSumOver(const XTensor& x, const XTensor& scores, const Axes& over) {
  CheckFloat(kPooling, x);
  CheckAlike(kPooling, x, scores);
  if (over.segments && Bags::Of(*over.segments)->has_sources())
    return SoftmaxSumOverEdges(x, scores, *over.segments);
  const unsigned reduced = ReducedDims(kPooling, x.shape(), over);
  const XTensor aligned = AlignedScores(x, scores, reduced);
  const Shape full = *BroadcastShape(x.shape(), aligned.shape());

  // The heads are dimensions [end, heads_end), and the columns of one come after those.
  const int order = x.order(), end = static_cast<int>(std::bit_width(reduced));
  int heads_end = order;
  while (heads_end > end && aligned.dim(heads_end - 1) == 1) --heads_end;
  const int64_t width = SizeBetween(full, heads_end, order);
  const XTensor logits = Stretched(aligned, WithOnes(full, heads_end, order));
  Slicing s = SliceUp(kPooling, Detach(logits), over).slicing;
  if (width == 1 || full.size() == 0 || !s.order.empty()) return InTwoSteps(x, aligned, over);
  s.sizes.inner *= width;
  s.input = full;
  for (int dim = heads_end; dim < order; ++dim)
    s.result = WithLength(s.result, s.result.order() - order + dim, full[dim]);

  // The gradient of rows that are repeated is a sum, which is rounded once.
  const bool widens = !x.device().is_cuda() || x.shape() != full;
  const XTensor rows = widens ? AtLeast32Bits(x) : x;
  const bool is_shared = x.shape() == WithOnes(full, end, heads_end);
  return Cast(
      ByTeams(is_shared ? rows : Stretched(rows, full), Cast(logits, rows.dtype()), s, width, over),
      x.dtype());
}

}  // namespace sheaf::detail
