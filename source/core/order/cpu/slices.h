// What the CPU's order kernels share: the loop over slices.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "sheaf/core/order/cpu/policy.h"
#include "sheaf/core/order/kernels.h"
#include "sheaf/core/segment/plan.h"
#include "sheaf/tensor/cpu/serial.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {

/// Working memory that one task uses for slice after slice.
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

inline constexpr int64_t kNoSliceIsAlone = std::numeric_limits<int64_t>::max();

/// For ForEachSlice: a slice that is more than one thread's share of the work is alone.
inline int64_t ShareOfThread(const KeySlices& slices) {
  return std::max(OrderPolicy::kPartKeys, slices.layout.rows * slices.layout.inner / ThreadsHere());
}

/// Equal stretches of some items: one for each thread that is free and worth waking.
class ThreadParts {
 public:
  explicit ThreadParts(int64_t items)
      : items_(items),
        size_(items < kParallelWork
                  ? 1
                  : std::min<int64_t>(ThreadsHere(), items / OrderPolicy::kSharedKeys)) {}

  int64_t size() const { return size_; }

  /// Calls `body(part, begin, end)` for each.
  template <class Body>
  void ForEach(const Body& body) const {
    ParallelFor(size_, items_, [&](int64_t part) {
      body(part, items_ * part / size_, items_ * (part + 1) / size_);
    });
  }

 private:
  int64_t items_, size_;
};

/// Calls `body(slice, workspace)` for each slice, on several threads. KeySlices longer than `alone`
/// come last and one at a time, so that `body` can use the threads itself.
template <class Key, class Body>
void ForEachSlice(const KeySlices& slices, int64_t alone, const Body& body) {
  const Layout& layout = slices.layout;
  const Plan plan =
      PlanFor(layout, Device::Cpu(),
              {OrderPolicy::kTaskRows, 2 * OrderPolicy::kTaskRows, layout.longest + 1});
  const int64_t columns = CeilDiv(OrderPolicy::kTaskRows, std::max<int64_t>(layout.rows, 1));
  const int64_t chunks = CeilDiv(layout.inner, columns);
  const auto do_task = [&](int64_t task, bool long_ones) {
    const int64_t unit = task / chunks;
    Tile tile = unit < plan.most.tiles ? plan.TileAt(layout, unit) : Tile{};
    if (unit >= plan.most.tiles) {
      const Piece piece = plan.PieceAt(layout, unit - plan.most.tiles);
      tile = {piece.bag, piece.bag + 1, piece.begin, piece.end};
    }
    if ((tile.end - tile.begin > alone) != long_ones) return;
    Workspace workspace;
    const int64_t first = task % chunks * columns;
    for (int64_t column = first; column < std::min(first + columns, layout.inner); ++column) {
      for (int64_t bag = tile.bag; bag < tile.bag_end; ++bag)
        body(slices.At<Key>(bag, column), workspace);
    }
  };
  const int64_t tasks = (plan.most.tiles + plan.most.pieces()) * chunks;
  ParallelFor(tasks, layout.rows * layout.inner * OrderPolicy::kStepsPerElement,
              [&](int64_t task) { do_task(task, false); });
  for (int64_t task = plan.most.tiles * chunks; layout.longest > alone && task < tasks; ++task)
    do_task(task, true);
}

}  // namespace sheaf::detail
