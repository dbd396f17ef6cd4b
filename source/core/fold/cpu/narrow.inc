// Folds rows that fit in a vector, so that the state stays in registers.
// fold.cpp includes this inside the namespace of each target.

/// Folds whole bags from `first` on, or with `part` that piece of one.
template <class J, class T = typename J::T>
HWY_NOINLINE void FoldNarrow(const J& job, int64_t first, int64_t bags, const Piece* part,
                             Planes<T> states) {
  using V = typename J::V;
  using State = typename J::State;
  using Stored = typename J::Stored;
  const auto reducer = job.MakeReducer();
  const Layout layout = job.layout;
  const int64_t inner = layout.inner;
  const Stored* const x = static_cast<const Stored*>(job.kernel.x);
  for (int64_t bag = first; bag < first + bags; ++bag, states = states + inner) {
    const Piece piece = part ? *part : Piece{bag, layout.Begin(bag), layout.Begin(bag + 1), -1};
    if (job.GoesAbreast(piece.end - piece.begin)) {
      typename J::Room spare;
      FoldAbreast(job, piece, spare.planes());
      J::StoreState(J::LoadState(spare.planes()), states);
      continue;
    }
    State state = reducer.Start();
    V position = 0;
    int64_t member = piece.begin;
    if constexpr (J::kFields == 1 && !IsWeighted(J::kFold)) {
      // Lanes beyond the row are ignored, so whole vectors are read, into two chains of
      // additions.
      const int64_t end = layout.members ? 0 : std::min(piece.end, layout.rows - J::kLanes);
      State odd = state;
      for (const Stored* from = x + member * inner; member + 1 < end;
           member += 2, from += 2 * inner) {
        Prefetch(from + Policy::kPrefetchBytes / sizeof(Stored));
        state = reducer.Add(state, {V::Load(from), 0, 0});
        odd = reducer.Add(odd, {V::Load(from + inner), 0, 0});
      }
      state = reducer.Merge(state, odd);
    }
    for (; member < piece.end; ++member, position = position + 1) {
      const int64_t row = layout.RowOf(member);
      const Stored* const later =
          x + layout.RowOf(std::min(member + Policy::kPrefetchRows, layout.rows - 1)) * inner;
      // The vector that holds a row can reach into a second cache line.
      PrefetchFar(later);
      PrefetchFar(later + J::kLanes - 1);
      Item<V> item{V::Load(x + row * inner, inner), 0, position};
      if constexpr (IsWeighted(J::kFold)) {
        const Operand& weights = job.kernel.weights;
        const Stored* from = static_cast<const Stored*>(weights.data) +
                             weights.Offset(bag, weights.by_member ? member : row, 0, 0);
        item.weight = weights.per_column ? V::Load(from, inner) : V(*from);
      }
      state = reducer.Add(state, item);
    }
    J::StoreState(state, states);
  }
}

template <class J, class T = typename J::T>
void FoldNarrowTile(const J& job, const Tile& tile, Planes<T> states) {
  const int64_t at_once = Policy::kColumns / job.layout.inner;
  for (int64_t first = tile.bag; first < tile.bag_end; first += at_once) {
    const int64_t bags = std::min(at_once, tile.bag_end - first);
    FoldNarrow(job, first, bags, nullptr, states);
    Emit(job, states, {first, bags, 0, job.layout.inner});
  }
}
