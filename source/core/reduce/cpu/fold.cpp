// The CPU's traversal for every reducer. A task is a tile of short bags or a piece of a long one:
// - Rows of several columns: lanes run along the columns, a few rows at a time (Sweep). Narrow rows
//   that are adjacent in memory are taken several at once, as one wide row.
// - Rows that fit in a vector: the state stays in registers (SweepNarrow).
// - Rows of one column: lanes run down the rows, and one transposing tree then merges the lanes of
//   as many bags as there are lanes (Scan). Equal, very short bags are transposed first instead.
// The pieces of a long bag are merged pairwise afterwards.
#include <algorithm>
#include <atomic>
#include <utility>

#include "sheaf/core/kernel/plan.h"
#include "sheaf/core/reduce/cpu/resum.h"
#include "sheaf/core/reduce/kernels.h"
#include "sheaf/tensor/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/reduce/cpu/fold.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/reduce/reducers.inc"

constexpr int64_t kRun = 256;        // Additions in one lane before merging takes over.
constexpr int64_t kColumns = 1024;   // Slices whose states are at hand at once.
constexpr int64_t kGroup = 8;        // Rows added to a state while it is in registers.
constexpr int64_t kChains = 4;       // States that take turns down a long column.
constexpr int64_t kAcrossRows = 32;  // Equal bags up to this length get a lane each.
constexpr int64_t kTileElements = 16384;
constexpr int64_t kPrefetchBytes = 4096;
constexpr size_t kCachedBytes = 32 << 20;  // An input up to this size is likely to be in a cache.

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

/// Adjacent results: some columns of one bag, or all the columns of several.
struct Cells {
  int64_t bag, bags, column, columns;
};

/// Writes the indices of `cells`, whose positions count from `skipped`.
template <class T, class Index>
HWY_NOINLINE void WriteIndices(const Layout layout, const T* positions, int64_t skipped,
                               Cells cells, Index* out) {
  if (!layout.offsets && layout.longest > 0) cells = {cells.bag, 1, 0, cells.bags * cells.columns};
  for (int64_t bag = cells.bag; bag < cells.bag + cells.bags; ++bag) {
    const int64_t begin = layout.Begin(bag);
    const auto write = [&](const auto& index_of) {
      if (cells.columns == 1) *out = index_of(*positions);
      for (int64_t c = 0; cells.columns > 1 && c < cells.columns; ++c)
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
    out += cells.columns;
    positions += cells.columns;
  }
}

template <Fold kFold, class Stored>
class Folder {
 public:
  explicit Folder(const FoldKernel& kernel)
      : kernel_(kernel),
        layout_(kernel.layout),
        settings_(SettingsOf<T>(kernel.options, kernel.dtype)),
        abreast_(RowsAbreast(layout_)),
        plan_(PlanFor(layout_, Device::Cpu(), GrainOf(layout_, abreast_))),
        memory_(Device::Cpu(), (kFields + IsIndexed(kFold)) * plan_.slots * layout_.inner),
        partials_{memory_.data(), plan_.slots * layout_.inner} {}

  void Run() const {
    const int64_t inner = layout_.inner;
    const int64_t chunks = CeilDiv(inner, kColumns);
    const int64_t piece_tasks = inner == 1 ? CeilDiv(plan_.pieces, kLanes) : plan_.pieces;
    // Tiles and pieces are shared out apart, as one can take many times as long as the other.
    for (const auto& units :
         {std::pair(int64_t{0}, plan_.tiles), std::pair(plan_.tiles, piece_tasks)}) {
      ParallelFor(units.second * chunks, (layout_.rows + layout_.bags) * inner, [&](int64_t task) {
        RunTask(units.first + task / chunks, task % chunks * kColumns);
      });
    }
    ParallelFor(plan_.cuts, partials_.stride * kFields,
                [&](int64_t i) { Join(plan_.CutAt(layout_, i)); });
    if (may_have_overflowed_) ResumWhereNotFinite(kernel_);
  }

 private:
  using T = Computed<kFold, Stored>;
  using Out = Result<kFold, Stored>;
  using V = Pack<T>;
  using State = Fields<V, FieldsOf(kFold)>;
  static constexpr int kFields = FieldsOf(kFold);
  static constexpr int64_t kLanes = V::kLanes;

  /// Planes for kColumns slices, with room to store whole vectors.
  struct Room {
    Planes<T> planes() { return {data, kColumns + kLanes}; }
    alignas(64) T data[kFields * (kColumns + kLanes)];
  };

  /// How many rows are added side by side.
  static int64_t RowsAbreast(const Layout& layout) {
    if (layout.inner == 1) return kLanes;
    const bool narrow = layout.inner < 4 * kLanes && !layout.members && !IsWeighted(kFold);
    return narrow ? PowerOfTwoAtLeast(CeilDiv(8 * kLanes, layout.inner)) : 1;
  }

  static Grain GrainOf(const Layout& layout, int64_t abreast) {
    const int64_t piece = std::max(kRun * abreast, CeilDiv(layout.longest, kMostPieces));
    return {piece, std::max(piece, kTileElements / layout.inner), piece};
  }

  HWY_INLINE Reducer<kFold, V> MakeReducer() const {
    Reducer<kFold, V> reducer;
    static_cast<Settings<V>&>(reducer) = {settings_.empty,   settings_.correction, settings_.p,
                                          settings_.divisor, settings_.flip,       settings_.tiny,
                                          settings_.root};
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

  HWY_NOINLINE void RunTask(int64_t unit, int64_t column) const {
    Room room;
    const Planes<T> states = room.planes();
    const bool is_tile = unit < plan_.tiles;
    if (layout_.inner == 1) {
      return is_tile ? ScanTile(plan_.TileAt(layout_, unit), states)
                     : ScanPieces((unit - plan_.tiles) * kLanes, states);
    }
    if (is_tile && IsNarrow()) return SweepNarrowTile(plan_.TileAt(layout_, unit), states);
    const int64_t end = std::min(column + kColumns, layout_.inner);
    for (int64_t head = column / kernel_.width; column < end; ++head) {
      const int64_t columns = std::min((head + 1) * kernel_.width, end) - column;
      if (is_tile) {
        const Tile tile = plan_.TileAt(layout_, unit);
        for (int64_t bag = tile.bag; bag < tile.bag_end; ++bag) {
          SweepPiece({bag, layout_.Begin(bag), layout_.Begin(bag + 1), -1}, head, column, columns,
                     states);
          Emit(states, {bag, 1, column, columns});
        }
      } else {
        const Piece piece = plan_.PieceAt(layout_, unit - plan_.tiles);
        SweepPiece(piece, head, column, columns, states);
        Keep(states, piece, column, columns);
      }
      column += columns;
    }
  }

  bool IsNarrow() const { return layout_.inner <= kLanes && kernel_.width == layout_.inner; }
  /// A state of several fields takes longer over each row, so that merging pays sooner.
  bool GoesAbreast(int64_t rows) const {
    return abreast_ > 1 && (rows >= 8 * abreast_ || (kFields > 1 && rows >= 128));
  }

  HWY_INLINE void SweepPiece(const Piece& piece, int64_t head, int64_t column, int64_t columns,
                             Planes<T> states) const {
    if (GoesAbreast(piece.end - piece.begin)) return SweepAbreast(piece, states);
    if (IsNarrow()) return SweepNarrow(piece.bag, 1, &piece, states);
    Sweep(piece, 1, head, column, columns, states);
  }

  /// Folds the members of `piece`, of which each `abreast` count as one row of `columns`.
  HWY_NOINLINE void Sweep(const Piece& piece, int64_t abreast, int64_t head, int64_t column,
                          int64_t columns, Planes<T> states) const {
    const auto reducer = MakeReducer();
    const Layout layout = layout_;
    const Operand& weights = kernel_.weights;
    const Stored* const x = static_cast<const Stored*>(kernel_.x) + column;
    const int64_t lead = abreast * std::max<int64_t>(kGroup, prefetch_rows_ / abreast);
    // Rows a large power of two apart share cache sets. Prefetches trail the loads by two lines, or
    // they would push out what is about to be read.
    const int64_t lag = layout.inner > kColumns ? 128 / sizeof(Stored) : 0;
    int64_t member = piece.begin;
    do {
      const Stored* rows[kGroup];
      const Stored* later[kGroup];
      const Stored* row_weights[kGroup];
      const V first_position = member - piece.begin;
      const bool fresh = member == piece.begin;
      int64_t group = 0;
      for (; group < kGroup && member < piece.end; ++group, member += abreast) {
        const int64_t row = layout.RowOf(member);
        rows[group] = x + row * layout.inner;
        later[group] =
            x + (layout.RowOf(std::min(member + lead, layout.rows - 1)) * layout.inner - lag);
        if constexpr (IsWeighted(kFold)) {
          row_weights[group] = static_cast<const Stored*>(weights.data) +
                               weights.Offset(piece.bag, row, head, column);
        }
      }
      // Adjacent rows are prefetched in the order of memory, which the hardware then runs ahead of.
      const bool adjacent =
          !layout.members && columns == abreast * layout.inner && columns <= kColumns / 2;
      for (int64_t r = 1; adjacent && r < group; ++r) later[r] = later[0] + r * kLanes;
      const int64_t pace = adjacent ? group : 1;
      for (int64_t c = 0; c < columns; c += kLanes) {
        // Where merging is one instruction, summing each group apart is as quick and more accurate.
        constexpr bool kApart = kFields == 1;
        State state = fresh || kApart ? reducer.Start() : LoadState(states + c);
        Item<V> item{0, 0, first_position};
        for (int64_t r = 0; r < group; ++r) {
          adjacent ? Prefetch(later[r] + c * pace) : PrefetchFar(later[r] + c);
          item.value = V::Load(rows[r] + c, columns - c);
          if constexpr (IsWeighted(kFold)) {
            item.weight =
                weights.per_column ? V::Load(row_weights[r] + c, columns - c) : V(*row_weights[r]);
          }
          state = reducer.Add(state, item);
          item.position = item.position + abreast;
        }
        StoreState(kApart && !fresh ? reducer.Merge(LoadState(states + c), state) : state,
                   states + c);
      }
    } while (member < piece.end);
  }

  HWY_NOINLINE void SweepAbreast(const Piece& piece, Planes<T> states) const {
    const int64_t inner = layout_.inner;
    const int64_t rest = piece.end - (piece.end - piece.begin) % abreast_;
    const auto shift_positions = [&](int64_t part, int64_t by) {
      if (!IsIndexed(kFold)) return;
      for (int64_t c = 0; c < inner; ++c) states.Plane(1)[part * inner + c] += static_cast<T>(by);
    };
    Sweep({piece.bag, piece.begin, rest, -1}, abreast_, 0, 0, abreast_ * inner, states);
    Sweep({piece.bag, rest, piece.end, -1}, 1, 0, 0, inner, states + abreast_ * inner);
    for (int64_t part = 1; part < abreast_; ++part) shift_positions(part, part);
    shift_positions(abreast_, rest - piece.begin);
    MergeRows(states, abreast_ + 1);
  }

  void SweepNarrowTile(const Tile& tile, Planes<T> states) const {
    const int64_t at_once = kColumns / layout_.inner;
    for (int64_t first = tile.bag; first < tile.bag_end; first += at_once) {
      const int64_t bags = std::min(at_once, tile.bag_end - first);
      SweepNarrow(first, bags, nullptr, states);
      Emit(states, {first, bags, 0, layout_.inner});
    }
  }

  /// Folds whole bags from `first` on, or with `part` that piece of one.
  HWY_NOINLINE void SweepNarrow(int64_t first, int64_t bags, const Piece* part,
                                Planes<T> states) const {
    const auto reducer = MakeReducer();
    const Layout layout = layout_;
    const int64_t inner = layout.inner;
    const Stored* const x = static_cast<const Stored*>(kernel_.x);
    for (int64_t bag = first; bag < first + bags; ++bag, states = states + inner) {
      const Piece piece = part ? *part : Piece{bag, layout.Begin(bag), layout.Begin(bag + 1), -1};
      if (GoesAbreast(piece.end - piece.begin)) {
        Room spare;
        SweepAbreast(piece, spare.planes());
        StoreState(LoadState(spare.planes()), states);
        continue;
      }
      State state = reducer.Start();
      V position = 0;
      int64_t member = piece.begin;
      if constexpr (kFields == 1 && !IsWeighted(kFold)) {
        // Lanes beyond the row are ignored, so whole vectors are read, into two chains of
        // additions.
        const int64_t end = layout.members ? 0 : std::min(piece.end, layout.rows - kLanes);
        State odd = state;
        for (const Stored* from = x + member * inner; member + 1 < end;
             member += 2, from += 2 * inner) {
          Prefetch(from + kPrefetchBytes / sizeof(Stored));
          state = reducer.Add(state, {V::Load(from), 0, 0});
          odd = reducer.Add(odd, {V::Load(from + inner), 0, 0});
        }
        state = reducer.Merge(state, odd);
      }
      for (; member < piece.end; ++member, position = position + 1) {
        constexpr int64_t kAhead = 64;
        const int64_t row = layout.RowOf(member);
        const Stored* const later =
            x + layout.RowOf(std::min(member + kAhead, layout.rows - 1)) * inner;
        // The vector that holds a row can reach into a second cache line.
        PrefetchFar(later);
        PrefetchFar(later + kLanes - 1);
        Item<V> item{V::Load(x + row * inner, inner), 0, position};
        if constexpr (IsWeighted(kFold)) {
          const Operand& weights = kernel_.weights;
          const Stored* from =
              static_cast<const Stored*>(weights.data) + weights.Offset(bag, row, 0, 0);
          item.weight = weights.per_column ? V::Load(from, inner) : V(*from);
        }
        state = reducer.Add(state, item);
      }
      StoreState(state, states);
    }
  }

  /// Folds members [begin, end) of one column into the lanes of a state.
  HWY_INLINE State Scan(const Reducer<kFold, V>& reducer, int64_t bag, int64_t begin,
                        int64_t end) const {
    State state = reducer.Start();
    V position = V::Iota();
    if constexpr (!IsWeighted(kFold)) {
      if (HWY_UNLIKELY(end - begin >= 8 * kChains * kLanes && !layout_.members)) {
        const int64_t count = (end - begin) / (kChains * kLanes) * (kChains * kLanes);
        State chained;
        ScanChains(static_cast<const Stored*>(kernel_.x) + begin, count, chained);
        state = chained;
        begin += count;
        position = position + count;
      }
    }
    for (int64_t member = begin; member < end; member += kLanes, position = position + kLanes) {
      const int64_t count = end - member;
      Item<V> item{ReadDown(static_cast<const Stored*>(kernel_.x), member, count), 0, position};
      if constexpr (IsWeighted(kFold)) {
        const Operand& weights = kernel_.weights;
        const Stored* from = static_cast<const Stored*>(weights.data) + bag * weights.bag_stride;
        item.weight = weights.row_stride == 0 ? V(*from) : ReadDown(from, member, count);
      }
      const State next = reducer.Add(state, item);
      const Mask<T> real = V::First(std::min(count, kLanes));
      for (int f = 0; f < kFields; ++f)
        state.field[f] = Select(real, next.field[f], state.field[f]);
    }
    return state;
  }

  /// Folds `count` elements, a vector into each of kChains states in turn, so that no addition
  /// waits for the last.
  HWY_NOINLINE void ScanChains(const Stored* x, int64_t count, State& folded) const {
    const auto reducer = MakeReducer();
    const bool far = layout_.rows * sizeof(Stored) > kCachedBytes;
    State states[kChains];
    for (State& state : states) state = reducer.Start();
    V position = V::Iota();
    for (const Stored* const end = x + count; x < end;) {
#pragma GCC unroll 4
      for (int64_t k = 0; k < kChains; ++k, x += kLanes, position = position + kLanes) {
        if (far) Prefetch(x + kPrefetchBytes / sizeof(Stored));
        states[k] = reducer.Add(states[k], {V::Load(x), 0, position});
      }
    }
    folded = states[0];
    for (int64_t k = 1; k < kChains; ++k) folded = reducer.Merge(folded, states[k]);
  }

  HWY_INLINE V ReadDown(const Stored* column, int64_t member, int64_t count) const {
    if (HWY_UNLIKELY(layout_.members)) return GatherDown(column, layout_.members + member, count);
    Prefetch(column + member + kPrefetchBytes / sizeof(Stored));
    return V::Load(column + member, count);
  }

  static HWY_NOINLINE V GatherDown(const Stored* column, const int64_t* rows, int64_t count) {
    Stored values[kLanes] = {};
    for (int64_t i = 0; i < std::min(count, kLanes); ++i) values[i] = column[rows[i]];
    return V::Load(values);
  }

  /// Folds up to kLanes stretches of one column, `piece_at(i)`, into one state each.
  template <class PieceAt>
  HWY_INLINE void ScanMany(int64_t count, const PieceAt& piece_at, Planes<T> states) const {
    const auto reducer = MakeReducer();
    State tree[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) {
      const Piece piece = i < count ? piece_at(i) : Piece{};
      tree[i] = Scan(reducer, piece.bag, piece.begin, piece.end);
    }

    for (int64_t left = kLanes / 2; left > 0; left /= 2) {
      for (int64_t i = 0; i < left; ++i) {
        State even;
        State odd;
        for (int f = 0; f < kFields; ++f) {
          Unzip(tree[2 * i].field[f], tree[2 * i + 1].field[f], even.field[f], odd.field[f]);
        }
        tree[i] = reducer.Merge(even, odd);
      }
    }
    StoreState(tree[0], states);
  }

  /// Folds up to kLanes equal, short bags by transposing them, so that each has one lane.
  HWY_INLINE void ScanAcross(int64_t bag, int64_t bags, Planes<T> states) const {
    const auto reducer = MakeReducer();
    const int64_t length = layout_.longest;
    const Stored* const x = static_cast<const Stored*>(kernel_.x) + bag * length;
    State state = reducer.Start();
    V position = 0;
    const int64_t last = std::min(bags, kLanes) - 1;
    // Lanes beyond a bag are ignored, so whole vectors are read unless the input ends there.
    const bool whole = (bag + kLanes) * length + kLanes <= layout_.rows;
    for (int64_t done = 0; done < length; done += kLanes) {
      V square[kLanes];
      const Stored* from = x + done;
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) {
        square[i] = V::Load(from, HWY_LIKELY(whole) ? kLanes : length - done);
        from += i < last ? length : 0;
      }
      Transpose(square);
      for (int64_t i = 0; i < std::min(kLanes, length - done); ++i) {
        // A line at a time, as a burst of prefetches would stall.
        PrefetchFar(x + 2 * kPrefetchBytes / sizeof(Stored) + (done + i) * kLanes);
        state = reducer.Add(state, {square[i], 0, position});
        position = position + 1;
      }
    }
    StoreState(state, states);
  }

  HWY_NOINLINE void ScanTile(const Tile& tile, Planes<T> states) const {
    const Layout layout = layout_;
    for (int64_t first = tile.bag; first < tile.bag_end; first += kColumns) {
      const int64_t bags = std::min(kColumns, tile.bag_end - first);
      for (int64_t done = 0; done < bags; done += kLanes) {
        const auto bag_at = [&](int64_t i) {
          const int64_t bag = first + done + i;
          return Piece{bag, layout.Begin(bag), layout.Begin(bag + 1), -1};
        };
        if (!IsWeighted(kFold) && !layout.offsets && layout.longest <= kAcrossRows) {
          ScanAcross(first + done, bags - done, states + done);
        } else {
          ScanMany(bags - done, bag_at, states + done);
        }
      }
      Emit(states, {first, bags, 0, 1});
    }
  }

  HWY_NOINLINE void ScanPieces(int64_t first, Planes<T> states) const {
    const auto piece_at = [&](int64_t i) { return plan_.PieceAt(layout_, first + i); };
    const int64_t count = std::min(kLanes, plan_.pieces - first);
    ScanMany(count, piece_at, states);
    for (int64_t i = 0; i < count; ++i) Keep(states + i, piece_at(i), 0, 1);
  }

  void Keep(Planes<T> states, const Piece& piece, int64_t column, int64_t columns) const {
    const Planes<T> kept = partials_ + (piece.slot * layout_.inner + column);
    for (int f = 0; f < kFields; ++f) std::copy_n(states.Plane(f), columns, kept.Plane(f));
    if constexpr (IsIndexed(kFold)) {
      const int64_t number = (piece.begin - layout_.Begin(piece.bag)) / plan_.piece_rows;
      std::copy_n(states.Plane(1), columns, kept.Plane(2));
      std::fill_n(kept.Plane(1), columns, static_cast<T>(number));
    }
  }

  /// Merges `rows` rows of states pairwise into the first.
  HWY_NOINLINE void MergeRows(Planes<T> states, int64_t rows) const {
    const auto reducer = MakeReducer();
    for (; rows > 1; rows -= rows / 2) {
      const int64_t slices = rows / 2 * layout_.inner;
      const Planes<T> others = states + (rows * layout_.inner - slices);
      for (int64_t c = 0; c < slices; c += kLanes) {
        const int64_t count = slices - c;
        StoreState(reducer.Merge(LoadState(states + c, count), LoadState(others + c, count)),
                   states + c, count);
      }
    }
  }

  HWY_NOINLINE void Join(const Cut& cut) const {
    const int64_t inner = layout_.inner;
    const Planes<T> states = partials_ + cut.slot * inner;
    MergeRows(states, cut.pieces);
    EmitValues(states, {cut.bag, 1, 0, inner});
    if constexpr (IsIndexed(kFold)) {
      for (int64_t c = 0; c < inner; ++c) {
        const auto number = static_cast<int64_t>(states.Plane(1)[c]);
        EmitIndices(states.Plane(2) + number * inner + c, number * plan_.piece_rows,
                    {cut.bag, 1, c, 1});
      }
    }
  }

  HWY_INLINE void Emit(Planes<T> states, const Cells& cells) const {
    EmitValues(states, cells);
    if constexpr (IsIndexed(kFold)) EmitIndices(states.Plane(1), 0, cells);
  }

  HWY_NOINLINE void EmitValues(Planes<T> states, const Cells& cells) const {
    const auto [bag, bags, column, columns] = cells;
    const int64_t count = bags * columns;
    const auto reducer = MakeReducer();
    if (kernel_.out == nullptr) return;
    const int64_t cell = bag * layout_.inner + column;
    // Integers need only know whether a slice is empty, and Int32 could not count a long one.
    const auto length_of = [&](int64_t k) {
      const int64_t length = layout_.Begin(k + 1) - layout_.Begin(k);
      return static_cast<T>(std::is_integral_v<T> ? length != 0 : length);
    };
    const bool lengths_vary = bags > 1 && layout_.offsets;
    T lengths[kColumns + kLanes];
    if (columns == 1 || !lengths_vary) {
      for (int64_t i = 0; i < (lengths_vary ? bags : 1); ++i) lengths[i] = length_of(bag + i);
    } else {
      for (int64_t i = 0; i < bags; ++i) V(length_of(bag + i)).Store(lengths + i * columns);
    }
    Out* const out = static_cast<Out*>(kernel_.out) + cell;
    for (int64_t c = 0; c < count; c += kLanes) {
      const V n = lengths_vary ? V::Load(lengths + c, count - c) : V(lengths[0]);
      const V result = reducer.Finish(LoadState(states + c, count - c), n);
      Select(n == 0, reducer.empty, result).Store(out + c, count - c);
      if constexpr (Real<V> && (kFold == Fold::Sum || kFold == Fold::Dot)) {
        if (HWY_UNLIKELY(!All(IsFinite(result))))
          may_have_overflowed_.store(true, std::memory_order_relaxed);
      }
    }
    if (kernel_.states == nullptr) return;
    const Planes<Out> saved{static_cast<Out*>(kernel_.states) + cell, layout_.bags * layout_.inner};
    for (int f = 0; f < kFields; ++f) std::copy_n(states.Plane(f), count, saved.Plane(f));
  }

  void EmitIndices(const T* positions, int64_t skipped, const Cells& cells) const {
    const int64_t cell = cells.bag * layout_.inner + cells.column;
    void* const out = kernel_.indices.data;
    kernel_.indices.wide
        ? WriteIndices(layout_, positions, skipped, cells, static_cast<int64_t*>(out) + cell)
        : WriteIndices(layout_, positions, skipped, cells, static_cast<int32_t*>(out) + cell);
  }

  const FoldKernel& kernel_;
  const Layout layout_;
  const Settings<T> settings_;
  const int64_t abreast_;
  const int64_t prefetch_rows_ = kPrefetchBytes / int64_t{sizeof(Stored)} / layout_.inner;
  const Plan plan_;
  const Scratch<T> memory_;
  const Planes<T> partials_;
  mutable std::atomic<bool> may_have_overflowed_ = false;
};

}  // namespace

void RunFold(const FoldKernel& kernel) {
  VisitFold(kernel,
            [&]<class B, class Stored>(B, Stored) { Folder<B::kValue, Stored>(kernel).Run(); });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunFold);
void RunOnCpu(const FoldKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunFold)(kernel); }

}  // namespace sheaf::detail
#endif
