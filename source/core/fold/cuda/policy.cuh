#pragma once

#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail::cuda {

/// Which of a GPU's fold kernels takes a layout, and how large its portions are.
struct FoldPolicy {
  // FoldRows.
  static constexpr int kRowThreads = 128;
  static constexpr int kShortRows = 32;   ///< Up to this length, a slice has one thread.
  static constexpr int kLineVectors = 8;  ///< In a cache line.
  static constexpr int64_t kBusyThreads = 1
                                          << 19;  ///< Enough to fill a large GPU a few times over.
  static constexpr int64_t kFewestLoads = 32;     ///< For a lane, in a piece.
  static constexpr int64_t kMostElementLoads = 256;
  static constexpr int64_t kMostVectorLoads = 64;
  /// Equal bags need no small pieces to even the load, and with fewer there is less to join.
  static constexpr int64_t kDenseFactor = 4;

  /// For a thread that reads `count` elements at a time. Reading weights or members takes half.
  static SHEAF_SHARED constexpr int LoadsInFlight(int count, bool reads_more) {
    return (count == 1 ? 16 : 8) / (reads_more ? 2 : 1);
  }

  /// A warp reads a cache line of a row, and as many rows at once as its lanes allow. Where rows do
  /// not start on lines it reads as far along as it can, so that fewer lines are shared.
  static int64_t StretchesOf(int64_t vectors, bool wide) {
    return CeilDiv(vectors, wide && vectors % kLineVectors == 0 ? kLineVectors : kWarp);
  }

  /// How many loads a lane makes in a piece, where a warp reads `down` rows at once.
  static int64_t LaneLoads(const Layout& layout, int64_t vectors, bool wide, int down) {
    const int64_t factor = layout.offsets ? 1 : kDenseFactor;
    const int64_t most = wide ? kMostVectorLoads * (down == 1 ? 2 : 1) * factor : kMostElementLoads;
    const int64_t even = PowerOfTwoAtLeast(layout.rows * vectors * factor / kBusyThreads);
    return Least(most, Greatest(kFewestLoads, even));
  }

  /// How many pieces ragged bags have is known only on the GPU. So there are warps for those that
  /// the rows can fill, or this many if that is more, and they take turns at the rest.
  static constexpr int64_t kSpareWarps = 1 << 14;

  // FoldTiles and FoldScalars.
  static constexpr int kTileThreads = 128;
  static constexpr int kTileElements = 4096;
  static constexpr int kTiledWidth = 16;          ///< Rows up to this width can be tiled,
  static constexpr int kTiledBagElements = 1024;  ///< in bags up to this size.
  /// A ragged tile must leave room for its last bag, so ragged bags are this many times smaller.
  static constexpr int kRaggedShare = 2;
  static constexpr int kLongestAlone = 64;  ///< The most rows of a ragged bag for one lane.
  static constexpr int kScalarTileVectors = 1024;
  static constexpr int kScalarBagVectors = 256;  ///< The most in a bag that is tiled.

  /// Rows that can be read in vectors of `count` elements are tiled only if one holds them.
  static bool IsTiled(const Layout& layout, int count) {
    return !layout.members && layout.inner <= (count > 1 ? count : kTiledWidth);
  }

  /// A tile of equal bags has a whole number of them for each thread, where it can.
  static int64_t TileRows(const Layout& layout) {
    const int64_t round = layout.offsets ? 0 : kTileThreads * layout.longest;
    const int64_t rows = kTileElements / layout.inner;
    return round > 0 && round <= rows ? rows - rows % round : rows;
  }

  // FoldStream.
  static constexpr int kStreamThreads = 256;
  static constexpr int kStreamLoads = 4;  ///< In flight.
  static constexpr int kStreamedWidth = 256;
  static constexpr int kStreamedBagElements = 8192;  ///< At least, on average.
  static constexpr int64_t kStreamedSteps = 32;
  static constexpr int64_t kFewestStreamedRows = 128;
  static constexpr int64_t kBusyBlocks = 1024;

  static bool IsStreamed(const Layout& layout) {
    return !layout.members && layout.inner <= kStreamedWidth &&
           layout.rows * layout.inner >= layout.bags * kStreamedBagElements;
  }

  /// A block takes a quarter of its steps if the GPU would be idle, unless that would cut bags that
  /// could stay whole.
  static int64_t StreamedRows(const Layout& layout, int64_t rows_per_step) {
    const int64_t most = Greatest(kStreamedSteps * rows_per_step, kFewestStreamedRows);
    const bool is_small = layout.length_limit() > most && layout.rows < kBusyBlocks * most / 4;
    return is_small ? most / 4 : most;
  }

  /// What a thread adds in one go when it folds a piece again, which bounds the rounding error.
  static constexpr int kRefoldedRows = 128;

  // FoldWhole.
  static constexpr int kWholeThreads = 512;
  static constexpr int kTeamRows = 4;  ///< For each lane, in a bag of the mean length.

  /// How many of a block's lanes a bag gets.
  static int TeamOf(const Layout& layout, int lanes) {
    return Least<int64_t>(lanes, PowerOfTwoAtLeast(CeilDiv(layout.rows, layout.bags * kTeamRows)));
  }

  // JoinPieces.
  static constexpr int kJoinThreads = 1024;
  static constexpr int kFewestJoinThreads = 256;
  static constexpr int64_t kRaggedJoinThreads = 1 << 18;
  static constexpr int kJoinedPieces = 8;  ///< For each thread, while there are threads.
  static constexpr int kJoinedSlices = 8;  ///< For each block, so that it reads whole sectors.
};

}  // namespace sheaf::detail::cuda
