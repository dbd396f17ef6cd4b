// The kernels that find where order statistics are. Their values are fetched afterwards.
#pragma once

#include <cstdint>

#include "sheaf/core/order/ranks.h"
#include "sheaf/core/order/slices.h"

namespace sheaf::detail {

struct ModeKernel {
  template <class Key>
  SHEAF_SHARED void Emit(const KeySlice<Key>& slice, int64_t position, int64_t count) const {
    indices[slice.cell] = count == 0 ? -1 : slices.layout.IndexOf(slice.begin, position);
    counts[slice.cell] = count;
  }

  KeySlices slices;
  int64_t* indices;
  int64_t* counts;
  const int64_t* kept;  ///< For a GPU: if elements are left out, how many of each slice are not.
};

void RunOnCpu(const ModeKernel& kernel);
void RunOnCuda(Device device, const ModeKernel& kernel);

/// A stable sort. With `top`, it writes up to that many indices for each slice into
/// `[bags, top, inner]`; with 0, all of them into the slice's own places. With `keys`, a GPU writes
/// those instead, for all the slices end to end, and their positions if there are `indices`.
struct SortKernel {
  template <class Key>
  SHEAF_SHARED void Emit(const KeySlice<Key>& slice, int64_t rank, int64_t position) const {
    if (rank >= (top > 0 ? Least(top, slice.length) : slice.length)) return;
    const Layout& layout = slices.layout;
    const int64_t row = top > 0 ? slice.bag * top + rank : layout.RowOf(slice.begin + rank);
    indices[row * layout.inner + slice.column] = layout.IndexOf(slice.begin, position);
  }

  template <class Key>
  SHEAF_SHARED void Emit(const KeySlice<Key>& slice, int64_t rank, Placed<Key> element) const {
    if (!keys) return Emit(slice, rank, element.position);
    if (rank >= slice.length) return;
    static_cast<Key*>(keys)[slice.start + rank] = element.key;
    if (indices) indices[slice.start + rank] = element.position;
  }

  KeySlices slices;
  int64_t top;
  int64_t* indices;
  void* keys = nullptr;
};

void RunOnCpu(const SortKernel& kernel);
void RunOnCuda(Device device, const SortKernel& kernel);

/// The positions in its slice of the two elements that a quantile lies between. They are the same
/// if one is enough, and in a slice with a NaN they are the first one's.
struct alignas(16) Neighbours {
  static constexpr int64_t kEmpty = -1;
  static constexpr int64_t kBadWeights = -2;

  int64_t lower, upper;
};

/// Finds one quantile of each slice.
struct SelectKernel {
  /// What is sought: the first element in order at which the cumulative mass reaches `mass`, and
  /// with `next` the one after it too. Without weights each element has mass 1.
  struct Goal {
    uint64_t mass;
    bool next;
  };

  /// What is left out comes before the `count` others; with weights, it has no mass.
  SHEAF_SHARED Goal GoalOf(int64_t cell, uint64_t total, int64_t count) const {
    if (top > 0) return {Least<uint64_t>(top, total), false};
    return GoalAt(wanted.QOf(cell), total, count);
  }
  SHEAF_SHARED Goal GoalAt(double q, uint64_t total, int64_t count) const {
    if (weights) return {MassToReach(q, total), false};
    if (count == 0) return {1, false};
    const QuantileRank rank = RankOf(wanted.method, q, count);
    return {total - count + rank.lower + 1, rank.fraction > 0};
  }

  /// Whether none of the slice's weights is negative, infinite or NaN.
  template <class Key>
  SHEAF_SHARED bool HasGoodWeights(const KeySlice<Key>& slice) const {
    return static_cast<const FloatOf<Key>*>(least_weights)[slice.cell] >= 0 &&
           static_cast<const FloatOf<Key>*>(mean_weights)[slice.cell] < HUGE_VAL;
  }

  /// The mass at each position of a slice with good weights.
  template <class Key>
  struct Masses {
    SHEAF_SHARED uint64_t operator[](int64_t position) const {
      return scale(weights[where[position]]);
    }

    const FloatOf<Key>* weights;
    SlicePositions where;
    MassScale scale;
  };

  template <class Key>
  SHEAF_SHARED Masses<Key> MassesOf(const KeySlice<Key>& slice) const {
    using T = FloatOf<Key>;
    return {static_cast<const T*>(weights) + (slice.bits - static_cast<const Key*>(slices.bits)),
            slice.where, MassScale(static_cast<const T*>(mean_weights)[slice.cell], slice.length)};
  }

  KeySlices slices;
  QuantileRequest wanted = {};
  Neighbours* out = nullptr;
  const void* weights = nullptr;  ///< Laid out as the slices are.
  const void* mean_weights = nullptr;
  const void* least_weights = nullptr;
  /// On a GPU, unless 0: the last of the first so many is sought, in slices that are not short. NaN
  /// is then a key like any other.
  int64_t top = 0;
  /// On a GPU, if elements are left out and there are no weights: gets how many of each slice are
  /// not.
  int64_t* kept = nullptr;
};

void RunOnCpu(const SelectKernel& kernel);
void RunOnCuda(Device device, const SelectKernel& kernel);

/// Finds `count` quantiles of each slice, which share their passes where that is quicker.
struct QuantilesKernel {
  int64_t cells() const { return select.slices.layout.bags * select.slices.layout.inner; }
  Neighbours& OutOf(int64_t i, int64_t cell) const { return select.out[i * cells() + cell]; }
  SelectKernel At(int64_t i) const {
    SelectKernel one = select;
    one.wanted.q = qs[i];
    one.out = &OutOf(i, 0);
    return one;
  }

  SelectKernel select;  ///< Its `out` is `[count, cells]`. Only one quantile can have `own_qs`.
  const double* qs;     ///< On the host.
  int64_t count;
};

/// Whether a GPU sorts for so many quantiles, and then needs to be told how many elements are kept.
/// A sort takes about as long as this many selections.
inline bool GpuSortsFor(int64_t count, const Layout& sizes) {
  const int64_t length = sizes.rows / Greatest<int64_t>(sizes.bags, 1);
  return count > (length <= 32 ? 4 : length <= 4096 ? 8 : 20);
}

void RunOnCpu(const QuantilesKernel& kernel);
void RunOnCuda(Device device, const QuantilesKernel& kernel);

}  // namespace sheaf::detail
