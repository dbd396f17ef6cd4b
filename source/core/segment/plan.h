#pragma once

#include <cstdint>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// How finely a kernel wants its work cut, in rows. It depends on shapes alone.
struct Grain {
  int64_t short_rows;  ///< Bags up to this length are short, and the others are long.
  int64_t tile_rows;   ///< The most rows, and bags, in a tile; 0 if no tiles are wanted.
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

/// A Layout's work in even portions: short bags packed into tiles, long ones cut into pieces.
/// Ragged bags have tables on the kernel's device. For dense ones the entries are computed.
struct Plan {
  /// A cut of more pieces than this is heavy. The heavy ones are listed first.
  static constexpr int64_t kLightPieces = 32;

  SHEAF_SHARED Tile TileAt(const Layout& layout, int64_t i) const {
    if (layout.offsets) return tile_table[i];
    const int64_t bag = i * bags_per_tile;
    const int64_t bag_end = Least(bag + bags_per_tile, layout.bags);
    return {bag, bag_end, bag * layout.longest, bag_end * layout.longest};
  }

  SHEAF_SHARED Piece PieceAt(const Layout& layout, int64_t i) const {
    if (layout.offsets) return piece_table[i];
    const int64_t bag = i / most_pieces;
    const int64_t begin = bag * layout.longest + (i - bag * most_pieces.divisor()) * piece_rows;
    return {bag, begin, Least(begin + piece_rows, (bag + 1) * layout.longest), slots > 0 ? i : -1};
  }

  SHEAF_SHARED CutBag CutAt(const Layout& layout, int64_t i) const {
    return layout.offsets ? cut_table[i]
                          : CutBag{i, i * most_pieces.divisor(), most_pieces.divisor()};
  }

  int64_t tiles = 0;
  int64_t pieces = 0;
  int64_t cuts = 0;
  int64_t heavy_cuts = 0;
  int64_t slots = 0;
  int64_t piece_rows = 0;
  int64_t bags_per_tile = 0;
  bool has_short_bags = false;
  Divider most_pieces;  ///< In one bag.
  const Tile* tile_table = nullptr;
  const Piece* piece_table = nullptr;
  const CutBag* cut_table = nullptr;
};

/// The tables live as long as the layout's source does.
Plan PlanFor(const Layout& layout, Device device, const Grain& grain);

/// Finds a member's bag in constant time, from two bits for each member.
struct BagFinder {
  /// 32 members: which of them start a bag, and how many bags start before them.
  struct alignas(8) Mark {
    /// Which of the bags that have members `member` is in.
    SHEAF_SHARED uint32_t FilledBagOf(int64_t member) const {
      return earlier + CountBits(starts << (31 - (member & 31))) - 1;
    }

    uint32_t starts, earlier;
  };

  const Mark* marks = nullptr;
  const int32_t* filled = nullptr;  ///< The bags that have members; null if all do.
};

/// For a ragged layout; the tables live as long as its source does.
BagFinder FinderFor(const Layout& layout, Device device);

/// Each row's bag, if the layout's rows are scattered and so narrow that writing them bag by bag
/// would waste most of each cache line. Otherwise null.
const int32_t* OwnersFor(const Layout& layout, Device device);

}  // namespace sheaf::detail
