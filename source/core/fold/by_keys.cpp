#include "sheaf/core/fold/by_keys.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/cpu/refold.h"
#include "sheaf/core/fold/key_kernels.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

KeyedElements ElementsOf(const Slicing& s, int64_t inner) {
  return {s.bags->KeysOn(s.device), s.sizes.rows, inner, s.sizes.bags * inner,
          DataType::Bool,           nullptr,      {}};
}

XTensor CountsOf(const KeyedElements& elements, Device device) {
  XTensor counts = Empty({elements.cells}, DataType::Int64, device);
  Launch(device, CountsKernel{elements, counts.data<int64_t>()});
  return counts;
}

/// False if some results are to be folded again, which only the CPU asks for.
bool AddUp(Device device, const TotalsKernel& kernel) {
  if (!device.is_cuda()) return AddUpOnCpu(kernel);
  if constexpr (kCudaBuilt) RunOnCuda(device, kernel);
  return true;
}

/// The lengths of a fold's cells, and the memory that they are in.
struct HeldLengths : CellLengths {
  HeldLengths() = default;
  HeldLengths(const KeyedElements& elements, const Slicing& s) {
    const bool omits = elements.omission.any();
    owner = omits ? CountsOf(elements, s.device) : CountKeys(s, DataType::Int64);
    data = owner.data<int64_t>();
    cells_per_length = Divider(omits ? 1 : elements.inner);
  }

  XTensor owner;
};

/// Fills `ranks`, and writes the extremes to `out` and their rows to `indices`, if those are given.
void FindPeaks(const KeyedElements& elements, Device device, const FoldOptions& options,
               uint64_t* ranks, void* out, Indices indices) {
  const bool is_long = SizeOf(elements.dtype) == 8;
  // Without its row, the last integer in order cannot be told from an empty cell.
  const bool is_unclear = elements.dtype == DataType::Int64 &&
                          options.empty.whole != (options.smallest ? INT64_MAX : INT64_MIN);
  PeaksKernel kernel{elements, options.smallest, !is_long || is_unclear || indices.data != nullptr,
                     ranks};
  const bool goes_twice = is_long && kernel.finds_rows;
  const Scratch<uint64_t> orders(device, goes_twice ? elements.cells : 0);
  if (goes_twice) {
    Launch(device, PeaksKernel{elements, options.smallest, true, orders.data()});
    kernel.orders = orders.data();
  }
  Launch(device, kernel);
  LaunchLoop(device, PeakResultsKernel{kernel, options.empty, out, indices});
}

void FindLogSumExps(const Sliced& sliced, KeyedElements elements, const FoldKernel& kernel) {
  const Slicing& s = sliced.slicing;
  const Scratch<uint64_t> ranks(s.device, elements.cells);
  const XTensor peaks = Empty(s.result, kernel.dtype, s.device);
  FindPeaks(elements, s.device, {.empty = {"", -HUGE_VAL, kernel.dtype}}, ranks.data(),
            DataOf(peaks), {});
  const XTensor terms = MapElements(peaks, s, Formula::Softmax,
                                    {PerElement(sliced.x, s), PerSlice(peaks, s), Constant(1)});
  elements.x = DataOf(terms);
  AddUp(s.device, {elements,
                   {},
                   {.fold = Fold::LogSumExp,
                    .cells = elements.cells,
                    .out = kernel.out,
                    .empty = kernel.options.empty,
                    .ranks = ranks.data(),
                    .peaks = DataOf(peaks),
                    .states = kernel.states}});
}

bool FindMoments(const KeyedElements& elements, const Slicing& s, const FoldKernel& kernel) {
  const HeldLengths lengths(elements, s);
  const XTensor means = Empty({elements.cells}, kernel.dtype, s.device);
  AddUp(s.device, {elements, {}, {Fold::Mean, elements.cells, DataOf(means), {}, lengths}});
  return AddUpOnCpu(DeviationsKernel{elements, DataOf(means), lengths, kernel.options, kernel.out,
                                     kernel.states});
}

bool FindTotals(const KeyedElements& elements, const Slicing& s, const FoldKernel& kernel) {
  const Number& empty = kernel.options.empty;
  const bool counts = kernel.fold == Fold::Mean || BitCast<uint64_t>(empty.real) != 0;
  const HeldLengths lengths = counts ? HeldLengths(elements, s) : HeldLengths();
  return AddUp(s.device,
               {elements,
                kernel.weights,
                {kernel.fold, elements.cells, kernel.out, empty, lengths, kernel.indices}});
}

}  // namespace

Sought SoughtBy(const FoldKernel& kernel, const Slicing& slicing) {
  using enum Fold;
  const Fold fold = kernel.fold;
  if (fold == Extreme || fold == ArgExtreme || fold == LogSumExp) return Sought::Peaks;
  if (fold == Moments) return Sought::Moments;
  // A GPU has nothing wider for the products of two doubles.
  const bool can_multiply = kernel.width == slicing.sizes.inner &&
                            !(slicing.device.is_cuda() && kernel.dtype == DataType::Float64);
  return fold == Sum || fold == Mean || (fold == Dot && can_multiply) ? Sought::Totals
                                                                      : Sought::Other;
}

XTensor CountKeys(const Slicing& slicing, DataType dtype) {
  return slicing.bags->Cached({Bags::Table::Lengths, slicing.device, {}, dtype}, [&] {
    return dtype == DataType::Int64 ? CountsOf(ElementsOf(slicing, 1), slicing.device)
                                    : Converted(CountKeys(slicing, DataType::Int64), dtype);
  });
}

void FoldByKeys(const Sliced& sliced, const FoldKernel& kernel) {
  const Slicing& s = sliced.slicing;
  KeyedElements elements = ElementsOf(s, s.sizes.inner);
  elements.dtype = kernel.dtype;
  elements.x = kernel.x;
  elements.omission = kernel.omission;
  if (kernel.fold == Fold::LogSumExp) return FindLogSumExps(sliced, elements, kernel);
  if (kernel.fold == Fold::Extreme || kernel.fold == Fold::ArgExtreme) {
    const Scratch<uint64_t> ranks(s.device, elements.cells);
    return FindPeaks(elements, s.device, kernel.options, ranks.data(), kernel.out, kernel.indices);
  }
  if ((kernel.fold == Fold::Moments ? FindMoments : FindTotals)(elements, s, kernel)) return;
  FoldKernel again = kernel;
  again.layout = s.layout();
  RefoldWhereNotFinite(again);
}

}  // namespace sheaf::detail
