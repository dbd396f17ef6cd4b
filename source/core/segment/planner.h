#pragma once

#include "sheaf/core/segment/plan.h"

namespace sheaf::detail {

/// The body of the tally that fills a Plan's tables. A tile is the short bags that follow each
/// other and start in one window of rows, so a bag can tell from its neighbour whether it begins
/// one.
struct Planner {
  /// Narrow, as a GPU's threads pass them around.
  struct Total : PortionsIn<int32_t> {
    SHEAF_SHARED Total operator+(const Total& b) const { return {PortionsIn::operator+(b)}; }
    SHEAF_SHARED bool is_nothing() const { return (tiles | wholes | cuts) == 0; }
  };

  /// There is an item for each bag, and one for the end.
  struct Item {
    int64_t previous, begin, end;
  };

  SHEAF_SHARED Item Read(int64_t bag) const {
    return {offsets[Greatest<int64_t>(bag - 1, 0)], offsets[bag], offsets[Least(bag + 1, bags)]};
  }
  SHEAF_SHARED bool IsTiled(int64_t length) const { return has_tiles && length <= short_rows; }
  SHEAF_SHARED bool Continues(int64_t bag, const Item& item) const {
    return (bag & bag_mask) != 0 && IsTiled(item.begin - item.previous) &&
           item.begin / window * window.divisor() <= item.previous;
  }

  SHEAF_SHARED Total Of(int64_t bag, const Item& item) const {
    const int64_t length = item.end - item.begin;
    if (length <= short_rows) return {{.tiles = has_tiles && bag < bags && !Continues(bag, item)}};
    if (length <= plan.piece_rows) return {{.wholes = 1}};
    const auto pieces = static_cast<int32_t>((length - 1) / by_piece_rows + 1);
    return {{pieces, pieces, 0, 0, 1, pieces > Portions::kLightPieces}};
  }
  /// Gallops over bags that are all short, and continue the tile of `bag`.
  int64_t After(int64_t bag) const {
    int64_t last = bags, limit = offsets[bag] + short_rows;
    if (has_tiles) {
      last = Least(last, (bag | bag_mask) + 1);
      limit = Least(limit, (offsets[bag] / window + 1) * window.divisor() - 1);
    }
    int64_t next = bag + 1;
    for (int64_t step = 1; next + step <= last && offsets[next + step] <= limit; step *= 2)
      next += step;
    return next;
  }
  SHEAF_SHARED void Conclude(const Total& all) const {
    *plan.counted = {all.slots, all.most_pieces, all.tiles, all.wholes, all.cuts, all.heavy_cuts};
  }
  SHEAF_SHARED static bool Places(const Total& all) { return all.tiles + all.pieces() > 0; }

  SHEAF_SHARED void Place(int64_t bag, const Item& item, const Total& own, const Total& before,
                          const Total& /*all*/) const {
    if (own.is_nothing() && bag < bags) return;
    if (bag > 0 && IsTiled(item.begin - item.previous)) {
      plan.tile_table[before.tiles - 1].bag_end = bag;
      plan.tile_table[before.tiles - 1].end = item.begin;
    }
    if (own.tiles > 0) {
      plan.tile_table[before.tiles].bag = bag;
      plan.tile_table[before.tiles].begin = item.begin;
    }
    if (own.wholes > 0) plan.whole_table[before.wholes] = {bag, item.begin, item.end, -1};
    if (own.cuts > 0) plan.cut_table[before.cuts] = {bag, before.slots, own.slots};
    if (own.heavy_cuts > 0) plan.heavy_table[before.heavy_cuts] = {bag, before.slots, own.slots};
  }

  const int64_t* offsets;
  int64_t bags, short_rows;
  bool has_tiles;
  int64_t bag_mask;  ///< A tile also begins where a bag's number has none of these bits.
  Divider window, by_piece_rows;
  Plan plan;
};

}  // namespace sheaf::detail
