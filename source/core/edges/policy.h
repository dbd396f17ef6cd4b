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
  static constexpr int kRowsAtOnce = 4;  ///< That a thread has asked for.
  static constexpr int kJoinThreads = 512;
  static constexpr int64_t kJoinBlocks = 512;
  static constexpr int64_t kLineBytes = 128;  ///< Across a team that gives no dots.

  /// A thread takes a piece's members in turn, so a small graph must not wait for long pieces.
  static Grain GpuGrain(const Layout& layout) {
    const int64_t rows = layout.rows < (1 << 20) ? 48 : 128;
    return {rows, 0, rows};
  }
};

}  // namespace sheaf::detail
