#pragma once

#include <algorithm>

#include "sheaf/core/map/policy.h"
#include "sheaf/core/segment/plan.h"

namespace sheaf::detail {

/// A rectangle of adjacent rows that lies within one bag and one head.
struct Block {
  int64_t bag, row, rows, head, column, columns;
};

inline int64_t BagOf(const Layout& layout, int64_t member) {
  const int64_t* const offsets = layout.offsets;
  return offsets ? std::upper_bound(offsets, offsets + layout.bags, member) - offsets - 1
                 : member / layout.longest;
}

/// The CPU's traversal for whatever writes every element: calls `body(block)` on blocks that cover
/// the layout, whose heads are `width` columns wide.
template <class Body>
void ForEachBlock(const Layout& layout, int64_t width, const Body& body) {
  if (layout.rows == 0 || layout.inner == 0) return;
  // Small elementwise operations are worth sparing the divisions below.
  if (layout.rows == 1 && layout.bags == 1 && width == layout.inner &&
      width <= MapPolicy::kTaskElements) {
    return body(Block{0, 0, 1, 0, 0, width});
  }
  if (const int32_t* const owners = OwnersFor(layout, Device::Cpu())) {
    return ParallelRanges(layout.rows, layout.inner + MapPolicy::kRowSteps,
                          [&](int64_t begin, int64_t end) {
                            for (int64_t row = begin; row < end; ++row) {
                              for (int64_t head = 0; head * width < layout.inner; ++head)
                                body(Block{owners[row], row, 1, head, head * width, width});
                            }
                          });
  }
  const int64_t task_rows = std::max<int64_t>(1, MapPolicy::kTaskElements / layout.inner);
  const int64_t column_tasks = CeilDiv(layout.inner, MapPolicy::kTaskElements);
  const int64_t tasks = CeilDiv(layout.rows, task_rows) * column_tasks;
  ParallelFor(tasks, layout.rows * layout.inner, [&](int64_t task) {
    const int64_t first_column = task % column_tasks * MapPolicy::kTaskElements;
    const int64_t column_end = std::min(first_column + MapPolicy::kTaskElements, layout.inner);
    const int64_t first_head = first_column / width;
    int64_t member = task / column_tasks * task_rows;
    const int64_t end = std::min(member + task_rows, layout.rows);
    int64_t bag = BagOf(layout, member);
    while (member < end) {
      while (layout.Begin(bag + 1) <= member) ++bag;
      const int64_t rows = layout.members ? 1 : std::min(end, layout.Begin(bag + 1)) - member;
      for (int64_t head = first_head, column = first_column; column < column_end; ++head) {
        const int64_t stop = std::min((head + 1) * width, column_end);
        body(Block{bag, layout.RowOf(member), rows, head, column, stop - column});
        column = stop;
      }
      member += rows;
    }
  });
}

}  // namespace sheaf::detail
