// Gather and TakeAlong of narrow rows, where no gradient needs a list of their places.
#pragma once

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/check_kernels.h"
#include "sheaf/core/segment/layout.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// Fills `[outer, count, inner]` from `[outer, length, inner]`, with an index for each element or
/// one for each place of the middle dimension. As a loop it takes only the latter, once checked.
struct PickKernel {
  /// An item of the loop is an element of so many slices, whose loads overlap.
  static constexpr int64_t kSlices = 4;

  template <class Word>
  struct Body {
    /// What element i of the result is with that index.
    SHEAF_SHARED Word At(int64_t i, int64_t index) const {
      const int64_t row = i / inner;
      return in[(row / count * length + index - row) * inner.divisor() + i];
    }
    SHEAF_SHARED void operator()(int64_t item) const {
      const int64_t row = item / inner, group = row / count, width = inner.divisor();
      const int64_t place = row - group * count.divisor(), column = item - row * width;
      const int64_t first = group * kSlices, slices = Least(kSlices, outer - first);
      const Word* const from = in + (first * length + indices[place]) * width + column;
      Word* const to = out + (first * count.divisor() + place) * width + column;
      Word picked[kSlices] = {};
      for (int64_t k = 0; k < kSlices; ++k) {
        if (k < slices) picked[k] = from[k * length * width];
      }
      for (int64_t k = 0; k < kSlices; ++k) {
        if (k < slices) to[k * count.divisor() * width] = picked[k];
      }
    }

    const Word* in;
    Indices indices;
    int64_t outer, length;
    Divider count, inner;
    Word* out;
  };

  template <class Word>
  Body<Word> BodyFor() const {
    return {static_cast<const Word*>(in), indices, outer, length, Divider(count), Divider(inner),
            static_cast<Word*>(out)};
  }

  void operator()(const auto& loop) const {
    VisitWidth(element_bytes, [&]<class Word>(Word) {
      loop(CeilDiv(outer, kSlices) * count * inner, BodyFor<Word>());
    });
  }

  int64_t element_bytes, outer, length, count, inner;
  const void* in;
  Indices indices;
  bool are_shared;
  void* out;
};

/// For a GPU and an index for each element: a check that also picks, so that they are read once.
template <class Word>
struct PickCheck : RangeCheck<int64_t, Word> {
  using Total = typename RangeCheck<int64_t, Word>::Total;

  struct Item {
    int64_t index;
    Word picked;
  };

  SHEAF_SHARED bool IsGood(int64_t index) const { return index >= 0 && index < this->limit; }
  SHEAF_SHARED Item Read(int64_t i) const {
    const int64_t index = body.indices[i];
    return {index, body.At(i, IsGood(index) ? index : 0)};
  }
  SHEAF_SHARED Total Of(int64_t i, const Item& item) const {
    body.out[i] = item.picked;
    return IsGood(item.index) ? Total() : Total{item.index, i};
  }

  PickKernel::Body<Word> body;
};

/// It checks the indices as it goes, and is false if one is out of range.
bool PickOnCpu(const PickKernel& kernel);

/// The elements at `indices` along `dim`, in the shape `taken`. The indices have that shape too,
/// unless all the slices share them.
XTensor Pick(const char* operation, const XTensor& x, int dim, const XTensor& indices,
             bool are_shared, const Shape& taken);

}  // namespace sheaf::detail
