// Folds rows of one column. Lanes run down the rows, and one transposing tree then merges the lanes
// of as many bags as there are lanes. Equal, very short bags are transposed first instead.
// tasks.inc includes this inside the namespace of each target.

/// Lanes past the end repeat the last row. Without a branch, the vector is made in registers.
template <class V, class Stored>
HWY_NOINLINE V GatherDown(const Stored* column, const int64_t* rows, int64_t count) {
  Stored values[V::kLanes];
#pragma GCC unroll 16
  for (int64_t i = 0; i < V::kLanes; ++i) values[i] = column[rows[std::min(i, count - 1)]];
  return V::Load(values);
}

template <class J, class V = typename J::V, class Stored = typename J::Stored>
HWY_INLINE V ReadDown(const J& job, const Stored* column, int64_t member, int64_t count) {
  if (HWY_UNLIKELY(job.layout.members))
    return GatherDown<V>(column, job.layout.members + member, count);
  Prefetch(column + member + Policy::kPrefetchBytes / sizeof(Stored));
  return V::Load(column + member, count);
}

template <class J>
inline constexpr int64_t kChains = Policy::ChainsFor(J::kPlainFields);

/// Folds `count` elements, a vector into each of kChains states in turn, so that no addition
/// waits for the last.
template <class J, class State = typename J::State, class Stored = typename J::Stored>
HWY_NOINLINE void FoldChains(const J& job, const Stored* x, int64_t count, State& folded) {
  using V = typename J::V;
  const auto reducer = job.MakeReducer();
  const bool far = job.layout.rows * sizeof(Stored) > Policy::kCachedBytes;
  State states[kChains<J>];
  for (State& state : states) state = reducer.Start();
  V position = V::Iota();
  for (const Stored* const end = x + count; x < end;) {
#pragma GCC unroll 4
    for (int64_t k = 0; k < kChains<J>; ++k, x += J::kLanes, position = position + J::kLanes) {
      if (far) Prefetch(x + Policy::kPrefetchBytes / sizeof(Stored));
      states[k] = reducer.Add(states[k], {V::Load(x), 0, position});
    }
  }
  folded = states[0];
  for (int64_t k = 1; k < kChains<J>; ++k) folded = reducer.Merge(folded, states[k]);
}

/// Folds members [begin, end) of one column into the lanes of a state.
template <class J, class State = typename J::State>
HWY_INLINE State FoldColumn(const J& job, const auto& reducer, int64_t bag, int64_t begin,
                            int64_t end) {
  using T = typename J::T;
  using V = typename J::V;
  using Stored = typename J::Stored;
  State state = reducer.Start();
  V position = V::Iota();
  if constexpr (!IsWeighted(J::kFold)) {
    if (HWY_UNLIKELY(end - begin >= Policy::kChainedVectors * J::kLanes && !job.layout.members &&
                     !job.has_mask())) {
      const int64_t count = (end - begin) / (kChains<J> * J::kLanes) * (kChains<J> * J::kLanes);
      State chained;
      FoldChains(job, static_cast<const Stored*>(job.kernel.x) + begin, count, chained);
      state = chained;
      begin += count;
      position = position + count;
    }
  }
  for (int64_t member = begin; member < end; member += J::kLanes, position = position + J::kLanes) {
    const int64_t count = end - member;
    Item<V> item{ReadDown(job, static_cast<const Stored*>(job.kernel.x), member, count), 0,
                 position};
    if constexpr (IsWeighted(J::kFold)) {
      const Operand& weights = job.kernel.weights;
      const Stored* from = static_cast<const Stored*>(weights.data) + bag * weights.bag_stride;
      item.weight = weights.row_stride == 0 ? V(*from)
                    : weights.by_member     ? V::Load(from + member, count)
                                            : ReadDown(job, from, member, count);
    }
    const Mask<T> real = V::First(std::min(count, J::kLanes));
    if (J::kOmits && !job.has_mask()) {
      item.value = Select(real, item.value, std::numeric_limits<T>::quiet_NaN());
      state = reducer.Add(state, item);
      continue;
    }
    const State next = J::Add(reducer, state, item, job.has_mask(), [&]() SHEAF_IN_LANES {
      const Truth* const flags = job.kernel.omission.MaskAt(bag, 0, 0);
      return job.kernel.omission.mask.row_stride == 0 ? V(*flags)
                                                      : ReadDown(job, flags, member, count);
    });
    for (int f = 0; f < J::kFields; ++f)
      state.field[f] = Select(real, next.field[f], state.field[f]);
  }
  return state;
}

/// Folds up to kLanes stretches of one column into one state each: the bags from `first` on, or
/// with `pieces` those.
template <class J, class T = typename J::T>
HWY_NOINLINE void FoldColumns(const J& job, int64_t first, const Piece* pieces, int64_t count,
                              Planes<T> states) {
  using State = typename J::State;
  const auto reducer = job.MakeReducer();
  State tree[J::kLanes];
  for (int64_t i = 0; i < J::kLanes; ++i) {
    const int64_t bag = first + i;
    const Piece piece = i >= count ? Piece{}
                        : pieces   ? pieces[i]
                                 : Piece{bag, job.layout.Begin(bag), job.layout.Begin(bag + 1), -1};
    tree[i] = FoldColumn(job, reducer, piece.bag, piece.begin, piece.end);
  }

  for (int64_t left = J::kLanes / 2; left > 0; left /= 2) {
    for (int64_t i = 0; i < left; ++i) {
      State even;
      State odd;
      for (int f = 0; f < J::kFields; ++f) {
        Unzip(tree[2 * i].field[f], tree[2 * i + 1].field[f], even.field[f], odd.field[f]);
      }
      tree[i] = reducer.Merge(even, odd);
    }
  }
  J::StoreState(tree[0], states);
}

/// Folds up to kLanes equal, short bags by transposing them, so that each has one lane.
template <class J, class T = typename J::T>
HWY_INLINE void FoldTransposed(const J& job, int64_t bag, int64_t bags, Planes<T> states) {
  using V = typename J::V;
  using State = typename J::State;
  using Stored = typename J::Stored;
  const auto reducer = job.MakeReducer();
  const int64_t length = job.layout.longest;
  const Stored* const x = static_cast<const Stored*>(job.kernel.x) + bag * length;
  State state = reducer.Start();
  V position = 0;
  const int64_t last = std::min(bags, J::kLanes) - 1;
  // Lanes beyond a bag are ignored, so whole vectors are read unless the input ends there.
  const bool whole = (bag + J::kLanes) * length + J::kLanes <= job.layout.rows;
  for (int64_t done = 0; done < length; done += J::kLanes) {
    V square[J::kLanes];
    const Stored* from = x + done;
#pragma GCC unroll 16
    for (int64_t i = 0; i < J::kLanes; ++i) {
      square[i] = V::Load(from, HWY_LIKELY(whole) ? J::kLanes : length - done);
      from += i < last ? length : 0;
    }
    Transpose(square);
    for (int64_t i = 0; i < std::min(J::kLanes, length - done); ++i) {
      // A line at a time, as a burst of prefetches would stall.
      PrefetchFar(x + 2 * Policy::kPrefetchBytes / sizeof(Stored) + (done + i) * J::kLanes);
      state = reducer.Add(state, {square[i], 0, position});
      position = position + 1;
    }
  }
  J::StoreState(state, states);
}

template <class J, class T = typename J::T>
HWY_NOINLINE void FoldColumnTile(const J& job, const Tile& tile, Planes<T> states) {
  const Layout layout = job.layout;
  for (int64_t first = tile.bag; first < tile.bag_end; first += Policy::kColumns) {
    const int64_t bags = std::min(Policy::kColumns, tile.bag_end - first);
    for (int64_t done = 0; done < bags; done += J::kLanes) {
      if (!IsWeighted(J::kFold) && !job.has_mask() && !layout.offsets &&
          layout.longest <= Policy::kTransposedRows) {
        FoldTransposed(job, first + done, bags - done, states + done);
      } else {
        FoldColumns(job, first + done, nullptr, bags - done, states + done);
      }
    }
    Emit(job, states, {first, bags, 0, 1});
  }
}

template <class J, class T = typename J::T>
HWY_NOINLINE void FoldColumnPieces(const J& job, int64_t first, Planes<T> states) {
  const int64_t count = std::min(J::kLanes, job.plan.most.pieces() - first);
  Piece pieces[J::kLanes] = {};
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; ++i) pieces[i] = job.plan.PieceAt(job.layout, first + i);
  FoldColumns(job, 0, pieces, count, states);
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; ++i) Keep(job, states + i, pieces[i], 0, 1);
}
