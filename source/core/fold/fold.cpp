#include "sheaf/core/fold/fold.h"

#include <utility>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/by_keys.h"
#include "sheaf/core/fold/cpu/halves.h"
#include "sheaf/core/fold/omit.h"
#include "sheaf/core/fold/whole.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

/// For more elements, moving them in vectors gains more than two launches cost.
constexpr int64_t kMostSpreadAtOnce = 1 << 21;

DataType TypeOfValues(const XTensor& x, Fold fold) {
  return GivesInt64(fold) && !IsFloat(x.dtype()) ? DataType::Int64 : x.dtype();
}

Route RouteOf(const Sliced& sliced, const FoldKernel& kernel) {
  const Slicing& slicing = sliced.slicing;
  return ChooseRoute({SoughtBy(kernel, slicing), slicing, kernel.dtype, sliced.x.device(),
                      HasWholeKernel(kernel.fold, kernel.dtype) && !sliced.omits()});
}

bool AreHalvesOnCpu(const XTensor& x) { return IsHalf(x.dtype()) && !x.device().is_cuda(); }

/// Most folds on a CPU are given a copy of 16-bit floats.
bool IsUnpackedFirst(const Sliced& sliced, Fold fold) {
  const Slicing& s = sliced.slicing;
  if (!AreHalvesOnCpu(sliced.x)) return false;
  return sliced.omits() || !ReadsHalvesOnCpu(fold, s.sizes, s.bags && s.bags->is_scattered()) ||
         RouteOf(sliced, {fold, {}, sliced.x.dtype(), {}, nullptr}) == Route::Keys;
}

XTensor EmptyExtra(const Sliced& sliced, Fold fold, Extra extra) {
  const XTensor& x = sliced.x;
  const Slicing& s = sliced.slicing;
  if (extra == Extra::None) return {};
  if (extra != Extra::States) {
    return Empty(s.result, extra == Extra::CompactIndices ? IndexTypeOf(s) : DataType::Int64,
                 x.device());
  }
  return Empty({FieldsOf(fold), s.result.size()}, AreHalvesOnCpu(x) ? DataType::Float32 : x.dtype(),
               x.device());
}

/// Returns the values, and fills `into`, which is from EmptyExtra.
XTensor FoldInto(const Sliced& sliced, Fold fold, const FoldOptions& options, Extra extra,
                 const XTensor& into) {
  const XTensor& x = sliced.x;
  const Slicing& slicing = sliced.slicing;
  if (IsUnpackedFirst(sliced, fold)) {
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
  const Route route = RouteOf(sliced, kernel);
  if (route != Route::Keys) kernel.layout = slicing.layout();
  if (route == Route::Keys) {
    FoldByKeys(sliced, kernel);
  } else if (route == Route::Whole) {
    if constexpr (kCudaBuilt) FoldWholeOnCuda(x.device(), kernel);
  } else {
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

XTensor SpreadMeans(const XTensor& values, const Slicing& slicing, const XTensor& counts) {
  const Device device = values.device();
  const bool is_scattered = slicing.bags && slicing.bags->is_scattered();
  if (is_scattered && slicing.bags->is_keyed() && !counts.defined() &&
      slicing.input.size() <= kMostSpreadAtOnce &&
      ChooseRoute({Sought::Totals, slicing, values.dtype(), device, true}) == Route::Whole) {
    XTensor out = Empty(slicing.input, values.dtype(), device);
    LaunchLoop(device,
               SpreadMeansKernel{out.dtype(), slicing.layout(), slicing.bags->KeysOn(device),
                                 DataOf(values), DataOf(out)});
    return out;
  }
  const XTensor kept = counts.defined() ? Converted(counts, values.dtype()) : counts;
  const auto operands = {
      PerSlice(values, slicing),
      kept.defined() ? PerSlice(kept, slicing) : SliceLengths(slicing, device, values.dtype())};
  // Scattered rows would each have to look both up.
  if (is_scattered) return Spread(MapSlices(values, slicing, Formula::Divide, operands), slicing);
  return MapElements(values, slicing, Formula::Divide, operands);
}

XTensor SumBags(const XTensor& x, const Segments& bags) {
  return SumSlices(x, InBags(x.shape(), Bags::Of(bags), x.device()));
}

}  // namespace sheaf::detail
