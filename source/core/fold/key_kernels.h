// The kernels of by_keys.h. Their results do not depend on the order in which a GPU's threads come.
#pragma once

#include <cmath>

#include "sheaf/core/fold/kernels.h"
#include "sheaf/tensor/half.h"

namespace sheaf::detail {

struct KeyPolicy {
  // A table on the CPU is for at least so many rows, and so many for each bag.
  static constexpr int64_t kTableRows = 1 << 16;
  static constexpr int64_t kTableRowsPerBag = 16;
  static constexpr int64_t kMostTables = 16;

  // On a GPU.
  static constexpr int kThreads = 512;
  static constexpr int kLoads = 8;
  static constexpr int kMostBlocks = 1024;
  static constexpr int kCachedCounters = 2048;
};

/// Floats in `[rows, inner]`, each of which goes to a cell of `[bags, inner]`.
struct KeyedElements {
  SHEAF_SHARED int32_t CellOf(int64_t row, int64_t column) const {
    return static_cast<int32_t>(keys[row] * inner + column);
  }

  SHEAF_SHARED bool Keeps(int64_t row, int64_t column) const {
    return omission.Keeps(x[row * inner + column], 0, row, column);
  }

  Keys keys;
  int64_t rows, inner, cells;
  const float* x;
  Omission omission;
};

/// Finds the highest Rank in each cell, or 0 if it is empty.
struct PeaksKernel {
  /// Orders values as ArgExtreme does, and equal ones by their rows, the first highest.
  SHEAF_SHARED uint64_t RankOf(float value, int64_t row) const {
    const auto bits = BitCast<uint32_t>((smallest ? -value : value) + 0.0F);
    const uint32_t order = value != value ? ~0U : bits ^ (-(bits >> 31) | 1U << 31);
    return uint64_t{order} << 32 | ~static_cast<uint32_t>(row);
  }

  KeyedElements elements;
  bool smallest;
  uint64_t* ranks;
};

void RunOnCpu(const PeaksKernel& kernel);
void RunOnCuda(Device device, const PeaksKernel& kernel);

/// Adds up each cell's elements, times their weights if there are any. Or it counts them, which
/// needs no `x` if none is left out.
struct TotalsKernel {
  SHEAF_SHARED double TermAt(int64_t row, int64_t column) const {
    if (counts) return 1;
    const double x = elements.x[row * elements.inner + column];
    const auto* const factors = static_cast<const float*>(weights.data);
    return factors ? x * factors[weights.Offset(0, row, 0, column)] : x;
  }

  KeyedElements elements;
  Operand weights;
  double* totals;
  bool counts;
};

void RunOnCpu(const TotalsKernel& kernel);
void RunOnCuda(Device device, const TotalsKernel& kernel);

/// Writes a fold's results from the ranks, the totals or both.
struct KeyedResultsKernel {
  SHEAF_SHARED void operator()(int64_t cell) const {
    const int64_t bag = cell / inner;
    const int64_t counted = omits ? cell : bag;
    const bool is_empty = ranks ? ranks[cell] == 0 : lengths && lengths[counted] == 0;
    const int64_t row = ranks && !is_empty ? int64_t{~static_cast<uint32_t>(ranks[cell])} : -1;
    const float peak = row < 0 ? -HUGE_VALF : x[cell + (row - bag) * inner.divisor()];
    double result = totals ? totals[cell] : peak;
    if (fold == Fold::Mean) result /= lengths[counted];
    if (fold == Fold::LogSumExp) {
      const double sum = peak == -HUGE_VALF && !is_empty ? 1 : result;
      result = peak + log(sum);
      if (states) states[cell] = peak;
      if (states) states[cells + cell] = static_cast<float>(sum);
    }
    if (out) out[cell] = is_empty ? empty : static_cast<float>(result);
    if (indices.data) indices.Set(cell, ranks ? row : static_cast<int64_t>(lengths[counted]));
  }

  template <std::invocable<int64_t, KeyedResultsKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(cells, *this);
  }

  Fold fold;
  int64_t cells;
  Divider inner;
  const float* x;
  const uint64_t* ranks;
  const double* totals;
  const double* lengths;
  float empty;
  float* out;
  float* states = nullptr;
  Indices indices = {};
  bool omits = false;  ///< Then there is a length for each cell.
};

}  // namespace sheaf::detail
