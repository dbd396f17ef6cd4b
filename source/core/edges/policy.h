#pragma once

#include <algorithm>

#include "sheaf/core/segment/plan.h"

namespace sheaf::detail {

/// How a walk is cut and paced.
struct WalkPolicy {
  static constexpr int64_t kCpuPieceRows = 256;
  static constexpr int64_t kCpuTileElements = 1 << 15;
  static constexpr int64_t kRowsAhead = 24;  ///< How far a CPU's prefetches lead.

  static Grain CpuGrain(const Layout& layout) {
    return {kCpuPieceRows, 2 * kCpuPieceRows + kCpuTileElements / layout.inner, kCpuPieceRows};
  }

  static constexpr int kThreads = 128;
  static constexpr int kJoinThreads = 512;
  static constexpr int64_t kJoinBlocks = 512;

  /// How many blocks a multiprocessor should have registers for, with elements of so many bytes.
  static constexpr int BlocksFor(bool has_own_row, int bytes) {
    return (has_own_row ? 8 : 9) - (bytes == 4 ? 0 : 2);
  }
  static constexpr int AttentionBlocksFor(bool scores_rows, bool is_gradient, int bytes) {
    return 8 - (scores_rows ? 2 : 0) - (is_gradient ? 1 : 0) - (bytes == 8 ? 2 : 0);
  }

  // Across a team, without rounds and with them.
  static constexpr int64_t kLineBytes = 512;
  static constexpr int64_t kRoundBytes = 128;

  /// Up to so many edges there is no plan, and a block shares a bag of more than kUnsharedRows.
  static constexpr int64_t kFewEdges = 1 << 16;
  static constexpr int64_t kUnsharedRows = 48;

  /// A thread takes a piece's members in turn, so a small graph must not wait for long pieces.
  static Grain GpuGrain(const Layout& layout) {
    const int64_t rows = layout.rows < (1 << 20) ? 48 : 128;
    return {rows, 0, rows};
  }
};

}  // namespace sheaf::detail
