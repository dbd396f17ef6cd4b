// An *item* is a key with its row of elements, and a *place* is a row of the target. The items of
// each place are chained in order, and one thread takes a whole chain. Where rows are narrow, it is
// quicker for one thread to take the items as they come. A sum that rounds then leaves to the
// chains only what would cost it digits or overflow.
#include "sheaf/operations/in_place.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <tuple>
#include <vector>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/operations/keyed_sizes.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/cpu/cache_line.h"
#include "sheaf/tensor/state.h"

namespace sheaf::operations {
namespace {

using namespace detail;

struct InPlacePolicy {
  static constexpr int64_t kNarrow = 4;
  static constexpr int64_t kColumns = 64;  ///< Whose totals are at hand at once.
  static constexpr int64_t kItemsAhead = 8;
  static constexpr int64_t kNumbersAhead = 48;  ///< The same for narrow rows.
  /// Float64 numbers are added one by one in their own type only up to so many.
  static constexpr int64_t kLongestInDouble = 4096;
  /// So many items of a place may be added as they come, with a rounding each.
  static constexpr uint8_t kMostRoundings = 16;
};

/// Each item's place, in the slice or slices that the keys cover.
XTensor PlacesOfItems(const KeyedSizes& sizes, const XTensor& keys) {
  XTensor wide = Converted(keys, DataType::Int64);
  const auto* const all = wide.data<int64_t>();
  // A key is in range if it is not negative, and is so once the size is taken off.
  int64_t signs = -1;
  for (int64_t i = 0, count = wide.size(), size = sizes.size; i < count; ++i)
    signs &= ~all[i] & static_cast<int64_t>(static_cast<uint64_t>(all[i]) - size);
  if (signs >= 0) std::ignore = CheckedIndices("KeySplit", "key", keys, sizes.size);
  if (sizes.shares_keys) return wide;
  XTensor places = EmptyLike(wide);
  auto* const to = places.data<int64_t>();
  for (int64_t slice = 0, i = 0; slice < sizes.outer; ++slice) {
    for (int64_t row = 0; row < sizes.length; ++row) {
      for (int64_t j = 0; j < sizes.keyed; ++j, ++i)
        to[i] = (slice * sizes.size + all[i]) * sizes.keyed + j;
    }
  }
  return places;
}

/// Each place's items.
struct Chains {
  static constexpr int64_t kEnd = -1;

  Chains(const int64_t* places, int64_t items, int64_t size)
      : next(Device::Cpu(), items), is_first(Device::Cpu(), items) {
    if (items > INT32_MAX) Fail("scatter", items, " keys are more than ", INT32_MAX);
    const Scratch<int32_t> firsts(Device::Cpu(), size);
    for (int64_t i = 0; i < items; ++i) firsts[places[i]] = kEnd;
    for (int64_t i = items; i-- > 0;)
      next[i] = std::exchange(firsts[places[i]], static_cast<int32_t>(i));
    for (int64_t i = 0; i < items; ++i) is_first[i] = firsts[places[i]] == i;
  }

  Scratch<int32_t> next;
  Scratch<bool> is_first;
};

template <class T, Reduction kReduction>
struct Scatterer {
  static constexpr bool kRounds = kReduction == Reduction::Sum && !std::is_integral_v<T>;
  using Value = detail::Widened<T>;

  /// Of equal extremes the earlier stays, and NaN beats all.
  static T Combined(T earlier, T later) {
    const auto a = static_cast<Value>(earlier), b = static_cast<Value>(later);
    if constexpr (kRounds) {
      return static_cast<T>(a + b);
    } else if constexpr (kReduction == Reduction::Sum) {
      return static_cast<T>(static_cast<std::make_unsigned_t<T>>(a) + b);
    } else {
      const bool stays = (kReduction == Reduction::Max ? a >= b : a <= b) | std::isnan(a);
      return static_cast<T>(stays ? a : b);
    }
  }

  void Combine(T* __restrict to, const T* __restrict from) const {
    for (int64_t c = 0; c < width; ++c) to[c] = Combined(to[c], from[c]);
  }

  /// Adds up `columns` of a chain in `Sum`. It writes nothing if they need a wider type.
  template <class Sum>
  bool AddUp(T* to, const T* from, int64_t first, int64_t columns) const {
    std::array<Sum, InPlacePolicy::kColumns> sums;
    for (int64_t c = 0; c < columns; ++c) sums[c] = static_cast<Value>(to[c]);
    int64_t terms = 0;
    for (int64_t item = first; item != Chains::kEnd; item = next[item], ++terms) {
      for (int64_t c = 0; c < columns; ++c) sums[c] += static_cast<Value>(from[item * width + c]);
    }
    if (std::same_as<T, Sum> && (terms > InPlacePolicy::kLongestInDouble ||
                                 !std::all_of(sums.begin(), sums.begin() + columns,
                                              [](Sum s) { return std::isfinite(s); })))
      return false;
    for (int64_t c = 0; c < columns; ++c) to[c] = static_cast<T>(sums[c]);
    return true;
  }

  void TakeChain(T* to, const T* from, int64_t first) const {
    if constexpr (kRounds) {
      if (next[first] == Chains::kEnd) return Combine(to, from + first * width);
      for (int64_t done = 0; done < width; done += InPlacePolicy::kColumns) {
        const int64_t columns = std::min(InPlacePolicy::kColumns, width - done);
        if (!AddUp<double>(to + done, from + done, first, columns))
          AddUp<long double>(to + done, from + done, first, columns);
      }
    } else {
      for (int64_t item = first; item != Chains::kEnd; item = next[item])
        Combine(to, from + item * width);
    }
  }

  /// Places that share a counter only reach its limit sooner, so there need be no more counters
  /// than items.
  void AddAsTheyCome(T* to, const T* from, const int64_t* places, int64_t items, int64_t size,
                     auto columns) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const int bits = static_cast<int>(std::bit_width<uint64_t>(items / 2 + 1));
    std::vector<uint8_t> memory(size_t{1} << bits);
    uint8_t* const counters = memory.data();
    std::vector<int64_t> left_places;
    std::vector<T> left;
    for (int64_t i = 0; i < items; ++i) {
      __builtin_prefetch(to +
                         places[std::min(i + InPlacePolicy::kNumbersAhead, items - 1)] * columns);
      uint8_t& counter = counters[places[i] * kGoldenRatio >> (64 - bits)];
      const bool has_room = counter < InPlacePolicy::kMostRoundings;
      counter += has_room;
      for (int64_t c = 0; c < columns; ++c) {
        const int64_t cell = places[i] * columns + c;
        const T term = from[i * columns + c], sum = to[cell] + term;
        if (has_room && std::isfinite(sum)) [[likely]] {
          to[cell] = sum;
        } else {
          left_places.push_back(cell);
          left.push_back(term);
        }
      }
    }
    if (!left.empty())
      Scatterer{to, left.data(), 1}.RunChains(left_places.data(), std::ssize(left), size * columns,
                                              1);
  }

  /// All the `slices` have the same places.
  void Run(const int64_t* places, int64_t items, int64_t size, int64_t slices) {
    if constexpr (kRounds && std::is_floating_point_v<T>) {
      if (width <= InPlacePolicy::kNarrow) {
        return ParallelFor(slices, slices * items, [&](int64_t slice) {
          T* const to = target + slice * size * width;
          const T* const from = x + slice * items * width;
          width == 1
              ? AddAsTheyCome(to, from, places, items, size, std::integral_constant<int64_t, 1>())
              : AddAsTheyCome(to, from, places, items, size, width);
        });
      }
    }
    if (!kRounds && width <= InPlacePolicy::kNarrow) {
      return ParallelFor(slices, slices * items, [&](int64_t slice) {
        const Scatterer own = *this;  // A local copy cannot alias what it writes.
        T* const to = target + slice * size * width;
        const T* const from = x + slice * items * width;
        for (int64_t i = 0, count = items; i < count; ++i) {
          if (own.width == 1) to[places[i]] = Combined(to[places[i]], from[i]);
          if (own.width > 1) own.Combine(to + places[i] * own.width, from + i * own.width);
        }
      });
    }
    RunChains(places, items, size, slices);
  }

  void RunChains(const int64_t* places, int64_t items, int64_t size, int64_t slices) {
    const Chains chains(places, items, size);
    next = chains.next.data();
    ParallelRanges(slices * items, width + 4, [&](int64_t begin, int64_t end) {
      const Scatterer own = *this;
      for (int64_t slice = begin / items; slice * items < end; ++slice) {
        T* const to = target + slice * size * width;
        const T* const from = x + slice * items * width;
        const int64_t last = std::min(end - slice * items, items) - 1;
        for (int64_t i = std::max<int64_t>(begin - slice * items, 0); i <= last; ++i) {
          const int64_t later = std::min(i + InPlacePolicy::kItemsAhead, last);
          own.Prefetch(to + places[later] * own.width);
          if (own.next[later] != Chains::kEnd) own.Prefetch(from + own.next[later] * own.width);
          if (chains.is_first[i]) own.TakeChain(to + places[i] * own.width, from, i);
        }
      }
    });
  }

  void Prefetch(const T* row) const {
    for (int64_t c = 0; c < std::min(width, InPlacePolicy::kColumns); c += kPerLine<T>)
      __builtin_prefetch(row + c);
  }

  T* target;
  const T* x;
  int64_t width;
  const int32_t* next = nullptr;
};

/// `x`, or a copy if it shares memory with the target.
XTensor ApartFrom(const XTensor& target, const XTensor& x) {
  const auto own = reinterpret_cast<uintptr_t>(DataOf(x));
  const auto other = reinterpret_cast<uintptr_t>(DataOf(target));
  return own < other + BytesOf(target) && other < own + BytesOf(x) ? CopyTo(x, x.device()) : x;
}

}  // namespace

void ScatterInPlace(const XTensor& target, const XTensor& x, const XTensor& keys, int dim,
                    Reduction reduction) {
  using enum Reduction;
  constexpr const char* kName = "scatter";
  const Profiled profiled(kName);
  CheckNumeric(kName, x);
  CheckAlike(kName, x, target);
  const int along = CheckDim(kName, dim, x.shape());
  if (target.order() != x.order() ||
      target.shape() != WithLength(x.shape(), along, target.dim(along)))
    Fail(kName, "shape ", x.shape(), " does not scatter into shape ", target.shape());
  if (reduction != Sum && reduction != Max && reduction != Min)
    Fail(kName, "only sums and extremes work in place");
  const KeyedSizes sizes(x, keys, along, target.dim(along));
  const XTensor places = ApartFrom(target, PlacesOfItems(sizes, keys));
  const XTensor elements = ApartFrom(target, x);
  if (x.size() == 0) return;
  const int64_t slices = sizes.shares_keys ? sizes.outer : 1;
  VisitAmong<float, double, Float16, BFloat16, int32_t, int64_t>(x.dtype(), [&]<class T>(T) {
    const auto run = [&]<Reduction kReduction>(Scatterer<T, kReduction> scatterer) {
      scatterer = {static_cast<T*>(DataToChange(target)), static_cast<const T*>(DataOf(elements)),
                   sizes.width};
      scatterer.Run(places.data<int64_t>(), places.size(), target.size() / sizes.width / slices,
                    slices);
    };
    if (reduction == Sum) return run(Scatterer<T, Sum>());
    reduction == Max ? run(Scatterer<T, Max>()) : run(Scatterer<T, Min>());
  });
  MarkChanged(target);
}

}  // namespace sheaf::operations
