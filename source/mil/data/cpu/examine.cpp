// Plain loops, which the compiler vectorises for each target.
#include "sheaf/core/kernel/cpu/widest.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <memory>

#include "sheaf/core/random/kernels.h"
#include "sheaf/mil/data/examine_kernel.h"
#include "sheaf/tensor/cpu/cache_line.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/mil/data/cpu/examine.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/mil/data/cpu/in_floats.inc"

/// So many rows are added while a feature's sums are in registers.
constexpr int kTogether = 4;

template <int kRows>
HWY_NOINLINE void AddRows(const float* const* some, int64_t width, float* HWY_RESTRICT firsts,
                          float* HWY_RESTRICT lows, float* HWY_RESTRICT highs,
                          double* HWY_RESTRICT counts, double* HWY_RESTRICT sums,
                          double* HWY_RESTRICT all_squares) {
  std::array<const float*, kRows> rows;
  std::copy_n(some, kRows, rows.begin());
  for (int64_t f = 0; f < width; ++f) {
    float first = firsts[f], low = lows[f], high = highs[f];
    double sum = sums[f], squares = all_squares[f];
    int32_t count = 0;
#pragma GCC unroll 4
    for (const float* row : rows) {
      const float x = row[f];
      first = std::isnan(first) ? x : first;
      low = x < low ? x : low;
      high = x > high ? x : high;
      count += std::isnan(x) ? 0 : 1;
      const double step = static_cast<double>(x) - first, known = std::isnan(step) ? 0 : step;
      sum += known;
      squares += known * known;
    }
    firsts[f] = first;
    lows[f] = low;
    highs[f] = high;
    counts[f] += count;
    sums[f] = sum;
    all_squares[f] = squares;
  }
}

HWY_NOINLINE uint64_t DigestOf(const float* row, int64_t width) {
  uint64_t sum = 0;
  for (int64_t f = 0; f < width; ++f) {
    // One pattern for both zeros, and one for every NaN.
    const auto bits = std::bit_cast<uint32_t>(row[f] + 0.0F);
    sum += Scramble(static_cast<uint64_t>(f + 1) << 32 | (std::isnan(row[f]) ? 0x7FC00000 : bits));
  }
  return Scramble(sum);
}

const float* RowOf(const ExamineKernel& kernel, int64_t r, float* room) {
  const int64_t start = (kernel.picked ? kernel.picked[r] : r) * kernel.width;
  const float* row = nullptr;
  VisitAmong<float, Float16, BFloat16>(kernel.stored, [&]<class T>(T) {
    const T* const stored = static_cast<const T*>(kernel.rows) + start;
    row = InFloats(stored, kernel.width, room);
    // The arithmetic on these rows hides the wait for the next ones.
    if (kernel.picked || r + kTogether >= kernel.count) return;
    for (int64_t f = 0; f < kernel.width; f += kPerLine<T>)
      __builtin_prefetch(stored + kTogether * kernel.width + f, 0, 2);
  });
  return row;
}

}  // namespace

void RunExamine(const ExamineKernel& kernel) {
  const int64_t width = kernel.width;
  const auto room = std::make_unique_for_overwrite<float[]>(kTogether * width);
  std::array<const float*, kTogether> rows = {};
  for (int64_t done = 0, count = 0; done < kernel.count; done += count) {
    count = kernel.count - done >= kTogether ? kTogether : 1;
    for (int64_t r = 0; r < count; ++r) {
      rows[r] = RowOf(kernel, done + r, room.get() + r * width);
      if (kernel.digest) *kernel.digest += DigestOf(rows[r], width);
    }
    if (const FeatureSums* to = kernel.sums)
      (count == 1 ? AddRows<1> : AddRows<kTogether>)(rows.data(), width, to->first, to->low,
                                                     to->high, to->count, to->sum, to->squares);
  }
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunExamine);
void RunOnCpu(const ExamineKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunExamine)(kernel); }

}  // namespace sheaf::detail
#endif
