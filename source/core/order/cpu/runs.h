// What the CPU's order kernels share: the loop over runs.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "sheaf/core/kernel/plan.h"
#include "sheaf/core/order/kernels.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {

/// Working memory that one task uses for run after run.
class Workspace {
 public:
  /// Uninitialised, and good until the next call.
  template <class T>
  T* Take(int64_t count) {
    const int64_t bytes = count * int64_t{sizeof(T)};
    if (bytes > capacity_) memory_.emplace(Device::Cpu(), capacity_ = bytes);
    return static_cast<T*>(memory_->data());
  }

 private:
  std::optional<Storage> memory_;
  int64_t capacity_ = -1;
};

inline constexpr int64_t kNoRunIsAlone = std::numeric_limits<int64_t>::max();

/// Calls `body(run, workspace)` for each run, on several threads. Runs longer than `alone` come
/// last and one at a time, so that `body` can use the threads itself.
template <class Key, class Body>
void ForEachRun(const Runs& runs, int64_t alone, const Body& body) {
  constexpr int64_t kTask = 4096;
  constexpr int64_t kStepsPerElement = 8;
  const Layout& layout = runs.layout;
  const Plan plan = PlanFor(layout, Device::Cpu(), {kTask, kTask, layout.longest + 1});
  const int64_t columns = CeilDiv(kTask, std::max<int64_t>(layout.rows, 1));
  const int64_t chunks = CeilDiv(layout.inner, columns);
  const auto run_task = [&](int64_t task, bool long_ones) {
    const int64_t unit = task / chunks;
    Tile tile = unit < plan.tiles ? plan.TileAt(layout, unit) : Tile{};
    if (unit >= plan.tiles) {
      const Piece piece = plan.PieceAt(layout, unit - plan.tiles);
      tile = {piece.bag, piece.bag + 1, piece.begin, piece.end};
    }
    if ((tile.end - tile.begin > alone) != long_ones) return;
    Workspace workspace;
    const int64_t first = task % chunks * columns;
    for (int64_t column = first; column < std::min(first + columns, layout.inner); ++column) {
      for (int64_t bag = tile.bag; bag < tile.bag_end; ++bag)
        body(runs.At<Key>(bag, column), workspace);
    }
  };
  const int64_t tasks = (plan.tiles + plan.pieces) * chunks;
  ParallelFor(tasks, layout.rows * layout.inner * kStepsPerElement,
              [&](int64_t task) { run_task(task, false); });
  for (int64_t task = plan.tiles * chunks; layout.longest > alone && task < tasks; ++task)
    run_task(task, true);
}

}  // namespace sheaf::detail
