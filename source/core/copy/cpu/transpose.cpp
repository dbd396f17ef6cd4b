#include <algorithm>

#include "sheaf/core/copy/kernels.h"

namespace sheaf::detail {
namespace {

/// Goes tile by tile through a buffer, so that both sides move in whole cache lines.
template <class Word>
void TransposeTiles(const TransposeKernel& kernel) {
  constexpr int64_t kRows = 128;
  constexpr int64_t kColumns = 16;
  const int64_t across = CeilDiv(kernel.inner, kColumns);
  ParallelFor(CeilDiv(kernel.rows, kRows) * across, kernel.rows * kernel.inner, [&](int64_t tile) {
    const int64_t first_row = tile / across * kRows;
    const int64_t column = tile % across * kColumns;
    const int64_t rows = std::min(kRows, kernel.rows - first_row);
    const int64_t columns = std::min(kColumns, kernel.inner - column);
    Word buffer[kColumns][kRows];
    for (int64_t r = 0; r < rows; ++r) {
      const Word* from =
          static_cast<const Word*>(kernel.in) + (first_row + r) * kernel.inner + column;
      __builtin_prefetch(from + 2 * kColumns, 0, 2);
      for (int64_t c = 0; c < columns; ++c) buffer[c][r] = from[c];
    }
    for (int64_t c = 0; c < columns; ++c) {
      std::copy_n(buffer[c], rows,
                  static_cast<Word*>(kernel.out) + (column + c) * kernel.rows + first_row);
    }
  });
}

}  // namespace

void RunOnCpu(const TransposeKernel& kernel) {
  kernel.element_bytes == 4 ? TransposeTiles<uint32_t>(kernel) : TransposeTiles<uint64_t>(kernel);
}

}  // namespace sheaf::detail
