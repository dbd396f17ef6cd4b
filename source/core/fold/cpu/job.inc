// What the CPU's traversals of a fold are given. fold.cpp includes this inside the namespace of
// each target.

using Policy = CpuFoldPolicy;

HWY_INLINE void Prefetch(const void* address) { __builtin_prefetch(address); }

/// To the second-level cache, which is quicker where several streams are read at once.
HWY_INLINE void PrefetchFar(const void* address) { __builtin_prefetch(address, 0, 2); }

/// States in memory, a plane for each field.
template <class T>
struct Planes {
  Planes operator+(int64_t slices) const { return {data + slices, stride}; }
  T* Plane(int field) const { return data + field * stride; }

  T* data;
  int64_t stride;
};

template <Fold kFoldValue, class StoredType>
struct Job : FoldJob {
  static constexpr Fold kFold = kFoldValue;
  static constexpr int kFields = FieldsOf(kFold);
  using Stored = StoredType;
  using T = Computed<kFold, Stored>;
  using Out = Result<kFold, Stored>;
  using V = Pack<T>;
  using State = Fields<V, kFields>;
  static constexpr int64_t kLanes = V::kLanes;

  /// Planes for kColumns slices, with room to store whole vectors.
  struct Room {
    Planes<T> planes() { return {data, Policy::kColumns + kLanes}; }
    alignas(64) T data[kFields * (Policy::kColumns + kLanes)];
  };

  explicit Job(const FoldKernel& given)
      : FoldJob(given, kLanes, sizeof(T)),
        settings(SettingsOf<T>(given.options, given.dtype)),
        partials{static_cast<T*>(kept.data()), plan.most.slots * layout.inner} {}

  bool IsNarrow() const {
    return layout.inner <= kLanes * (layout.members ? Policy::kNarrowVectors : 1) &&
           kernel.width == layout.inner;
  }
  bool GoesAbreast(int64_t rows) const { return Policy::GoesAbreast(rows, abreast, kFields); }

  HWY_INLINE Reducer<kFold, V> MakeReducer() const {
    Reducer<kFold, V> reducer;
    static_cast<Settings<V>&>(reducer) = {settings.empty,   settings.correction, settings.p,
                                          settings.divisor, settings.flip,       settings.tiny,
                                          settings.root};
    return reducer;
  }

  static HWY_INLINE State LoadState(Planes<T> from, int64_t count = kLanes) {
    State state;
    for (int f = 0; f < kFields; ++f) state.field[f] = V::Load(from.Plane(f), count);
    return state;
  }

  static HWY_INLINE void StoreState(const State& state, Planes<T> to, int64_t count = kLanes) {
    for (int f = 0; f < kFields; ++f) state.field[f].Store(to.Plane(f), count);
  }

  const Settings<T> settings;
  const Planes<T> partials;
};
