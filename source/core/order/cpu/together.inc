// Sorting a long slice on all the threads. They share the first round of buckets.inc, and then its
// buckets. This is included inside the namespace of each target.

/// Like SortInto. A stable order is unique, so the number of threads cannot change it.
template <class Key, class Item>
void SortTogether(const Stretch<Key> stretch, const Item* from, bool by_value) {
  const int64_t count = stretch.count;
  const ThreadParts parts(count);
  if (parts.size() == 1) return SortInto(stretch, from, by_value);
  std::vector<Key> ends(2 * parts.size());
  parts.ForEach([&](int64_t part, int64_t begin, int64_t end) {
    std::tie(ends[2 * part], ends[2 * part + 1]) = EndsOf<Key>(from + begin, end - begin);
  });
  const Buckets<Key> buckets(EndsOf<Key>(ends.data(), std::ssize(ends)), count,
                             by_value && stretch.is_float);

  std::vector<std::vector<int64_t>> places(parts.size());
  parts.ForEach([&](int64_t part, int64_t begin, int64_t end) {
    buckets.Find(from + begin, end - begin, stretch.buckets + begin);
    places[part].resize(buckets.size);
    for (int64_t i = begin; i < end; ++i) ++places[part][stretch.buckets[i]];
  });
  std::vector<int64_t> begins(buckets.size + 1);
  for (int64_t bucket = 0, total = 0; bucket < buckets.size; begins[++bucket] = total) {
    for (std::vector<int64_t>& own : places) total += std::exchange(own[bucket], total);
  }
  parts.ForEach([&](int64_t part, int64_t begin, int64_t end) {
    Deal(stretch, from, begin, end, places[part].data());
  });
  if (buckets.is_exact()) return;

  // Each bucket goes back to the spare half, and is sorted from there.
  const auto sort = [&](int64_t bucket, bool large_ones) {
    const Stretch<Key> own = stretch.Part(begins[bucket], begins[bucket + 1]);
    if ((own.count > count / parts.size()) != large_ones) return;
    std::copy_n(own.items, own.count, own.spare);
    SortTogether(own, own.spare, !buckets.is_by_value());
  };
  ParallelFor(buckets.size, count, [&](int64_t bucket) { sort(bucket, false); });
  for (int64_t bucket = 0; bucket < buckets.size; ++bucket) sort(bucket, true);
}

/// Like Sorted, on all the threads unless the slice is short or they have other slices.
template <class Key>
const Placed<Key>* SortedTogether(const KeySlice<Key>& slice, const ThreadParts& parts,
                                  Workspace& workspace) {
  if (parts.size() == 1) return Sorted(slice, workspace);
  const Stretch<Key> room = EmptyRoomFor(slice, workspace);
  Key* const keys = reinterpret_cast<Key*>(room.spare);
  parts.ForEach([&](int64_t /*part*/, int64_t begin, int64_t end) {
    ReadKeys(slice, begin, end - begin, keys + begin);
  });
  SortTogether(room, keys, true);
  return room.items;
}
