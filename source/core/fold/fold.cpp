#include "sheaf/core/fold/fold.h"

#include <utility>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/by_keys.h"
#include "sheaf/core/fold/omit.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {

DataType IndexTypeOf(const Slicing& slicing) {
  const int64_t most = slicing.bags ? slicing.bags->rows() : slicing.sizes.longest;
  return std::in_range<int32_t>(most) ? DataType::Int32 : DataType::Int64;
}

Folded FoldSlices(const Sliced& sliced, Fold fold, const FoldOptions& options, Extra extra) {
  const XTensor& x = sliced.x;
  const Slicing& slicing = sliced.slicing;
  if (IsHalf(x.dtype()) && !x.device().is_cuda()) {
    Folded wide = FoldSlices({Unpacked(x), Unpacked(sliced.weights), slicing, sliced.by_member,
                              sliced.mask, sliced.skips_nan},
                             fold, options, extra);
    if (wide.values.defined()) wide.values = Converted(wide.values, x.dtype());
    return wide;
  }
  const bool widens = GivesInt64(fold) && !IsFloat(x.dtype());
  Folded folded;
  if (extra != Extra::OnlyIndices) {
    folded.values = Empty(slicing.result, widens ? DataType::Int64 : x.dtype(), x.device());
  }
  const Weighting weighting(sliced.weights, slicing, sliced.by_member);
  FoldKernel kernel{fold,      options,           x.dtype(),       {},
                    DataOf(x), weighting.operand, weighting.width, DataOrNull(folded.values)};
  const HeldOmission omission(sliced);
  kernel.omission = omission;
  kernel.shares_x = sliced.weights.defined() && x.size() < slicing.input.size();
  if (kernel.shares_x && std::exchange(kernel.weights.per_column, false)) {
    // Each column is a head.
    kernel.weights.head_stride = 1;
    kernel.width = 1;
  }
  if (extra == Extra::States) {
    folded.extra = Empty({FieldsOf(fold), slicing.result.size()}, x.dtype(), x.device());
    kernel.states = DataOf(folded.extra);
  } else if (extra != Extra::None) {
    const bool is_compact = extra == Extra::CompactIndices;
    folded.extra =
        Empty(slicing.result, is_compact ? IndexTypeOf(slicing) : DataType::Int64, x.device());
    kernel.indices = IndicesIn(folded.extra);
  }
  if (slicing.result.size() == 0) return folded;
  if (ChooseRoute({SoughtBy(kernel, slicing), slicing, x.dtype(), x.device()}) == Route::Keys) {
    FoldByKeys(sliced, kernel);
  } else {
    kernel.layout = slicing.layout();
    Launch(x.device(), kernel);
  }
  return folded;
}

XTensor Spread(const XTensor& values, const Slicing& slicing, const XTensor& indices) {
  if (slicing.sizes.overlaps && !indices.defined()) {
    const Slicing back = Transposed(slicing);
    return SumSlices(View(values, back.input), back);
  }
  if (slicing.sizes.overlaps && IsHalf(values.dtype()))
    return Converted(Spread(Unpacked(values), slicing, indices), values.dtype());
  XTensor out = Empty(slicing.input, values.dtype(), values.device());
  if (out.size() == 0) return out;
  Launch(out.device(), SpreadKernel{out.dtype(), slicing.cells(), DataOf(values),
                                    IndicesIn(indices), DataOf(out)});
  return out;
}

XTensor SumBags(const XTensor& x, const Segments& bags) {
  return SumSlices(x, InBags(x.shape(), Bags::Of(bags), x.device()));
}

}  // namespace sheaf::detail
