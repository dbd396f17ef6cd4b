// A radix sort, which takes about the same time for any data. This is included inside the namespace
// of each target.

/// Whether writes to the digits' `places` would evict each other from the cache. Evenly spaced keys
/// put them a power of two apart, and so all in one of its sets.
template <class Item>
bool AreCrowded(const int64_t* places, int64_t count) {
  if (count <= OrderPolicy::kCachedItems) return false;
  int in_set[OrderPolicy::kCacheSets] = {};
  for (int d = 1; d < 256; ++d) {
    if (places[d] > places[d - 1] &&
        ++in_set[places[d] * sizeof(Item) / OrderPolicy::kLineBytes % OrderPolicy::kCacheSets] >
            OrderPolicy::kMostInSet)
      return true;
  }
  return false;
}

/// Sends each item to the next of its digit's `places`, several at a time.
template <class Item, class Digit>
void DealBuffered(const Item* items, int64_t count, const Digit& digit, int64_t* places,
                  Item* out) {
  Item held[256][OrderPolicy::kHeldItems];
  int filled[256] = {};
  for (int64_t i = 0; i < count; ++i) {
    const int d = digit(items[i]);
    held[d][filled[d]] = items[i];
    if (++filled[d] < OrderPolicy::kHeldItems) continue;
    std::memcpy(out + places[d], held[d], sizeof(held[d]));
    places[d] += std::exchange(filled[d], 0);
  }
  for (int d = 0; d < 256; ++d) std::copy_n(held[d], filled[d], out + places[d]);
}

/// Sorts `count` items stably, a byte of their keys at a time, with room for as many after them.
/// Returns the half that they end up in.
template <class Key, class Item>
Item* SortByRadix(Item* items, int64_t count) {
  constexpr int kPasses = sizeof(Key);
  const auto digit = [](const Item& item, int pass) {
    return static_cast<uint8_t>((static_cast<Key>(item) ^ ~kHighestKey<Key>) >> 8 * pass);
  };
  Key varying = 0;
  for (int64_t i = 0; i < count; ++i)
    varying |= static_cast<Key>(items[i]) ^ static_cast<Key>(items[0]);
  Item* spare = items + count;
  for (int pass = 0; pass < kPasses; ++pass) {
    if (static_cast<uint8_t>(varying >> 8 * pass) == 0) continue;
    // Two halves go side by side, so that equal digits do not wait for each other's counter.
    const int64_t half = count / 2;
    const Item* const second = items + half;
    int64_t places[2][256] = {};
    for (int64_t i = 0; i < half; ++i) {
      ++places[0][digit(items[i], pass)];
      ++places[1][digit(second[i], pass)];
    }
    if (count % 2 == 1) ++places[1][digit(second[half], pass)];
    int64_t total = 0;
    for (int d = 0; d < 256; ++d) {
      for (auto& of_half : places) total += std::exchange(of_half[d], total);
    }
    if (AreCrowded<Item>(places[0], count)) {
      DealBuffered(
          items, count, [&](const Item& item) { return digit(item, pass); }, places[0], spare);
    } else {
      for (int64_t i = 0; i < half; ++i) {
        const Item a = items[i];
        const Item b = second[i];
        spare[places[0][digit(a, pass)]++] = a;
        spare[places[1][digit(b, pass)]++] = b;
      }
      if (count % 2 == 1) spare[places[1][digit(second[half], pass)]] = second[half];
    }
    std::swap(items, spare);
  }
  return items;
}
