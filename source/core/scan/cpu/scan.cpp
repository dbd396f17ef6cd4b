// A task is some columns of a tile of whole bags, or of a piece of a long one.
#include <algorithm>

#include "sheaf/core/scan/kernels.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace {

/// Runs down adjacent numbers, `step` apart. Four are added up apart from the total, so that only
/// one addition in four waits for the last.
template <bool kWrites, class T, class Out, class Total>
Total ScanAdjacent(const T* in, Out* out, int64_t count, int64_t step, Total total) {
  int64_t at = 0;
  for (; count >= 4; count -= 4) {
    Total own = Scanning<T>::Widen(in[at]);
    for (int k = 0; k < 4; ++k, at += step) {
      if (k > 0) own = own + Scanning<T>::Widen(in[at]);
      if (kWrites) out[at] = static_cast<Out>(total + own);
    }
    total = total + own;
  }
  for (; count > 0; --count, at += step) {
    total = total + Scanning<T>::Widen(in[at]);
    if (kWrites) out[at] = static_cast<Out>(total);
  }
  return total;
}

template <bool kWrites, class T, class Total>
void ScanPiece(const Scanning<T>& scan, const Piece& piece, int64_t column, int64_t columns,
               Total* __restrict totals) {
  const int64_t rows = piece.end - piece.begin;
  if (scan.layout.inner == 1 && !scan.layout.members && rows > 0) {
    const int64_t at = scan.StartOf(piece, 0);
    *totals =
        ScanAdjacent<kWrites>(scan.in + at, scan.out + at, rows, scan.backward ? -1 : 1, *totals);
    return;
  }
  for (int64_t k = 0; k < rows; ++k) {
    const T* const __restrict in = scan.in + scan.StartOf(piece, k) + column;
    auto* const __restrict out = scan.out + (in - scan.in);
    for (int64_t c = 0; c < columns; ++c) {
      totals[c] = totals[c] + scan.Widen(in[c]);
      if (kWrites) out[c] = static_cast<typename Scanning<T>::Out>(totals[c]);
    }
  }
}

template <class T>
void ScanOnCpu(const Scanning<T>& scan) {
  using Total = typename Scanning<T>::Total;
  constexpr int64_t kColumns = ScanPolicy::kCpuColumns;
  const Layout& layout = scan.layout;
  const int64_t chunks = CeilDiv(layout.inner, kColumns);
  const int64_t fewest = ScanPolicy::kCpuPieceElements / std::min(layout.inner, kColumns);
  const int64_t rows = std::max(fewest, CeilDiv(layout.rows * chunks, ScanPolicy::kCpuTasks));
  const Plan plan = PlanFor(layout, Device::Cpu(), {fewest, 2 * fewest, rows});
  const Scratch<Total> kept(Device::Cpu(), plan.most.slots * layout.inner);
  const auto for_each = [&](int64_t units, const auto& body) {
    ParallelFor(units * chunks, layout.rows * layout.inner, [&](int64_t task) {
      const int64_t column = task % chunks * kColumns;
      Total totals[kColumns] = {};
      body(task / chunks, column, std::min(kColumns, layout.inner - column), totals);
    });
  };
  for_each(plan.most.slots, [&](int64_t i, int64_t column, int64_t columns, Total* totals) {
    ScanPiece<false>(scan, plan.PieceAt(layout, i), column, columns, totals);
    std::copy_n(totals, columns, &kept[i * layout.inner + column]);
  });
  for (int64_t i = 0; i < plan.most.cuts * layout.inner; ++i)
    scan.AddUp(plan.CutAt(layout, i / layout.inner), i % layout.inner, kept.data());
  for_each(plan.most.pieces(), [&](int64_t i, int64_t column, int64_t columns, Total* totals) {
    if (i < plan.most.slots) std::copy_n(&kept[i * layout.inner + column], columns, totals);
    ScanPiece<true>(scan, plan.PieceAt(layout, i), column, columns, totals);
  });
  for_each(plan.most.tiles, [&](int64_t i, int64_t column, int64_t columns, Total* totals) {
    const Tile tile = plan.TileAt(layout, i);
    for (int64_t bag = tile.bag; bag < tile.bag_end; ++bag) {
      columns == 1 ? void(*totals = {}) : void(std::fill_n(totals, columns, Total{}));
      ScanPiece<true>(scan, {bag, layout.Begin(bag), layout.Begin(bag + 1), -1}, column, columns,
                      totals);
    }
  });
}

}  // namespace

void RunOnCpu(const ScanKernel& kernel) {
  kernel.Visit([&]<class T>(T) { ScanOnCpu(Scanning<T>(kernel)); });
}

}  // namespace sheaf::detail
