#pragma once

#include <cstdint>

namespace sheaf::detail {

/// How matrix products are divided. Work is counted in multiplications.
struct ProductPolicy {
  /// A batch of products with no more work than this each is not worth calls of BLAS.
  static constexpr int64_t kTinyWork = 1024;

  // The CPU's tiles.
  static constexpr int64_t kMostTiles = 32;
  static constexpr int64_t kTileWork = 1 << 22;  ///< Below this, a tile is not cut again.
  static constexpr int64_t kShortestSide = 128;  ///< Shorter sides spend too much time packing.
  static constexpr int64_t kSideStep = 16;
  /// Cutting the depth costs a partial result, so it has to be this many times the longest side.
  static constexpr int64_t kDepthHandicap = 4;
  static constexpr int64_t kWorkPerStep = 16;  ///< Of those that ParallelFor counts.

  // What a GPU multiplies without cuBLAS.
  static constexpr int kSmallWork = 1 << 20;
  static constexpr int kSmallDepth = 2048;
  static constexpr int kSmallThreads = 128;
  static constexpr int kLaneDepth = 8;  ///< For each lane of a result, up to a warp.
};

}  // namespace sheaf::detail
