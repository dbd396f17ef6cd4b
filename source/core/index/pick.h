// Gather and TakeAlong of narrow rows, where no gradient needs a list of their places.
#pragma once

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/check_kernels.h"
#include "sheaf/core/segment/layout.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// Fills `[outer, count, inner]` from `[outer, length, inner]`, with an index for each element or
/// one for each place of the middle dimension. As a loop, it needs them to have been checked.
struct PickKernel {
  template <class Word>
  struct Body {
    /// What element i of the result is with that index.
    SHEAF_SHARED Word At(int64_t i, int64_t index) const {
      const int64_t row = i / inner;
      return in[(row / count * length + index - row) * inner.divisor() + i];
    }
    SHEAF_SHARED void operator()(int64_t i) const {
      const int64_t row = i / inner;
      out[i] = At(i, indices[are_shared ? row - row / count * count.divisor() : i]);
    }

    const Word* in;
    Indices indices;
    bool are_shared;
    int64_t length;
    Divider count, inner;
    Word* out;
  };

  template <class Word>
  Body<Word> BodyFor() const {
    return {
        static_cast<const Word*>(in), indices, are_shared, length, Divider(count), Divider(inner),
        static_cast<Word*>(out)};
  }

  void operator()(const auto& loop) const {
    VisitWidth(element_bytes,
               [&]<class Word>(Word) { loop(outer * count * inner, BodyFor<Word>()); });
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
