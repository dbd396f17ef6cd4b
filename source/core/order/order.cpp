#include "sheaf/core/order/order.h"

#include "sheaf/core/copy/kernels.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/index/take.h"
#include "sheaf/core/order/held.h"
#include "sheaf/core/order/trim.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

void FindOrder(const Sliced& in, bool descending, int64_t top, const XTensor& indices) {
  if (indices.size() == 0) return;
  const HeldSlices x(in, top > 0 ? in.slicing.layout() : LayoutForSorting(in.slicing), descending,
                     true);
  const SortKernel sort{x.slices, top, indices.data<int64_t>()};
  Launch(indices.device(), sort);
  if (!in.omits()) return;
  const DataType dtype = in.x.dtype();
  LaunchLoop(
      indices.device(),
      TrimKernel{
          sort, x.omission, dtype, DataOf(in.x), {"TopK", LimitOf(dtype, !descending), dtype}});
}

SortResult TopOf(const Sliced& in, int64_t k, bool smallest, const Number& padding) {
  const Slicing& s = in.slicing;
  std::vector<int64_t> dims(s.result.begin(), s.result.end());
  dims.insert(dims.begin() + (s.bags ? 1 : s.first), k);
  // The least float is not ArgMin's, which takes a NaN first.
  if (k == 1 && !(smallest && IsFloat(in.x.dtype()))) {
    const XTensor first = View(
        FoldOnce(in, Fold::ArgExtreme, {.smallest = smallest}, Extra::OnlyIndices).extra, dims);
    return {Take("TopK", in, first, padding), first};
  }
  XTensor indices = Empty(dims, DataType::Int64, in.x.device());
  FillSaved({&indices}, [&] {
    LaunchLoop(
        indices.device(),
        FillKernel{
            DataOf(indices), DataType::Int64, indices.size(), {"TopK", -1, DataType::Int64}});
    FindOrder(in, !smallest, k, indices);
  });
  return {Take("TopK", in, indices, padding), indices};
}

}  // namespace

ModeResult detail::ReduceModeOver(const XTensor& x, const Axes& over,
                                  const ReduceOptions& options) {
  constexpr const char* kName = "ReduceMode";
  const Profiled profiled(kName);
  const Sliced in = SliceUp(kName, x, over, options, kEmpty);
  const Number empty = EmptyOrNaN(kName, options, x.dtype());
  XTensor indices = Empty(in.slicing.result, DataType::Int64, x.device());
  const XTensor counts = EmptyLike(indices);
  FillSaved({&indices}, [&] {
    if (indices.size() == 0) return;
    const HeldSlices held(in, LayoutForSorting(in.slicing));
    const XTensor kept = x.device().is_cuda() ? CountKept(in) : XTensor();
    Launch(x.device(), ModeKernel{held.slices, indices.data<int64_t>(), counts.data<int64_t>(),
                                  static_cast<const int64_t*>(DataOrNull(kept))});
  });
  return {Take(kName, in, indices, empty), indices, counts};
}

SortResult detail::SortOver(const XTensor& x, const Axes& over, const SortOptions& options) {
  const Profiled profiled("Sort");
  CheckPartition("Sort", over);
  const Sliced in = SliceUp("Sort", x, over);
  XTensor indices = Empty(in.slicing.input, DataType::Int64, x.device());
  FillSaved({&indices}, [&] { FindOrder(in, static_cast<bool>(options.descending), 0, indices); });
  return {RestoreOrder(Take("Sort", in, indices), in.slicing), RestoreOrder(indices, in.slicing)};
}

SortResult detail::TopKOver(const XTensor& x, int64_t k, const Axes& over,
                            const TopKOptions& options) {
  constexpr const char* kName = "TopK";
  const Profiled profiled(kName);
  if (k < 0) Fail(kName, "k is ", k, ", which is negative");
  const Sliced in = SliceUp(kName, x, over, {.mask = options.mask, .skip_nan = options.skip_nan});
  const bool smallest = static_cast<bool>(options.smallest);
  const Number padding(kName, options.empty.value_or(LimitOf(x.dtype(), smallest)), x.dtype());
  if (!in.slicing.sizes.overlaps || !IsTracked(x)) return TopOf(in, k, smallest, padding);
  // A row can be taken by many bags, at any rank.
  const auto [values, places] = TopOf(GatherMembers(in), k, smallest, padding);
  return {values, TakeRows(in.slicing.bags->MembersOn(x.device()), places)};
}

}  // namespace sheaf
