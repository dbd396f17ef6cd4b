// Sorting from the highest digit down. A stretch is dealt into about as many buckets as it has
// items, by its own range, so that two or three rounds sort keys of any width. This is included
// inside the namespace of each target.

/// The lowest key and the highest.
template <class Key, class Item>
std::pair<Key, Key> EndsOf(const Item* items, int64_t count) {
  Key low = kHighestKey<Key>;
  Key high = ~kHighestKey<Key>;
  for (int64_t i = 0; i < count; ++i) {
    low = Least(low, static_cast<Key>(items[i]));
    high = Greatest(high, static_cast<Key>(items[i]));
  }
  return {low, high};
}

/// How the keys of a stretch fall into buckets, in order.
template <class Key>
class Buckets {
 public:
  /// Floats are spread more evenly by their values than by their bits, unless their tails are
  /// heavy. So rounds take turns at the two.
  template <class Item>
  Buckets(const Item* items, int64_t count, bool by_value)
      : Buckets(EndsOf<Key>(items, count), count, by_value) {}

  Buckets(std::pair<Key, Key> ends, int64_t count, bool by_value)
      : lowest(ends.first), highest(ends.second) {
    const auto [low, high] = ends;
    const int bits = std::min(OrderPolicy::kMostBucketBits, BitsFor(count));
    const Unsigned span = static_cast<Unsigned>(high) - static_cast<Unsigned>(low);
    shift_ = std::max(0, static_cast<int>(std::bit_width(span)) - bits);
    size = static_cast<int>(span >> shift_) + 1;
    if (!by_value || shift_ == 0 || low <= -kInfinityKey<Key> || high >= kInfinityKey<Key>) return;
    const double scale = ((1 << bits) - 1) / (ValueOf(high) - ValueOf(low));
    if (!(scale > 0 && scale < HUGE_VAL)) return;
    scale_ = scale;
    size = 1 << bits;
  }

  bool is_by_value() const { return scale_ != 0; }
  /// Whether the keys in a bucket are all equal.
  bool is_exact() const { return shift_ == 0; }

  template <class Item>
  void Find(const Item* items, int64_t count, uint16_t* out) const {
    const Buckets own = *this;  // A local copy cannot alias what it writes.
    if (is_by_value()) {
      const double base = ValueOf(lowest);
      for (int64_t i = 0; i < count; ++i)
        out[i] = static_cast<int>((ValueOf(static_cast<Key>(items[i])) - base) * own.scale_);
    } else {
      for (int64_t i = 0; i < count; ++i)
        out[i] = (static_cast<Unsigned>(static_cast<Key>(items[i])) - own.lowest) >> own.shift_;
    }
  }

  Key lowest, highest;
  int size;

 private:
  using Unsigned = std::make_unsigned_t<Key>;

  /// It rises with the key, whichever way the floats are ordered.
  static HWY_INLINE double ValueOf(Key key) {
    const Key sign = -Key{key < 0};
    return BitCast<FloatOf<Key>>(((key ^ sign) - sign) | (sign & ~kHighestKey<Key>));
  }

  int shift_;
  double scale_ = 0;
};

/// Items, and as much room beside them.
template <class Key>
struct Stretch {
  Stretch Part(int64_t begin, int64_t end) const {
    return {items + begin, spare + begin, buckets + begin, end - begin, is_float};
  }
  Stretch Swapped() const { return {spare, items, buckets, count, is_float}; }

  Placed<Key>*items, *spare;
  uint16_t* buckets;
  int64_t count;
  bool is_float;
};

template <class Key>
Stretch<Key> EmptyRoomFor(const KeySlice<Key>& slice, Workspace& workspace) {
  const int64_t count = slice.length;
  auto* const items = workspace.Take<Placed<Key>>(2 * count + count / 8 + 2);
  return {items, items + count + 1, reinterpret_cast<uint16_t*>(items + 2 * count + 1), count,
          slice.is_float != 0};
}

/// Room for a slice, with its keys as a plain array in the `spare` half.
template <class Key>
Stretch<Key> RoomFor(const KeySlice<Key>& slice, Workspace& workspace) {
  const Stretch<Key> room = EmptyRoomFor(slice, workspace);
  ReadKeys(slice, 0, slice.length, reinterpret_cast<Key*>(room.spare));
  return room;
}

/// An item of a stretch. A plain key has its own position.
template <class Key>
HWY_INLINE Placed<Key> ItemAt(const Key* keys, int64_t i) {
  return {keys[i], i};
}
template <class Key>
HWY_INLINE Placed<Key> ItemAt(const Placed<Key>* items, int64_t i) {
  return items[i];
}

/// A stable sort by insertion, for items that are nearly in order. `to` may be `from`.
template <class Key, class Item>
HWY_INLINE void Insert(const Item* from, int64_t count, Placed<Key>* to) {
  for (int64_t i = 0; i < count; ++i) {
    const Placed<Key> item = ItemAt<Key>(from, i);
    int64_t place = i;
    for (; place > 0 && item.key < to[place - 1].key; --place) to[place] = to[place - 1];
    to[place] = item;
  }
}

/// Sends the items [begin, end) of `from` each to the next of its bucket's `places`.
template <class Key, class Item>
HWY_INLINE void Deal(const Stretch<Key> stretch, const Item* from, int64_t begin, int64_t end,
                     int64_t* places) {
  for (int64_t i = begin; i < end; ++i) {
    Placed<Key>* const to = stretch.items + places[stretch.buckets[i]]++;
    *to = ItemAt<Key>(from, i);
    __builtin_prefetch(to + 4, 1);
  }
}

/// Sorts `from` stably into the stretch's items. It may be in the spare half, which is overwritten.
template <class Key, class Item>
void SortInto(const Stretch<Key> stretch, const Item* from, bool by_value) {
  const int64_t count = stretch.count;
  Placed<Key>* const items = stretch.items;
  if (count <= OrderPolicy::kMostUndealt) return Insert(from, count, items);
  const Buckets<Key> buckets(from, count, by_value && stretch.is_float);
  if (buckets.lowest == buckets.highest) return Insert(from, count, items);
  buckets.Find(from, count, stretch.buckets);
  std::vector<int64_t> places(buckets.size);
  for (int64_t i = 0; i < count; ++i) ++places[stretch.buckets[i]];
  int64_t begin = 0;
  for (int64_t& place : places) begin += std::exchange(place, begin);
  Deal(stretch, from, 0, count, places.data());
  if (buckets.is_exact()) return;
  // Runs of small buckets are left to one insertion.
  int64_t done = begin = 0;
  for (const int64_t end : places) {
    if (end - begin > OrderPolicy::kMostUndealt) {
      Insert(items + done, begin - done, items + done);
      // The front of the spare half stays in the cache.
      std::copy(items + begin, items + end, stretch.spare);
      SortInto<Key>({items + begin, stretch.spare, stretch.buckets, end - begin, stretch.is_float},
                    stretch.spare, !buckets.is_by_value());
      done = end;
    }
    begin = end;
  }
  Insert(items + done, count - done, items + done);
}

/// A slice's keys and positions, in a stable order. They are in the workspace.
template <class Key>
const Placed<Key>* Sorted(const KeySlice<Key>& slice, Workspace& workspace) {
  if (slice.length <= kFewKeys) {
    const auto count = static_cast<int>(slice.length);
    const FewKeys<Key> keys = KeysOf(slice);
    const FewKeys<Key> ranks = CompareFew<Compared::Rank>(keys, count);
    auto* const items = workspace.Take<Placed<Key>>(kFewKeys);
    for (int i = 0; i < count; ++i) items[ranks[i]] = {keys[i], i};
    return items;
  }
  const Stretch<Key> room = RoomFor(slice, workspace);
  SortInto(room, reinterpret_cast<const Key*>(room.spare), true);
  return room.items;
}
