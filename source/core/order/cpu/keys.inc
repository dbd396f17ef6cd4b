// What the CPU's order kernels do a vector of keys at a time. This is included inside the namespace
// of each target.

/// keys[i] = slice[first + i].
template <class Key>
HWY_INLINE void ReadKeys(const KeySlice<Key>& slice, int64_t first, int64_t count, Key* keys) {
  if (slice.where.members) {
    for (int64_t i = 0; i < count; ++i) keys[i] = slice[first + i];
    return;
  }
  using V = Pack<Key>;
  const V descending = slice.descending;
  const V nan_key = slice.nan_key;
  const Mask<Key> is_float = V(slice.is_float) < 0;
  const Key* const bits = slice.bits + first;
  for (int64_t i = 0; i < count; i += V::kLanes) {
    const V key = V::Load(bits + i, count - i);
    const V size = Select(key < 0, FlipBits(key, Lowest<V>()), key);
    const V of_float = Select(size > kInfinityKey<Key>, nan_key, Select(key < 0, -size, size));
    FlipBits(Select(is_float, of_float, key), descending).Store(keys + i, count - i);
  }
  for (int64_t i = 0; slice.mask && i < count; ++i) {
    const Key kept = -Key{slice.mask[(first + i) * slice.mask_stride] != 0};
    keys[i] = (kept & keys[i]) | (~kept & slice.left_out);
  }
}

/// The same for the keys that are not left out. Returns how many they are.
template <class Key>
HWY_INLINE int64_t ReadKept(const KeySlice<Key>& slice, bool omits, int64_t first, int64_t count,
                            Key* keys) {
  ReadKeys(slice, first, count, keys);
  if (!omits) return count;
  int64_t size = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Key key = keys[i];
    keys[size] = key;
    size += slice.is_float ? key != slice.left_out : !slice.IsMasked(first + i);
  }
  return size;
}

inline constexpr int kFewKeys = OrderPolicy::kFewKeys;

template <class Key>
using FewKeys = std::array<Key, kFewKeys>;

template <class Key>
FewKeys<Key> KeysOf(const KeySlice<Key>& slice) {
  FewKeys<Key> keys = {};
  ReadKeys(slice, 0, slice.length, keys.data());
  return keys;
}

enum class Compared { Rank, Equals };

/// For each of the first `count` keys: its place in a stable sort, or how many keys equal it.
template <Compared kCompared, class Key>
HWY_INLINE FewKeys<Key> CompareFew(const FewKeys<Key>& keys, int count) {
  using V = Pack<Key>;
  FewKeys<Key> out;
  int first = 0;
  do {
    const V own = V::Load(&keys[first]);
    V tally = 0;
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) {
      const V other = keys[i];
      tally = Select(kCompared == Compared::Rank ? other < own : other == own, tally + 1, tally);
    }
    tally.Store(&out[first]);
  } while ((first += V::kLanes) < count);
  if constexpr (kCompared == Compared::Rank) {
    // The tallies fall short of this total only if some keys are equal.
    if (std::accumulate(out.begin(), out.begin() + count, Key{0}) == count * (count - 1) / 2)
      return out;
    std::array<uint8_t, kFewKeys> earlier_equals = {};
    for (int i = 0; i < count; ++i) out[i] += earlier_equals[out[i]]++;
  }
  return out;
}
