// Grouping by a sort of the bits in which the ids differ, and the kernels that describe bags.
#pragma once

#include <algorithm>
#include <concepts>
#include <limits>

#include "sheaf/core/kernel/tally.h"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// How far `id` is above `lowest`, which may not fit in a signed number.
SHEAF_SHARED uint64_t Above(int64_t id, int64_t lowest) {
  return static_cast<uint64_t>(id) - static_cast<uint64_t>(lowest);
}

struct SpanTally {
  struct Total {
    SHEAF_SHARED Total operator+(const Total& b) const {
      return {Least(lowest, b.lowest), Greatest(highest, b.highest)};
    }
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
  };

  SHEAF_SHARED int64_t Read(int64_t i) const { return ids[i]; }
  static SHEAF_SHARED Total Of(int64_t /*i*/, int64_t id) { return {id, id}; }
  SHEAF_SHARED void Conclude(const Total& all) const {
    span[0] = all.lowest;
    span[1] = all.highest;
  }

  Indices ids;
  int64_t* span;
};

/// A stable sort of ids that are all less than 2^bits above the lowest.
struct SortIdsKernel {
  Indices ids;
  int64_t count, lowest;
  int bits;
  Indices sorted;  ///< Gets how far each is above the lowest; wide if that needs more than 32 bits.
  int32_t* positions;
};

void RunOnCpu(const SortIdsKernel& kernel);
void RunOnCuda(Device device, const SortIdsKernel& kernel);

/// Numbers ids that are all less than 2^bits above the lowest, on the CPU. They are dealt into
/// *parts* by their high bits, so that each part's table and sort stay in a cache.
struct NumberPartsKernel {
  static constexpr int kMostPartBits = 10;
  static constexpr int64_t kIdsPerPart = 4096;

  int part_bits() const {
    return std::clamp(BitsFor(count / kIdsPerPart), 1, Least(bits, kMostPartBits));
  }
  int64_t PartOf(int64_t id) const {
    return static_cast<int64_t>(Above(id, lowest) >> (bits - part_bits()));
  }

  Indices ids;
  int64_t count, lowest;
  int bits;
  int32_t* keys = nullptr;
  Indices distinct = {};  ///< With room for all the ids.
};

/// Returns how many are distinct.
int64_t NumberOnCpu(const NumberPartsKernel& kernel);

/// Makes a bag of each run of sorted ids. There must be room for as many bags as ids.
struct RunsTally {
  struct Total {
    SHEAF_SHARED Total operator+(const Total& b) const { return {runs + b.runs}; }
    int32_t runs = 0;
  };

  /// Whether a run starts here.
  SHEAF_SHARED int32_t Read(int64_t i) const {
    return i == 0 || sort.sorted[i] != sort.sorted[i - 1] ? 1 : 0;
  }
  static SHEAF_SHARED Total Of(int64_t /*i*/, int32_t starts) { return {starts}; }
  SHEAF_SHARED void Conclude(const Total& all) const {
    *runs = all.runs;
    split[all.runs] = sort.count;
  }
  static SHEAF_SHARED bool Places(const Total& /*all*/) { return true; }
  SHEAF_SHARED void Place(int64_t i, int32_t starts, const Total& /*own*/, const Total& before,
                          const Total& all) const {
    const int32_t row = sort.positions[i];
    split[i + 1 + all.runs] = row;
    owners[row] = before.runs + starts - 1;
    if (!starts) return;
    split[before.runs] = i;
    const uint64_t above =
        sort.sorted.wide ? sort.sorted[i] : static_cast<uint32_t>(sort.sorted[i]);
    keys.Set(before.runs, static_cast<int64_t>(above + sort.lowest));
  }

  SortIdsKernel sort;
  int64_t* runs;
  int64_t* split;  ///< The offsets, and after them the members.
  int32_t* owners;
  Indices keys;
};

/// Writes each row's bag.
struct BagOfRowsKernel {
  SHEAF_SHARED int64_t BagOf(int64_t row) const { return owners.data ? owners[row] : 0; }
  SHEAF_SHARED void operator()(int64_t row) const { out[row] = BagOf(row); }
  template <std::invocable<int64_t, BagOfRowsKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(rows, *this);
  }

  int64_t rows;
  Keys owners;  ///< Null if there is one bag.
  int64_t* out;
};

/// For bags that were chosen from others, writes the row that each row was there.
struct OriginsKernel {
  SHEAF_SHARED void operator()(int64_t row) const {
    const int64_t bag = chosen.BagOf(row);
    chosen.out[row] = from.RowOf(from.Begin(which[bag]) + row - offsets[bag]);
  }
  template <std::invocable<int64_t, OriginsKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(chosen.rows, *this);
  }

  BagOfRowsKernel chosen;
  const int64_t* which;
  const int64_t* offsets;
  Layout from;
};

}  // namespace sheaf::detail
