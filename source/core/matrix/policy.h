#pragma once

#include <algorithm>
#include <cstdint>

namespace sheaf::detail {

/// How matrix products are divided. Work is counted in multiplications.
struct ProductPolicy {
  /// A batch of products with no more work than this each is not worth calls of BLAS.
  static constexpr int64_t kTinyWork = 1024;

  static constexpr int64_t kWholeWork = 1 << 23;  ///< Up to this, a thread takes a batch's matrix.
  static constexpr int64_t kWorkPerStep = 32;     ///< Of those that ParallelFor counts.

  /// How deep the CPU's layers are. Each costs a partial result, so the result must be small.
  static int64_t LayerDepth(int64_t rows, int64_t columns, int64_t depth) {
    constexpr int64_t kMostCells = 1 << 16;
    constexpr int64_t kMostLayers = 16;
    constexpr int64_t kLeastElements = 1 << 15;  // Of the factors, in a layer.
    if (rows * columns > kMostCells || depth < 4 * std::max(rows, columns)) return depth;
    return std::max(
        {int64_t{128}, kLeastElements / (rows + columns), (depth - 1) / kMostLayers + 1});
  }

  // What a GPU multiplies without cuBLAS.
  static constexpr int kSmallWork = 1 << 20;
  static constexpr int kSmallDepth = 2048;
  static constexpr int kSmallThreads = 128;
  static constexpr int kLaneDepth = 8;  ///< For each lane of a result, up to a warp.
};

/// How a product on split factors is divided.
struct SplitPolicy {
  /// A product has at least so many rows or such a depth, as its tiles are large.
  static constexpr int64_t kShortestSide = 512;
  static constexpr int kBlocks = 132;      ///< The depth is cut until there are so many tasks,
  static constexpr int kLeastDepth = 128;  ///< or they are no deeper than this.
};

/// How the CPU's own kernel divides a product.
struct PackedPolicy {
  static constexpr int kRows = 6;         ///< Of the results that are held in registers.
  static constexpr int64_t kDepth = 256;  ///< That they are added up over.
  static constexpr int64_t kSlabSide = 2040;
  static constexpr int64_t kSlabBytes = 1 << 22;
  static constexpr int64_t kStackBytes = 1 << 16;  ///< A smaller slab is not allocated.
  static constexpr int64_t kCopiedDepth = 8;       ///< For one task of packing,
  static constexpr int64_t kTurnedDepth = 256;     ///< or of transposing.

  /// `b` is read in place by up to so many rows, or if it is this small.
  static constexpr int64_t kUnpackedRows = 2 * kRows;
  static constexpr int64_t kUnpackedBytes = 1 << 14;

  static constexpr int64_t kRowWorkPerStep = 2;  ///< The same as kWorkPerStep, for a single row.

  static constexpr int64_t kTileRows = 32 * kRows;
  static constexpr int64_t kTilePanels = 2;
  static constexpr int64_t kFewestTiles = 64;    ///< Tiles are halved until there are so many,
  static constexpr int64_t kTileWork = 1 << 17;  ///< or they have no more work than this.
};

/// How a product is cut into calls of OpenBLAS.
struct BlasPolicy {
  static constexpr int64_t kMostTiles = 32;
  static constexpr int64_t kTileWork = 1 << 20;  ///< Below this, a tile is not cut again.
  static constexpr int64_t kShortestSide = 96;   ///< Shorter sides spend too much time packing.
  static constexpr int64_t kSideStep = 16;
};

}  // namespace sheaf::detail
