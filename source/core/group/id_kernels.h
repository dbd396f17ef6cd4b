// Numbering ids without sorting them all: through a table with a place for every id of their range,
// or through a hash table. What is in which slot depends on timing, but the numbers do not.
#pragma once

#include "sheaf/core/group/kernels.h"
#include "sheaf/core/kernel/hash.h"

namespace sheaf::detail {

struct IdPolicy {
  /// So few ids are sorted. On a GPU that is many, as a table takes more waits.
  static constexpr int64_t kSorted = 1 << 10;
  static constexpr int64_t kSortedOnGpu = 1 << 19;
  static constexpr int64_t kSampleFactor = 4;  ///< Times the root of the number of ids.
  static constexpr int64_t kPlacesPerId = 2;   ///< At most, in a table for their range.

  /// A hash table has so many slots for each id that is expected, and more while it fits a cache.
  static constexpr int64_t kSlotsPerId = 2;
  static constexpr int64_t kCachedSlotsPerId = 32;
  static constexpr int64_t kCachedSlots = 1 << 15;
  static constexpr int kMostProbes = 128;  ///< Before it counts as full,
  static constexpr int64_t kGrowth = 8;    ///< and one that is so much larger is tried.
  static constexpr int64_t kPrefetched = 24;

  /// A guess draws so many ids for each that is expected, and no more than this share of all.
  static constexpr int64_t kDrawsPerId = 32;
  static constexpr int64_t kDrawnShare = 32;

  /// The CPU numbers more distinct ids than this by parts, as each new one in a shared table costs
  /// every thread a miss in its cache; unless one part would have this share of all.
  static int64_t MostHashed(int threads) { return (1 << 18) / std::max(threads, 2); }
  static constexpr int64_t kCrowdedShare = 16;
};

template <class T>
SHEAF_SHARED T LoadAtomically(const T* from) {
#ifdef __CUDA_ARCH__
  return *static_cast<const volatile T*>(from);
#else
  return __atomic_load_n(from, __ATOMIC_RELAXED);
#endif
}

/// Writes `value` if `to` holds `expected`, and returns what it held.
template <class T>
SHEAF_SHARED T Replace(T* to, T expected, T value) {
#ifdef __CUDA_ARCH__
  using Word = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
  return static_cast<T>(atomicCAS(reinterpret_cast<Word*>(to), Word(expected), Word(value)));
#else
  __atomic_compare_exchange_n(to, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
#endif
}

/// A kernel that calls `body(i)` for each i up to `count`.
template <class Body>
struct Each {
  void operator()(const auto& loop) const { loop(count, body); }

  int64_t count;
  Body body;
};

/// Draws from the ids, with replacement.
struct SampleIds {
  SHEAF_SHARED void operator()(int64_t i) const {
    sample[i] = ids[static_cast<int64_t>((Hash(i + 1) >> 32) * count >> 32)];
  }

  Indices ids;
  int64_t count;
  int64_t* sample;
};

struct MarkIds {
  SHEAF_SHARED void operator()(int64_t i) const {
    int32_t* const place = places + (ids[i] - lowest);
    if (LoadAtomically(place) != 0) return;
#ifdef __CUDA_ARCH__
    *place = 1;
#else
    __atomic_store_n(place, 1, __ATOMIC_RELAXED);
#endif
  }

  Indices ids;
  int64_t lowest;
  int32_t* places;
};

/// What tallies share that count some of their items, and list those.
struct Listing {
  struct Total {
    SHEAF_SHARED Total operator+(const Total& b) const { return {listed + b.listed}; }
    int32_t listed = 0;
  };

  SHEAF_SHARED void Conclude(const Total& all) const { *count = all.listed; }
  static SHEAF_SHARED bool Places(const Total& /*all*/) { return true; }

  int64_t* count;
};

/// Replaces each mark with its number, and lists the ids that have one.
struct MarksTally : Listing {
  SHEAF_SHARED int32_t Read(int64_t i) const { return places[i]; }
  static SHEAF_SHARED Total Of(int64_t /*i*/, int32_t mark) { return {mark}; }
  SHEAF_SHARED void Place(int64_t i, int32_t mark, const Total& /*own*/, const Total& before,
                          const Total& /*all*/) const {
    places[i] = before.listed;
    if (mark != 0) distinct.Set(before.listed, lowest + i);
  }

  int32_t* places;
  int64_t lowest;
  Indices distinct;
};

/// An open table of 2^bits slots. Two more follow: one that is not free if kFree itself is among
/// the ids, and one that is not if the table is too full.
struct IdTable {
  static constexpr int64_t kFree = INT64_MIN;

  SHEAF_SHARED int64_t size() const { return int64_t{1} << bits; }
  SHEAF_SHARED int64_t HomeOf(int64_t id) const {
    return static_cast<int64_t>(Hash(id) >> (64 - bits));
  }
  SHEAF_SHARED bool IsFull() const { return LoadAtomically(slots + size() + 1) != kFree; }

  /// The id's slot, unless the table is full.
  SHEAF_SHARED int64_t Insert(int64_t id) const {
    if (id == kFree) return Raise(size());
    int64_t slot = HomeOf(id);
    for (int probe = 0; probe < IdPolicy::kMostProbes; ++probe) {
      const int64_t seen = LoadAtomically(slots + slot);
      if (seen == id) return slot;
      if (seen == kFree) {
        const int64_t rival = Replace(slots + slot, kFree, id);
        if (rival == kFree || rival == id) return slot;
      }
      slot = (slot + 1) & (size() - 1);
    }
    return Raise(size() + 1);
  }

  /// The id's slot or -1, once nothing more is inserted.
  int64_t Find(int64_t id) const {
    if (id == kFree) return slots[size()] == kFree ? -1 : size();
    int64_t slot = HomeOf(id);
    for (int probe = 0; slots[slot] != id; slot = (slot + 1) & (size() - 1)) {
      if (slots[slot] == kFree || ++probe == IdPolicy::kMostProbes) return -1;
    }
    return slot;
  }

  SHEAF_SHARED int64_t Raise(int64_t flag) const {
    if (LoadAtomically(slots + flag) == kFree) Replace(slots + flag, kFree, int64_t{0});
    return flag;
  }

  int64_t* slots;
  int bits;
};

struct InsertIds {
  SHEAF_SHARED void operator()(int64_t i) const {
    if (table.IsFull()) return;
#ifndef __CUDA_ARCH__
    if (table.size() > IdPolicy::kCachedSlots)
      __builtin_prefetch(table.slots + table.HomeOf(ids[Least(i + IdPolicy::kPrefetched, last)]));
#endif
    slots[i] = static_cast<int32_t>(table.Insert(ids[i]));
  }

  Indices ids;
  int64_t last;
  IdTable table;
  int32_t* slots;
};

/// On the CPU, writes the keys of some rows from the numbers of their ids' slots. It is false if an
/// id is not in the table.
template <class Key>
struct FindIds {
  bool operator()(int64_t begin, int64_t end) const {
    const FindIds own = *this;  // A local copy cannot alias what it writes.
    for (int64_t i = begin; i < end; ++i) {
      const int64_t slot = own.table.Find(own.ids[i]);
      if (slot < 0) return false;
      own.keys[i] = static_cast<Key>(own.numbers[slot]);
    }
    return true;
  }

  Indices ids;
  IdTable table;
  const int32_t* numbers;
  Key* keys;
};

/// Lists the ids in a table, and their slots.
struct SlotsTally : Listing {
  SHEAF_SHARED int64_t Read(int64_t i) const { return table.slots[i]; }
  static SHEAF_SHARED Total Of(int64_t /*i*/, int64_t id) { return {id != IdTable::kFree ? 1 : 0}; }
  SHEAF_SHARED void Place(int64_t i, int64_t id, const Total& own, const Total& before,
                          const Total& /*all*/) const {
    // Without a branch, which could not be predicted: a free slot writes to the spare last place.
    const int64_t at = own.listed != 0 ? before.listed : table.size() + 1;
    ids[at] = i == table.size() ? IdTable::kFree : id;
    slots[at] = static_cast<int32_t>(i);
  }

  IdTable table;
  int64_t* ids;
  int32_t* slots;
};

/// Gives each slot the rank of its id.
struct RankSlots {
  SHEAF_SHARED void operator()(int64_t rank) const {
    numbers[slots[order[rank]]] = static_cast<int32_t>(rank);
    distinct.Set(rank, ids[order[rank]]);
  }

  const int64_t* ids;
  const int32_t* slots;
  const int32_t* order;
  int32_t* numbers;
  Indices distinct;
};

/// Writes each row's key, which is the number at its place in a table.
template <class Key>
struct LookUpIds {
  SHEAF_SHARED void operator()(int64_t i) const {
    keys[i] = static_cast<Key>(numbers[places[i] - lowest]);
  }

  Indices places;
  int64_t lowest;
  const int32_t* numbers;
  Key* keys;
};

/// One id for each pair of keys, in their order.
struct PairKeys {
  SHEAF_SHARED void operator()(int64_t i) const { ids[i] = first[i] * seconds + second[i]; }

  Keys first, second;
  int64_t seconds;
  int64_t* ids;
};

struct UnpairKeys {
  SHEAF_SHARED void operator()(int64_t i) const {
    first[i] = ids[i] / seconds;
    second[i] = ids[i] - first[i] * seconds.divisor();
  }

  const int64_t* ids;
  Divider seconds;
  int64_t *first, *second;
};

}  // namespace sheaf::detail
