#include "sheaf/operations/slice_sums.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/operations/keyed_sizes.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/cpu/parallel.h"
#include "sheaf/tensor/record.h"

namespace sheaf::operations {
namespace {

using namespace detail;

/// Float64 numbers are added one by one in their own type only in slices up to this length.
constexpr int64_t kLongestInDouble = 4096;
/// So many slices of single numbers go side by side if they share their keys.
constexpr int64_t kAbreast = 4;

struct KeyedSlices : KeyedSizes {
  using KeyedSizes::KeyedSizes;

  int64_t abreast() const {
    return shares_keys && width == 1 && outer >= kAbreast * ThreadCount() ? kAbreast : 1;
  }

  /// Calls `visit(element, cell)` for a slice, in order. Returns whether its keys were in range.
  template <class Key, class Visitor>
  bool ForEach(const Key* all, int64_t slice, const Visitor& visit) const {
    const Key* const keys = all + (shares_keys ? 0 : slice * length * keyed);
    const auto walk = [&, rows = length, limit = size](auto columns, auto repeats) {
      for (int64_t i = 0; i < rows * columns; i += columns) {
        for (int64_t j = 0; j < columns; ++j) {
          const int64_t key = keys[i + j];
          if (static_cast<uint64_t>(key) >= static_cast<uint64_t>(limit)) return false;
          for (int64_t c = 0; c < repeats; ++c)
            visit((i + j) * repeats + c, (key * columns + j) * repeats + c);
        }
      }
      return true;
    };
    constexpr std::integral_constant<int64_t, 1> kOne;
    return width > 1 ? walk(keyed, width) : keyed > 1 ? walk(keyed, kOne) : walk(kOne, kOne);
  }

  /// Calls `work(keys, begin, end)` for ranges of slices, which says whether the keys were in
  /// range.
  template <class Work>
  void InParallel(const XTensor& keys, const Work& work) const {
    std::atomic<bool> are_good = true;
    VisitAmong<int32_t, int64_t>(keys.dtype(), [&]<class Key>(Key) {
      const Key* const all = keys.data<Key>();
      const int64_t step = abreast();
      ParallelRanges(CeilDiv(outer, step), step * (elements() + cells()),
                     [&](int64_t begin, int64_t end) {
                       if (!work(all, begin * step, std::min(end * step, outer))) are_good = false;
                     });
    });
    if (!are_good) static_cast<void>(CheckedIndices("KeySplit", "key", keys, size));
  }
};

/// Adds up `kSlices` slices, which must share their keys if they are several, in `Sum`. Returns
/// whether the keys were in range.
template <int64_t kSlices, class T, class Sum, class Out>
bool AddUpAbreast(const KeyedSlices& slices, const auto* keys, int64_t first, const T* in,
                  Sum* table, Out* out) {
  const int64_t cells = slices.cells();
  std::fill_n(table, kSlices * cells, 0);
  const auto add = [table, pitch = slices.elements(), terms = in + first * slices.elements()](
                       int64_t element, int64_t cell) {
#pragma GCC unroll 4
    for (int64_t k = 0; k < kSlices; ++k) table[cell * kSlices + k] += terms[k * pitch + element];
  };
  if (!slices.ForEach(keys, first, add)) return false;
  for (int64_t k = 0; k < kSlices; ++k) {
    for (int64_t cell = 0; cell < cells; ++cell)
      out[(first + k) * cells + cell] = static_cast<Out>(table[cell * kSlices + k]);
  }
  return true;
}

/// Adds up in `Sum`. Returns whether all the results are finite.
template <class T, class Sum, class Out>
bool AddUp(const KeyedSlices& slices, const XTensor& x, const XTensor& keys, const XTensor& y) {
  const T* const in = x.data<T>();
  Out* const out = y.data<Out>();
  std::atomic<bool> are_finite = true;
  slices.InParallel(keys, [&](const auto* all, int64_t begin, int64_t end) {
    std::vector<Sum> table(slices.abreast() * slices.cells());
    int64_t slice = begin;
    for (; slices.abreast() > 1 && slice + kAbreast <= end; slice += kAbreast) {
      if (!AddUpAbreast<kAbreast>(slices, all, slice, in, table.data(), out)) return false;
    }
    for (; slice < end; ++slice) {
      if (!AddUpAbreast<1>(slices, all, slice, in, table.data(), out)) return false;
    }
    if constexpr (std::same_as<T, double>) {
      if (!std::all_of(out + begin * slices.cells(), out + end * slices.cells(),
                       [](double sum) { return std::isfinite(sum); }))
        are_finite = false;
    }
    return true;
  });
  return are_finite;
}

XTensor Summed(const KeyedSlices& slices, const XTensor& x, const XTensor& keys,
               const Shape& shape) {
  if (IsHalf(x.dtype())) return Converted(Summed(slices, Unpacked(x), keys, shape), x.dtype());
  XTensor y = Empty(shape, IsFloat(x.dtype()) ? x.dtype() : DataType::Int64, x.device());
  VisitAmong<float, double, int32_t, int64_t>(x.dtype(), [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      AddUp<T, uint64_t, int64_t>(slices, x, keys, y);
    } else if constexpr (std::same_as<T, float>) {
      AddUp<T, double, T>(slices, x, keys, y);
    } else if (slices.length > kLongestInDouble || !AddUp<T, double, T>(slices, x, keys, y)) {
      AddUp<T, long double, T>(slices, x, keys, y);
    }
  });
  return y;
}

/// Each element's result.
XTensor SpreadBack(const KeyedSlices& slices, const XTensor& y, const XTensor& keys,
                   const Shape& shape) {
  XTensor x = Empty(shape, y.dtype(), y.device());
  const auto spread = [&]<class Word>(Word) {
    const auto* const in = static_cast<const Word*>(DataOf(y));
    auto* const out = static_cast<Word*>(DataOf(x));
    slices.InParallel(keys, [&](const auto* all, int64_t begin, int64_t end) {
      for (int64_t slice = begin; slice < end; ++slice) {
        const auto copy = [from = in + slice * slices.cells(),
                           to = out + slice * slices.elements()](int64_t element, int64_t cell) {
          to[element] = from[cell];
        };
        if (!slices.ForEach(all, slice, copy)) return false;
      }
      return true;
    });
  };
  const int64_t bytes = SizeOf(y.dtype());
  bytes == 8 ? spread(double{}) : bytes == 4 ? spread(float{}) : spread(uint16_t{});
  return x;
}

}  // namespace

XTensor SumsInSlices(const XTensor& x, const XTensor& keys, int dim, int64_t size) {
  constexpr const char* kName = "scatter";
  const KeyedSlices slices(x, keys, dim, size);
  const Shape shape = WithLength(x.shape(), dim, size);
  const XTensor y =
      MakeValues(shape, x.dtype(), {}, [&] { return Summed(slices, x, keys, shape); });
  return Record(
      kName, y, {x}, {keys},
      [slices](const Step& step, Saved index) {
        return SpreadBack(slices, step.grad, index, step.shape);
      },
      Adjoint([slices](const Step& step, Saved index) {
        return Summed(slices, step.grad, index, step.shape);
      }));
}

}  // namespace sheaf::operations
