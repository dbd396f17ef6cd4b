#pragma once

#include <cstdint>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// How finely a kernel wants its work cut, in rows. It depends on shapes alone.
struct Grain {
  int64_t short_rows;  ///< Bags up to this length are short, and the others are long.
  /// The most rows, and bags, in a tile; 0 if no tiles are wanted. For ragged bags it is above
  /// `short_rows`.
  int64_t tile_rows;
  int64_t piece_rows;  ///< Long bags are cut every so many rows from their start.

  bool operator==(const Grain&) const = default;
};

/// Consecutive short bags, and their members [begin, end).
struct Tile {
  int64_t bag, bag_end, begin, end;
};

/// The members [begin, end) of a long bag. Its result waits in `slot`, or is final if that is -1.
struct Piece {
  int64_t bag, begin, end, slot;
};

/// A bag of several pieces, whose slots are consecutive.
struct CutBag {
  int64_t bag, slot, pieces;
};

/// How much work there is of each kind.
template <class Count>
struct PortionsIn {
  /// A cut bag of more pieces than this is heavy.
  static constexpr int64_t kLightPieces = 32;

  SHEAF_SHARED PortionsIn operator+(const PortionsIn& b) const {
    return {slots + b.slots, Greatest(most_pieces, b.most_pieces),
            tiles + b.tiles, wholes + b.wholes,
            cuts + b.cuts,   heavy_cuts + b.heavy_cuts};
  }
  SHEAF_SHARED int64_t pieces() const { return slots + wholes; }

  int64_t slots = 0;      ///< The pieces of cut bags. They come first,
  Count most_pieces = 0;  ///< and no bag has more than so many.
  Count tiles = 0;
  Count wholes = 0;  ///< Long bags of one piece.
  Count cuts = 0;
  Count heavy_cuts = 0;
};

using Portions = PortionsIn<int64_t>;

/// A Layout's work in even portions: short bags packed into tiles, long ones cut into pieces.
/// Ragged bags have tables, which are made on the kernel's device. For dense ones the entries are
/// computed.
struct Plan {
  /// For kernels. It gives a copy: CUDA 12.0 fails on a choice between the addresses.
  SHEAF_SHARED Portions exactly() const { return counted ? Portions(*counted) : Portions(most); }

  SHEAF_SHARED Tile TileAt(const Layout& layout, int64_t i) const {
    if (layout.offsets) return tile_table[i];
    const int64_t bag = i * bags_per_tile;
    const int64_t bag_end = Least(bag + bags_per_tile, layout.bags);
    return {bag, bag_end, bag * layout.longest, bag_end * layout.longest};
  }

  SHEAF_SHARED Piece PieceAt(const Layout& layout, int64_t i) const {
    if (!layout.offsets) {
      const int64_t bag = i / bag_pieces;
      const int64_t begin = bag * layout.longest + (i - bag * bag_pieces.divisor()) * piece_rows;
      return {bag, begin, Least(begin + piece_rows, (bag + 1) * layout.longest),
              most.slots > 0 ? i : -1};
    }
    if (i >= counted->slots) return whole_table[i - counted->slots];
    const CutBag* cut = cut_table;
    for (auto left = static_cast<int32_t>(counted->cuts); left > 1; left -= left / 2) {
      if (cut[left / 2].slot <= i) cut += left / 2;
    }
    const int64_t begin = layout.offsets[cut->bag] + (i - cut->slot) * piece_rows;
    return {cut->bag, begin, Least(begin + piece_rows, layout.offsets[cut->bag + 1]), i};
  }

  /// Counts among all the cut bags, or among the heavy ones.
  SHEAF_SHARED CutBag CutAt(const Layout& layout, int64_t i, bool heavy = false) const {
    return layout.offsets ? (heavy ? heavy_table : cut_table)[i]
                          : CutBag{i, i * bag_pieces.divisor(), bag_pieces.divisor()};
  }

  /// What to launch and allocate for. It is exact, except for ragged bags on a GPU.
  Portions most;
  Portions* counted = nullptr;
  int64_t piece_rows = 0;
  int64_t bags_per_tile = 0;
  bool has_short_bags = true;  ///< Or may have.
  Divider bag_pieces;          ///< In each dense bag.
  Tile* tile_table = nullptr;
  Piece* whole_table = nullptr;
  CutBag* cut_table = nullptr;
  CutBag* heavy_table = nullptr;
};

/// The tables live as long as the layout's source does.
Plan PlanFor(const Layout& layout, Device device, const Grain& grain);

/// For overlapping bags: a bag for each row, whose members are the bags that the row is in. They
/// ascend.
Layout TransposedLayout(const Layout& layout, Device device);

}  // namespace sheaf::detail
