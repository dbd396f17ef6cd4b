// Running sums. They are kept in a wider type than their results, and added in an order that
// depends on shapes alone.
#pragma once

#include <cmath>

#include "sheaf/core/scan/exponentials.h"
#include "sheaf/core/segment/plan.h"
#include "sheaf/tensor/half.h"

namespace sheaf::detail {

/// A sum of doubles, which is right whenever it fits, whatever it has been before.
struct DoubleTotal {
  DoubleTotal() = default;
  SHEAF_SHARED explicit DoubleTotal(double x) : sum(x), shrunk(x * kShrink) {}

  SHEAF_SHARED DoubleTotal operator+(DoubleTotal other) const {
    other.sum += sum;
    other.shrunk += shrunk;
    return other;
  }
  SHEAF_SHARED explicit operator double() const {
    return fabs(sum) < HUGE_VAL ? sum : shrunk * (1 / kShrink);
  }

  double sum, shrunk;
};

template <class T>
struct TotalOf {
  using Type = std::conditional_t<kIsWhole<T>, uint64_t,
                                  std::conditional_t<sizeof(T) == 8, DoubleTotal, double>>;
};

template <class T>
struct TotalOf<Exponential<T>> {
  using Type = Exponential<double>;
};

struct ScanPolicy {
  // A long bag is cut into pieces, which are summed, given the total of the pieces before them, and
  // run through from there. That reads them twice, so bags stay whole if there is enough to share
  // out.
  static constexpr int64_t kCpuTasks = 16;
  static constexpr int64_t kCpuColumns = 256;  ///< In a task.
  static constexpr int64_t kCpuPieceElements = 1 << 15;
  static constexpr int64_t kGpuThreads = 1 << 16;
  static constexpr int64_t kGpuPieceRows = 128;  ///< At least.
  static constexpr int kLoads = 8;               ///< In flight, down a column.

  // A GPU's scan of single numbers.
  static constexpr int kThreads = 256;
  static constexpr int kTileBytes = 32 << 10;
};

struct ScanKernel {
  /// Calls `visit` with an element.
  template <class Visitor>
  void Visit(const Visitor& visit) const {
    if (!of_exponentials) return VisitType(dtype, visit);
    VisitFloat(dtype, [&]<class T>(T) { visit(Exponential<T>{}); });
  }

  DataType dtype;
  Layout layout;
  const void* in;
  void* out;
  bool backward;  ///< From the end of each slice.
  bool of_exponentials;
};

void RunOnCpu(const ScanKernel& kernel);
void RunOnCuda(Device device, const ScanKernel& kernel);

/// A ScanKernel in its types.
template <class T>
struct Scanning {
  using Out = std::conditional_t<kIsWhole<T>, int64_t, T>;
  using Total = typename TotalOf<T>::Type;

  explicit Scanning(const ScanKernel& kernel)
      : layout(kernel.layout),
        in(static_cast<const T*>(kernel.in)),
        out(static_cast<Out*>(kernel.out)),
        backward(kernel.backward) {}

  static SHEAF_SHARED Total Widen(T x) { return static_cast<Total>(Widened<T>(x)); }

  /// Where a piece's k-th row in the order of the scan starts.
  SHEAF_SHARED int64_t StartOf(const Piece& piece, int64_t k) const {
    return layout.RowOf(backward ? piece.end - 1 - k : piece.begin + k) * layout.inner;
  }

  /// Replaces the totals of a column's pieces, in `[slots, inner]`, with those of what comes
  /// before.
  SHEAF_SHARED void AddUp(const CutBag& cut, int64_t column, Total* totals) const {
    Total total = {};
    for (int64_t k = 0; k < cut.pieces; ++k) {
      Total& kept =
          totals[(cut.slot + (backward ? cut.pieces - 1 - k : k)) * layout.inner + column];
      const Total own = kept;
      kept = total;
      total = total + own;
    }
  }

  Layout layout;
  const T* in;
  Out* out;
  bool backward;
};

}  // namespace sheaf::detail
