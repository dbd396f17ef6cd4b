#include "sheaf/core/fold/cpu/refold.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace sheaf::detail {
namespace {

using Wide = long double;

template <class T>
Widened<T> ElementAt(const FoldKernel& kernel, int64_t row, int64_t column) {
  return Widened<T>(static_cast<const T*>(kernel.x)[row * kernel.layout.inner + column]);
}

/// Calls `visit(x, weight)` for a slice's finite terms, and returns the sum of the others. Long
/// double is very slow on those, and after a NaN nothing matters.
template <class T, class Visitor>
Widened<T> ForEachFinite(const FoldKernel& kernel, int64_t bag, int64_t column,
                         const Visitor& visit) {
  const Layout& layout = kernel.layout;
  const auto* const weights = static_cast<const T*>(kernel.weights.data);
  const int64_t head = column / kernel.width;
  Widened<T> others = 0;
  for (int64_t member = layout.Begin(bag); member < layout.Begin(bag + 1); ++member) {
    const int64_t row = layout.RowOf(member);
    const Widened<T> x = ElementAt<T>(kernel, row, column);
    const int64_t at =
        kernel.weights.Offset(bag, kernel.weights.by_member ? member : row, head, column);
    const Widened<T> weight = weights ? Widened<T>(weights[at]) : 1;
    if (!kernel.omission.Keeps(x, bag, row, column)) continue;
    if (std::isfinite(x) && std::isfinite(weight)) {
      visit(x, weight);
    } else {
      others += x * weight;
      if (std::isnan(others)) break;
    }
  }
  return others;
}

template <class T>
bool IsEmpty(const FoldKernel& kernel, int64_t bag, int64_t column) {
  const Layout& layout = kernel.layout;
  for (int64_t member = layout.Begin(bag); member < layout.Begin(bag + 1); ++member) {
    const int64_t row = layout.RowOf(member);
    if (kernel.omission.Keeps(ElementAt<T>(kernel, row, column), bag, row, column)) return false;
  }
  return true;
}

template <class T>
T SumOf(const FoldKernel& kernel, int64_t bag, int64_t column) {
  Wide sum = 0;
  Wide count = 0;
  const auto others = ForEachFinite<T>(kernel, bag, column, [&](Wide x, Wide weight) {
    sum += x * weight;
    ++count;
  });
  return others == 0 ? static_cast<T>(kernel.fold == Fold::Mean ? sum / count : sum) : T(others);
}

/// Also saves the state, if that is wanted, scaled so that it fits.
template <class T>
T DispersionOf(const FoldKernel& kernel, int64_t bag, int64_t column) {
  using Limits = std::numeric_limits<T>;
  Wide count = 0;
  Wide pivot = 0;
  Wide mean = 0;
  Wide squares = 0;
  T peak = Limits::min();
  const T others = ForEachFinite<T>(kernel, bag, column, [&](T x, T /*weight*/) {
    if (++count == 1) pivot = x;
    const Wide step = x - pivot - mean;
    mean += step / count;
    squares += step * (x - pivot - mean);
    peak = std::max(peak, std::abs(x));
  });
  if (others != 0) return Limits::quiet_NaN();
  if (kernel.states != nullptr) {
    const Wide scale = std::ldexp(Wide{1}, -std::min(std::ilogb(peak), Limits::max_exponent - 2));
    const Layout& layout = kernel.layout;
    T* field = static_cast<T*>(kernel.states) + bag * layout.inner + column;
    for (const Wide value : {scale, count, pivot * scale, mean * scale, squares * scale * scale}) {
      *field = static_cast<T>(value);
      field += layout.bags * layout.inner;
    }
  }
  const Wide variance = squares / std::max<Wide>(count - kernel.options.correction, 0);
  return static_cast<T>(kernel.options.root ? std::sqrt(variance) : variance);
}

}  // namespace

void RefoldWhereNotFinite(const FoldKernel& kernel) {
  const Layout& layout = kernel.layout;
  VisitAmong<float, double, Float16, BFloat16>(kernel.dtype, [&]<class T>(T) {
    auto refold = SumOf<T>;
    if constexpr (!kIsHalf<T>) refold = kernel.fold == Fold::Moments ? DispersionOf<T> : refold;
    T* const out = static_cast<T*>(kernel.out);
    const int64_t cost = layout.rows / layout.bags + 1;
    ParallelRanges(layout.bags * layout.inner, cost, [&](int64_t begin, int64_t end) {
      for (int64_t cell = begin; cell < end; ++cell) {
        if (std::isfinite(Widened<T>(out[cell]))) continue;
        const int64_t bag = cell / layout.inner;
        if (!IsEmpty<T>(kernel, bag, cell % layout.inner))
          out[cell] = refold(kernel, bag, cell % layout.inner);
      }
    });
  });
}

}  // namespace sheaf::detail
