// From states to results: keeping and joining pieces, and writing values and indices.
// tasks.inc includes this inside the namespace of each target.

/// Adjacent results: some columns of one bag, or all the columns of several.
struct Results {
  int64_t bag, bags, column, columns;
};

/// Writes the indices of `results`, whose positions count from `skipped`.
template <class T, class Index>
HWY_NOINLINE void WriteIndices(const Layout layout, const T* positions, int64_t skipped,
                               Results results, Index* out) {
  if (!layout.offsets && layout.longest > 0)
    results = {results.bag, 1, 0, results.bags * results.columns};
  for (int64_t bag = results.bag; bag < results.bag + results.bags; ++bag) {
    const int64_t begin = layout.Begin(bag);
    const auto write = [&](const auto& index_of) {
      if (results.columns == 1) *out = index_of(*positions);
      for (int64_t c = 0; results.columns > 1 && c < results.columns; ++c)
        out[c] = index_of(positions[c]);
    };
    if (begin == layout.Begin(bag + 1)) {
      write([](T) { return Index{-1}; });
    } else if (layout.members) {
      write([&](T at) {
        return static_cast<Index>(layout.members[begin + skipped + static_cast<int32_t>(at)]);
      });
    } else {
      write([first = static_cast<Index>(layout.IndexOf(begin, skipped))](T at) {
        return first + static_cast<int32_t>(at);
      });
    }
    out += results.columns;
    positions += results.columns;
  }
}

template <class J, class T = typename J::T>
requires(J::kFold == Fold::Several) void EmitValues(const J& job, Planes<T> states,
                                                    const Results& results) {
  const FoldKernel& kernel = job.kernel;
  const Summary::Choice choice = kernel.options.choice;
  const int64_t inner = job.layout.inner;
  const int64_t plane = job.layout.bags * inner;
  for (int64_t bag = results.bag; bag < results.bag + results.bags; ++bag) {
    const int64_t begin = job.layout.Begin(bag);
    for (int64_t c = results.column; c < results.column + results.columns;
         ++c, states = states + 1) {
      double state[J::kFields];
      for (int f = 0; f < J::kFields; ++f) state[f] = *states.Plane(f);
      const Summary summary(state, kernel.options.correction, choice);
      float* const out = static_cast<float*>(kernel.out) + bag * choice.count * inner + c;
      for (int i = 0; i < Summary::kStatistics; ++i) {
        if (choice.place[i] >= 0) out[choice.place[i] * inner] = summary.statistics[i];
      }
      for (int i = 0; kernel.states && i < Summary::kSaved; ++i)
        static_cast<float*>(kernel.states)[i * plane + bag * inner + c] = summary.saved[i];
      for (int i = 0; kernel.indices.data && i < 2; ++i) {
        const auto at =
            static_cast<int64_t>(state[i == 0 ? SeveralFields::kMaxAt : SeveralFields::kMinAt]);
        kernel.indices.Set(i * plane + bag * inner + c,
                           state[SeveralFields::kCount] == 0 ? -1 : job.layout.IndexOf(begin, at));
      }
    }
  }
}

/// For `count` results from `cell` on, which have been written.
template <class J, class T = typename J::T>
void SaveStates(const J& job, Planes<T> states, int64_t cell, int64_t count) {
  using Out = typename J::Out;
  const Planes<Out> saved{static_cast<Out*>(job.kernel.states) + cell,
                          job.layout.bags * job.layout.inner};
  if constexpr (J::kFold == Fold::WeightedMean) {
    const Out* const out = static_cast<const Out*>(job.kernel.out) + cell;
    for (int64_t c = 0; c < count; ++c) states.Plane(WeightedMeanFields::kRest)[c] -= out[c];
  }
  for (int f = 0; f < J::kPlainFields; ++f) std::copy_n(states.Plane(f), count, saved.Plane(f));
  if constexpr (J::kFold == Fold::Moments) std::fill_n(saved.Plane(MomentFields::kScale), count, 1);
}

template <class J, class T = typename J::T>
HWY_NOINLINE void EmitValues(const J& job, Planes<T> states, const Results& results) {
  using V = typename J::V;
  using Out = typename J::Out;
  const auto [bag, bags, column, columns] = results;
  const int64_t count = bags * columns;
  const auto reducer = job.MakeReducer();
  if (job.kernel.out == nullptr) return;
  const int64_t cell = bag * job.layout.inner + column;
  // Integers need only know whether a slice is empty, and Int32 could not count a long one.
  const auto length_of = [&](int64_t k) {
    const int64_t length = job.layout.Begin(k + 1) - job.layout.Begin(k);
    return static_cast<T>(std::is_integral_v<T> ? length != 0 : length);
  };
  const bool is_ragged = bags > 1 && job.layout.offsets;
  // Where a length only says that a bag is empty, those few are written afterwards.
  const bool mends =
      is_ragged && columns > 1 && J::kFold != Fold::Mean && J::kFold != Fold::Moments;
  const bool lengths_vary = is_ragged && !mends;
  T lengths[Policy::kColumns + J::kLanes];
  if (columns == 1 || !lengths_vary) {
    for (int64_t i = 0; i < (lengths_vary ? bags : 1); ++i)
      lengths[i] = mends ? T{1} : length_of(bag + i);
  } else {
    for (int64_t i = 0; i < bags; ++i) {
      for (int64_t c = 0; c < columns; c += J::kLanes)
        V(length_of(bag + i)).Store(lengths + i * columns + c, columns - c);
    }
  }
  Out* const out = static_cast<Out*>(job.kernel.out) + cell;
  for (int64_t c = 0; c < count; c += J::kLanes) {
    const V n = lengths_vary ? V::Load(lengths + c, count - c) : V(lengths[0]);
    const auto state = J::LoadState(states + c, count - c);
    V result = reducer.Finish(state, n);
    if constexpr (requires { reducer.IsSound(state); }) {
      if (HWY_UNLIKELY(!All(reducer.IsSound(state)))) {
        result = Select(reducer.IsSound(state), result, Infinity<V>());
        job.has_unsound_states.store(true, std::memory_order_relaxed);
      }
    }
    Select(n == 0, reducer.empty, result).Store(out + c, count - c);
    if constexpr (J::kFold == Fold::WeightedMean)
      result.Store(states.Plane(WeightedMeanFields::kRest) + c, count - c);
  }
  for (int64_t i = 0; mends && i < bags; ++i) {
    if (length_of(bag + i) == 0)
      std::fill_n(out + i * columns, columns, static_cast<Out>(job.settings.empty));
  }
  if constexpr (!kIsHalf<Out>) {
    if (job.kernel.states) SaveStates(job, states, cell, count);
  }
}

template <class J, class T = typename J::T>
void EmitIndices(const J& job, const T* positions, int64_t skipped, const Results& results) {
  const int64_t cell = results.bag * job.layout.inner + results.column;
  void* const out = job.kernel.indices.data;
  job.kernel.indices.wide
      ? WriteIndices(job.layout, positions, skipped, results, static_cast<int64_t*>(out) + cell)
      : WriteIndices(job.layout, positions, skipped, results, static_cast<int32_t*>(out) + cell);
}

/// Writes what depends on how many elements were kept: that number, or the index of none.
template <class J, class T = typename J::T>
void EmitCounts(const J& job, Planes<T> states, const Results& results) {
  const Indices indices = job.kernel.indices;
  if (!J::kOmits || J::kFold == Fold::Several || indices.data == nullptr) return;
  const int64_t cell = results.bag * job.layout.inner + results.column;
  for (int64_t c = 0; c < results.bags * results.columns; ++c) {
    const T kept = states.Plane(J::kFields - 1)[c];
    if (!IsIndexed(J::kFold)) indices.Set(cell + c, static_cast<int64_t>(kept));
    if (IsIndexed(J::kFold) && kept == 0) indices.Set(cell + c, -1);
  }
}

template <class J, class T = typename J::T>
HWY_INLINE void Emit(const J& job, Planes<T> states, const Results& results) {
  EmitValues(job, states, results);
  if constexpr (IsIndexed(J::kFold))
    EmitIndices(job, states.Plane(ExtremeFields::kPosition), 0, results);
  EmitCounts(job, states, results);
}

template <class J, class T = typename J::T>
void ShiftPositions(Planes<T> states, int64_t count, int64_t by) {
  for (int f = 0; f < J::kFields; ++f) {
    for (int64_t c = 0; IsPosition(J::kFold, f) && c < count; ++c)
      states.Plane(f)[c] += static_cast<T>(by);
  }
}

template <class J, class T = typename J::T>
HWY_NOINLINE void Keep(const J& job, Planes<T> states, const Piece& piece, int64_t column,
                       int64_t columns) {
  const Planes<T> kept = job.partials + (piece.slot * job.layout.inner + column);
  for (int f = 0; f < J::kFields; ++f) std::copy_n(states.Plane(f), columns, kept.Plane(f));
  if constexpr (J::kFold == Fold::Several)
    ShiftPositions<J>(kept, columns, piece.begin - job.layout.Begin(piece.bag));
  if constexpr (IsIndexed(J::kFold)) {
    const int64_t number = (piece.begin - job.layout.Begin(piece.bag)) / job.plan.piece_rows;
    std::copy_n(states.Plane(ExtremeFields::kPosition), columns, kept.Plane(J::kFields));
    std::fill_n(kept.Plane(ExtremeFields::kPosition), columns, static_cast<T>(number));
  }
}

/// Merges `rows` rows of states pairwise into the first.
template <class J, class T = typename J::T>
HWY_NOINLINE void MergeRows(const J& job, Planes<T> states, int64_t rows) {
  const auto reducer = job.MakeReducer();
  for (; rows > 1; rows -= rows / 2) {
    const int64_t slices = rows / 2 * job.layout.inner;
    const Planes<T> others = states + (rows * job.layout.inner - slices);
    for (int64_t c = 0; c < slices; c += J::kLanes) {
      const int64_t count = slices - c;
      J::StoreState(reducer.Merge(J::LoadState(states + c, count), J::LoadState(others + c, count)),
                    states + c, count);
    }
  }
}

template <class J>
void Join(const FoldJob& given, const CutBag& cut) {
  const auto& job = static_cast<const J&>(given);
  using T = typename J::T;
  const int64_t inner = job.layout.inner;
  const Planes<T> states = job.partials + cut.slot * inner;
  MergeRows(job, states, cut.pieces);
  EmitValues(job, states, {cut.bag, 1, 0, inner});
  if constexpr (IsIndexed(J::kFold)) {
    for (int64_t c = 0; c < inner; ++c) {
      const auto number = static_cast<int64_t>(states.Plane(ExtremeFields::kPosition)[c]);
      EmitIndices(job, states.Plane(J::kFields) + number * inner + c, number * job.plan.piece_rows,
                  {cut.bag, 1, c, 1});
    }
  }
  EmitCounts(job, states, {cut.bag, 1, 0, inner});
}
