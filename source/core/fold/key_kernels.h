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
  /// In a table of more bytes than this, the cells of a row that is so far ahead are prefetched.
  static constexpr int64_t kCachedBytes = 1 << 20;
  static constexpr int64_t kRowsAhead = 32;
  /// A band has at least so many bags, and its thread picks its rows from so many at a time.
  static constexpr int64_t kBandBags = 1 << 12;
  static constexpr size_t kListedRows = 1 << 13;

  // On a GPU.
  static constexpr int kThreads = 512;
  static constexpr int kLoads = 8;
  static constexpr int kMostBlocks = 1024;
  static constexpr int kCachedCounters = 2048;
  static constexpr int kAdjacentCounters = 8;
};

/// Elements in `[rows, inner]`, each of which goes to a cell of `[bags, inner]`.
struct KeyedElements {
  SHEAF_SHARED int32_t CellOf(int64_t row, int64_t column) const {
    return static_cast<int32_t>(keys[row] * inner + column);
  }

  template <class T>
  SHEAF_SHARED Widened<T> At(int64_t i) const {
    return static_cast<Widened<T>>(static_cast<const T*>(x)[i]);
  }

  template <class T>
  SHEAF_SHARED bool Keeps(int64_t row, int64_t column) const {
    return omission.Keeps(At<T>(row * inner + column), 0, row, column);
  }

  Keys keys;
  int64_t rows, inner, cells;
  DataType dtype;
  const void* x;
  Omission omission;
};

/// Finds the highest rank in each cell, or 0 if it is empty. A rank orders values as ArgExtreme
/// does, and equal ones by their rows, the first highest. A value of 64 bits leaves no room for its
/// row, which takes a second pass if it is wanted.
struct PeaksKernel {
  template <class T>
  using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

  template <class T>
  static constexpr Bits<T> kSign = Bits<T>{1} << (8 * sizeof(Bits<T>) - 1);

  /// The sign of a zero counts only if it cannot be read from the row.
  template <class T>
  SHEAF_SHARED Bits<T> OrderOf(T value) const {
    const Bits<T> flip = -Bits<T>{smallest};
    if constexpr (std::is_integral_v<T>) {
      return static_cast<Bits<T>>(value) ^ kSign<T> ^ flip;
    } else {
      const auto bits = BitCast<Bits<T>>(finds_rows ? value + T{0} : value);
      const Bits<T> order = bits ^ (-Bits<T>{bits >= kSign<T>} | kSign<T>);
      return value != value ? ~Bits<T>{0} : order ^ flip;  // NOLINT(misc-redundant-expression)
    }
  }

  /// The inverse, for 64 bits.
  template <class T>
  SHEAF_SHARED T ValueOf(uint64_t order) const {
    order ^= -uint64_t{smallest};
    return BitCast<T>(std::is_integral_v<T> || order >= kSign<T> ? order ^ kSign<T> : ~order);
  }

  template <class T>
  SHEAF_SHARED uint64_t RankAt(int64_t row, int64_t column) const {
    const uint64_t order = OrderOf(elements.At<T>(row * elements.inner + column));
    const uint32_t place = ~static_cast<uint32_t>(row);
    if (sizeof(T) < 8) return order << 32 | place;
    return orders == nullptr ? order : orders[elements.CellOf(row, column)] == order ? place : 0;
  }

  KeyedElements elements;
  bool smallest;
  bool finds_rows;
  uint64_t* ranks;
  const uint64_t* orders = nullptr;  ///< In the second pass, the ranks of the first.
};

void RunOnCpu(const PeaksKernel& kernel);
void RunOnCuda(Device device, const PeaksKernel& kernel);

/// Writes the extremes, or their rows, from the last pass of a PeaksKernel.
struct PeakResultsKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t cell) const {
      const uint64_t rank = peaks.ranks[cell];
      const int64_t row = rank == 0 ? -1 : int64_t{~static_cast<uint32_t>(rank)};
      if (indices.data) indices.Set(cell, row);
      if (out == nullptr) return;
      if (rank == 0) {
        out[cell] = empty;
      } else if (peaks.finds_rows) {
        out[cell] =
            static_cast<const T*>(peaks.elements.x)[cell + (row - cell / inner) * inner.divisor()];
      } else if constexpr (sizeof(T) == 8) {
        out[cell] = peaks.ValueOf<T>(rank);
      }
    }

    PeaksKernel peaks;
    Divider inner;
    T empty;
    T* out;
    Indices indices;
  };

  void operator()(const auto& loop) const {
    VisitType(peaks.elements.dtype, [&]<class T>(T) {
      loop(peaks.elements.cells, Body<T>{peaks, Divider(peaks.elements.inner), empty.As<T>(),
                                         static_cast<T*>(out), indices});
    });
  }

  PeaksKernel peaks;
  Number empty;
  void* out;
  Indices indices;
};

/// How many elements each cell has, where that is needed.
struct CellLengths {
  SHEAF_SHARED int64_t operator[](int64_t cell) const { return data[cell / cells_per_length]; }
  SHEAF_SHARED bool IsEmpty(int64_t cell) const { return data && (*this)[cell] == 0; }

  const int64_t* data = nullptr;
  Divider cells_per_length;
};

/// Makes a Sum, a Mean or a LogSumExp of each cell's total.
struct TotalResults {
  /// `total` is to be multiplied by `scale`, for a mean after it is divided.
  template <class T>
  SHEAF_SHARED void Write(int64_t cell, double total, double scale = 1) const {
    const bool is_empty = ranks ? ranks[cell] == 0 : lengths.IsEmpty(cell);
    double result =
        scale * (fold == Fold::Mean ? total / static_cast<double>(lengths[cell]) : total);
    if constexpr (!kIsHalf<T>) {
      if (fold == Fold::LogSumExp) {
        const T peak = static_cast<const T*>(peaks)[cell];
        const double sum = peak == -HUGE_VAL && !is_empty ? 1 : total;
        result = peak + log(sum);
        if (states) static_cast<T*>(states)[cell] = peak;
        if (states) static_cast<T*>(states)[cells + cell] = static_cast<T>(sum);
      }
    }
    static_cast<T*>(out)[cell] = static_cast<T>(is_empty ? empty.real : result);
    if (counts.data) counts.Set(cell, lengths[cell]);
  }

  SHEAF_SHARED void WriteWhole(int64_t cell, uint64_t total) const {
    static_cast<int64_t*>(out)[cell] =
        lengths.IsEmpty(cell) ? empty.whole : static_cast<int64_t>(total);
  }

  Fold fold;
  int64_t cells;
  void* out;
  Number empty = {};
  CellLengths lengths = {};
  Indices counts = {};
  // For LogSumExp.
  const uint64_t* ranks = nullptr;
  const void* peaks = nullptr;
  void* states = nullptr;
};

/// Adds up each cell's elements, times their weights if there are any. Integers add up in Int64.
struct TotalsKernel {
  template <class T>
  SHEAF_SHARED double TermAt(int64_t row, int64_t column) const {
    const double x = elements.At<T>(row * elements.inner + column);
    const auto* const factors = static_cast<const T*>(weights.data);
    return factors ? x * static_cast<Widened<T>>(factors[weights.Offset(0, row, 0, column)]) : x;
  }

  KeyedElements elements;
  Operand weights;
  TotalResults results;
};

/// False if a result of Float64 may have overflowed on the way.
bool AddUpOnCpu(const TotalsKernel& kernel);
void RunOnCuda(Device device, const TotalsKernel& kernel);

/// Counts each cell's elements, which needs no `x` if none is left out.
struct CountsKernel {
  KeyedElements elements;
  int64_t* counts;
};

void RunOnCpu(const CountsKernel& kernel);
void RunOnCuda(Device device, const CountsKernel& kernel);

/// The second pass of Moments, which only the CPU has.
struct DeviationsKernel {
  KeyedElements elements;
  const void* means;
  CellLengths lengths;
  FoldOptions options;
  void* out;
  void* states;
};

/// False if it has marked a state as not sound, with a result that is not finite.
bool AddUpOnCpu(const DeviationsKernel& kernel);

}  // namespace sheaf::detail
