// A task is a piece of a bag, which one thread multiplies with the ordinary kernel.
#include <algorithm>

#include "sheaf/core/matrix/bag_kernels.h"
#include "sheaf/core/matrix/cpu/gemm.h"
#include "sheaf/core/matrix/policy.h"
#include "sheaf/tensor/cpu/cache_line.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace {

using Policy = BagProductPolicy;

/// Some members' rows of a matrix, side by side. Scattered ones have room here.
template <class T>
class Adjacent {
 public:
  Adjacent(const Layout& layout, int64_t width, int64_t most_rows)
      : layout_(layout),
        width_(width),
        room_(Device::Cpu(), layout.members ? most_rows * width : 0) {}

  const T* Read(const void* matrix, int64_t begin, int64_t end) const {
    constexpr int64_t kRowsAhead = 8;
    const auto* const rows = static_cast<const T*>(matrix);
    if (layout_.members == nullptr) return rows + begin * width_;
    for (int64_t member = begin; member < end; ++member) {
      const T* const later =
          rows + layout_.members[std::min(member + kRowsAhead, end - 1)] * width_;
      for (int64_t c = 0; c < width_; c += kPerLine<T>) __builtin_prefetch(later + c);
      std::copy_n(rows + layout_.members[member] * width_, width_,
                  &room_[(member - begin) * width_]);
    }
    return room_.data();
  }

  /// `fill(to)` makes the rows.
  void Write(void* matrix, int64_t begin, int64_t end, const auto& fill) const {
    auto* const rows = static_cast<T*>(matrix);
    fill(layout_.members ? room_.data() : rows + begin * width_);
    for (int64_t member = begin; layout_.members && member < end; ++member)
      std::copy_n(&room_[(member - begin) * width_], width_,
                  rows + layout_.members[member] * width_);
  }

 private:
  const Layout& layout_;
  int64_t width_;
  Scratch<T> room_;
};

/// Calls `body(begin, end)` on ranges of `count` pieces, which share the rows and the matrices.
void ShareOut(int64_t count, const Layout& layout, int64_t columns, const auto& body) {
  const int64_t steps =
      layout.rows * (layout.inner + columns) +
      (layout.rows / ProductPolicy::kWorkPerStep + count) * layout.inner * columns;
  ParallelRanges(count, steps / std::max<int64_t>(count, 1), body);
}

template <class T>
void MultiplyRows(const BagProductKernel& kernel) {
  const Layout& layout = kernel.layout;
  const int64_t depth = layout.inner, columns = kernel.columns;
  const Plan plan = PlanFor(layout, Device::Cpu(), {0, 0, Policy::kCpuRows});
  ShareOut(plan.most.pieces(), layout, columns, [&](int64_t first, int64_t stop) {
    const Adjacent<T> x(layout, depth, Policy::kCpuRows), out(layout, columns, Policy::kCpuRows);
    for (int64_t i = first; i < stop; ++i) {
      const Piece piece = plan.PieceAt(layout, i);
      const T* const matrix = static_cast<const T*>(kernel.matrices) + piece.bag * depth * columns;
      out.Write(kernel.out, piece.begin, piece.end, [&](T* to) {
        Multiply<T>({{piece.end - piece.begin, columns, depth},
                     {x.Read(kernel.x, piece.begin, piece.end), depth},
                     {matrix, kernel.transposes ? depth : columns, kernel.transposes},
                     to,
                     columns,
                     false});
      });
    }
  });
}

template <class T>
void MultiplyOuter(const BagOuterKernel& kernel) {
  const Layout& layout = kernel.layout;
  const int64_t rows = layout.inner, columns = kernel.columns, cells = rows * columns;
  const Plan plan = PlanFor(layout, Device::Cpu(), Policy::OuterGrain(layout, Policy::kCpuPieces));
  const int64_t slots = plan.most.slots;
  const Scratch<T> partials(Device::Cpu(), slots * cells);
  T* const out = static_cast<T*>(kernel.out);
  ShareOut(slots + layout.bags, layout, columns, [&](int64_t first, int64_t stop) {
    const Adjacent<T> x(layout, rows, Policy::kCpuRows), y(layout, columns, Policy::kCpuRows);
    for (int64_t i = first; i < stop; ++i) {
      const Piece piece = OuterPieceAt(layout, plan, i);
      if (piece.end - piece.begin > plan.piece_rows) continue;
      T* const to = piece.slot < 0 ? out + piece.bag * cells : &partials[piece.slot * cells];
      if (piece.begin == piece.end) std::fill_n(to, cells, 0);
      for (int64_t begin = piece.begin; begin < piece.end; begin += Policy::kCpuRows) {
        const int64_t end = std::min(begin + Policy::kCpuRows, piece.end);
        Multiply<T>({{rows, columns, end - begin},
                     {x.Read(kernel.x, begin, end), rows, true},
                     {y.Read(kernel.y, begin, end), columns},
                     to,
                     columns,
                     begin > piece.begin});
      }
    }
  });
  const JoinMatrices<T> join{layout, plan, Divider(cells), partials.data(), out};
  ParallelRanges(plan.most.cuts * cells, plan.most.most_pieces, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) join(i);
  });
}

}  // namespace

void RunOnCpu(const BagProductKernel& kernel) {
  VisitFloat(kernel.dtype, [&]<class T>(T) { MultiplyRows<T>(kernel); });
}

void RunOnCpu(const BagOuterKernel& kernel) {
  VisitFloat(kernel.dtype, [&]<class T>(T) { MultiplyOuter<T>(kernel); });
}

}  // namespace sheaf::detail
