// Finds a member's bag in constant time, from two bits for each member.
#pragma once

#include <concepts>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

struct BagFinder {
  /// For 32 members: the bag of the first, and which of the others start one. The first's own bit
  /// says that empty bags lie among them, which the bits do not count.
  struct alignas(8) Mark {
    /// Too low if there are empty bags.
    SHEAF_SHARED int32_t CountedBagOf(int64_t member) const {
      return static_cast<int32_t>(bag) + CountBits((starts & ~1U) << (31 - (member & 31)));
    }

    uint32_t starts, bag;
  };

  /// The bag of `member`, which is in [low, low + count).
  SHEAF_SHARED int32_t Bisect(int64_t member, int32_t low, int32_t count) const {
    for (; count > 1; count -= count / 2) {
      if (offsets[low + count / 2] <= member) low += count / 2;
    }
    return low;
  }

  /// The same for a bag that is at `low` or soon after it.
  SHEAF_SHARED int32_t Gallop(int64_t member, int32_t low) const {
    int64_t step = 1;
    for (; step < bags - low && offsets[low + step] <= member; step *= 2)
      low += static_cast<int32_t>(step);
    return Bisect(member, low, static_cast<int32_t>(Least<int64_t>(step, bags - low)));
  }

  SHEAF_SHARED int32_t BagOf(int64_t member, const Mark& mark) const {
    const int32_t bag = mark.CountedBagOf(member);
    return mark.starts & 1 ? Gallop(member, bag) : bag;
  }
  SHEAF_SHARED int32_t BagOf(int64_t member) const { return BagOf(member, marks[member >> 5]); }

  const Mark* marks = nullptr;
  const int64_t* offsets = nullptr;
  int64_t bags = 0;
};

/// For a layout with offsets; the marks live as long as its source does.
BagFinder FinderFor(const Layout& layout, Device device);

/// Writes the marks. An index searches for its first bag, and walks on through a few marks.
struct MarksKernel {
  SHEAF_SHARED void operator()(int64_t i) const {
    const int64_t first = i * stride * 32;
    int32_t bag = finder.Bisect(first, 0, static_cast<int32_t>(finder.bags));
    for (int64_t begin = first; begin < Least(first + stride * 32, members); begin += 32) {
      const int64_t end = Least(begin + 32, members);
      bag = finder.Gallop(begin, bag);
      BagFinder::Mark mark{0, static_cast<uint32_t>(bag)};
      for (int64_t next = 0; !(mark.starts & 1) && (next = finder.offsets[bag + 1]) < end; ++bag) {
        const uint32_t bit = 1U << (next & 31);
        mark.starts |= mark.starts & bit ? 1 : bit;
      }
      marks[begin >> 5] = mark;
    }
  }

  template <std::invocable<int64_t, MarksKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(CeilDiv(members, stride * 32), *this, 32 * stride);
  }

  BagFinder finder;
  int64_t members, stride;
  BagFinder::Mark* marks;
};

/// Writes each member's bag: at its row if `rows` are given, and else at its own place.
struct OwnersKernel {
  SHEAF_SHARED void operator()(int64_t member) const {
    owners[rows ? rows[member] : member] = finder.BagOf(member);
  }

  template <std::invocable<int64_t, OwnersKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(members, *this);
  }

  int64_t members;
  const int64_t* rows;
  BagFinder finder;
  int32_t* owners;
};

/// Turns each member into an edge from its bag to its row. Without marks, it searches for the bag.
struct ReverseKernel {
  SHEAF_SHARED void operator()(int64_t member) const {
    sources[member] = finder.marks ? finder.BagOf(member)
                                   : finder.Bisect(member, 0, static_cast<int32_t>(finder.bags));
    if (are_bytes) static_cast<uint8_t*>(keys)[member] = static_cast<uint8_t>(rows[member]);
    if (!are_bytes) static_cast<int32_t*>(keys)[member] = static_cast<int32_t>(rows[member]);
  }

  template <std::invocable<int64_t, ReverseKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(members, *this);
  }

  int64_t members;
  const int64_t* rows;
  BagFinder finder;
  int64_t* sources;
  void* keys;
  bool are_bytes;
};

}  // namespace sheaf::detail
