#include <algorithm>

#include "sheaf/core/fold/kernels.h"
#include "sheaf/core/map/cpu/blocks.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace {

constexpr int64_t kFewColumns = 4;  // Not worth a call of memcpy.

template <class Word>
void SpreadEverywhere(const SpreadKernel& kernel) {
  const int64_t inner = kernel.layout.inner;
  ForEachBlock(kernel.layout, inner, static_cast<Word*>(kernel.out),
               [&](const Block& block, Word* out) {
                 const Word* values =
                     static_cast<const Word*>(kernel.values) + block.bag * inner + block.column;
                 if (inner == 1) {
                   std::fill_n(out, block.rows, *values);
                   return;
                 }
                 for (int64_t r = 0; r < block.rows; ++r, out += inner) {
                   if (block.columns > kFewColumns) {
                     std::copy_n(values, block.columns, out);
                     continue;
                   }
                   for (int64_t c = 0; c < kFewColumns; ++c) {
                     if (c < block.columns) out[c] = values[c];
                   }
                 }
               });
}

/// Consecutive, ragged bags of single numbers are too short to clear one by one.
template <class Word, class Index>
void SpreadScalarsToIndices(const Layout& layout, const Word* values, const Index* indices,
                            Word* out) {
  ParallelRanges(layout.rows, 4, [&](int64_t begin, int64_t end) {
    std::fill(out + begin, out + end, 0);
    for (int64_t bag = BagOf(layout, begin); layout.offsets[bag] < end; ++bag) {
      if (indices[bag] >= begin && indices[bag] < end) out[indices[bag]] = values[bag];
    }
  });
}

/// Each block is cleared, and gets its values while it is in the cache.
template <class Word, class Index>
void SpreadToIndices(const SpreadKernel& kernel) {
  const Layout& layout = kernel.layout;
  const int64_t inner = layout.inner;
  if (inner == 1 && layout.offsets && !layout.members) {
    return SpreadScalarsToIndices(layout, static_cast<const Word*>(kernel.values),
                                  static_cast<const Index*>(kernel.indices.data),
                                  static_cast<Word*>(kernel.out));
  }
  ForEachBlock(layout, inner, static_cast<Word*>(kernel.out), [&](const Block& block, Word* out) {
    const int64_t cell = block.bag * inner + block.column;
    const Word* values = static_cast<const Word*>(kernel.values) + cell;
    const Index* indices = static_cast<const Index*>(kernel.indices.data) + cell;
    const int64_t first = layout.is_ragged() ? block.row : block.row - layout.Begin(block.bag);
    if (block.rows == 1) {
      const auto here = static_cast<Index>(first);
      for (int64_t c = 0, columns = block.columns; c < columns; ++c)
        out[c] = values[c] & -Word{indices[c] == here};
      return;
    }
    // A block of several rows has all the columns.
    std::fill_n(out, block.rows * block.columns, 0);
    for (int64_t c = 0, columns = block.columns; c < columns; ++c) {
      const int64_t r = indices[c] - first;
      if (r >= 0 && r < block.rows) out[r * inner + c] = values[c];
    }
  });
}

/// For overlapping bags. A task adds up a few columns of all the rows, bag by bag, so the time does
/// not depend on the number of edges.
template <class T, class Index>
void SumAtIndices(const SpreadKernel& kernel) {
  constexpr int64_t kColumns = 16;
  constexpr int64_t kRowsAhead = 16;
  const int64_t inner = kernel.layout.inner;
  const int64_t bags = kernel.layout.bags;
  const int64_t rows = kernel.layout.source->rows();
  ParallelFor(CeilDiv(inner, kColumns), (bags + rows) * inner, [&](int64_t task) {
    const int64_t columns = std::min(kColumns, inner - task * kColumns);
    const T* const values = static_cast<const T*>(kernel.values) + task * kColumns;
    const Index* const indices = static_cast<const Index*>(kernel.indices.data) + task * kColumns;
    T* const out = static_cast<T*>(kernel.out) + task * kColumns;
    const Scratch<double> sums(Device::Cpu(), rows * columns);
    std::fill_n(sums.data(), rows * columns, 0);
    for (int64_t bag = 0; bag < bags; ++bag) {
      const int64_t ahead = std::min(bag + kRowsAhead, bags - 1) * inner;
      __builtin_prefetch(values + ahead);
      __builtin_prefetch(indices + ahead);
      for (int64_t c = 0; c < columns; ++c) {
        const int64_t row = indices[bag * inner + c];
        if (row >= 0) sums[row * columns + c] += values[bag * inner + c];
      }
    }
    for (int64_t row = 0; row < rows; ++row) {
      __builtin_prefetch(out + std::min(row + kRowsAhead, rows - 1) * inner, 1);
      std::copy_n(&sums[row * columns], columns, out + row * inner);
    }
  });
}

}  // namespace

void RunOnCpu(const SpreadKernel& kernel) {
  if (kernel.layout.overlaps) {
    return VisitFloat(kernel.dtype, [&]<class T>(T) {
      kernel.indices.wide ? SumAtIndices<T, int64_t>(kernel) : SumAtIndices<T, int32_t>(kernel);
    });
  }
  VisitWidth(SizeOf(kernel.dtype), [&]<class Word>(Word) {
    if (kernel.indices.data == nullptr) return SpreadEverywhere<Word>(kernel);
    kernel.indices.wide ? SpreadToIndices<Word, int64_t>(kernel)
                        : SpreadToIndices<Word, int32_t>(kernel);
  });
}

}  // namespace sheaf::detail
