// The statistics of PNA, whose messages are the sources' rows plus a row of the target.
#pragma once

#include <concepts>
#include <vector>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/segment/segments.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

/// The statistics of `rows` over the edges, as `[bags, statistics, width]`, as if each bag's row of
/// `shift` were added to its members. Empty bags get 0, and so does a standard deviation up to
/// `floor`.
XTensor ShiftedStatistics(const XTensor& rows, const XTensor& shift, const Segments& edges,
                          const std::vector<Reduction>& reductions, double floor);

/// Moves the statistics by the shifts, or takes a gradient back through that. It has an index for
/// each shift.
struct ShiftKernel {
  static constexpr int kMostStatistics = 6;

  template <class T>
  struct Body;

  void operator()(const auto& loop) const;

  DataType dtype;
  int64_t bags;
  Divider width;
  int count = 0;
  Reduction reductions[kMostStatistics] = {};
  double floor = 0;
  const int64_t* offsets = nullptr;
  const void* found = nullptr;                  ///< Statistics, which tell what is below the floor.
  const void *in = nullptr, *shifts = nullptr;  ///< Null for zeros.
  void* out = nullptr;                          ///< Or null.
  void* shift_grad = nullptr;                   ///< If `in` is a gradient; or null.
};

template <class T>
struct ShiftKernel::Body : ShiftKernel {
  SHEAF_SHARED void operator()(int64_t i) const {
    const int64_t bag = i / width, first = i + bag * (count - 1) * width.divisor();
    const auto degree = static_cast<T>(offsets[bag + 1] - offsets[bag]);
    const T shift = shifts ? static_cast<const T*>(shifts)[i] : 0;
    T values[kMostStatistics] = {};
    T total = 0;
    // All are read before any is written, so that the reads overlap.
    for (int k = 0; k < kMostStatistics; ++k) {
      const int64_t cell = first + k * width.divisor();
      if (k >= count || in == nullptr) continue;
      const bool is_low = reductions[k] == Reduction::Std &&
                          static_cast<const T*>(found)[cell] <= static_cast<T>(floor);
      const T value = static_cast<const T*>(in)[cell];
      values[k] = is_low ? 0 : value;
    }
    for (int k = 0; k < kMostStatistics; ++k) {
      if (k >= count) continue;
      const bool moves = reductions[k] < Reduction::Variance && degree > 0;
      const T times = reductions[k] == Reduction::Sum ? degree : 1;
      total += moves ? times * values[k] : 0;
      if (out)
        static_cast<T*>(out)[first + k * width.divisor()] = values[k] + (moves ? times * shift : 0);
    }
    if (shift_grad) static_cast<T*>(shift_grad)[i] = total;
  }
};

void ShiftKernel::operator()(const auto& loop) const {
  VisitFloat(dtype, [&]<class T>(T) { loop(bags * width.divisor(), Body<T>{*this}, count); });
}

}  // namespace sheaf::detail
