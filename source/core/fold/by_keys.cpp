#include "sheaf/core/fold/by_keys.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/key_kernels.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

KeyedElements ElementsOf(const Slicing& slicing, const void* x, const Omission& omission) {
  const int64_t inner = x != nullptr ? slicing.sizes.inner : 1;
  return {slicing.bags->KeysOn(slicing.device), slicing.sizes.rows,           inner,
          slicing.sizes.bags * inner,           static_cast<const float*>(x), omission};
}

XTensor Totals(const KeyedElements& elements, Device device, const Operand& weights, bool counts) {
  XTensor totals = Empty({elements.cells}, DataType::Float64, device);
  Launch(device, TotalsKernel{elements, weights, totals.data<double>(), counts});
  return totals;
}

XTensor KeptCounts(const Slicing& slicing) {
  return slicing.bags->Kept({Bags::Table::Lengths, slicing.device, {}, DataType::Float64}, [&] {
    return Totals(ElementsOf(slicing, nullptr, {}), slicing.device, {}, true);
  });
}

}  // namespace

Sought SoughtBy(const FoldKernel& kernel, const Slicing& slicing) {
  using enum Fold;
  const Fold fold = kernel.fold;
  if (fold == Extreme || fold == ArgExtreme || fold == LogSumExp) return Sought::Peaks;
  const bool has_one_head = kernel.width == slicing.sizes.inner;
  return fold == Sum || fold == Mean || (fold == Dot && has_one_head) ? Sought::Totals
                                                                      : Sought::Other;
}

XTensor CountKeys(const Slicing& slicing) {
  return slicing.bags->Kept({Bags::Table::Lengths, slicing.device, {}, DataType::Float32},
                            [&] { return Converted(KeptCounts(slicing), DataType::Float32); });
}

void FoldByKeys(const Sliced& sliced, const FoldKernel& kernel) {
  const Slicing& s = sliced.slicing;
  const Fold fold = kernel.fold;
  const bool has_peaks = SoughtBy(kernel, s) == Sought::Peaks;
  const bool has_totals = !has_peaks;
  const KeyedElements elements = ElementsOf(s, kernel.x, kernel.omission);
  const Scratch<uint64_t> ranks(s.device, has_peaks ? elements.cells : 0);
  if (has_peaks) Launch(s.device, PeaksKernel{elements, kernel.options.smallest, ranks.data()});
  KeyedResultsKernel results{Fold::Extreme,
                             elements.cells,
                             Divider(elements.inner),
                             elements.x,
                             ranks.data(),
                             nullptr,
                             nullptr,
                             0,
                             nullptr};
  XTensor totals;
  if (fold == Fold::LogSumExp) {
    const XTensor peaks = Empty(s.result, kernel.dtype, s.device);
    results.out = peaks.data<float>();
    LaunchLoop(s.device, results);
    const XTensor terms = MapElements(peaks, s, Formula::Softmax,
                                      {PerElement(sliced.x, s), PerSlice(peaks, s), Constant(1)});
    totals = Totals(ElementsOf(s, DataOf(terms), kernel.omission), s.device, {}, false);
  } else if (has_totals) {
    totals = Totals(elements, s.device, kernel.weights, false);
  }
  results.empty = kernel.options.empty.As<float>();
  results.omits = kernel.omission.any();
  XTensor lengths;
  if (fold == Fold::Mean || (has_totals && BitCast<uint32_t>(results.empty) != 0))
    lengths = results.omits ? Totals(elements, s.device, {}, true) : KeptCounts(s);
  results.lengths = static_cast<const double*>(DataOrNull(lengths));
  results.fold = fold;
  results.totals = static_cast<const double*>(DataOrNull(totals));
  results.out = static_cast<float*>(kernel.out);
  results.states = static_cast<float*>(kernel.states);
  results.indices = kernel.indices;
  LaunchLoop(s.device, results);
}

}  // namespace sheaf::detail
