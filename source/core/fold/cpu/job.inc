// What the CPU's traversals of a fold are given. tasks.inc includes this inside the namespace of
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

template <Fold kFoldValue, class StoredType, bool kOmitsValue>
struct Job : FoldJob {
  static constexpr Fold kFold = kFoldValue;
  static constexpr bool kOmits = kOmitsValue;
  static constexpr int kPlainFields = FieldsOf(kFold);
  static constexpr int kFields = kPlainFields + kOmits;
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
        settings(SettingsOf<T>(given.options, given.dtype, given.omission.skips_nan)),
        partials{static_cast<T*>(kept.data()), plan.most.slots * layout.inner} {}

  bool IsNarrow() const {
    return layout.inner <= kLanes * (layout.members ? Policy::kNarrowVectors : 1) &&
           kernel.width == layout.inner;
  }
  bool GoesAbreast(int64_t rows) const { return Policy::GoesAbreast(rows, abreast, kPlainFields); }
  /// Without one, elements can be read in any way, as nothing has to be read beside them.
  bool has_mask() const { return kOmits && kernel.omission.mask.data != nullptr; }

  /// Adds `item`; with a mask, in the lanes in which `flags()` is not 0.
  static HWY_INLINE State Add(const auto& reducer, const State& state, const Item<V>& item,
                              bool has_mask, const auto& flags) {
    if constexpr (kOmits) {
      if (has_mask) return reducer.Add(state, item, flags());
    }
    return reducer.Add(state, item);
  }

  HWY_INLINE auto MakeReducer() const {
    ReducerFor<kFold, kOmits, V> reducer;
    static_cast<Settings<V>&>(reducer) = {settings.empty,   settings.correction, settings.p,
                                          settings.divisor, settings.flip,       settings.tiny,
                                          settings.root,    settings.nan_bits};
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
