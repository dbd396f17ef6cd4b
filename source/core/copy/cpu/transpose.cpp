#include <algorithm>

#include "sheaf/core/copy/kernels.h"

namespace sheaf::detail {
namespace {

constexpr int64_t kTileElements = 2048;

/// Goes tile by tile through a buffer, so that both sides move in whole cache lines.
template <class Word>
void TransposeTiles(const TransposeKernel& kernel) {
  const int64_t tile_rows =
      std::min(kernel.rows, kTileElements / std::min<int64_t>(kernel.inner, 16));
  const int64_t tile_columns = kTileElements / tile_rows;
  const int64_t across = CeilDiv(kernel.inner, tile_columns);
  const int64_t tiles = CeilDiv(kernel.rows, tile_rows) * across;
  ParallelFor(
      kernel.matrices * tiles, kernel.matrices * kernel.rows * kernel.inner, [&](int64_t task) {
        const int64_t first_row = task % tiles / across * tile_rows;
        const int64_t column = task % across * tile_columns;
        const int64_t rows = std::min(tile_rows, kernel.rows - first_row);
        const int64_t columns = std::min(tile_columns, kernel.inner - column);
        const int64_t in_pitch = kernel.in_pitch;
        const int64_t out_pitch = kernel.out_pitch;
        const Word* from = static_cast<const Word*>(kernel.in) +
                           kernel.in_starts.Offset(task / tiles) + first_row * in_pitch + column;
        Word* const to = static_cast<Word*>(kernel.out) + kernel.out_starts.Offset(task / tiles) +
                         column * out_pitch + first_row;
        Word buffer[kTileElements];
        for (int64_t r = 0; r < rows; ++r, from += in_pitch) {
          __builtin_prefetch(from + 2 * tile_columns, 0, 2);
          for (int64_t c = 0; c < columns; ++c) buffer[c * rows + r] = from[c];
        }
        const int64_t together = out_pitch == rows ? columns : 1;
        for (int64_t c = 0; c < columns; c += together)
          std::copy_n(buffer + c * rows, together * rows, to + c * out_pitch);
      });
}

}  // namespace

void RunOnCpu(const TransposeKernel& kernel) {
  VisitWidth(kernel.element_bytes, [&]<class Word>(Word) { TransposeTiles<Word>(kernel); });
}

}  // namespace sheaf::detail
