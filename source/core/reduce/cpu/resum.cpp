#include "sheaf/core/reduce/cpu/resum.h"

#include <cmath>

namespace sheaf::detail {
namespace {

template <class T>
T SumOf(const FoldKernel& kernel, int64_t bag, int64_t column) {
  const Layout& layout = kernel.layout;
  const auto* const weights = static_cast<const T*>(kernel.weights.data);
  const int64_t head = column / kernel.width;
  long double sum = 0;
  T not_finite = 0;  // These terms are kept apart, as long double is very slow on them.
  for (int64_t member = layout.Begin(bag); member < layout.Begin(bag + 1); ++member) {
    const int64_t row = layout.RowOf(member);
    const T x = static_cast<const T*>(kernel.x)[row * layout.inner + column];
    const T weight = weights ? weights[kernel.weights.Offset(bag, row, head, column)] : 1;
    if (std::isfinite(x) && std::isfinite(weight)) {
      sum += static_cast<long double>(x) * weight;
    } else if (std::isnan(not_finite += x * weight)) {
      break;
    }
  }
  return not_finite == 0 ? static_cast<T>(sum) : not_finite;
}

}  // namespace

void ResumWhereNotFinite(const FoldKernel& kernel) {
  const Layout& layout = kernel.layout;
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    T* const out = static_cast<T*>(kernel.out);
    const int64_t cost = layout.rows / layout.bags + 1;
    ParallelRanges(layout.bags * layout.inner, cost, [&](int64_t begin, int64_t end) {
      for (int64_t cell = begin; cell < end; ++cell) {
        if (std::isfinite(out[cell])) continue;
        const int64_t bag = cell / layout.inner;
        if (layout.Begin(bag) < layout.Begin(bag + 1))
          out[cell] = SumOf<T>(kernel, bag, cell % layout.inner);
      }
    });
  });
}

}  // namespace sheaf::detail
