// Folds rows that fit in a vector or two, so that the state stays in registers.
// tasks.inc includes this inside the namespace of each target.

/// Folds whole bags from `first` on, or with `part` that piece of one.
template <int64_t kVectors, class J, class T = typename J::T>
HWY_NOINLINE void FoldNarrowAs(const J& job, int64_t first, int64_t bags, const Piece* part,
                               Planes<T> states) {
  using V = typename J::V;
  using State = typename J::State;
  using Stored = typename J::Stored;
  const auto reducer = job.MakeReducer();
  const Layout layout = job.layout;
  [[maybe_unused]] const Operand weights = job.kernel.weights;
  const Omission& omission = job.kernel.omission;
  const bool has_mask = job.has_mask();
  const int64_t inner = layout.inner;
  const Stored* const x = static_cast<const Stored*>(job.kernel.x);
  for (int64_t bag = first; bag < first + bags; ++bag, states = states + inner) {
    const Piece piece = part ? *part : Piece{bag, layout.Begin(bag), layout.Begin(bag + 1), -1};
    if (job.GoesAbreast(piece.end - piece.begin)) {
      typename J::Room spare;
      FoldAbreast(job, piece, spare.planes());
      J::StoreState(J::LoadState(spare.planes()), states, inner);
      continue;
    }
    State own[kVectors];
    for (State& state : own) state = reducer.Start();
    V position = 0;
    int64_t member = piece.begin;
    if constexpr (kVectors == 1 && J::kPlainFields == 1 && !IsWeighted(J::kFold)) {
      // Lanes beyond the row are ignored, so whole vectors are read, into two chains of
      // additions.
      const int64_t end =
          layout.members || has_mask ? 0 : std::min(piece.end, layout.rows - J::kLanes);
      State odd = own[0];
      for (const Stored* from = x + member * inner; member + 1 < end;
           member += 2, from += 2 * inner) {
        Prefetch(from + Policy::kPrefetchBytes / sizeof(Stored));
        own[0] = reducer.Add(own[0], {V::Load(from), 0, 0});
        odd = reducer.Add(odd, {V::Load(from + inner), 0, 0});
      }
      own[0] = reducer.Merge(own[0], odd);
    }
    for (; member < piece.end; ++member, position = position + 1) {
      const int64_t row = layout.RowOf(member);
      const Stored* const later =
          x + layout.RowOf(std::min(member + Policy::kPrefetchRows, layout.rows - 1)) * inner;
      // A row can reach into a second cache line.
      PrefetchFar(later);
      PrefetchFar(later + inner - 1);
#pragma GCC unroll 2
      for (int64_t k = 0; k < kVectors; ++k) {
        const int64_t c = k * J::kLanes;
        const int64_t count = k + 1 < kVectors ? J::kLanes : inner - c;
        Item<V> item{V::Load(x + row * inner + c, count), 0, position};
        if constexpr (IsWeighted(J::kFold)) {
          const Stored* from = static_cast<const Stored*>(weights.data) +
                               weights.Offset(bag, weights.by_member ? member : row, 0, c);
          item.weight = weights.per_column ? V::Load(from, count) : V(*from);
        }
        own[k] = J::Add(reducer, own[k], item, has_mask, [&]() SHEAF_IN_LANES {
          const Truth* const flags = omission.MaskAt(bag, row, c);
          return omission.mask.per_column ? V::Load(flags, count) : V(*flags);
        });
      }
    }
    // The partial store stands apart, so that the loop unrolls and `own` stays in registers.
    constexpr int64_t kWhole = kVectors - 1;
    for (int64_t k = 0; k < kWhole; ++k) J::StoreState(own[k], states + k * J::kLanes);
    J::StoreState(own[kWhole], states + kWhole * J::kLanes, inner - kWhole * J::kLanes);
  }
}

template <class J, class T = typename J::T>
void FoldNarrow(const J& job, int64_t first, int64_t bags, const Piece* part, Planes<T> states) {
  job.layout.inner <= J::kLanes
      ? FoldNarrowAs<1>(job, first, bags, part, states)
      : FoldNarrowAs<Policy::kNarrowVectors>(job, first, bags, part, states);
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
