// Radix selection among the ranks. In each round they count their elements by the next digit of the
// key, add up those histograms, and all take the same digit of what is sought.
#pragma once

#include <concepts>

#include "sheaf/core/order/ranks.h"
#include "sheaf/core/order/slices.h"
#include "sheaf/core/segment/finder.h"

namespace sheaf::detail {

/// What is known of the element at which a slice's cumulative mass reaches a goal.
struct QuantileSearch {
  uint64_t key;  ///< The digits found so far, as an unsigned number in the order of the values.
  uint64_t
      place;      ///< The same of where it is, which orders equal keys: its rank, and its position.
  uint64_t mass;  ///< What is left of the goal among the elements that have those digits.
};

inline constexpr int kPositionBits = 40;

template <class Key>
SHEAF_SHARED uint64_t Unsigned(Key key) {
  return static_cast<std::make_unsigned_t<Key>>(key ^ ~kHighestKey<Key>);
}

/// One digit of the search for the one or two elements that a quantile lies between.
struct Round {
  /// While a slice's two searches have the same digits, the first one's histogram serves both.
  SHEAF_SHARED bool HasOwnBins(int64_t cell, int side) const {
    const QuantileSearch *first = sought + cell * sides, *own = first + side;
    return side == 0 || own->key != first->key || own->place != first->place;
  }
  SHEAF_SHARED uint64_t* BinsOf(int64_t cell, int side) const {
    return bins + ((cell * sides + side) << bits);
  }

  QuantileSearch* sought;  ///< `[slices, sides]`.
  int sides;
  uint64_t* bins;  ///< `[slices, sides, 2^bits]`.
  bool of_places;  ///< Otherwise the digit is of the keys.
  int shift, bits;
};

/// Adds this rank's masses to the histograms. Without weights each element has mass 1.
struct HistogramKernel {
  /// Calls `visit(slice, side, begin, end)` for the searches among the elements from `first` up to
  /// `last`, which are counted column by column.
  template <class Key, class Visitor>
  SHEAF_SHARED void ForEachPart(int64_t first, int64_t last, const Visitor& visit) const {
    const Layout& layout = slices.layout;
    while (first < last) {
      const int64_t column = first / layout.rows, member = first - column * layout.rows;
      const int64_t bag = layout.offsets ? BagFinder{nullptr, layout.offsets}.Bisect(
                                               member, 0, static_cast<int32_t>(layout.bags))
                                         : member / layout.longest;
      const KeySlice<Key> slice = slices.At<Key>(bag, column);
      const int64_t begin = member - slice.begin, end = Least(slice.length, begin + last - first);
      for (int side = 0; side < round.sides; ++side) {
        if (round.HasOwnBins(slice.cell, side)) visit(slice, side, begin, end);
      }
      first += end - begin;
    }
  }

  /// Calls `add(digit, mass)` for the elements that are still in play.
  template <class Key, class Add>
  SHEAF_SHARED void Count(const KeySlice<Key>& slice, int side, int64_t begin, int64_t end,
                          const Add& add) const {
    const QuantileSearch sought = round.sought[slice.cell * round.sides + side];
    const bool of_places = round.of_places;
    const int shift = round.shift;
    const uint64_t digits = uint64_t{1} << round.bits,
                   known = of_places ? sought.place : sought.key;
    const auto* own = static_cast<const FloatOf<Key>*>(weights);
    MassScale scale;
    if (own) {
      own += slice.bits - static_cast<const Key*>(slices.bits);
      scale = MassScale(static_cast<const FloatOf<Key>*>(mean_weights)[slice.cell],
                        lengths[slice.cell]);
    }
    for (int64_t position = begin; position < end; ++position) {
      const Key key = slice[position];
      const uint64_t digit =
          ((of_places ? first_place + position : Unsigned(key)) ^ known) >> shift;
      if (digit >= digits || (of_places && Unsigned(key) != sought.key)) continue;
      if (slice.Keeps(position, key) || !slices.omits)
        add(digit, own ? scale(own[slice.where[position]]) : 1);
    }
  }

  KeySlices slices;
  Round round;
  uint64_t first_place;
  const void* weights;       ///< Laid out as the slices are, or null.
  const void* mean_weights;  ///< Of each slice on all the ranks,
  const int64_t* lengths;    ///< and its length there.
};

void RunOnCpu(const HistogramKernel& kernel);
void RunOnCuda(Device device, const HistogramKernel& kernel);

/// Takes each search's digit from the histograms of all the ranks. Those of the first round have a
/// slice's total mass, from which its goals follow.
struct DigitKernel {
  SHEAF_SHARED void operator()(int64_t cell) const {
    if (is_first) Start(cell);
    for (int side = round.sides - 1; side >= 0; --side) {
      const uint64_t* bins = round.BinsOf(cell, round.HasOwnBins(cell, side) ? side : 0);
      QuantileSearch& sought = round.sought[cell * round.sides + side];
      uint64_t digit = 0;
      for (; (digit + 1) >> round.bits == 0 && bins[digit] < sought.mass; ++digit)
        sought.mass -= bins[digit];
      (round.of_places ? sought.place : sought.key) |= digit << round.shift;
    }
  }

  SHEAF_SHARED void Start(int64_t cell) const {
    uint64_t total = 0;
    for (int digit = 0; digit >> round.bits == 0; ++digit) total += round.BinsOf(cell, 0)[digit];
    totals[cell] = static_cast<int64_t>(total);
    shares[cell] = 0;
    if (total == 0) return;
    QuantileSearch* const sought = round.sought + cell * round.sides;
    if (is_weighted) {
      sought->mass = MassToReach(wanted.QOf(cell), total);
      return;
    }
    const QuantileRank rank = RankOf(wanted.method, wanted.QOf(cell), totals[cell]);
    shares[cell] = rank.fraction;
    for (int side = 0; side < round.sides; ++side)
      sought[side].mass = rank.lower + 1 + (rank.fraction > 0 ? side : 0);
  }

  template <std::invocable<int64_t, DigitKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(cells, *this, int64_t{round.sides} << round.bits);
  }

  Round round;
  int64_t cells;
  bool is_first, is_weighted;
  QuantileRequest wanted;
  int64_t* totals;
  double* shares;  ///< How far each quantile lies from the first element to the second.
};

/// Writes one side's elements: their values, or if places were sought the index of each that this
/// rank has, and else -1.
struct FoundKernel {
  SHEAF_SHARED void operator()(int64_t cell) const {
    const QuantileSearch& found = round.sought[cell * round.sides + side];
    if (!round.of_places)
      return slices.key_bytes == 4 ? Write<int32_t>(cell, found) : Write<int64_t>(cell, found);
    const uint64_t position = found.place - first_place;
    const bool is_own = totals[cell] != 0 && position >> kPositionBits == 0;
    const Layout& layout = slices.layout;
    static_cast<int64_t*>(out)[cell] =
        is_own ? layout.IndexOf(layout.Begin(cell / layout.inner), static_cast<int64_t>(position))
               : -1;
  }

  template <class Key>
  SHEAF_SHARED void Write(int64_t cell, const QuantileSearch& found) const {
    const auto key = static_cast<Key>(Unsigned(static_cast<Key>(found.key)));
    const auto size = static_cast<Key>(0 - static_cast<uint64_t>(key));
    static_cast<Key*>(out)[cell] = slices.is_float && key < 0 ? size | ~kHighestKey<Key> : key;
  }

  template <std::invocable<int64_t, FoundKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(slices.layout.bags * slices.layout.inner, *this);
  }

  KeySlices slices;
  Round round;
  int side;
  uint64_t first_place;
  const int64_t* totals;
  void* out;
};

}  // namespace sheaf::detail
