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

/// For overlapping bags: each row of `out` is the sum of what `body(block, to)` writes for the bags
/// that the row is in.
template <class T, class Body>
void SumBlocks(const Layout& layout, int64_t width, T* out, const Body& body) {
  constexpr int64_t kColumns = MapPolicy::kGatheredElements;
  const Layout back = TransposedLayout(layout, Device::Cpu());
  const int64_t cost = (layout.rows / std::max<int64_t>(back.bags, 1) + 1) * layout.inner;
  ParallelRanges(back.bags, cost, [&](int64_t begin, int64_t end) {
    T terms[kColumns];
    double sums[kColumns];
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t column = 0, columns = 0; column < layout.inner; column += columns) {
        const int64_t head = column / width;
        columns = std::min(kColumns, (head + 1) * width - column);
        std::fill_n(sums, columns, 0);
        for (int64_t m = back.offsets[row]; m < back.offsets[row + 1]; ++m) {
          body(Block{back.members[m], row, 1, head, column, columns}, terms);
          for (int64_t c = 0; c < columns; ++c) sums[c] += terms[c];
        }
        std::copy_n(sums, columns, out + row * layout.inner + column);
      }
    }
  });
}

/// The CPU's traversal for whatever writes every element: calls `fill(block, to)` on blocks that
/// cover the layout, whose heads are `width` columns wide. `to` is the block's place in `out`.
template <class T, class Body>
void ForEachBlock(const Layout& layout, int64_t width, T* out, const Body& fill) {
  const auto body = [&](const Block& block) {
    fill(block, out + block.row * layout.inner + block.column);
  };
  if (layout.rows == 0 || layout.inner == 0) return;
  // Small elementwise operations are worth sparing the divisions below.
  if (layout.rows == 1 && !layout.is_ragged() && width == layout.inner &&
      width <= MapPolicy::kTaskElements) {
    return body(Block{0, 0, 1, 0, 0, width});
  }
  if (const Keys owners = layout.owners; owners.data) {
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
