#include "promote.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "sheaf/core/index/rows.h"
#include "sheaf/core/segment/contents.h"
#include "sheaf/tensor/cpu/parallel.h"

namespace sheaf::python {
namespace {

using namespace detail;

/// `x` in floats of type `To`, if it is known without waiting for a GPU that they hold it exactly.
template <class To>
XTensor Exactly(const XTensor& x) {
  if (x.device().is_cuda()) return {};
  XTensor y = Empty(x.shape(), kTypeOf<To>, x.device());
  std::atomic<bool> is_exact = true;
  VisitAmong<double, int32_t, int64_t>(x.dtype(), [&]<class From>(From) {
    constexpr auto kMost = uint64_t{1} << std::numeric_limits<To>::digits;
    const From* const in = x.data<From>();
    To* const out = y.data<To>();
    ParallelRanges(x.size(), 1, [=, &is_exact](int64_t begin, int64_t end) {
      uint64_t lost = 0;
      for (int64_t i = begin; i < end; ++i) {
        out[i] = static_cast<To>(in[i]);
        if constexpr (std::is_integral_v<From>) {
          lost |= (static_cast<uint64_t>(in[i]) + kMost) / (2 * kMost);
        } else {
          lost |= static_cast<uint64_t>(out[i] != in[i]);
        }
      }
      if (lost != 0) is_exact = false;
    });
  });
  return is_exact ? y : XTensor();
}

/// The narrowest of `least`, Float32 and Float64 that is known to hold `x`, or else Float64.
DataType Holding(const XTensor& x, DataType least) {
  using enum DataType;
  if (!x.defined() || x.dtype() == least || x.dtype() == Bool || least == Float64) return least;
  return x.dtype() == Float32 || IsHalf(x.dtype()) || Exactly<float>(x).defined() ? Float32
                                                                                  : Float64;
}

Tensors EvaluateIn(DataType dtype, const Call& call, Tensors arrays) {
  for (XTensor& x : std::span(arrays).first(kMask)) {
    if (x.defined()) x = Cast(x, dtype);
  }
  return Evaluate(call, std::move(arrays));
}

/// For what a shift does not change: each slice's greatest value is taken off it, in integers.
XTensor OfDifferences(Call call, Tensors arrays) {
  XTensor& x = arrays[kInput];
  const bool has_bags = !call.bags.empty();
  const XTensor peaks = Evaluate(
      {.name = "max", .keep_dim = !has_bags, .axes = call.axes, .bags = call.bags}, arrays)[0];
  if (has_bags && ContentsOf(call.bags[0]).sources.defined() && !call.name.ends_with("softmax")) {
    // A row can be in several bags, so it needs a copy for each.
    const auto [members, bags] = MembersOf(call.bags[0], x.device());
    call.bags = {bags};
    x = GatherRows(x, members);
    if (XTensor& mask = arrays[kMask]; mask.defined() && mask.dim(0) != 1)
      mask = GatherRows(mask, members);
  }
  // A gap of 2^63 or more has wrapped around.
  const XTensor gaps =
      Cast((has_bags ? Expand(peaks, call.bags[0]) : peaks) - x, DataType::Float64);
  x = Where(Less(gaps, 0), -0x1p64 - gaps, -gaps);
  return Evaluate(call, std::move(arrays))[0];
}

/// For what is linear: the digits that Float64 would drop are reduced apart.
XTensor InTwoParts(Call call, Tensors arrays) {
  constexpr int64_t kExact = int64_t{1} << 53;
  const XTensor x = arrays[kInput];
  const XTensor low = Where(Less(Abs(x), kExact), 0, Mod(x, 1 << 10));
  arrays[kInput] = x - low;
  const XTensor most = EvaluateIn(DataType::Float64, call, arrays)[0];
  arrays[kInput] = low;
  call.empty = 0;
  const XTensor rest = EvaluateIn(DataType::Float64, call, std::move(arrays))[0];
  return Where(Less(Abs(most), HUGE_VAL), most + rest, most);
}

/// Where `several` puts its reductions: in the place of adjacent axes, and otherwise last.
int AxisOfSeveral(const Call& call, int order) {
  if (!call.axes) return call.bags.empty() ? 0 : 1;
  std::vector<int> axes = *call.axes;
  for (int& axis : axes) axis += axis < 0 ? order : 0;
  const auto [first, last] = std::ranges::minmax(axes);
  return last - first < std::ssize(axes) ? first : -1;
}

/// For an input of Int64, which may have more digits than Float64.
Tensors OfLongIntegers(const Call& call, const Tensors& arrays) {
  const std::string_view name = call.name;
  if (name == "sum" || name == "mean") return {InTwoParts(call, arrays)};
  if (name == "var" || name == "std" || name == "softmax" || name == "log_softmax")
    return {OfDifferences(call, arrays)};
  Tensors rounded = EvaluateIn(DataType::Float64, call, arrays);
  if (name != "several") return rounded;
  // That has checked the arguments.
  Tensors each;
  for (const std::string_view word : WordsOf(call)) {
    Call one = call;
    one.name = word;
    one.words = {};
    if (word != "var" && word != "std") one.number.reset();
    each.push_back(OfLongIntegers(one, arrays)[0]);
  }
  return {Stack(each, AxisOfSeveral(call, arrays[kInput].order()))};
}

}  // namespace

Tensors Promoted(Call call, Tensors arrays) {
  const DataType result = std::exchange(call.dtype, std::nullopt).value();
  if (XTensor& x = arrays[kInput]; x.dtype() == DataType::Int64) {
    if (const XTensor exact = Exactly<double>(x); exact.defined()) x = exact;
  }
  DataType working = result;
  for (const XTensor& x : std::span(arrays).first(kMask)) working = Holding(x, working);
  Tensors results = arrays[kInput].dtype() == DataType::Int64
                        ? OfLongIntegers(call, arrays)
                        : EvaluateIn(working, call, std::move(arrays));
  results[0] = Cast(results[0], result);
  return results;
}

}  // namespace sheaf::python
