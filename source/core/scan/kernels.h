// Running sums. A short bag is one pass. A long one is cut into pieces, which are summed, given the
// total of the pieces before them, and run through from there.
#pragma once

#include <cmath>

#include "sheaf/core/segment/plan.h"

namespace sheaf::detail {

/// A sum of doubles, which is right whenever it fits, whatever it has been before.
struct DoubleTotal {
  DoubleTotal() = default;
  SHEAF_SHARED explicit DoubleTotal(double x) : sum(x), shrunk(x * kShrink) {}

  SHEAF_SHARED void operator+=(const DoubleTotal& other) {
    sum += other.sum;
    shrunk += other.shrunk;
  }
  SHEAF_SHARED explicit operator double() const {
    return fabs(sum) < HUGE_VAL ? sum : shrunk * (1 / kShrink);
  }

  double sum, shrunk;
};

struct ScanKernel {
  enum class Phase { ShortBags, SumPieces, AddUpPieces, ScanPieces };

  template <class T>
  struct Body {
    using Out = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
    using Total = std::conditional_t<std::is_integral_v<T>, uint64_t,
                                     std::conditional_t<sizeof(T) == 8, DoubleTotal, double>>;

    SHEAF_SHARED void operator()(int64_t i) const {
      const int64_t unit = i / inner;
      const int64_t column = i - unit * layout.inner;
      if (phase == Phase::AddUpPieces) return AddUp(plan.CutAt(layout, unit), column);
      if (phase == Phase::ShortBags) {
        const Piece bag{unit, layout.Begin(unit), layout.Begin(unit + 1), -1};
        if (bag.end - bag.begin <= piece_rows) Accumulate(bag, column, {});
        return;
      }
      const Piece piece = plan.PieceAt(layout, unit);
      Total& kept = totals[piece.slot * layout.inner + column];
      kept = Accumulate(piece, column, phase == Phase::ScanPieces ? kept : Total{});
    }

    SHEAF_SHARED Total Accumulate(const Piece& piece, int64_t column, Total total) const {
      for (int64_t k = 0; k < piece.end - piece.begin; ++k) {
        const int64_t at =
            layout.RowOf(backward ? piece.end - 1 - k : piece.begin + k) * layout.inner + column;
        total += static_cast<Total>(Widened<T>(in[at]));
        if (phase != Phase::SumPieces) out[at] = static_cast<Out>(total);
      }
      return total;
    }

    SHEAF_SHARED void AddUp(const CutBag& cut, int64_t column) const {
      Total total = {};
      for (int64_t k = 0; k < cut.pieces; ++k) {
        Total& kept =
            totals[(cut.slot + (backward ? cut.pieces - 1 - k : k)) * layout.inner + column];
        const Total own = kept;
        kept = total;
        total += own;
      }
    }

    Layout layout;
    Plan plan;
    Divider inner;
    int64_t piece_rows;
    const T* in;
    Out* out;
    Total* totals;
    bool backward;
    Phase phase;
  };

  void operator()(const auto& loop) const {
    VisitType(dtype, [&]<class T>(T) {
      const auto launch = [&](Phase phase, int64_t units, int64_t cost) {
        loop(units * layout.inner,
             Body<T>{layout, plan, Divider(layout.inner), piece_rows, static_cast<const T*>(in),
                     static_cast<typename Body<T>::Out*>(out),
                     static_cast<typename Body<T>::Total*>(totals), backward, phase},
             cost);
      };
      if (plan.has_short_bags)
        launch(Phase::ShortBags, layout.bags, Least(piece_rows, layout.rows / layout.bags + 1));
      launch(Phase::SumPieces, plan.pieces, piece_rows);
      launch(Phase::AddUpPieces, plan.cuts, plan.most_pieces.divisor());
      launch(Phase::ScanPieces, plan.pieces, piece_rows);
    });
  }

  DataType dtype;
  Layout layout;
  Plan plan;
  int64_t piece_rows;  ///< Also the length of the longest short bag.
  const void* in;
  void* out;
  void* totals;   ///< `[slots, inner]`, of up to 16 bytes each.
  bool backward;  ///< From the end of each slice.
};

}  // namespace sheaf::detail
