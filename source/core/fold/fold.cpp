#include "sheaf/core/fold/fold.h"

#include <utility>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

Indices IndicesIn(const XTensor& indices) {
  return {DataOrNull(indices), indices.defined() && indices.dtype() == DataType::Int64};
}

}  // namespace

Folded FoldSlices(const Sliced& sliced, Fold fold, const FoldOptions& options, Extra extra) {
  const XTensor& x = sliced.x;
  const Slicing& slicing = sliced.slicing;
  if (IsHalf(x.dtype()) && !x.device().is_cuda()) {
    Folded wide =
        FoldSlices({Unpacked(x), Unpacked(sliced.weights), slicing}, fold, options, extra);
    if (wide.values.defined()) wide.values = Converted(wide.values, x.dtype());
    return wide;
  }
  const bool widens = GivesInt64(fold) && !IsFloat(x.dtype());
  Folded folded;
  if (extra != Extra::OnlyIndices) {
    folded.values = Empty(slicing.result, widens ? DataType::Int64 : x.dtype(), x.device());
  }
  const Weighting weighting(sliced.weights, slicing);
  FoldKernel kernel{fold,      options,           x.dtype(),       slicing.layout,
                    DataOf(x), weighting.operand, weighting.width, DataOrNull(folded.values)};
  if (extra == Extra::States) {
    folded.extra = Empty({FieldsOf(fold), slicing.result.size()}, x.dtype(), x.device());
    kernel.states = DataOf(folded.extra);
  } else if (extra != Extra::None) {
    const int64_t most = slicing.bags ? slicing.layout.rows : slicing.layout.longest;
    const bool compact = extra == Extra::CompactIndices && std::in_range<int32_t>(most);
    folded.extra = Empty(slicing.result, compact ? DataType::Int32 : DataType::Int64, x.device());
    kernel.indices = IndicesIn(folded.extra);
  }
  if (slicing.result.size() > 0) Launch(x.device(), kernel);
  return folded;
}

XTensor Spread(const XTensor& values, const Slicing& slicing, const XTensor& indices) {
  XTensor out = Empty(slicing.input, values.dtype(), values.device());
  Launch(out.device(), SpreadKernel{out.dtype(), slicing.layout, DataOf(values), IndicesIn(indices),
                                    DataOf(out)});
  return out;
}

XTensor SumBags(const XTensor& x, const Segments& bags) {
  return SumSlices(x, InBags(x.shape(), Bags::Of(bags), x.device()));
}

}  // namespace sheaf::detail
