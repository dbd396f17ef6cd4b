// Folds rows of any width, wherever they are. Lanes run along the columns, a few rows at a time.
// Narrow rows that are adjacent in memory can be taken several abreast, as one wide row.
// tasks.inc includes this inside the namespace of each target.

/// Folds the members of `piece`, of which each `abreast` count as one row of `columns`.
template <bool kHasMask, class J, class T = typename J::T>
HWY_NOINLINE void FoldRowsAs(const J& job, const Piece& piece, int64_t abreast, int64_t head,
                             int64_t column, int64_t columns, Planes<T> states) {
  using V = typename J::V;
  using State = typename J::State;
  using Stored = typename J::Stored;
  const auto reducer = job.MakeReducer();
  const Layout layout = job.layout;
  const Operand& weights = job.kernel.weights;
  const Omission& omission = job.kernel.omission;
  const Stored* const x = static_cast<const Stored*>(job.kernel.x) + column;
  const int64_t pitch = layout.inner;
  const int64_t lead = abreast * std::max<int64_t>(Policy::kGroupRows, job.prefetch_rows / abreast);
  // Rows a large power of two apart share cache sets. Prefetches trail the loads by a little, or
  // they would push out what is about to be read.
  const int64_t lag = layout.inner > Policy::kColumns ? Policy::kTrailingBytes / sizeof(Stored) : 0;
  // A cache line holds several vectors of 16-bit floats, which need not each ask for it. Wider
  // types gain nothing by that.
  constexpr int64_t kPrefetched = kIsHalf<Stored> ? kPerLine<Stored> : J::kLanes;
  int64_t member = piece.begin;
  do {
    const Stored* rows[Policy::kGroupRows];
    const Stored* later[Policy::kGroupRows];
    const Stored* row_weights[Policy::kGroupRows];
    const Truth* row_flags[Policy::kGroupRows];
    const V first_position = member - piece.begin;
    const bool fresh = member == piece.begin;
    int64_t group = 0;
    for (; group < Policy::kGroupRows && member < piece.end; ++group, member += abreast) {
      const int64_t row = layout.RowOf(member);
      rows[group] = x + row * pitch;
      later[group] = x + (layout.RowOf(std::min(member + lead, layout.rows - 1)) * pitch - lag);
      if (kHasMask) row_flags[group] = omission.MaskAt(piece.bag, row, column);
      if constexpr (IsWeighted(J::kFold)) {
        row_weights[group] =
            static_cast<const Stored*>(weights.data) +
            weights.Offset(piece.bag, weights.by_member ? member : row, head, column);
      }
    }
    // Adjacent rows are prefetched in the order of memory, which the hardware then runs ahead of.
    const bool adjacent =
        !layout.members && columns == abreast * layout.inner && columns <= Policy::kColumns / 2;
    for (int64_t r = 1; adjacent && r < group; ++r) later[r] = later[0] + r * kPrefetched;
    const int64_t pace = adjacent ? group : 1;
    for (int64_t c = 0; c < columns; c += J::kLanes) {
      const bool prefetches = kPrefetched == J::kLanes || c % kPrefetched == 0;
      // Where merging is one instruction, summing each group apart is as quick and more accurate.
      constexpr bool kApart = J::kPlainFields == 1;
      State state = fresh || kApart ? reducer.Start() : J::LoadState(states + c);
      Item<V> item{0, 0, first_position};
      for (int64_t r = 0; r < group; ++r) {
        if (prefetches) adjacent ? Prefetch(later[r] + c * pace) : PrefetchFar(later[r] + c);
        item.value = V::Load(rows[r] + c, columns - c);
        if constexpr (IsWeighted(J::kFold)) {
          item.weight =
              weights.per_column ? V::Load(row_weights[r] + c, columns - c) : V(*row_weights[r]);
        }
        state = J::Add(reducer, state, item, kHasMask, [&]() SHEAF_IN_LANES {
          return omission.mask.per_column ? V::Load(row_flags[r] + c, columns - c)
                                          : V(*row_flags[r]);
        });
        item.position = item.position + abreast;
      }
      J::StoreState(kApart && !fresh ? reducer.Merge(J::LoadState(states + c), state) : state,
                    states + c);
    }
  } while (member < piece.end);
}

template <class J, class... Arguments>
HWY_INLINE void FoldRows(const J& job, const Piece& piece, Arguments... arguments) {
  job.has_mask() ? FoldRowsAs<J::kOmits>(job, piece, arguments...)
                 : FoldRowsAs<false>(job, piece, arguments...);
}

template <class J, class T = typename J::T>
HWY_NOINLINE void FoldAbreast(const J& job, const Piece& piece, Planes<T> states) {
  const int64_t inner = job.layout.inner;
  const int64_t rest = piece.end - (piece.end - piece.begin) % job.abreast;
  const auto shift_positions = [&](int64_t part, int64_t by) {
    ShiftPositions<J>(states + part * inner, inner, by);
  };
  FoldRows(job, {piece.bag, piece.begin, rest, -1}, job.abreast, 0, 0, job.abreast * inner, states);
  // FoldRows stores whole vectors, so the last rows are folded beyond those and then moved up.
  const Planes<T> last = states + job.abreast * inner;
  const Planes<T> apart = last + J::kLanes;
  FoldRows(job, {piece.bag, rest, piece.end, -1}, 1, 0, 0, inner, apart);
  for (int f = 0; f < J::kFields; ++f)
    std::memmove(last.Plane(f), apart.Plane(f), inner * sizeof(T));
  for (int64_t part = 1; part < job.abreast; ++part) shift_positions(part, part);
  shift_positions(job.abreast, rest - piece.begin);
  MergeRows(job, states, job.abreast + 1);
}
