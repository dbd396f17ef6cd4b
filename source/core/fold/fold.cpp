#include "sheaf/core/fold/fold.h"

#include <utility>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/by_keys.h"
#include "sheaf/core/fold/omit.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

DataType TypeOfValues(const XTensor& x, Fold fold) {
  return GivesInt64(fold) && !IsFloat(x.dtype()) ? DataType::Int64 : x.dtype();
}

/// A CPU folds a copy of 16-bit floats.
bool IsUnpackedFirst(const XTensor& x) { return IsHalf(x.dtype()) && !x.device().is_cuda(); }

XTensor EmptyExtra(const Sliced& sliced, Fold fold, Extra extra) {
  const XTensor& x = sliced.x;
  const Slicing& s = sliced.slicing;
  if (extra == Extra::None) return {};
  if (extra != Extra::States) {
    return Empty(s.result, extra == Extra::CompactIndices ? IndexTypeOf(s) : DataType::Int64,
                 x.device());
  }
  return Empty({FieldsOf(fold), s.result.size()},
               IsUnpackedFirst(x) ? DataType::Float32 : x.dtype(), x.device());
}

/// Returns the values, and fills `into`, which is from EmptyExtra.
XTensor FoldInto(const Sliced& sliced, Fold fold, const FoldOptions& options, Extra extra,
                 const XTensor& into) {
  const XTensor& x = sliced.x;
  const Slicing& slicing = sliced.slicing;
  if (IsUnpackedFirst(x)) {
    const XTensor wide = FoldInto({Unpacked(x), Unpacked(sliced.weights), slicing, sliced.by_member,
                                   sliced.mask, sliced.skips_nan},
                                  fold, options, extra, into);
    return wide.defined() ? Converted(wide, x.dtype()) : wide;
  }
  XTensor values;
  if (extra != Extra::OnlyIndices)
    values = Empty(slicing.result, TypeOfValues(x, fold), x.device());
  const Weighting weighting(sliced.weights, slicing, sliced.by_member);
  FoldKernel kernel{fold,      options,           x.dtype(),       {},
                    DataOf(x), weighting.operand, weighting.width, DataOrNull(values)};
  const HeldOmission omission(sliced);
  kernel.omission = omission;
  if (extra == Extra::States) {
    kernel.states = DataOf(into);
  } else if (extra != Extra::None) {
    kernel.indices = IndicesIn(into);
  }
  if (slicing.result.size() == 0) return values;
  if (ChooseRoute({SoughtBy(kernel, slicing), slicing, x.dtype(), x.device()}) == Route::Keys) {
    FoldByKeys(sliced, kernel);
  } else {
    kernel.layout = slicing.layout();
    Launch(x.device(), kernel);
  }
  return values;
}

}  // namespace

DataType IndexTypeOf(const Slicing& slicing) {
  const int64_t most = slicing.bags ? slicing.bags->rows() : slicing.sizes.longest;
  return std::in_range<int32_t>(most) ? DataType::Int32 : DataType::Int64;
}

Folded FoldSlices(const Sliced& sliced, Fold fold, const FoldOptions& options, Extra extra) {
  const XTensor into = EmptyExtra(sliced, fold, extra);
  return {FoldInto(sliced, fold, options, extra, into), into};
}

Folded FoldOnce(const Sliced& sliced, Fold fold, const FoldOptions& options, Extra extra) {
  Folded out{{}, EmptyExtra(sliced, fold, extra)};
  const auto run = [&] { return FoldInto(sliced, fold, options, extra, out.extra); };
  if (extra == Extra::OnlyIndices) {
    FillSaved({&out.extra}, [&] { out.values = run(); });
  } else {
    out.values = MakeValues(sliced.slicing.result, TypeOfValues(sliced.x, fold), {&out.extra}, run);
  }
  return out;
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
